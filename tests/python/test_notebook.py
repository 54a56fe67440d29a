"""%load_ext stridewise, in a real Jupyter kernel and in IPython's terminal."""

import os
import subprocess
import sys

import pytest

from .kernel import kernel_in

SCRAMBLE = "planes = image.reshape(3, 6, 8)"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with kernel_in(tmp_path_factory.mktemp("kernel")) as run:
        run("import sys, numpy as np, stridewise\nimage = np.ones((6, 8, 3))")
        yield run


@pytest.fixture
def run(kernel):
    kernel("%load_ext stridewise")
    yield kernel
    kernel("%unload_ext stridewise")


def test_a_failure_is_explained_under_its_traceback_with_the_lines_of_earlier_cells(run):
    made = run("x = np.arange(9.0)\nsteps = np.diff(x)")
    defined = run("def blend(a, b):\n    b = b * 2\n    return a + b")
    failed = run("blend(x, steps)")
    assert [kind for kind, _ in failed.outputs][:2] == ["error", "stderr"]
    assert failed.kinds == ["broadcast-mismatch"]
    assert f"at       {defined.line(3)}" in failed.told and "| return a + b" in failed.told
    assert f"since    {made.line(2)}" in failed.told
    assert "ipykernel_" not in failed.told and "stridewise/" not in failed.text("error")
    assert run("x.shape").outputs == [("result", "(9,)")]


def test_a_failure_with_no_tensor_gets_only_its_traceback(run):
    for source in "undefined", "1 +", "{}[1]":
        assert [kind for kind, _ in run(source).outputs] == ["error"]


def test_a_warning_comes_once_under_its_cell_and_again_when_that_is_run_again(run):
    for _ in range(2):
        cell = run(f"for _ in range(3):\n    {SCRAMBLE}\nplanes.shape")
        assert cell.kinds == ["scrambled-axes"] and cell.line(2) in cell.told
        assert cell.text("result") == "(3, 6, 8)"
        assert not run("planes.sum()").told


def test_a_function_is_warned_of_under_each_cell_that_calls_it(run):
    defined = run(f"def split(image):\n    {SCRAMBLE}")
    assert not defined.told
    for _ in range(2):
        cell = run("split(image)")
        assert cell.kinds == ["scrambled-axes"] and defined.line(2) in cell.told


def test_a_write_that_a_later_cell_reads_is_not_lost(run):
    cells = run("flat = np.ones((2, 3)).T.reshape(-1)\nflat[0] = 2"), run("flat"), run("del flat")
    assert [cell.told for cell in cells] == [""] * 3


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("import asyncio\nawait asyncio.sleep(0)\nrow + image", 3),
        ("%%time\nrow + image", 2),
        ("%%time\n\nimage * 2\ntotal = row + image", 4),
        ("%%time\nimage * 2\nrow + image", 3),
        ("for each in row, image:\n    %time total = row + each", 2),
        ("%%capture\nprint(1)\nrow + image", 3),
    ],
)
def test_code_that_is_awaited_or_under_a_magic_has_its_own_line(run, source, line):
    made = run("row = np.ones((6, 8))[0]")
    cell = run(source)
    assert cell.kinds == ["broadcast-mismatch"] and f"at       {cell.line(line)} " in cell.told
    assert "with     row: (8,)" in cell.told and made.line(1) in cell.told


def test_a_timed_cell_gives_its_value(run):
    assert run("%%time\nrow = image[0]\nrow.shape").text("result") == "(8, 3)"


def test_a_script_that_is_run_is_watched_and_quoted_as_it_is_now(run):
    run("%%writefile script.py\nimport numpy as np\nx = np.arange(9.0)\ny = np.diff(x)\nx + y")
    assert "since    script.py:3  diff(" in run("%run script.py").told
    run("%%writefile script.py\nimport numpy as np\nnp.ones((6, 8, 3)).reshape(3, 6, 8)")
    assert "| np.ones((6, 8, 3))" in run("%run script.py").told


def test_debug_knows_histories_and_does_not_repeat_the_finding(run):
    defined = run("def fail():\n    turned = np.ones((2, 3)).T\n    return turned @ turned")
    run("fail()")
    cell = run("%debug", "print(stridewise.explain(turned))", "q")
    assert not cell.told and f"{defined.line(2)}  T " in cell.text("stdout")


def test_the_automatic_debugger_comes_after_the_one_explanation(run):
    run("%pdb on")
    cell = run("image @ image", "print('at the prompt')", "q")
    run("%pdb off")
    before = "".join(text for _, text in cell.outputs).partition("at the prompt")[0]
    assert before.count("cannot multiply") == cell.told.count("cannot multiply") == 1


def test_the_magic_gives_the_whole_report_and_starts_another(run):
    warned = run(SCRAMBLE)
    copied = run("flat = np.ones((2048, 1024)).T.reshape(-1)")
    whole = run("%stridewise")
    assert warned.line(1) in whole.text("result") and warned.line(1) in whole.html
    assert copied.line(1) in whole.html
    assert run("report = %stridewise\nreport.copies[0]['bytes']").text("result") == str(2**24)
    assert not run(f"%stridewise --ignore scrambled-axes\n{SCRAMBLE}").told
    assert "1 finding ignored" in run("%stridewise").text("result")
    assert "did you mean 'lost-write'" in run("%stridewise --ignore lost-writ").told
    assert "unrecognized arguments: --wrong" in run("%stridewise --wrong").told
    assert run(f"%stridewise --reset\n{SCRAMBLE}").kinds == ["scrambled-axes"]


def test_loading_again_warns_once(run):
    for load in "%load_ext stridewise", "%reload_ext stridewise":
        assert run(f"{load}\n{SCRAMBLE}").kinds == ["scrambled-axes"]


STATE = """
def state():
    import bdb, importlib.machinery, multiprocessing.spawn, pdb, runpy, threading
    shell = get_ipython()
    owners = type(shell.compile), bdb.Bdb, pdb.Pdb, pdb._ScriptTarget, stridewise.Tensor, threading
    owners += importlib.machinery.SourceFileLoader, runpy, multiprocessing.spawn
    functions = {name: each for name, each in vars(shell).items() if hasattr(each, "__wrapped__")}
    hooks = {event: [*each] for event, each in shell.events.callbacks.items()}
    magics = [*shell.magics_manager.magics["line"]]
    return [dict(vars(each)) for each in owners], functions, hooks, magics, shell.safe_execfile
"""


def test_unloading_undoes_it_all(kernel):
    kernel(f"{STATE}\nbefore = state()")
    assert kernel("%load_ext stridewise\nstate() == before").text("result") == "False"
    kernel(f"def split(image):\n    {SCRAMBLE}")
    assert kernel("%unload_ext stridewise\nstate() == before").outputs == [("result", "True")]
    assert [kind for kind, _ in kernel("split(image)\nimage @ image").outputs] == ["error"]
    assert "Switch" not in kernel("(lambda x: x + x).__code__.co_consts").text("result")


def test_without_the_extension_a_watch_and_an_error_name_cells(kernel):
    made = kernel("x = stridewise.rand(6, 8, 3)\nturned = x.transpose(0, 1)")
    cell = kernel("with stridewise.watch() as report:\n    x.reshape(3, 6, 8)\nreport")
    assert f"at       {cell.line(2)}" in cell.text("result")
    assert f"since    {made.line(2)}" in kernel("turned.view(-1)").text("error")
    assert made.line(2) in kernel("stridewise.explain(turned)").text("result")


def test_the_terminal_explains_a_failure(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner", "--ext=stridewise"],
        input="import numpy as np\nx = np.arange(9.0)\ny = np.diff(x)\nx + y\n",
        env=os.environ | {"IPYTHONDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "at       In [4], line 1" in done.stderr and "since    In [3], line 1" in done.stderr
    assert done.returncode == 0 and "Traceback" not in done.stderr


def test_the_package_imports_neither_ipython_nor_the_extension():
    code = "import sys, stridewise; print({'IPython', 'stridewise._notebook'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_report_that_only_ci_can_write_does_not_stop_a_notebook(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.stridewise]\njson = 'absent/r.json'")
    with kernel_in(tmp_path) as run:
        assert run("%load_ext stridewise").outputs == []
