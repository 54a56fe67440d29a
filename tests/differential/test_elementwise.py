"""Every elementwise operation on every dtype, against PyTorch."""

import itertools
import math
import operator
import random
import subprocess
import sys

import numpy as np
import pytest
import stridewise
import torch

pytestmark = pytest.mark.filterwarnings("ignore")

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]
EXACT_UNARY = ["abs", "neg", "positive", "sign", "square", "floor", "ceil", "round", "trunc"]
EXACT_UNARY += ["relu", "isnan", "isinf", "isfinite", "logical_not", "bitwise_not", "real", "imag"]
EXACT_UNARY += ["conj_physical", "absolute", "negative", "fix"]
MATH = ["reciprocal", "sqrt", "rsqrt", "exp", "log", "sin", "cos", "tanh", "sigmoid", "erf"]
BINARY = ["add", "sub", "mul", "div", "floor_divide", "remainder", "fmod", "pow", "maximum"]
BINARY += ["minimum", "clamp_min", "clamp_max", "eq", "ne", "lt", "le", "gt", "ge", "logical_and"]
BINARY += ["logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor", "max", "min"]
BINARY += ["bitwise_left_shift", "bitwise_right_shift", "isclose", "allclose", "equal"]
ALIASES = ["subtract", "multiply", "divide", "true_divide", "not_equal", "less", "less_equal"]
ALIASES += ["greater", "greater_equal", "rsub"]
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
OPERATORS += ["lshift", "rshift"]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]


def extremes(name):
    """Ordinary values of a dtype, and those at its edges."""
    dtype = getattr(torch, name)
    if name == "bool":
        return torch.tensor([False, True])
    if name in INTEGERS:
        info = torch.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 8, 64, -1, -2, -7, info.max, info.min, info.min + 1]
        return torch.tensor(values).to(dtype)
    if name in FLOATS:
        info = torch.finfo(dtype)
        values = [0, -0.0, 1, -1, 0.5, -2.5, 3, 7.25, 1.5, math.inf, -math.inf, math.nan]
        return torch.tensor([*values, info.max, info.min, info.tiny], dtype=torch.float64).to(dtype)
    return torch.tensor([1, -2, 1j, 0.5 - 2.5j, -3 + 0.25j, 2 + 2j], dtype=dtype)


def sample(name, shape, rng):
    """Small values that are not 0, in a random memory order, perhaps gapped or expanded."""
    order = rng.sample(range(len(shape)), len(shape))
    stored = [1 if shape[d] > 1 and rng.random() < 0.1 else shape[d] for d in order]
    gaps = rng.choice([1, 1, 2])
    numbers = np.random.default_rng(rng.getrandbits(32)).integers(1, 6, [2, *stored, gaps])
    values = torch.from_numpy(numbers)
    values = values[0] + 1j * values[1] if "complex" in name else values[0] - (name == "bool") * 2
    values = values.to(getattr(torch, name))[..., 0]
    return values.permute(np.argsort(order).tolist()).expand(shape)


def translated(value, library):
    """The same value, layout included, in memory of its own."""
    if not isinstance(value, torch.Tensor):
        return value
    twin = torch.empty(0, dtype=value.dtype)
    twin.set_(value.untyped_storage().clone(), value.storage_offset(), value.shape, value.stride())
    return twin if library is torch else stridewise.from_dlpack(twin)


def outcome(library, function, arguments):
    try:
        return function(library, *(translated(argument, library) for argument in arguments))
    except (RuntimeError, TypeError, ValueError, OverflowError) as error:
        kinds = RuntimeError, TypeError, ValueError, OverflowError
        return next(kind for kind in kinds if isinstance(error, kind))


def check(function, *arguments, ulps=4, strides=True, oracle=None):
    """`function` takes the library and then the arguments."""
    ours = outcome(stridewise, function, arguments)
    theirs = outcome(torch, oracle or function, arguments)
    if not isinstance(theirs, torch.Tensor) or not isinstance(ours, stridewise.Tensor):
        assert ours == theirs, arguments
        return
    ours = torch.from_dlpack(ours)
    slack = ulps * torch.finfo(theirs.dtype).eps if str(theirs.dtype)[6] in "fc" else 0
    slack = ulps * 2**-7 if theirs.dtype == torch.bfloat16 else slack
    floor = 2 * torch.finfo(theirs.dtype).tiny if slack else 0
    message = lambda text: f"{text}\n{arguments}"  # noqa: E731
    torch.testing.assert_close(ours, theirs, rtol=slack, atol=floor, equal_nan=True, msg=message)
    if strides and theirs.numel():
        long = [d for d, size in enumerate(theirs.shape) if size > 1]
        assert [ours.stride(d) for d in long] == [theirs.stride(d) for d in long], arguments


def call(name, **keywords):
    return lambda library, *arguments: getattr(library, name)(*arguments, **keywords)


def method(name, **keywords):
    return lambda library, x, *arguments: getattr(x, name)(*arguments, **keywords)


def one_by_one(function):
    """PyTorch's vector code differs from its scalar code at the edges, so ask the latter."""

    def run(library, *arguments):
        spread = [torch.stack([a, a], -1)[..., 0] for a in torch.broadcast_tensors(*arguments)]
        return function(library, *spread)

    return run


SHAPES = [(), (0,), (2, 0, 3), (5,), (3, 1, 4), (2, 3, 4, 5), (37, 19)]


@pytest.mark.parametrize("name", EXACT_UNARY + MATH)
def test_unary(name):
    rng = random.Random(name)
    for dtype in DTYPES:
        ulps = 8 if name in MATH or "complex" in dtype else 0
        check(call(name), extremes(dtype), ulps=ulps)
        for shape in SHAPES if dtype != "bool" else SHAPES[3:]:
            check(call(name), sample(dtype, shape, rng), ulps=ulps, strides=name != "conj_physical")
        if hasattr(torch.Tensor, name + "_") and (name, dtype) != ("square", "bool"):
            check(method(name + "_"), sample(dtype, (3, 4), rng).clone(), ulps=ulps)


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "abs", "neg", "logical_not"])
def test_complex_numbers_that_are_not_finite(name):
    parts = [0, 1, math.inf, -math.inf, math.nan]
    x = torch.tensor([complex(a, b) for a in parts for b in parts])
    check(call(name), x, oracle=one_by_one(call(name)))


@pytest.mark.parametrize("name", [*BINARY, "trunc"])
def test_binary_at_the_edges(name):
    function = call("div", rounding_mode="trunc") if name == "trunc" else call(name)
    for dtype in DTYPES:
        x = y = extremes(dtype)
        if name in ("floor_divide", "remainder", "fmod", "trunc") and dtype in INTEGERS:
            check(function, x[2:5], y[:3])
            y = y[y != 0]
            if dtype in ("int32", "int64"):  # PyTorch may trap on the least integer over -1
                x = x[x != x.min()]
        if name == "trunc" and dtype in FLOATS[:2]:  # PyTorch rounds the quotient to a half first
            x = y = x[:-3]
        x, y = torch.broadcast_tensors(x[:, None], y)
        ulps = 32 if name == "pow" and "complex" in dtype else 2
        check(function, x.contiguous(), y.contiguous(), ulps=ulps, oracle=one_by_one(function))


@pytest.mark.parametrize("name", BINARY + ALIASES)
def test_binary_promotes_and_broadcasts(name):
    rng = random.Random(name)
    for first, second in itertools.product(DTYPES, DTYPES):
        shape = rng.choice(SHAPES)
        other = [rng.choice([size, size, 1]) for size in shape[rng.randint(0, len(shape)) :]]
        shapes = rng.sample([shape, other], 2)
        x, y = sample(first, shapes[0], rng), sample(second, shapes[1], rng)
        if not is_comparable(name, x, y):
            continue
        check(call(name), x, y, ulps=64 if name == "pow" else 4, strides=name != "isclose")


def is_comparable(name, x, y):
    """PyTorch has complex dtypes of half precision, and checks no dtype on empty operands."""
    common = torch.result_type(x, y)
    if common.is_complex and common.itemsize == 4:
        return False
    tensors = [each for each in (x, y) if isinstance(each, torch.Tensor)]
    has_values = all(each.numel() for each in tensors)
    return has_values or common in (torch.int32, torch.int64, torch.uint8) or name == "add"


@pytest.mark.parametrize("name", OPERATORS + COMPARISONS)
def test_operators_with_numbers(name):
    rng = random.Random(name)
    plain = getattr(operator, f"__{name}__")
    for dtype, number in itertools.product(DTYPES, [True, 2, 3, -1, 300, 0.5, -2.5, 1 + 2j]):
        x = sample(dtype, rng.choice([(), (3, 4)]), rng)
        if not is_comparable(name, x, number):
            continue
        if name == "pow" and number == 300 and dtype not in INTEGERS:
            continue
        ulps = 64 if name == "pow" else 4
        check(lambda _, a, b: plain(a, b), x, number, ulps=ulps)
        check(lambda _, a, b: plain(b, a), x, number, ulps=ulps, strides=name != "pow")
        if name in OPERATORS:
            check(
                lambda _, a, b: getattr(operator, f"__i{name}__")(a, b),
                x.clone(),
                number,
                ulps=ulps,
            )


@pytest.mark.parametrize("dtype", DTYPES)
def test_three_operands(dtype):
    rng = random.Random(dtype)
    edges = extremes(dtype)
    for shape, other in itertools.product(SHAPES, [dtype, "int16", "float64"]):
        x, y = sample(dtype, shape, rng), sample(other, shape[1:], rng)
        mask = sample("bool", shape[rng.randint(0, len(shape)) :], rng)
        check(call("where"), mask, x, y)
        check(method("where"), x, mask, y)
        check(call("masked_fill"), x, mask, 2)
        check(method("masked_fill_"), x.clone(), mask, torch.tensor(3))
        if x.numel():
            check(call("clamp"), x, y, sample(other, shape, rng))
            check(call("add", alpha=3), x, y)
            check(call("sub", alpha=2), x, y)
    for number in [True, 1, -1, 300, 2.5, 1e60, math.nan]:
        check(call("where"), edges != 1, edges, number)
        check(call("masked_fill"), edges, edges != 1, number)
        check(call("add", alpha=number), edges[:2], edges[:2])
        if not math.isnan(number) and dtype != "bool":
            check(call("clamp"), edges, number, 5)
            check(call("clip", max=number), edges)
            check(method("clamp_", min=number), edges)
    check(call("isclose", rtol=0.3, atol=0.4, equal_nan=True), edges[:10, None], edges[:10])


@pytest.mark.parametrize("name", ["add", "div", "lt", "logical_or", "exp", "neg", "abs", "clamp"])
def test_out(name):
    rng = random.Random(name)

    def into(library, out, *operands):
        out = out.clone()
        assert getattr(library, name)(*operands, out=out) is out
        return out

    count = {"exp": 1, "neg": 1, "abs": 1, "clamp": 3}.get(name, 2)
    for source, target in itertools.product(["int16", "float16", "float32", "complex64"], DTYPES):
        operands = [sample(source, (3, 4), rng) for _ in range(count)]
        for shape in [(3, 4), (0,)]:
            ulps = 2**31 if target in ("float64", "complex128") else 4  # computed in 32 bits
            check(into, sample(target, shape, rng), *operands, ulps=ulps, strides=name != "abs")


def test_large_operands_in_any_memory_order():
    rng = random.Random(0)
    sizes = [1, 2, 3, 7, 16, 33, 64, 130, 257, 1031]
    for _ in range(60):
        shape = [0]
        while not 2_000 < math.prod(shape) < 400_000:
            shape = rng.choices(sizes, k=rng.randint(1, 4))
        other = [rng.choice([size, size, size, 1]) for size in shape]
        x, y = sample(rng.choice(DTYPES), shape, rng), sample(rng.choice(DTYPES), other, rng)
        check(call("mul"), x, y)
        check(call("where"), sample("bool", shape, rng), y, x)
        check(method("add_"), sample("complex128", shape, rng).clone(), y)


def test_the_rules_alone():
    operands = [True, 1, 1.0, 1j]
    operands += [torch.ones(shape, dtype=getattr(torch, n)) for n in DTYPES for shape in [(), (1,)]]
    for x, y in itertools.product(operands, operands):
        if is_comparable("add", x, y):
            check(lambda library, a, b: str(library.result_type(a, b)), x, y)
    for shapes in [(), (2, (3, 1)), ((0,), (1, 1)), ((2,), (3,)), ((-1,),), ((), (4, 1), (5,))]:
        check(lambda library, *each: tuple(library.broadcast_shapes(*each)), *shapes)
    for piece in 0, 1:
        pair = torch.rand(3, 1), torch.arange(4)
        check(lambda library, *each, k=piece: library.broadcast_tensors(*each)[k], *pair)


def test_neither_library_changes_the_others_results():
    ours = "import stridewise as s; a = s.arange(999).div(99).tanh().pow(1.7).tolist()"
    theirs = "import torch as t; b = t.arange(999).div(99).tanh().pow(1.7).erf().sin().tolist()"

    def results(*lines):
        code = "; ".join(["a = b = 0", *lines, "print(a); print(b)"])
        return subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()

    assert results(ours, theirs) == results(theirs, ours)
