"""Nothing that a release had has gone missing, and all that one stored still opens."""

import json
import pickle
import subprocess
import sys

import pytest
import stridewise as torch

from . import interface, stored
from .manual import ROOT, run

RELEASED = ROOT / "tests/data/released"


def stored_files(pattern):
    return pytest.mark.parametrize(
        "path", sorted(RELEASED.glob(f"*/{pattern}")), ids=lambda path: path.name
    )


@pytest.mark.parametrize("name", interface.LISTS)
def test_the_interface_is_as_recorded(name):
    recorded = set((RELEASED / f"{name}.txt").read_text().splitlines())
    current = interface.current(name)
    assert sorted(recorded - current) == [], "these were released, and must stay"
    assert sorted(current - recorded) == [], "record these: python -m tests.project.record"


def test_the_released_cmake_options_are_accepted_without_a_warning(tmp_path):
    on = "BENCH BLAS EXAMPLES FUZZ INSTALL JANSSON SLEEF WERROR ZLIB"
    options = [f"-DSTRIDEWISE_{name}=ON" for name in on.split()]
    options += [f"-DSTRIDEWISE_{name}=OFF" for name in ["BUNDLE", "PYTHON", "TESTS"]]
    options += ["-DSTRIDEWISE_SANITIZE=undefined"]
    assert "Warning" not in run("cmake", "-GNinja", "-S", ROOT, "-B", tmp_path, *options)


def test_this_version_has_stored_files():
    assert list(RELEASED.glob(f"{torch.__version__}/*.pickle"))


@stored_files("tensor.npy")
def test_a_stored_tensor(path):
    assert torch.load(path).tolist() == [[0, 3], [1, 4], [2, 5]]


@stored_files("tensors.*")
def test_stored_tensors(path):
    stored.check_tensors(torch.load(path))


@stored_files("*.pickle")
def test_stored_pickles(path):
    stored.check_objects(pickle.loads(path.read_bytes()))


def test_a_stored_baseline_still_knows_its_findings(tmp_path):
    interface.write_reports(tmp_path)
    for path in [tmp_path / "baseline.json", *RELEASED.glob("*/baseline.json")]:
        options = "--baseline", path, "--json", "known.json", "faulty.py"
        command = sys.executable, "-m", "stridewise", *options
        subprocess.run(command, cwd=tmp_path, capture_output=True)
        report = json.loads((tmp_path / "known.json").read_text())
        assert report["known"] == len(json.loads(path.read_text())["findings"]) > 0
        assert {finding["severity"] for finding in report["findings"]} == {"error"}


def test_what_reads_a_stored_report_can_read_a_new_one(tmp_path):
    new = {path.name: json.loads(path.read_text()) for path in interface.write_reports(tmp_path)}
    old = sorted(RELEASED.glob("*/*.json"))
    assert old
    for path in old:
        report = json.loads(path.read_text())
        assert report["version"] == new[path.name]["version"]
        for key, value in report.items():
            assert type(value) is type(new[path.name][key]), f"{path.name}: {key}"
