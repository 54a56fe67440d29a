"""python -m stridewise and the pytest option, on programs that need no PyTorch."""

import signal
import subprocess
import sys

import pytest

SCRAMBLES = "import stridewise as torch\ntorch.rand(6, 8, 3).view(3, 6, 8)\n"


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("start", [["app/main.py"], ["-m", "app.main"]])
@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ("", "nothing wrong"),
        ("sys.exit(7)", "the program failed with exit status 7; no findings"),
        ("sys.exit('no')", "the program failed with exit status 1; no findings"),
        ("1 / 0", "the program failed with ZeroDivisionError, and no tensor was involved"),
        ("os.kill(os.getpid(), 2); time.sleep(9)", "the program was interrupted; no findings"),
        ("def", "the program failed with SyntaxError, and no tensor was involved"),
    ],
)
def test_a_program_runs_as_it_does_plainly(tmp_path, start, ending, verdict):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(
        "import os, signal, sys, time\nsignal.signal(2, signal.default_int_handler)\n"
        "print(__name__, __file__, __package__, sys.argv, sys.path[0], 'torch' in sys.modules)\n"
        + ending
    )
    plain = python(tmp_path, *start, "--strict", "-m", "x")
    watched = python(tmp_path, "-m", "stridewise", *start, "--strict", "-m", "x")
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)
    assert all(line in watched.stderr for line in plain.stderr.splitlines()[-1:])
    assert f"stridewise: {verdict};" in watched.stderr and "_doctor" not in watched.stderr
    assert ("kill" in ending) == (plain.returncode == -signal.SIGINT)


def test_strict_fails_on_a_warning_that_is_not_ignored(tmp_path):
    (tmp_path / "main.py").write_text(SCRAMBLES)
    options = [[], ["--strict"], ["--strict", "--ignore", "scrambled-axes"]]
    statuses = [python(tmp_path, "-m", "stridewise", *o, "main.py").returncode for o in options]
    assert statuses == [0, 3, 0]


@pytest.mark.parametrize(
    "arguments", [[], ["missing.py"], ["--json", "no/r.json", "x.py"], ["--ignore", "x", "x.py"]]
)
def test_bad_usage_is_refused_before_the_program_runs(tmp_path, arguments):
    (tmp_path / "x.py").write_text("print('ran')")
    done = python(tmp_path, "-m", "stridewise", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
