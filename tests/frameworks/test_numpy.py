"""The doctor on NumPy programs."""

import pytest


@pytest.mark.cases("numpy_*.txt")
def test_a_program_gets_its_finding(case):
    case.check()


@pytest.mark.cases("scientific.txt")
def test_a_program_on_scipy_or_scikit_learn_gets_its_finding(case):
    case.check()


@pytest.mark.cases("mixed_pytorch.txt")
def test_a_history_crosses_to_and_from_pytorch(case):
    case.check()
