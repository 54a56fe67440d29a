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


@pytest.mark.cases("ledger_numpy.txt")
def test_the_ledger_has_each_copy(case):
    case.check()
    copies = case.report["copies"]
    ledger = {each["site"]["op"]: (each["calls"], each["bytes"], each["hidden"]) for each in copies}
    nbytes = 6 * 4 * 8
    assert ledger == {
        "reshape": (50, 50 * nbytes, True),
        "ravel": (1, nbytes // 2, True),
        "ascontiguousarray": (1, nbytes, True),
        "asarray": (1, nbytes // 2, True),
        "flatten": (1, nbytes, False),
        "copy": (1, nbytes, False),
        "getitem": (1, nbytes // 3, False),
    }
