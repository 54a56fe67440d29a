"""The pytest plugin: asleep unless asked, under the doctor, and with pytest-xdist."""

import json
import signal
import subprocess
import sys

import pytest

WARNS = """
import os, stridewise as sw
def test_warns():
    sw.rand(6, 8, 3).view(3, 6, 8)
"""
FAILS = "def test_fails():\n    sw.ones(2, 3).view(4)\n"
OPTION = ["-m", "pytest", "--stridewise-strict", "--stridewise-json", "r.json"]
DOCTOR = ["-m", "stridewise", "--strict", "--json", "r.json", "-m", "pytest"]


def run(folder, source, *arguments):
    (folder / "test_x.py").write_text(source)
    (folder / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    path = folder / "r.json"
    return done, json.loads(path.read_text()) if path.exists() else None


def found(report):
    return [(each["kind"], each["site"]["line"]) for each in report["findings"]]


def test_it_imports_nothing_unless_asked(tmp_path):
    source = """
import sys
def test_x():
    assert [name for name in sys.modules if "stridewise" in name] == ["pytest_stridewise"]
"""
    done, _ = run(tmp_path, source, "-m", "pytest")
    assert done.returncode == 0, done.stdout


def test_the_package_imports_only_the_standard_library_and_spares_another_einops(tmp_path):
    (tmp_path / "einops.py").touch()
    source = """
import sys
before = set(sys.modules)
import stridewise
with stridewise.watch():
    pass
print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
import einops
"""
    done, _ = run(tmp_path, source, "test_x.py")
    assert (done.returncode, done.stdout) == (0, "{'stridewise'}\n")


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
@pytest.mark.parametrize(("start", "status"), [(OPTION, 1), (DOCTOR, 3)])
def test_a_warning_fails_a_strict_run(tmp_path, start, status, workers):
    done, report = run(tmp_path, WARNS, *start, *workers)
    assert (done.returncode, found(report)) == (status, [("scrambled-axes", 4)])
    assert "1 passed" in done.stdout and report["unwatched"] == []
    assert (done.stdout + done.stderr).count("[scrambled-axes]") == 1


def test_failures_come_from_the_workers(tmp_path):
    done, report = run(tmp_path, WARNS + FAILS, *OPTION, "-n", "2")
    assert (done.returncode, found(report)) == (1, [("element-count", 6), ("scrambled-axes", 4)])
    assert [each["subject"] for each in report["failures"]] == ["a test"]


def test_a_worker_that_crashes_is_missed(tmp_path):
    source = "import os\ndef test_x():\n    os.kill(os.getpid(), 9)"
    done, report = run(tmp_path, source, *OPTION, "-n", "1", "--max-worker-restart=0")
    assert "pytest-xdist that crashed" in report["unwatched"][0]
    assert "nothing wrong" not in done.stdout


def test_a_run_that_is_terminated_reports(tmp_path):
    done, report = run(tmp_path, WARNS + "    os.kill(os.getpid(), 15)", *OPTION)
    assert (done.returncode, found(report)) == (-signal.SIGTERM, [("scrambled-axes", 4)])
    assert "the test run was interrupted by SIGTERM" in done.stderr


@pytest.mark.parametrize("option", ["--stridewise-html=no/r.html", "--stridewise-ignore=x"])
def test_bad_usage_is_refused_before_the_tests_run(tmp_path, option):
    done, _ = run(tmp_path, WARNS, *OPTION, option)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and "passed" not in done.stdout


NAMED = """
import pytest, unittest, stridewise as sw
sw.rand(4, 8, 3).view(3, 4, 8)
def scramble():
    sw.rand(6, 8, 3).view(3, 6, 8)
def test_clean():
    pass
@pytest.mark.parametrize("size", [1, 2])
def test_shared(size):
    scramble()
@pytest.mark.xfail
def test_expected():
    sw.ones(2).view(3)
class Case(unittest.TestCase):
    def test_fails(self):
        sw.ones(2, 3).view(4)
def test_last():
    pass
"""


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_findings_stand_under_their_tests(tmp_path, workers):
    done, report = run(tmp_path, NAMED, *OPTION, "--junit-xml=r.xml", *workers)
    named = [(each.get("test"), each.get("other_tests", [])) for each in report["findings"]]
    assert named == [
        ("test_x.py::Case::test_fails", []),
        (None, []),
        ("test_x.py::test_shared[1]", ["test_x.py::test_shared[2]"]),
    ]
    failures, summary = done.stdout.split("= stridewise =")
    assert "- stridewise -" in failures and failures.count("\nerror: cannot view") == 1
    assert "test_x.py::test_shared[1]\nwarning" in summary and "gw0" not in summary
    assert "\nerror: cannot view" in (tmp_path / "r.xml").read_text()


def test_a_finding_that_comes_late_stays_with_its_test(tmp_path):
    source = """
import stridewise as sw
kept = []
def test_writes():
    x = sw.ones(2, 3)
    kept.append(x.T.reshape(6))
    kept[0][0] = 5
def test_frees():
    kept.clear()
"""
    _, report = run(tmp_path, source, *OPTION)
    named = [(each["kind"], each["test"]) for each in report["findings"]]
    assert named == [("lost-write", "test_x.py::test_writes")]


def test_an_error_in_collection_is_explained_under_its_file(tmp_path):
    done, report = run(tmp_path, "import stridewise as sw\nsw.ones(2).view(3)", *OPTION)
    assert [each["test"] for each in report["findings"]] == ["test_x.py"]
    assert "1 error" in done.stdout


def test_switches_reach_the_workers_and_override_the_settings(tmp_path):
    source = """
from stridewise._doctor.activation import sessions
def test_x():
    assert [(each.keeps_compiled, each.checks_indices) for each in sessions] == [(True, False)]
"""
    (tmp_path / "pyproject.toml").write_text("[tool.stridewise]\ncheck-indices = true")
    switches = "--stridewise-keep-compiled", "--no-stridewise-check-indices"
    done, _ = run(tmp_path, source, *OPTION, *switches, "-n", "1")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "verdict"),
    [
        (["-k", "passes"], 1, "failed with exit status 1"),
        (["-k", "passes", "-n", "1"], 1, "failed with exit status 1"),
        (["absent.py"], 4, "failed with exit status 4"),
        (["-k", "absent"], 5, "failed with exit status 5"),
        (["-k", "leaves"], 2, "was interrupted"),
    ],
)
def test_a_run_that_fails_with_no_exception_is_not_called_sound(
    tmp_path, arguments, status, verdict
):
    source = """
import pytest
@pytest.mark.xfail(strict=True)
def test_passes():
    pass
def test_leaves():
    pytest.exit("enough")
"""
    done, _ = run(tmp_path, source, *OPTION, *arguments)
    assert done.returncode == status
    assert f"stridewise: the test run {verdict}; no findings" in done.stdout
