"""The taps in the user's code: which files get them, what they skip, and that nothing shows."""

import ast
import json
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest
from stridewise._doctor import compilers, loading

FAULT = """
import numpy as np
def fail():
    x = np.arange(9.0)
    steps = np.diff(x)
    return steps * 2 + x
"""
CAUSE = "helper.py", 5


@pytest.mark.cases("taps_*.txt")
def test_a_program_runs_and_is_judged_as_it_should(case):
    case.check()


def python(folder, *arguments, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    environment = {k: v for k, v in os.environ.items() if not k.endswith(("BYTECODE", "PREFIX"))}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def doctor(folder, *arguments, **files):
    return python(folder, "-m", "stridewise", "--json", "report.json", *arguments, **files)


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def causes_in(folder):
    causes = (each["cause"] for each in report_in(folder)["findings"])
    return [(Path(cause["file"]).name, cause["line"]) for cause in causes]


def test_an_imported_module_is_tapped_but_its_cache_is_not(tmp_path):
    python(tmp_path, "-c", "import helper", helper=FAULT)
    (cache,) = (tmp_path / "__pycache__").iterdir()
    plain = cache.read_bytes()
    doctor(tmp_path, "main.py", main="import helper; helper.fail()")
    assert causes_in(tmp_path) == [CAUSE]
    cache.unlink()
    doctor(tmp_path, "-m", "main")
    assert causes_in(tmp_path) == [CAUSE]
    assert len(cache.read_bytes()) == len(plain)


def test_a_spawned_worker_is_tapped(tmp_path):
    start = "if __name__ == '__main__':\n    import multiprocessing\n"
    start += "    multiprocessing.get_context('spawn').Process(target=fail).start()"
    doctor(tmp_path, "helper.py", helper=FAULT + start)
    assert causes_in(tmp_path) == [CAUSE]


def test_a_test_file_is_tapped_and_keeps_its_assertions(tmp_path):
    tests = FAULT + "def test_sizes(): fail()\ndef test_sum(): assert len(np.ones(2)) + 1 == 4"
    options = "--stridewise-json", "report.json", "helper.py"
    done = python(tmp_path, "-m", "pytest", *options, helper=tests)
    assert CAUSE in causes_in(tmp_path)
    assert "assert (2 + 1) == 4" in done.stdout


def test_errors_and_warnings_of_the_compiler_stay(tmp_path):
    files = {"main": "import numpy, warned, broken", "warned": "print(len('') is 0)", "broken": "("}
    plain = python(tmp_path, "-B", "main.py", **files)
    assert "SyntaxWarning" in plain.stderr and "SyntaxError" in plain.stderr
    assert doctor(tmp_path, "main.py").stderr.startswith(plain.stderr)


def test_a_program_without_libraries_is_left_alone(tmp_path):
    program = "import os\ndef f(x): return x[0] + 1\nprint(f.__code__.co_code)"
    assert doctor(tmp_path, "main.py", main=program).stdout == python(tmp_path, "main.py").stdout


def test_skipped_copies_are_counted(tmp_path):
    program = "import numpy\nx = numpy.ones((4, 4)).T\nfor _ in range(500): x.reshape(-1)"
    done = doctor(tmp_path, "main.py", main=program)
    assert "in 500 calls" in done.stderr


def test_a_program_that_another_tool_compiles_is_said_to_be_unwatched(tmp_path):
    doctor(tmp_path, "-m", "cProfile", "-o", "profile", "main.py", main="import numpy")
    assert report_in(tmp_path)["unwatched"] == ["the arrays in main.py"]
    doctor(tmp_path, "main.py")
    assert not report_in(tmp_path).get("unwatched")


SIGNALLED = """
import signal, numpy as np
from stridewise._frameworks.numpy import failures, recorder
def time_out(*_): raise TimeoutError
signal.signal(signal.SIGUSR1, time_out)
failures.report = lambda *_: signal.raise_signal(signal.SIGUSR1)
for fail in lambda: np.ones(2) + np.ones(3), lambda: np.ones(2).reshape(3):
    try:
        fail()
    except TimeoutError:
        print("timed out", flush=True)
recorder.stop = lambda: print("stopped", flush=True)
signal.raise_signal(signal.SIGTERM)
"""


def test_signals_are_not_lost_in_a_report_and_do_not_stop_a_recorder_at_work(tmp_path):
    assert doctor(tmp_path, "main.py", main=SIGNALLED).stdout == "timed out\n" * 2


def functions_in(code):
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield each
            yield from functions_in(each)


def test_each_tapped_function_leads_back_to_its_plain_code(monkeypatch):
    monkeypatch.setattr(loading, "is_on", True)
    source = Path(ast.__file__).read_bytes() + b"\nimport numpy\nlambda x: x + 1, lambda x: x * 2"
    plain = compile(source, "large.py", "exec")
    tapped = loading.tapped(plain, "large", source)
    assert set(functions_in(tapped)) != set(functions_in(plain))
    assert set(map(compilers.plain_of, functions_in(tapped))) == set(functions_in(plain))
