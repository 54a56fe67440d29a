"""--pdb, -m pdb, breakpoint() and pytest --pdb, at a real prompt."""

import json
import os
import pty
import subprocess
import sys

import pytest

from .prompt import stops_in, type_at_prompt

PROGRAM = """import numpy as np
def blend(x):
    steps = np.diff(x)
    for _ in range(2):
        steps = steps[::1]
    return np.stack([x, steps])
blend(np.arange(9.0))
"""
EXPLAIN = "stridewise.explain(steps)"
SINCE, HISTORY = "since    main.py:3  diff(", "main.py:3  diff("


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "main.py").write_text(PROGRAM)
    return tmp_path


def test_pdb_opens_after_the_report_at_the_users_line(folder):
    commands = EXPLAIN, "where", "down", "import os; print(os.path.exists('r.json'))", "quit"
    status, answers = type_at_prompt(folder, "-m stridewise --pdb --json r.json main.py", *commands)
    opening, history, where, down, is_saved, ending = answers
    assert opening.index("Traceback") < opening.index(SINCE) < opening.index("main.py(6)blend()")
    assert opening.count(SINCE) == 1 and HISTORY in history
    assert "stridewise/" not in where and stops_in([down])[0][2] == "stack"
    assert (status, is_saved, ending) == (1, "True\n", "")


def test_pdb_opens_on_a_terminal_even_if_the_program_has_replaced_its_streams(folder):
    prelude = "import io, sys; sys.stdin = sys.stdout = io.StringIO(); "
    (folder / "main.py").write_text(prelude + PROGRAM)
    terminal, its_end = pty.openpty()
    command = [sys.executable, "-m", "stridewise", "--pdb", "main.py"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    shown = b""
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"TERM": "dumb"}, **streams) as run:
        os.close(its_end)
        with open(terminal, "r+b", buffering=0) as keyboard:
            for count, line in enumerate((EXPLAIN, "continue"), 1):
                while shown.count(b"(Pdb) ") < count:
                    shown += keyboard.read(4096)
                keyboard.write(f"{line}\n".encode())
            assert run.wait(120) == 1
    assert HISTORY in shown.decode().split("(Pdb) ")[1]


@pytest.mark.parametrize(
    "options",
    [{"stdin": subprocess.DEVNULL}, {"preexec_fn": lambda: os.close(0)}, {"input": "exit(0)\n"},
     {"input": "raise SystemExit(0)\n"}, {"input": "run\n"}],
)  # fmt: skip
def test_pdb_keeps_the_status_however_its_input_ends(folder, options):
    (folder / "main.py").write_text("1 / 0")
    status, answers = type_at_prompt(folder, "-m stridewise --pdb main.py", **options)
    assert status == 1 and "".join(answers).count("Traceback") == 1


@pytest.mark.parametrize(("source", "status"), [("", 0), ("raise SystemExit(4)", 4), ("1 +", 1)])
def test_pdb_does_not_open_without_a_frame_that_failed(folder, source, status):
    (folder / "main.py").write_text(source)
    seen, answers = type_at_prompt(folder, "-m stridewise --pdb main.py")
    assert (seen, len(answers)) == (status, 1) and "could not go on" not in answers[0]


@pytest.mark.parametrize("target", ["main.py", "-m main"])
def test_a_program_under_pdb_is_explained_at_its_post_mortem_and_in_the_report(folder, target):
    arguments = f"-m stridewise --json r.json -m pdb {target}"
    _, answers = type_at_prompt(folder, arguments, "continue", EXPLAIN, "quit", "quit")
    assert SINCE in answers[1] and stops_in(answers[1:2]) == [("main.py", 6, "blend")]
    assert HISTORY in answers[2]
    report = json.loads((folder / "r.json").read_text())
    assert [each["cause"]["line"] for each in report["findings"]] == [3]
    assert [each["kind"] for each in report["failures"]] == ["explained"]
    assert not report["unwatched"]


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [(["quit"], "the program was interrupted"), (["continue", "quit"], "nothing wrong")],
)
def test_a_program_that_is_quit_before_its_end_is_not_said_to_be_sound(folder, commands, verdict):
    (folder / "main.py").write_text("x = 1")
    _, answers = type_at_prompt(folder, "-m stridewise -m pdb main.py", *commands)
    assert f"stridewise: {verdict}" in answers[-1]


@pytest.mark.parametrize(
    "commands", [["break blend", "continue", *["step"] * 40], ["break 5", *["continue"] * 3]]
)
def test_pdb_stops_where_it_does_without_the_doctor(folder, commands):
    plain, watched = (
        stops_in(type_at_prompt(folder, f"{doctor} -m pdb main.py", *commands)[1])
        for doctor in ("", "-m stridewise")
    )
    count = len(commands) - 1  # The last stop may be a post-mortem, which starts elsewhere.
    assert watched[:count] == plain[:count] and len(plain) >= count


def test_a_breakpoint_knows_the_history_of_arrays_and_of_our_own_tensors(folder):
    (folder / "main.py").write_text(
        "import numpy as np\n"
        "from stridewise import arange\n"
        "steps = np.diff(np.arange(9.0))\n"
        "turned = arange(6).view(2, 3).t()\n"
        "breakpoint()\n"
        "print('stridewise' in dir(__builtins__))\n"
    )
    commands = EXPLAIN, "stridewise.explain(turned)", "where", "continue"
    status, answers = type_at_prompt(folder, "-m stridewise main.py", *commands)
    assert HISTORY in answers[1] and "main.py:4  t()" in answers[2]
    assert "stridewise/" not in answers[3]
    assert status == 0 and answers[4].startswith("False\n") and "nothing wrong" in answers[4]


def test_quitting_at_a_breakpoint_is_no_fault_of_the_arrays_there(folder):
    (folder / "main.py").write_text("import numpy\nx = numpy.ones(2)\nbreakpoint()\nx.sum()")
    _, answers = type_at_prompt(folder, "-m stridewise --pdb main.py", "quit")
    assert len(answers) == 2 and "no findings" in answers[1]


def test_pytest_opens_pdb_with_the_finding_and_the_histories(folder):
    (folder / "main.py").write_text(PROGRAM.replace("blend(np", "def test_it(): blend(np"))
    arguments = "-m pytest -p no:cacheprovider --stridewise --pdb main.py"
    status, answers = type_at_prompt(folder, arguments, "up", EXPLAIN, "continue")
    assert status == 1 and answers[0].count(SINCE) == 1 and HISTORY in answers[2]
