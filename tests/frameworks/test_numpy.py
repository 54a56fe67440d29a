"""The doctor on NumPy programs."""

import pytest


@pytest.mark.cases("numpy_*.txt")
def test_a_program_gets_its_finding(case):
    case.check()
