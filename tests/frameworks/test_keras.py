"""The doctor on Keras programs, on each backend."""

import pytest


@pytest.mark.cases("keras_[!p]*.txt", KERAS_BACKEND="tensorflow")
def test_on_tensorflow(case):
    case.check()


@pytest.mark.cases("keras_layers.txt", KERAS_BACKEND="jax")
def test_on_jax(case):
    case.check()


@pytest.mark.cases("keras_[lp]*.txt", KERAS_BACKEND="torch")
def test_on_pytorch(case):
    case.check()


@pytest.mark.cases("keras_layers.txt", KERAS_BACKEND="numpy")
def test_on_numpy(case):
    case.check()
