"""Loops that cut one long line into stretches, so as to be interruptible, leave no seams."""

import numpy as np
import pytest
import stridewise as torch
import stridewise.nn.functional as F

LENGTH = 2 * 65536 + 7
TOLERANCES = {np.float16: 4e-3, np.float32: 2e-5, np.float64: 1e-11}


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("columns", [1, 3])
def test_softmax_and_running_sums(dtype, columns):
    given = noise(LENGTH, columns).astype(dtype)
    given[-2] = 9
    x, exact, error = torch.from_numpy(given), given.astype(np.float64), TOLERANCES[dtype]
    shares = np.exp(exact) / np.exp(exact).sum(0)
    np.testing.assert_allclose(x.softmax(0).numpy(), shares, error, np.finfo(dtype).tiny)
    np.testing.assert_allclose(x.log_softmax(0).numpy(), np.log(shares), error)
    np.testing.assert_array_equal(x.cumsum(0).numpy(), exact.cumsum(0).astype(dtype))


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_layer_norm(dtype):
    given = (noise(3, LENGTH) + 1).astype(dtype)
    x, weight, bias = given.astype(np.float64)
    expected = (x - x.mean()) / np.sqrt(x.var() + 1e-5) * weight + bias
    x, weight, bias = torch.from_numpy(given)
    error = TOLERANCES[dtype]
    np.testing.assert_allclose(
        F.layer_norm(x, x.shape, weight, bias).numpy(), expected, error, error
    )


def test_cross_entropy_over_many_classes():
    scores, target = noise(2, 1, LENGTH)
    logs = scores - np.log(np.exp(scores).sum())
    x = torch.from_numpy(scores)
    assert F.cross_entropy(x, torch.from_numpy(target)).item() == pytest.approx(
        -(logs * target).sum()
    )
    smoothed = F.cross_entropy(x, torch.tensor([5]), label_smoothing=0.5)
    assert smoothed.item() == pytest.approx(-(logs[0, 5] + logs.mean()) / 2)


def test_a_wide_window_on_a_long_line():
    given = np.random.default_rng(0).integers(0, 9, (1, 2, 20000)).astype(np.float64)
    sums = np.pad(given, [(0, 0), (0, 0), (1, 0)]).cumsum(2)
    pooled = F.avg_pool1d(torch.from_numpy(given), 2048, 1)
    np.testing.assert_array_equal(pooled.numpy(), (sums[..., 2048:] - sums[..., :-2048]) / 2048)


def test_huge_rows_are_gathered_and_scattered():
    given = np.arange(2 * 4200001, dtype=np.int32).reshape(2, -1)
    x = torch.from_numpy(given)
    swapped = x[[1, 0]]
    assert np.array_equal(swapped.numpy(), given[::-1])
    swapped[[0, 1]] = x
    assert torch.equal(swapped, x)


def test_a_huge_mask():
    mask = np.zeros((3, 13_000_001), dtype=bool)
    mask.reshape(-1)[::524287] = True
    for view in mask.reshape(-1), mask[:, 1:]:
        assert np.array_equal(torch.from_numpy(view).nonzero().numpy(), np.argwhere(view))


def test_many_repeats():
    counts = np.random.default_rng(0).integers(0, 3, LENGTH)
    repeated = torch.arange(LENGTH).repeat_interleave(torch.from_numpy(counts))
    assert np.array_equal(repeated.numpy(), np.arange(LENGTH).repeat(counts))
