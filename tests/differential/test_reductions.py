"""Reductions, running sums and sorting against PyTorch, on every dtype and many layouts."""

import itertools
import math
import warnings

import numpy as np
import pytest
import stridewise as sw
import torch

INTEGERS = ["bool", "uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = [*INTEGERS, *FLOATS, "complex64", "complex128"]
TOLERANCE = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.complex64: 2e-5}

# Views of a (4, 9, 34) tensor. PyTorch has no negative strides, so it flips instead.
VIEWS = [
    "x",
    "x.permute(2, 0, 1)",
    "x[1:, ::2, 1::3]",
    "x[:, :1, :].expand(4, 17, 34)",
    "x[0, :, :1].expand(9, 20)",
    "x[:, 0, :3]",
    "x[:1, :1, :1]",
    "x[1, 2, 3]",
    "x[:, :0]",
    "x[0, 0, :0]",
    "x[::-1, :, ::-1]",
]
OVER = ["", "0", "-1", "1, keepdim=True", "(0, -1)", "dim=None, keepdim=True", "()", "3"]
ALONG = ["", "0", "-1", "1, keepdim=True", "3"]
CALLS = [
    *(f"{op}({dims})" for op in ["sum", "mean", "amax", "amin", "any", "all"] for dims in OVER),
    *(f"{op}({dim})" for op in ["max", "min", "argmax", "argmin"] for dim in ALONG),
    "argmax(keepdim=True)",
    *(f"cumsum({dim})" for dim in [0, 1, -1, 3]),
    *(f"{op}(dim={dim}, stable=True)" for op in ["sort", "argsort"] for dim in [0, -1, 3]),
    "sort(dim=1, descending=True, stable=True)",
    *(f"topk({args}).values" for args in ["0", "1", "3, 0", "2, 1, False", "35", "-1"]),
]
PRODUCTS = [f"prod({dim})" for dim in ALONG]
SPREADS = [
    *(f"{op}({dims})" for op in ["var", "std"] for dims in OVER),
    *["var(False)", "std(0, False, True)", "var(-1, correction=2.5)", "std(unbiased=False)"],
    *["norm()", "norm('fro', 0)", "norm('fro', (0, 1, 2))", "norm(dim=(0, -1), keepdim=True)"],
    *(f"norm({p}, {dim})" for p in [0, 1, 2, 3, 0.5, -1, "inf", "-inf"] for dim in [None, 0, -1]),
]


def numbers(dtype, flavour, shape=(4, 9, 34)):
    """Small numbers with many ties; then with a few, or with only, the extreme ones."""
    rng = np.random.default_rng(0)
    kind = getattr(torch, dtype)
    values = rng.integers(-8, 9, shape)
    if flavour == "factors":
        values = rng.choice([1] * 200 + [-1] * 200 + [2, 3], shape)
    if dtype in INTEGERS:
        if flavour == "extreme" and dtype != "bool":
            info = torch.iinfo(kind)
            values = rng.choice([info.min, info.min + 1, 0, info.max - 1, info.max], shape)
        return torch.from_numpy(values > 0 if dtype == "bool" else values).to(kind)
    values = values / (1 if flavour == "factors" else 4)
    if flavour == "extreme":
        special = rng.choice([math.nan, math.inf, -math.inf, -0.0], shape)
        values = np.where(rng.random(shape) < 0.03, special, values)
    if kind.is_complex:
        imaginary = rng.integers(-4, 5, shape) / (64 if flavour == "factors" else 4)
        return torch.complex(torch.from_numpy(values), torch.from_numpy(imaginary)).to(kind)
    return torch.from_numpy(values).to(kind)


def outcome(code, module, x):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = eval(code, {"m": module, "x": x, "inf": math.inf})
    except (IndexError, TypeError, RuntimeError) as error:
        return next(k for k in (IndexError, TypeError, RuntimeError) if isinstance(error, k))
    return tuple(result) if isinstance(result, tuple) else (result,)


def facts(tensor):
    strides = [s for s, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1]
    return str(tensor.dtype).split(".")[-1], tuple(tensor.shape), tensor.numel() and strides


def agree(actual, expected):
    if not (expected.is_floating_point() or expected.is_complex()):
        return torch.equal(actual, expected)
    if expected.is_complex():  # PyTorch's mean lets one part that is not finite spoil the other
        actual, expected = (x.where(x.isfinite(), math.nan) for x in (actual, expected))
    slack = TOLERANCE.get(expected.dtype, 1e-12)
    return torch.allclose(actual, expected, rtol=slack, atol=slack, equal_nan=True)


def is_refused_first(code, x):
    """We check the dtype, then for a dim named twice, and only then for a missing or empty dim.
    PyTorch's order varies, and its amax takes complex numbers if there are none."""
    if x.is_complex() and any(op in code for op in ["max", "min", "sort", "topk"]):
        return True
    return (x.dtype == torch.bool and "topk" in code) or ("(0, -1)" in code and x.ndim < 2)


def compare(code, ours, theirs):
    """Returns what differs, or nothing."""
    actual, expected = outcome(code, sw, ours), outcome(code, torch, theirs)
    if actual is RuntimeError and is_refused_first(code, theirs):
        return None
    if isinstance(actual, type) or isinstance(expected, type):
        return None if actual is expected else f"{code}: {actual}, not {expected}"
    on_meta = outcome(code, sw, sw.empty_like(ours, device="meta"))
    for mine, meta, other in zip(actual, on_meta, expected, strict=True):
        if not facts(mine) == facts(meta) == facts(other):
            return f"{code}: {facts(mine)} and {facts(meta)} on meta, not {facts(other)}"
        if not agree(torch.from_dlpack(mine), other):
            return f"{code}: {mine}, not {other}"
    return None


def check(source, views, calls):
    differences = []
    for view in views:
        ours = eval(view, {"x": sw.from_dlpack(source)})
        theirs = source.flip(0, 2) if "::-1" in view else eval(view, {"x": source})
        found = (compare(f"x.{call}", ours, theirs) for call in calls)
        differences += [f"{view}: {difference}"[:300] for difference in found if difference]
    assert not differences, "\n".join(differences[:12])


@pytest.mark.parametrize("flavour", ["small", "extreme"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_operation(dtype, flavour):
    check(numbers(dtype, flavour), VIEWS, CALLS)


@pytest.mark.parametrize("flavour", ["small", "extreme"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_spreads_and_norms(dtype, flavour):
    check(numbers(dtype, flavour), VIEWS, SPREADS)


@pytest.mark.parametrize("dtype", DTYPES)
def test_products(dtype):
    check(numbers(dtype, "factors"), VIEWS[:3] + VIEWS[5:], PRODUCTS)
    if dtype in INTEGERS + FLOATS:
        check(numbers(dtype, "extreme"), VIEWS, PRODUCTS[1:2])


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dtype_argument(dtype):
    forms = ["sum(0, dtype=m.{})", "mean(-1, dtype=m.{})", "cumsum(1, dtype=m.{})"]
    forms += ["prod(0, dtype=m.{})", "norm(dtype=m.{})"]
    calls = [form.format(to) for form, to in itertools.product(forms, DTYPES)]
    source = numbers(dtype, "small")
    check(source if dtype == "bool" else source.abs().to(source.dtype), VIEWS[2:3], calls)


@pytest.mark.parametrize("shape", [(300_001,), (3, 70_001), (70_001, 3), (517, 2100), (9, 50, 700)])
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
def test_large_tensors(dtype, shape):
    calls = ["sum()", "argmax()", "sum(0)", "amin(-1)", "max(0)", "min(-1)", "all(0)", "var(0)"]
    calls += ["std(-1)", "cumsum(0)", "topk(3, 0).values"]
    check(numbers(dtype, "small", shape), ["x", "x.transpose(0, -1)"], calls)


@pytest.mark.parametrize("dtype", ["int64", *FLOATS])
def test_long_sorts_of_distinct_numbers(dtype):
    source = (torch.randn(100_000, generator=torch.manual_seed(0)) * 1e3).to(getattr(torch, dtype))
    check(source, ["x", "x.view(100, 1000).T"], ["sort(stable=True, dim=0)", "topk(70, 0).values"])


@pytest.mark.parametrize("largest", [True, False])
def test_topk_is_the_start_of_a_stable_sort(largest):
    source = numbers("float32", "extreme", (3, 5000))
    expected = source.sort(descending=largest, stable=True).indices
    for k in [1, 7, 300, 4999]:
        indices = sw.from_dlpack(source).topk(k, largest=largest).indices
        assert torch.equal(torch.from_dlpack(indices), expected[:, :k])


def test_functions_and_keywords():
    source = numbers("float32", "small")
    for code in [
        "m.sum(x, dim=1, keepdim=True)",
        "m.sum(x, axis=[0, 2], keepdims=True)",
        "m.max(x, dim=1).indices",
        "m.max(x, x[0, :, :1])",
        "x.min(other=x[0, 0, 0].long())",
        "m.var(x, (0, 1), correction=0, keepdim=True)",
        "m.norm(x, p=1, dim=2)",
        "m.norm(x, 1j)",
        "m.topk(x, k=2, dim=0, largest=False, sorted=True)[0]",
        "m.sum(x, (1, 1))",
        "m.sum(x, 0, 1)",
        "m.var(x, 0, unbiased=True, correction=1)",
        "m.cumsum(x)",
    ]:
        assert compare(code, sw.from_dlpack(source), source) is None
