"""explain() and why()."""

from xml.etree import ElementTree

import numpy as np
import pytest
import stridewise as torch


def test_explain_shows_the_layout_the_history_and_a_picture():
    shown = torch.explain(torch.arange(6).view(2, 3).T)
    assert all(part in str(shown) for part in ("(1, 3)", "arange(6)", "view(2, 3)", __file__))
    assert ElementTree.fromstring(shown._repr_svg_()).tag.endswith("svg")


def test_a_file_name_stays_text_in_jupyter():
    x = eval(compile("torch.zeros(2)", "<script>.py", "eval"))
    page = torch.explain(x)._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_why_tells_a_view_from_a_copy_and_from_a_failure():
    x = torch.zeros(2, 3).T
    view, copy, failure = (torch.why(x, *call) for call in [["T"], ["reshape", 6], ["view", 6]])
    assert (bool(view), view.bytes_copied, view.result.stride()) == (True, 0, (3, 1))
    assert (bool(copy), copy.bytes_copied) == (True, 24)
    assert not failure and failure.finding["cause"]["op"] == "T"
    assert failure.finding["site"]["file"] == __file__


def test_why_follows_a_function_through_several_steps():
    outcome = torch.why(torch.zeros(2, 3), lambda t: t.T.flatten().double()[1:])
    assert (outcome.bytes_copied, outcome.result.shape) == (24 + 48, (5,))


def test_why_changes_nothing():
    x = torch.ones(2, 3)
    assert torch.why(x, "resize_", 100) and torch.why(x, "copy_", torch.zeros(3))
    assert (x.tolist(), x.untyped_storage().nbytes()) == ([[1] * 3] * 2, 24)


def test_a_numpy_view_is_placed_in_the_memory_of_its_base():
    twin = torch.why(np.zeros((4, 6), ">i2")[:0:-1, 1::2], "detach").result
    assert (twin.shape, twin.stride(), twin.storage_offset()) == ((3, 3), (-6, 2), 19)
    assert (twin.dtype, twin.untyped_storage().nbytes()) == (torch.int16, 48)


@pytest.mark.parametrize("thing", [[1, 2], np.zeros(2, "U3"), np.ndarray])
def test_what_has_no_layout_is_refused(thing):
    with pytest.raises(TypeError):
        torch.explain(thing)


def test_why_lets_a_function_use_tensors_that_have_values():
    x, weights = torch.ones(4, 3), torch.ones(3, 5)
    assert torch.why(x, lambda t: torch.cat([t @ weights, weights])).result.shape == (7, 5)
    assert torch.why(x, lambda t: t.T @ weights).finding["kind"] == "size-mismatch"
    with pytest.raises(RuntimeError, match="meta"):
        x.to("meta") @ weights
