"""Joins, rearrangements, indexing by tensors and matrix products against PyTorch."""

import math
import random
import warnings

import numpy as np
import pytest
import stridewise as sw
import torch

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]


class Operands:
    """Random operands in random memory orders, which both libraries get."""

    def __init__(self, seed, dtype):
        self.rng, self.dtype, self.made = random.Random(seed), dtype, {}
        self.numbers = np.random.default_rng(self.rng.getrandbits(32))

    def shape(self, least=0, most=5):
        sizes = self.rng.choices([1, 2, 3, 4, 7], k=self.rng.randint(least, most))
        if sizes and self.rng.random() < 0.08:
            sizes[self.rng.randrange(len(sizes))] = 0
        return sizes

    def dim(self, rank):
        return self.rng.randint(-rank - (self.rng.random() < 0.1), max(rank - 1, 0))

    def nudged(self, shape):
        return [size + (self.rng.random() < 0.02) for size in shape]

    def keep(self, values, repeats=True):
        """Names a tensor of these values that is permuted, and perhaps gapped or expanded."""
        order = self.rng.sample(range(values.dim()), values.dim())
        if self.rng.random() < 0.3:
            order = [0, *range(2, values.dim()), 1] if values.dim() > 3 else sorted(order)
        back = np.argsort(order).tolist()
        tensor = values.permute(order).contiguous()
        if self.rng.random() < 0.25:
            tensor = torch.stack([tensor, tensor], -1)[..., 1]
        if repeats and tensor.dim() and self.rng.random() < 0.1:
            tensor = tensor[:1].expand(tensor.shape)
        name = f"t{len(self.made)}"
        self.made[name] = tensor.permute(back)
        return name

    def tensor(self, shape, dtype=None, special=True, repeats=True):
        kind = getattr(torch, dtype or self.dtype)
        values = torch.tensor(self.numbers.integers(-3, 4, shape))
        odd = torch.tensor(self.numbers.random(shape) < 0.1)
        if kind.is_complex:
            values = values + 1j * torch.tensor(self.numbers.integers(-3, 4, shape))
        values = values.to(kind)
        if kind.is_floating_point and special:
            values[odd] = self.rng.choice([math.nan, math.inf, -math.inf, -0.0])
        elif str(kind)[6:] in INTEGERS:
            values[odd] = self.rng.choice([torch.iinfo(kind).min, torch.iinfo(kind).max])
        return self.keep(values, repeats)

    def index(self, shape, low, high):
        values = self.numbers.integers(low, max(high, low + 1) + (self.rng.random() < 0.03), shape)
        return self.keep(torch.tensor(values).to(self.rng.choice([torch.int64, torch.int32])))


def joins(o):
    shape = o.shape()
    dim, name = o.dim(len(shape)), o.rng.choice(["cat", "concat", "concatenate", "stack", "stack"])
    entries = []
    for _ in range(o.rng.choice([1, 2, 2, 3, 9])):
        sizes = o.nudged(shape) if len(entries) < 3 else list(shape)
        if name != "stack" and -len(shape) <= dim < len(shape):
            sizes[dim] = o.rng.randint(0, 3)
        sizes = [0] if o.rng.random() < 0.03 else sizes
        entries.append(o.tensor(sizes, o.rng.choice([None] * 9 + ["int16", "float32"])))
    return f"r = m.{name}([{', '.join(entries)}], {dim + (name == 'stack' and dim > 0)})"


def rearrangements(o):
    shape = o.shape()
    x, dim, rng = o.tensor(shape), o.dim(len(shape)), o.rng
    size = shape[dim] if -len(shape) <= dim < len(shape) else 1
    dims = [o.dim(len(shape)) for _ in range(rng.randint(1, 3))]
    repeats = rng.choices([0, *[1, 2, 3] * 4], k=max(len(shape) + rng.randint(-1, 1), 0))
    calls = [
        f"repeat({repeats})",
        f"tile({repeats})",
        f"repeat_interleave({rng.randint(0, 3)}, {rng.choice([dim, None])})",
        f"repeat_interleave({o.index(o.nudged([size]), 0, 4)}, {dim})",
        f"repeat_interleave({o.index([math.prod(shape)], 0, 3)})",
        f"flip({dims[1:]})",
        f"roll({[rng.randint(-9, 9) for _ in dims]}, {dims})",
        f"roll({rng.randint(-30, 30)})",
        f"{rng.choice(['tril', 'triu'])}({rng.randint(-8, 8)})",
        "nonzero()",
        "nonzero(as_tuple=True)[-1]",
    ]
    return f"r = {x}.{rng.choice(calls)}"


def subscripts(o, shape):
    items, dim, common = [], 0, o.shape(1, 2)
    while (dim < len(shape) and o.rng.random() < 0.85) or not items:
        size = shape[dim] if dim < len(shape) else 1
        own = o.nudged([o.rng.choice([n, n, 1]) for n in common[o.rng.randrange(len(common)) :]])
        picks = [o.rng.randrange(-size, max(size, 1)) for _ in range(common[-1])]
        width = o.rng.randint(0, 2)
        item, width = o.rng.choice(
            [
                *[(o.index(own, -size, size), 1)] * 3,
                *[(":", 1), ("1::2", 1), ("-1", 1), ("None", 0), (o.index([], 0, size), 1)],
                *[(f"{picks}", 1), (f"np.array({picks}, np.int16)", 1), (f"range({size})", 1)],
                *[(o.tensor(o.nudged(shape[dim : dim + width]), "bool"), width), ("True", 0)],
                *[("...", max(len(shape) - dim - 1, 0))] * ("..." not in items),
            ]
        )
        items.append(item)
        dim += width
    return ", ".join(items) + ","


def reads(o):
    shape = o.shape()
    return f"r = {o.tensor(shape)}[{subscripts(o, shape)}]"


def writes(o):
    shape = o.shape()
    x, index = o.tensor(shape, repeats=False), subscripts(o, shape)
    try:
        chosen = list(eval(f"{x}[{index}]", {"np": np, **o.made}).shape)
    except (IndexError, RuntimeError):
        return f"r = {x}; r[{index}] = 1"
    sizes = [o.rng.choice([n, n, n, 1]) for n in chosen[o.rng.randint(0, len(chosen)) // 2 :]]
    return f"r = {x}; r[{index}] = {o.rng.choice(['1', *[o.tensor(o.nudged(sizes))] * 3])}"


def gathers(o):
    shape = o.shape()
    x, dim = o.tensor(shape, repeats=False), o.dim(len(shape))
    size = shape[dim] if -len(shape) <= dim < len(shape) else 1
    sizes = o.nudged([o.rng.randint(min(n, 1), n) for n in shape])
    if shape and -len(shape) <= dim:
        sizes[dim] = o.rng.randint(0, 9)
    index, source = o.index(sizes, 0, size), o.tensor([n + o.rng.randint(0, 1) for n in sizes])
    calls = [
        *[f"index_select({dim}, {o.index(o.shape(0, 1), 0, size)})", f"gather({dim}, {index})"] * 2,
        *(
            f"{op}({dim}, {index}, {what})"
            for op in ["scatter", "scatter_"]
            for what in [source, 1]
        ),
    ]
    return f"r = {x}.{o.rng.choice(calls)}"


def products(o):
    """The numbers are small and whole, so every order of summing gives the same result."""
    rows, depth, columns = o.rng.choices([0, *[1, 2, 5, 17, 40, 70] * 4], k=3)
    batch = o.shape(0, 2)
    name, left, right = o.rng.choice(
        [
            ("mm", [rows, depth], [depth, columns]),
            ("bmm", [3, rows, depth], [3, depth, columns]),
            ("mv", [rows, depth], [depth]),
            ("outer", [rows], [columns]),
            ("dot", [depth], [depth]),
            ("matmul", [*batch, rows, depth], [depth, columns]),
            ("matmul", [*batch, rows, depth], [depth]),
            ("matmul", [depth], [*batch, depth, columns]),
            ("matmul", [*batch, 1, rows, depth], [2, depth, columns]),
            ("matmul", o.shape(), o.shape()),
        ]
    )
    operands = [o.tensor(o.nudged(shape), special=False) for shape in (left, right)]
    return f"r = m.{name}({', '.join(operands)})"


def outcome(code, library, tensors):
    """The class of the exception, or else `r`. PyTorch's writes are in order on one thread."""
    scope = {"m": library, "np": np, **tensors}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(code, scope)
    except (IndexError, ValueError, TypeError, RuntimeError) as error:
        kinds = IndexError, ValueError, TypeError, RuntimeError
        return next(kind for kind in kinds if isinstance(error, kind))
    return scope["r"]


def layout(x):
    strides = [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1 and x.numel()]
    return str(x.dtype), tuple(x.shape), strides


def twin(x):
    stored = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage()).clone()
    return sw.from_dlpack(stored).as_strided(x.shape, x.stride(), x.storage_offset())


def compare(code, tensors):
    ours = {name: twin(x) for name, x in tensors.items() if name in code}
    context = code, {name: (x.shape, x.stride(), x.dtype) for name, x in ours.items()}
    got, before = outcome(code, sw, ours), {name: tensors[name].clone() for name in ours}
    if "; r[" in code:  # which of several writes PyTorch keeps depends on the memory order
        tensors = {name: x if name == "t0" else x.contiguous() for name, x in tensors.items()}
    expected = outcome(code, torch, tensors)
    if isinstance(expected, type) or isinstance(got, type):
        assert got is expected, context
        for name, x in ours.items():
            torch.testing.assert_close(
                torch.from_dlpack(x), before[name], rtol=0, atol=0, equal_nan=True
            )
        return False
    assert layout(got) == layout(expected), context
    same = torch.from_dlpack(got).isclose(expected, rtol=0, atol=0, equal_nan=True)
    assert same.all(), context
    for name, x in ours.items():
        ours[name] = sw.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
    on_meta = outcome(code, sw, ours)
    may_need_values = "[" in code.replace("([", "") or "nonzero" in code or "interleave" in code
    assert may_need_values if on_meta is RuntimeError else layout(on_meta) == layout(got), context
    return True


@pytest.fixture(autouse=True)
def one_thread_for_pytorch():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", [joins, rearrangements, reads, writes, gathers, products])
def test_random_calls_agree(family, dtype):
    results = 0
    for seed in range(120):
        operands = Operands(f"{family.__name__}/{dtype}/{seed}", dtype)
        results += compare(family(operands), operands.made)
    assert results > 40 or (family, dtype) == (products, "bool")


LARGE = [
    "m.cat([x, y.T, x[:7]])",
    "m.stack([x, y.T], 2)",
    "x.T.roll((5, -77), (0, 1))",
    "x.T.triu(-3)",
    "x.T.repeat_interleave(3, 1)",
    "x[mask]",
    "y[mask.T]",
    "mask.T.nonzero()",
    "x[index[0]]",
    "x[:, index[0, :500]]",
    "x[index, index.flip(0)]",
    "x.gather(0, index)",
    "x.scatter(0, index, y.T)",
    "x.scatter(1, index, y.T)",
    "x; r[index[:, 0]] = y.T",
    "x; r[:, index[0]] = y.T",
    "x; r[mask] = y.T[mask]",
    "x.matmul(y)",
    "y.matmul(x[:, ::2])",
    "x[:, 1].matmul(x)",
    "x.view(6, 100, 530).matmul(y[:, :90])",
]


@pytest.mark.parametrize("dtype", ["int8", "int64", "bfloat16", "float32", "complex128"])
def test_large_calls_agree(dtype):
    generator = torch.Generator().manual_seed(0)
    x, y = (torch.randint(-2, 3, s, generator=generator) for s in [(600, 530), (530, 600)])
    index = torch.randint(0, 530, x.shape, generator=generator)
    for code in LARGE[: -4 if dtype in ["int8", "bfloat16"] else None] + LARGE[-1:]:
        tensors = {name: t.to(getattr(torch, dtype), copy=True) for name, t in [("x", x), ("y", y)]}
        assert compare(f"r = {code}", {**tensors, "mask": x > 0, "index": index})


@pytest.mark.parametrize(
    "code",
    [
        *["x[[]]", "x[[True, False]]", "x[[[0, 1], [1, 1]]]", "x[[None, 0]]", "x[(0, 1),]"],
        *[
            "x[[0.5]]",
            "x[['a']]",
            "x[:, [[0], [1, 2]]]",
            "x[False]",
            "x[True, False]",
            "x[[[0]] * 33]",
        ],
        *["x[m.tensor([1, 0]).byte()]", "x[m.tensor(1).byte()]", "x[m.tensor([1]).short()]"],
        *["x[m.tensor(1.0)]", "x; r[False] = m.ones(7)", "x; r[True] = m.ones(4).long()"],
        *["x; r[[0]] = m.tensor(1)", "x; r[m.tensor([True, False])] = m.tensor(1)", "m.cat([])"],
        *["m.stack([])", "x.repeat(-1, 1, 1)", "x.roll(())", "x.matmul(x.mT.double())"],
        *[
            "m.repeat_interleave(m.tensor([1, 2]).int())",
            "x.repeat_interleave(m.tensor([1, -2]), 0)",
        ],
        *["x.repeat_interleave(2, 0, output_size=4)", "x.repeat_interleave(2, 0, output_size=5)"],
        *["x.to(m.uint16).tril()", "x.to(m.uint16).nonzero()", "x.nonzero(as_tuple=False)"],
        "m.where(x > 3)[1]",
        *["x.to(m.uint16)[[1]].int()", "x.to(m.uint16).matmul(x.mT.to(m.uint16))"],
    ],
)
def test_corners_agree(code):
    compare(f"r = {code}", {"x": torch.arange(24.0).view(2, 3, 4)})


@pytest.mark.parametrize("dtype", DTYPES)
def test_linspace_agrees(dtype):
    for arguments in ["0, 1, 0", "3, 9, 1", "0, 1, -1", "100, 0, 41", "1.5, 7.9, 9", "0, 1e6, 3"]:
        code = f"r = m.linspace({arguments}, dtype=m.{dtype})"
        got, expected = outcome(code, sw, {}), outcome(code, torch, {})
        if isinstance(expected, type):
            assert got is expected, code
        else:
            torch.testing.assert_close(torch.from_dlpack(got), expected)
