"""The doctor on programs that use JAX."""

import pytest


@pytest.mark.cases("jax_*.txt", JAX_PLATFORMS="cpu", JAX_DISABLE_MOST_OPTIMIZATIONS="1")
def test_a_program_gets_its_finding(case):
    case.check()
