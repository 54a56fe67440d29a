"""Each page of the docs that has a PyTorch program runs whole, and prints what it says."""

import contextlib

import numpy as np
import pytest
import stridewise
import torch

from ..project.manual import faults_and_cures, pages_for, read_page, run_page


def test_the_readme_shows_a_pytorch_program():
    assert "README.md" in pages_for("differential")


@pytest.mark.parametrize("page", pages_for("differential"))
def test_examples_of_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, read_page(page), "differential")


def kinds_found(source, path, *expected_errors):
    path.write_text(source)
    scope = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "np": np}
    with contextlib.suppress(*expected_errors), stridewise.watch() as report:
        exec(compile(source, path, "exec"), scope | {"__name__": "program"})
    return [finding["kind"] for finding in report.findings]


@pytest.mark.parametrize(("kind", "programs"), faults_and_cures().items(), ids=faults_and_cures())
def test_each_kind_has_its_example_and_its_cure(kind, programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert kinds_found(programs[0], tmp_path / "faulty.py", Exception) == [kind]
    assert kinds_found(programs[1], tmp_path / "cured.py") == []
