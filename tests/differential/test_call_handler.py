"""The extension handles each of PyTorch's calls. A plain run says what the program should see."""

import contextlib
import dataclasses
import traceback
import warnings

import pytest
import stridewise
import torch
from stridewise._frameworks.pytorch import modes, older
from torch.overrides import handle_torch_function, has_torch_function


@pytest.fixture(params=["direct", "traceable"])
def handler(request, monkeypatch):
    """Once PyTorch's compiler may meet the function mode, a method lies before its handler."""
    if request.param == "traceable":
        monkeypatch.delitem(vars(modes._function_mode), "__torch_function__", raising=False)


def plain_and_watched(function):
    for watch in contextlib.nullcontext(), stridewise.watch():
        with watch:
            yield function()


def test_warnings_have_the_places_of_a_plain_run(handler):
    def places():
        x = torch.rand(3, 4, requires_grad=True)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.nn.functional.softmax(x)
            torch.add(x.detach(), 1, out=torch.empty(2))
            assert (x * 2).grad is None
        return [(each.filename, each.lineno) for each in caught]

    plain, watched = plain_and_watched(places)
    assert len(plain) == 3 and watched == plain


def test_a_caught_traceback_has_no_frame_of_the_handler(handler):
    def frames():
        with pytest.raises(RuntimeError) as caught:
            torch.rand(3).view(2)
        return [(each.filename, each.lineno) for each in traceback.extract_tb(caught.tb)]

    plain, watched = plain_and_watched(frames)
    assert watched == plain


def test_a_state_dict_is_known_by_the_frame_that_detaches(handler):
    layer = torch.nn.Linear(2, 2)
    with stridewise.watch() as report:
        best = layer.state_dict()
        layer(torch.rand(3, 2)).sum().backward()
        torch.optim.SGD(layer.parameters(), lr=0.1).step()
        layer.load_state_dict(best)
    assert [finding["kind"] for finding in report.findings] == ["stale-alias"]


@pytest.mark.filterwarnings("error")
def test_a_callable_with_no_hash_may_hand_itself_over(capsys):
    @dataclasses.dataclass
    class Shift:
        by: int

        def __call__(self, x):
            return handle_torch_function(self, (x,), x) if has_torch_function((x,)) else x + self.by

    with stridewise.watch():
        assert Shift(2)(torch.zeros(1)).item() == 2
    assert not capsys.readouterr().err


def test_an_error_that_refuses_new_attributes_is_passed_on():
    @dataclasses.dataclass(frozen=True)
    class FrozenError(Exception):
        pass

    class Refusing(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            raise FrozenError

    x = torch.rand(2).as_subclass(Refusing)
    with stridewise.watch(), pytest.raises(FrozenError):
        torch.neg(x)


def test_every_result_of_a_foreach_call_counts_and_follows_its_own_operand():
    with stridewise.watch() as report:
        operands = [torch.ones(100) for _ in range(199)]
        operands.append(torch.ones(4, 25).t())
        results = torch._foreach_sqrt(operands)
        history = str(stridewise.explain(results[-1]))
    assert report.peak_bytes == sum(each.nbytes for each in (*operands, *results))
    assert "_foreach_sqrt" in history and "(4, 25)" in history


@pytest.mark.skipif(not older.MUST_UNPACK, reason="only older releases are asked about hooks")
def test_an_interruption_passes_the_question_about_hooks(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    question = "_saved_tensors_hooks_get_disabled_error_message"
    monkeypatch.setattr(torch._C._autograd, question, interrupt)
    with stridewise.watch(), pytest.raises(KeyboardInterrupt):
        torch.rand(2, requires_grad=True).exp()
