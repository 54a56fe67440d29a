"""stridewise doctor and stridewise check, which the program hands to Python."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import stridewise

PROGRAM = Path(__file__).parents[2] / "build/stridewise"
LAUNCHER = Path(__file__).parents[2] / "python/launcher.sh"
# What an installer writes for the entry point.
SCRIPT = f"#!/bin/sh\n'''exec' '{sys.executable}' \"$0\" \"$@\"\n' '''\n"
SCRIPT += "from stridewise._doctor.command import main\nmain()\n"


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(params=["from a wheel", "from make install"])
def installed(request, tmp_path, monkeypatch):
    """A link to the program is on PATH. After a wheel's installation, a wrong Python is too."""
    (tmp_path / "my env").mkdir()
    shutil.copy(PROGRAM, tmp_path / "my env")
    if request.param == "from a wheel":
        executable(tmp_path / "my env/stridewise-python", SCRIPT)
        executable(tmp_path / "bin/python3", "#!/bin/sh\nexit 99")
    else:
        executable(tmp_path / "bin/python3", f"#!/bin/sh\nexec '{sys.executable}' \"$@\"")
    (tmp_path / "bin/stridewise").symlink_to("../my env/stridewise")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(tmp_path)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, input="typed")


@pytest.mark.parametrize(
    ("start", "ending", "status"),
    [
        (["app/main.py"], "sys.exit(7)", 7),
        (["app/main.py"], "os.kill(os.getpid(), 15)", -signal.SIGTERM),
        (["-m", "app.main"], "", 0),
    ],
)
def test_a_program_runs_as_it_does_plainly(installed, start, ending, status):
    Path("argparse.py").write_text("raise SystemExit('this hides the standard library')")
    shown = "print(__name__, sys.argv, sys.path, sys.prefix, input(), flush=True)"
    executable(Path("app/main.py"), f"import os, sys\n{shown}\n{ending}")
    arguments = [*start, "--help", "", "a b", "other.py"]
    plain, watched = run(sys.executable, *arguments), run("stridewise", "doctor", *arguments)
    assert (watched.returncode, watched.stdout) == (status, plain.stdout)
    assert watched.stderr.startswith("\nstridewise: ")


def test_the_starting_script_is_not_taken_for_the_users_code(installed):
    Path("main.py").write_text("import sys\nfrom stridewise._diagnosis import sites\n"
                               "print(sum(map(sites.is_users, sites.outwards())))")  # fmt: skip
    assert run("stridewise", "doctor", "main.py").stdout == "1\n"


def test_check(installed):
    Path("model.py").write_text("from stridewise import nn\nnet = nn.Linear(4, 2)")
    runs = [run("stridewise", "check", "model:net", "--input", sizes) for sizes in ("3,4", "3,5")]
    assert [done.returncode for done in runs] == [0, 1]


def test_usage_names_the_command_as_typed(installed):
    assert run("stridewise", "doctor", "--help").stdout.startswith("usage: stridewise doctor [")
    assert run("stridewise", "check").stderr.startswith("usage: stridewise check [")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["check", "model.py:Net(3)"], "run: stridewise check 'model.py:Net(3)'"),
        (["model.py:Net"], "run: stridewise check model.py:Net"),
        (["python3", "train.py"], "leave that word out"),
        (["pytest"], "write -m pytest"),
        (["torchrun", "train.py"], "torchrun -m stridewise train.py"),
    ],
)
def test_python_points_to_the_other_commands(words, advice):
    error = run(sys.executable, "-m", "stridewise", *words).stderr
    assert error.startswith("usage: python -m stridewise [") and advice in error


def test_a_notebook_is_not_run_as_a_program(tmp_path):
    (tmp_path / "a.ipynb").write_text('{"cells": []}')
    done = run(sys.executable, "-m", "stridewise", tmp_path / "a.ipynb")
    assert done.returncode == 2 and "%load_ext stridewise" in done.stderr


def test_the_self_contained_wheel_starts_from_a_path_with_a_space(tmp_path, monkeypatch):
    package = shutil.copytree(Path(stridewise.__file__).parent, tmp_path / "my lib/stridewise")
    executable(tmp_path / "my env/stridewise", LAUNCHER.read_text())
    executable(tmp_path / "my env/stridewise-python", SCRIPT)
    (tmp_path / "link").symlink_to("my env/stridewise")
    (tmp_path / "main.py").write_text("import sys; print(sys.argv[1:])")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setenv("PATH", "/nowhere")
    command = tmp_path / "link", "doctor", tmp_path / "main.py", "a b"
    assert "is missing: install the wheel again" in run(*command).stderr
    (package / "bin").mkdir()
    shutil.copy(PROGRAM, package / "bin")
    assert run(*command).stdout == "['a b']\n"


def test_it_says_what_to_install(tmp_path, monkeypatch):
    shutil.copy(PROGRAM, tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = run("stridewise", "doctor", "train.py")
    assert done.returncode == 1 and "there is no python3 on PATH" in done.stderr
    executable(tmp_path / "python3", f"#!/bin/sh\nexec '{sys.executable}' -I -S \"$@\"")
    done = run("stridewise", "check", "model.py:Net")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert f"{sys.executable} -m pip install --upgrade stridewise" in done.stderr
    executable(tmp_path / "stridewise-python", "#!/an/environment/that/has/moved")
    assert "cannot start the Python that is named in" in run("stridewise", "doctor").stderr
