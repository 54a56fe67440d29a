"""What differs between the supported releases of PyTorch and NumPy, and the refusal of others.

This runs with the oldest of each as well as with the newest. A refused release is imitated.
"""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest
import stridewise
import stridewise.nn
import torch
from stridewise._frameworks import releases
from stridewise._frameworks.pytorch import older
from stridewise.check import _command
from torch import nn
from torch.utils.checkpoint import checkpoint

# Every supported release exchanges and saves these.
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32"]
DTYPES += ["float64", "complex64"]
TOO_OLD = "PyTorch 2.3.1, because Stridewise needs 2.4 or later"


@pytest.fixture(autouse=True)
def no_faults_of_its_own(capsys):
    yield
    assert "fault of its own" not in capsys.readouterr().err


def kinds(report):
    return [finding["kind"] for finding in report.findings]


@pytest.mark.parametrize(
    ("module", "version", "is_refused"),
    [
        (torch, "1.13.1", True),
        (torch, "2.3.1+cu121", True),
        (torch, "2.4.0a0+07cecf4", False),
        (torch, "2.10.0", False),
        (torch, "3.0.0", False),
        (torch, "unknown", False),
        (np, "1.9.3", True),
        (np, "1.25.2", True),
        (np, "1.26.0rc1", False),
        (np, "2.0.0", False),
    ],
)
def test_versions_are_compared_as_numbers(module, version, is_refused, monkeypatch):
    monkeypatch.setattr(module, "__version__", version)
    assert [version in reason for reason in releases.refusals()] == [True] * is_refused


def test_a_release_that_has_lost_a_needed_name_is_refused(monkeypatch):
    monkeypatch.delattr(torch._C, "_get_dispatch_stack_at")
    (reason,) = releases.refusals()
    assert reason.endswith("because it has no torch._C._get_dispatch_stack_at")


def test_the_doctor_runs_a_program_on_an_old_release_and_does_not_pass_it(tmp_path):
    """This torch has nothing but its version, so any use of it would be a fault."""
    (tmp_path / "torch.py").write_text("__version__ = '2.3.1'")
    (tmp_path / "main.py").write_text("import torch\nprint(torch.__version__)")
    for options, status in ([], 0), (["--strict"], 3):
        command = [sys.executable, "-m", "stridewise", *options, "--json", "r.json", "main.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert (done.returncode, done.stdout) == (status, "2.3.1\n")
        assert f"not watched: {TOO_OLD}" in done.stderr
        assert "nothing wrong" not in done.stderr and "fault of its own" not in done.stderr
        assert json.loads((tmp_path / "r.json").read_text())["unwatched"] == [TOO_OLD]


def test_an_error_on_an_old_release_is_passed_on(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.3.1")
    with pytest.raises(RuntimeError, match="view size"), stridewise.watch() as report:
        assert not torch._C._len_torch_function_stack()
        torch.ones(2, 3).t().view(-1)
    assert TOO_OLD in repr(report)


def test_an_old_numpy_is_named_and_pytorch_is_still_watched(monkeypatch):
    monkeypatch.setattr(np, "__version__", "1.25.2")
    with stridewise.watch() as report:
        torch.rand(6, 8, 3).reshape(3, 6, 8)
    assert kinds(report) == ["scrambled-axes"]
    assert "NumPy 1.25.2, because Stridewise needs 1.26 or later" in repr(report)
    with pytest.raises(RuntimeError, match=r"cannot work with NumPy 1\.25\.2"):
        stridewise.explain(np.ones(2))


@pytest.mark.parametrize("name", ["net", "make"])
def test_the_checker_refuses_an_old_release(name, tmp_path, monkeypatch, capsys):
    source = "from torch import nn\nnet = nn.Linear(4, 2)\ndef make(): return nn.Linear(4, 2)"
    (tmp_path / "old_model.py").write_text(source)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "argv", sys.argv[:])
    monkeypatch.setattr(torch, "__version__", "2.3.1")
    assert _command.main([f"{tmp_path}/old_model.py:{name}", "--input", "B,4"]) == 2
    assert capsys.readouterr() == ("", f"stridewise: cannot work with {TOO_OLD}\n")


def test_the_library_refuses_only_what_is_of_an_old_release(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.3.1")
    for model in nn.ReLU(), nn.ReLU, lambda: pytest.fail("it was built"):
        with pytest.raises(RuntimeError, match=TOO_OLD):
            stridewise.summary(model, "2,4")
    with pytest.raises(RuntimeError, match=TOO_OLD):
        stridewise.why(nn.Parameter(torch.ones(2)), "view", -1)
    assert stridewise.summary(stridewise.nn.Linear(4, 2), "2,4")
    assert stridewise.summary(stridewise.nn.Linear, "2,4", args=(4, 2))
    assert stridewise.why(np.ones(2), "view", -1)


def test_the_users_of_a_storage_are_counted():
    x = torch.ones(4)
    storage = x.untyped_storage()
    views = [x[:1], x[1:]]
    assert older.storage_use_count(storage) == len([x, storage, *views])


@pytest.mark.parametrize(
    ("source", "is_pinned"),
    [
        ("data = torch.rand(1024, 512); first = data[0]", False),
        ("held = [torch.rand(1024, 512)]; first = held[0][0]", False),
        ("first = torch.rand(1024, 512)[0]; data = first._base", False),
        ("w = torch.rand(1024, 512, requires_grad=True); first = w.exp()[0]", False),
        ("first = torch.rand(1024, 512)[0]", True),
        ("data = torch.rand(1024, 512); first = data[0]; del data", True),
        ("with torch.inference_mode(): first = torch.rand(1024, 512)[0]", True),
    ],
)
def test_a_storage_is_pinned_only_if_a_small_view_alone_holds_it(source, is_pinned):
    scope = {"torch": torch}
    with stridewise.watch() as report:
        exec(source, scope)
    assert kinds(report) == ["pinned-storage"] * is_pinned


def test_a_compiled_model_is_checked_as_written_and_compiled_afterwards():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    model = torch.compile(nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2)), backend=backend)
    assert stridewise.summary(model, "B,4") and not graphs
    assert kinds(stridewise.summary(model, "2,5")) == ["size-mismatch"]
    model(torch.ones(2, 4))
    assert len(graphs) == 1


def under_hooks(function, x, unpack):
    with torch.autograd.graph.saved_tensors_hooks(torch.detach, unpack):
        return function(x)


def with_single_hooks(function, x, unpack):
    y = function(x).exp()
    y.grad_fn._raw_saved_result.register_hooks(torch.detach, unpack)
    return y


def checkpointed(function, x, unpack):
    return checkpoint(lambda x: function(unpack(x)), x, use_reentrant=False)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, gradient):
        return 2 * context.saved_tensors[0] * gradient


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("function", [torch.tanh, Square.apply])
@pytest.mark.parametrize("hooked", [under_hooks, with_single_hooks, checkpointed])
def test_reading_saved_tensors_runs_no_hook(hooked, function, monkeypatch):
    def unpackings(watch):
        calls, weight, kept = [], torch.ones(2, requires_grad=True), []
        with pytest.raises(RuntimeError, match="inplace"), watch:
            first = weight.sigmoid()
            for _ in range(14):  # So many graphs are searched for what they save.
                kept.append(hooked(function, first + 1, lambda x: calls.append(1) or x) + 1)
            first += 1
            kept[-1].sum().backward()
        return len(calls)

    monkeypatch.setattr(older._State, "has_single_hooks", False)
    assert unpackings(stridewise.watch()) == unpackings(contextlib.nullcontext()) > 0


@pytest.mark.parametrize("function", [torch.sin, Square.apply, nn.Linear(3, 3)])
def test_the_overwritten_operand_is_found(function):
    with pytest.raises(RuntimeError, match="inplace"), stridewise.watch() as report:
        x = torch.rand(2, 4, 3, requires_grad=True) * 2
        y = function(x)
        x += 1
        y.sum().backward()
    assert kinds(report) == ["modified-in-place"]
    assert report.findings[0]["cause"]["source"] == "x += 1"


def turned(name):
    return (torch.arange(24) % 5).to(getattr(torch, name)).view(2, 3, 4).permute(2, 0, 1)[1:]


def facts(x):
    return str(x.dtype), x.stride(), x.tolist()


@pytest.mark.parametrize("name", DTYPES)
def test_memory_is_shared_both_ways(name):
    theirs = turned(name)
    ours = stridewise.from_dlpack(theirs)
    others = [ours, torch.from_dlpack(ours)]
    if name != "bfloat16":
        others += [stridewise.from_numpy(theirs.numpy()), torch.from_numpy(ours.numpy())]
        others += [
            stridewise.from_dlpack(theirs.numpy()),
            stridewise.from_numpy(np.from_dlpack(ours)),
        ]
    for x in others:
        assert (x.data_ptr(), *facts(x)) == (theirs.data_ptr(), *facts(theirs))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("weights_only", [False, True])
def test_checkpoints_go_both_ways(tmp_path, zipped, weights_only):
    tensors = {name: turned(name).clone() for name in DTYPES}
    torch.save(tensors, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    stridewise.save(ours := stridewise.load(tmp_path / "a.pt"), tmp_path / "b.pt")
    for loaded in ours, torch.load(tmp_path / "b.pt", weights_only=weights_only):
        assert [*map(facts, loaded.values())] == [*map(facts, tensors.values())]
