"""The doctor on TensorFlow programs."""

import pytest


@pytest.mark.cases("tensorflow_*.txt", TF_CPP_MIN_LOG_LEVEL="3")
def test_a_program_gets_its_finding(case):
    case.check()
