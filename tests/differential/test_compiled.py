"""Code under torch.compile runs eagerly under a watch, unless it is to be kept compiled."""

import copy
import json
import subprocess
import sys
import threading

import pytest
import stridewise
import torch
from torch import nn

EAGER, UNWATCHED = "compiled code ran eagerly", "not watched: compiled code"


class Planes(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 2)

    def forward(self, image):
        return self.layer(image.reshape(3, 6, 8))


@pytest.fixture
def graphs(capsys):
    torch.compiler.reset()
    yield []
    assert "fault of its own" not in capsys.readouterr().err


@pytest.fixture
def options(graphs):
    """Those of a backend that counts the graphs that it is given."""

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    return {"backend": backend, "fullgraph": True}


def in_place(model, **options):
    model.compile(**options)
    return model


WAYS = {
    "a module": torch.compile,
    "in place": in_place,
    "a decorator": lambda model, **options: torch.compile(**options)(lambda x: model(x)),
    "a copy": lambda model, **options: copy.deepcopy(torch.compile(model, **options)),
    "another name": torch.compiler.compile,
}


def kinds(report):
    return [finding["kind"] for finding in report.findings]


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_it_runs_eagerly_for_just_as_long_as_the_watch(way, is_early, options, graphs):
    model, image = Planes(), torch.rand(6, 8, 3)
    compiled = way(model, **options) if is_early else None
    with stridewise.watch() as report:
        compiled = compiled if is_early else way(model, **options)
        watched = compiled(image)
    assert kinds(report) == ["scrambled-axes"] and not graphs
    assert EAGER in repr(report) and "not watched" not in repr(report)
    assert torch.equal(compiled(image), watched) and len(graphs) == 1


def test_code_that_has_run_compiled_is_watched_too_and_on_any_thread(options):
    compiled, image = torch.compile(Planes(), **options), torch.rand(6, 8, 3)
    compiled(image)
    with stridewise.watch() as report:
        thread = threading.Thread(target=compiled, args=[image])
        thread.start()
        thread.join()
    assert kinds(report) == ["scrambled-axes"]


def test_a_compiled_model_has_its_usual_class_and_keys(options):
    plain = torch.compile(Planes(), **options)
    with stridewise.watch() as report:
        watched = torch.compile(Planes(), **options)
        watched.load_state_dict(plain.state_dict())
    assert type(watched) is type(plain) and [*watched.state_dict()] == [*plain.state_dict()]
    assert EAGER not in repr(report)


def test_a_failure_has_pytorchs_eager_error_and_a_finding(options):
    with pytest.raises(RuntimeError, match=r"^mat1 and mat2"), stridewise.watch() as report:
        rows = torch.rand(5, 8)[:, :3]  # cause
        torch.compile(Planes().layer, **options)(rows)
    (finding,) = report.findings
    assert finding["cause"]["source"].endswith("# cause")


@pytest.mark.parametrize("is_early", [False, True])
def test_it_can_be_kept_compiled(is_early, options, graphs):
    compiled = torch.compile(Planes(), **options) if is_early else None
    with stridewise.watch(keep_compiled=True) as report, stridewise.watch():
        compiled = compiled if is_early else torch.compile(Planes(), **options)
        compiled(torch.rand(6, 8, 3)).sum().backward()
        assert not report.findings
        torch.rand(6, 8, 3).reshape(3, 6, 8)
    assert kinds(report) == ["scrambled-axes"] and len(graphs) == 1
    assert UNWATCHED in repr(report) and EAGER not in repr(report)


def test_no_copies_forbids_none_that_only_eager_code_would_make(options, graphs):
    with stridewise.no_copies():
        torch.compile(lambda x: x.t().reshape(-1), **options)(torch.ones(2, 3))
    assert len(graphs) == 1


def test_what_cannot_do_without_the_compiler_keeps_it(graphs):
    def run():
        scale, x = torch.tensor([2.0, 3.0]), torch.ones(2)
        chosen = torch.cond(x.sum() > 0, lambda x: x * scale, lambda x: x + scale, (x,))
        exported = torch.export.export(nn.ReLU(), (x,), strict=True)
        return chosen.tolist(), exported.module()(-x).tolist()

    with stridewise.watch() as report:
        watched = run()
    assert watched == run() and EAGER not in repr(report)


def test_flex_attention_is_compiled_when_that_is_all_that_is_asked(options, graphs):
    flex = pytest.importorskip("torch.nn.attention.flex_attention")
    x = torch.rand(1, 1, 8, 16)
    with stridewise.watch():
        result = torch.compile(flex.flex_attention, **options)(x, x, x)
    torch.testing.assert_close(result, nn.functional.scaled_dot_product_attention(x, x, x))
    assert len(graphs) == 1


AHEAD_OF_TIME = """
import stridewise, torch
def double(x):
    return x * 2
with stridewise.watch() as report:
    x, compiled = torch.ones(2), torch.compile(double, backend="eager", fullgraph=True)
    y = compiled.aot_compile(((x,), {}))(x)
    torch.rand(6, 8, 3).reshape(3, 6, 8)
print(y.tolist(), [finding["kind"] for finding in report.findings])
"""


def test_the_compiler_can_trace_the_watch_ahead_of_time():
    """This needs a new process, since the function mode stays traceable afterwards."""
    pytest.importorskip("torch._dynamo.aot_compile")
    command = [sys.executable, "-c", AHEAD_OF_TIME]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "[2.0, 2.0] ['scrambled-axes']\n", done.stderr


IN_A_WORKER = """
import multiprocessing
def work():
    import torch
    def backend(graph, inputs):
        print("compiled")
        return graph
    torch.compile(lambda x: x * 2, backend=backend)(torch.ones(2))
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=work).start()
"""


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_worker_does_as_the_flag_says_and_a_strict_run_passes(tmp_path, is_kept):
    (tmp_path / "main.py").write_text(IN_A_WORKER)
    flags = ["--strict", "--json", "r.json", *["--keep-compiled"] * is_kept]
    command = [sys.executable, "-m", "stridewise", *flags, "main.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "compiled\n" * is_kept)
    assert (UNWATCHED if is_kept else EAGER) in done.stderr
    assert ("nothing wrong" in done.stderr) != is_kept
    assert json.loads((tmp_path / "r.json").read_text()).get("ran_eagerly", False) != is_kept
