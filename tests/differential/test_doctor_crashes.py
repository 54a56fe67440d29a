"""Failures inside installed libraries, files and compiled code, and what is not watched."""

import argparse
import importlib.util
import pickle

import pytest
import stridewise
import torch
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")

ERRORS = AttributeError, RuntimeError, TypeError, ValueError
LIBRARY = """
import torch
class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("positions", torch.zeros(1, 12))
    def forward(self, ids):
        ids.t().contiguous()
        return self.positions[:, : ids.size(1)].expand(*ids.shape)
def embed(ids):
    return torch.nn.functional.embedding(torch.arange(ids.size(1))[None], torch.ones(8, 2))
def scramble(image):
    return image.view(3, 6, 8)
"""


@pytest.fixture(autouse=True)
def no_faults_of_its_own(capsys):
    yield
    assert "fault of its own" not in capsys.readouterr().err


@pytest.fixture
def shelf(tmp_path):
    path = tmp_path / "site-packages" / "shelf.py"
    path.parent.mkdir()
    path.write_text(LIBRARY)
    spec = importlib.util.spec_from_file_location("shelf", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_a_fault_in_a_library_is_led_back_to_the_argument(shelf):
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        encoder = shelf.Encoder()
        short = torch.ones(2, 10)
        ids = torch.cat([short, short], 1)  # cause
        encoder(ids)  # site
    (finding,) = report.findings
    assert finding["message"] == "encoder(...) fails on the size of ids"
    assert finding["site"]["source"].endswith("# site")
    assert finding["cause"]["source"].endswith("# cause")
    assert "ids.t().contiguous()" in [line["site"]["source"] for line in report.copies]


def test_positions_beyond_a_library_s_table_are_led_back_to_the_length(shelf):
    with pytest.raises(IndexError), stridewise.watch() as report:
        ids = torch.ones(2, 11, dtype=torch.int64)  # cause
        shelf.embed(ids)
    (finding,) = report.findings
    assert finding["kind"] == "index-out-of-range" and "size 11 in dim 1" in finding["because"]
    assert finding["cause"]["source"].endswith("# cause")


def test_a_library_s_lines_are_judged_and_its_caller_is_named(shelf):
    with stridewise.watch() as report:
        shelf.scramble(torch.rand(6, 8, 3))
    (finding,) = report.findings
    assert (finding["kind"], finding["site"]["file"]) == ("scrambled-axes", __file__)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-200], "truncated"),
        (lambda data: b"<html>404</html>", "HTML"),
        (lambda data: data, "argparse.Namespace"),
    ],
)
def test_a_failed_load_says_what_inspect_finds(tmp_path, spoil, words):
    torch.save({"w": torch.rand(100), "args": argparse.Namespace()}, path := tmp_path / "m.pt")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises((RuntimeError, pickle.UnpicklingError)), stridewise.watch() as report:
        torch.load(path, weights_only=True)
    (finding,) = report.findings
    assert finding["kind"] == "bad-file" and words in finding["because"]


def test_a_failure_of_the_compiler_is_explained_without_running_the_program_again():
    calls = []

    def flatten(x):
        calls.append(1)
        return (x * 2).view(x.size(0), -1)

    with pytest.raises(RuntimeError), stridewise.watch(keep_compiled=True) as report:
        turned = torch.rand(3, 10, 8).transpose(1, 2)  # cause
        torch.compile(flatten, backend="eager")(turned)
    (finding,) = report.findings
    assert finding["kind"] == "view-needs-copy" and finding["cause"]["source"].endswith("# cause")
    assert calls == [] and torch.is_grad_enabled()


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("run", "what"),
    [
        (lambda: torch.eye(2).to_sparse() * 2, "sparse tensors"),
        (lambda: torch.ones(2).as_subclass(Tagged) * 2, "tensors of class Tagged"),
        (lambda: torch.vmap(torch.sin)(torch.ones(2, 2)), "tensors inside torch.func"),
        (lambda: torch.jit.script(nn.ReLU())(torch.ones(2)), "TorchScript"),
    ],
)
def test_the_last_line_names_what_was_not_watched(run, what):
    with stridewise.watch() as report:
        run()
    assert "no findings" in repr(report) and what in repr(report).partition("not watched: ")[2]


def test_a_lazy_layer_is_watched():
    with stridewise.watch() as report:
        nn.LazyLinear(2)(torch.ones(1, 3))
    assert "not watched: tensors" not in repr(report)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda x: nn.MSELoss(x, x), "nn.MSELoss(...) raises RuntimeError"),
        (lambda x: x.grad.zero_(), "x.grad.zero_ raises AttributeError"),
        (lambda x: torch.zeros(2.5), "torch.zeros(...) raises TypeError"),
        (
            lambda x: torch.distributions.Normal(0, x, validate_args=True),
            "fails on the values of x",
        ),
    ],
)
def test_a_bad_argument_is_not_taken_for_a_bad_shape(failure, message):
    with pytest.raises(ERRORS), stridewise.watch() as report:
        failure(torch.zeros(2, 3))
    (finding,) = report.findings
    assert finding["kind"] == "bad-argument" and finding["message"].endswith(message)


def test_a_storage_that_cannot_grow_is_traced_to_the_line_that_borrowed_it():
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        buffer = torch.from_numpy(torch.zeros(3).numpy().copy())  # cause
        buffer.resize_(6)
    (finding,) = report.findings
    assert finding["kind"] == "not-resizable" and finding["cause"]["source"].endswith("# cause")


def test_a_place_names_the_function_that_the_user_called():
    layer = nn.Linear(2, 2)
    optimizer = torch.optim.SGD(layer.parameters(), lr=1)
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        loss = layer(torch.ones(2, requires_grad=True)).sum()
        loss.backward(retain_graph=True)
        optimizer.step()
        loss.backward()
    assert report.findings[0]["cause"]["code"] == "step(...)"


def test_a_fix_uses_the_source_s_name():
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        table, weights = torch.ones(4, 3), torch.ones(4)
        table * weights
    assert "weights.unsqueeze(1)" in report.findings[0]["fixes"][0]["code"]
