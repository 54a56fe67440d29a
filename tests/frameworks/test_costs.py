"""The times and causes of NumPy's copies, and the peaks of NumPy and Keras."""

import pytest


@pytest.mark.cases("costs_numpy.txt")
def test_operations_that_are_only_repeated_have_their_time_and_memory(case):
    case.check()
    copies = [(x["timed_calls"], x["cause"]["code"], "fixes" in x) for x in case.report["copies"]]
    assert copies == [(20, "T", False), (1, "[:2, ::2]", False)]
    most = case.report["memory"][0]["by_line"][0]
    assert (most["site"]["op"], most["tensors"], most["bytes"]) == ("reshape", 20, 20 * 2**18)


WEIGHTS, STATISTICS = 4 * (1000 + 10 + 20), 4 * 20


@pytest.mark.cases("costs_keras.txt", KERAS_BACKEND="numpy")
def test_variables_are_parameters_buffers_or_an_optimisers_state(case):
    case.check()
    held = case.report["memory"][0]["by_kind"]
    assert (held["parameters"], held["buffers"]) == (WEIGHTS, STATISTICS)
    assert held["optimizer_state"] == 2 * WEIGHTS


@pytest.mark.cases("costs_keras.txt", KERAS_BACKEND="torch")
def test_a_tensor_that_keras_and_pytorch_both_show_counts_once(case):
    case.check()
    assert case.report["peak_bytes"] == pytest.approx(3 * WEIGHTS + STATISTICS, rel=0.02)
