"""How bench/mutants.py spoils programs and scores reports."""

import importlib
import subprocess
import sys

import pytest

from .manual import ROOT


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("mutants")


@pytest.mark.parametrize(
    ("mutation", "line", "expected"),
    [
        ("drop contiguous", "x.contiguous().view(n)", {"x.view(n)"}),
        ("drop contiguous", "x.reshape(n)", {"x.view(n)"}),
        ("drop keepdim", "x.sum(1, keepdim=True)", {"x.sum(1)"}),
        ("drop detach", "2 * (a + b).detach()", {"2 * (a + b)"}),
        ("drop a reshaping", "torch.flatten(x.t())", {"torch.flatten(x)"}),
        ("change a dim", "x.sum(dim=0)", {"x.sum(dim=-1)", "x.sum(dim=1)"}),
        ("swap two dims", "x.permute(2, 0, 1)", {"x.permute(0, 2, 1)", "x.permute(2, 1, 0)"}),
        ("alter a size", "x.view(-1, n)", {"x.view(-1, n + 1)", "x.view(-1, n * 2)"}),
        ("alter a size", "Block(8)", {"Block(9)", "Block(16)"}),
        ("alter a dtype", "'é', x.float()", {"'é', x", "'é', x.double()"}),
        ("make in-place", "F.relu(x + y)", {"F.relu(x + y, inplace=True)", "F.relu(x.add_(y))"}),
    ],
)
def test_a_mutation_changes_its_line_alone(bench, mutation, line, expected):
    mutants = [m for m in bench.mutants_of("", f"a\n{line}\nb\n") if m.mutation == mutation]
    assert {each.source for each in mutants} == {f"a\n{text}\nb\n" for text in expected}
    assert {each.line for each in mutants} == {2}


def test_a_seed_draws_the_same_valid_mutants_of_every_sort(bench):
    mutants = bench.mutants_of("", (bench.PROGRAMS / "tuned/point_cloud.py").read_text())
    drawn = bench.draw(mutants, 20, seed=3)
    assert drawn == bench.draw(mutants, 20, seed=3) != bench.draw(mutants, 20, seed=4)
    assert len(set(drawn)) == 20
    assert {each.mutation for each in drawn} == {each.mutation for each in mutants}
    assert all(compile(each.source, "main.py", "exec") for each in drawn)


def test_a_finding_that_names_too_many_lines_names_none(bench):
    def finding(*lines):
        site, cause, *related = ({"file": "/a/main.py", "line": line} for line in lines)
        return {"site": site, "cause": cause, "related": [{"place": p} for p in related]}

    assert bench.judge(2, [finding(1, 2, 3, 4, 4)]) == (True, True, True)
    assert bench.judge(4, [finding(1, 2, 3, 4)]) == (True, True, False)
    assert bench.judge(2, [finding(1, 2, 3, 4, 5)]) == (True, False, False)
    assert bench.judge(9, [finding(1, 2)]) == (True, False, False)
    assert bench.judge(1, []) == (False, False, False)


def test_a_run_gives_the_output_and_the_findings(bench):
    """It forks, and so has a process of its own."""
    source = "import stridewise as sw\nprint('hi')\nsw.rand(6, 8, 3).view(3, 6, 8)"
    code = f"import mutants; r = mutants.run({source!r}); print(*r[:2], r.findings[0]['kind'])"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=bench.PROGRAMS.parent)
    assert output.split() == [b"0", b"hi", b"scrambled-axes"]
