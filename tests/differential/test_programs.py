"""Random programs, run under PyTorch and under Stridewise.

After every statement both sides must agree on the exception class or, for every live tensor,
on dtype, shape, strides, offset, which tensors share a storage, and the values. Computed floats
may differ by rounding, and the strides of a computed result count only on dims longer than 1.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
import stridewise
import torch

INTS = ["uint8", "int8", "int16", "int32", "int64"]
REALS = ["bool", *INTS, "float16", "bfloat16", "float32", "float64"]
TOLERANCE = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 1e-4, torch.float64: 1e-9}

Scope = dict[str, Any]


@dataclass
class Step:
    """One statement. `oracle` is what PyTorch runs where its own result is undefined."""

    code: str
    oracle: str | None = None


class Writer:
    """Writes mostly valid statements by looking at the tensors that PyTorch has made so far."""

    def __init__(self, rng: random.Random, scope: Scope) -> None:
        self.rng, self.scope, self.count = rng, scope, 0

    def bind(self, expression: str) -> Step:
        self.count += 1
        return Step(f"t{self.count} = {expression}")

    def names(self) -> list[str]:
        return [name for name, value in self.scope.items() if isinstance(value, torch.Tensor)]

    def recent(self) -> str:
        return self.rng.choice(self.names()[-2:])

    def shape(self, sizes: tuple[int, ...] = (1, 2, 2, 3, 3, 4, 5, 6)) -> list[int]:
        shape = self.rng.choices(sizes, k=self.rng.choice([0, 1, 2, 2, 3, 3, 4, 4, 5]))
        if shape and self.rng.random() < 0.04:
            shape[self.rng.randrange(len(shape))] = 0
        return shape

    def dim(self, rank: int) -> int:
        if self.rng.random() < 0.03:
            return self.rng.choice([rank + 1, -rank - 2])
        return self.rng.randrange(-max(rank, 1), max(rank, 1))

    def order(self, rank: int) -> list[int]:
        return self.rng.sample(range(rank), rank)

    def factors(self, count: int) -> list[int]:
        sizes = []
        for _ in range(self.rng.randrange(4)):
            size = self.rng.choice([d for d in range(1, count + 1) if count % d == 0] or [2])
            sizes.append(size)
            count //= size
        sizes.insert(self.rng.randint(0, len(sizes)), count)
        luck = self.rng.random()
        if luck < 0.3:
            sizes[self.rng.randrange(len(sizes))] = -1
        elif luck < 0.34:
            sizes[0] += 1
        return sizes

    def index(self, shape: list[int]) -> str:
        items = []
        for size in shape[: self.rng.randint(0, len(shape))]:
            if self.rng.random() < 0.15:
                items.append("None")
            if self.rng.random() < 0.2:
                items.append(str(self.rng.randint(-size, size)))
            else:
                start = self.rng.choice(["", "", "", 0, 1, -2])
                stop = self.rng.choice(["", "", "", -1, size, size + 3])
                items.append(f"{start}:{stop}:{self.rng.choice([1, 1, 1, 2, 3])}")
        if not items or self.rng.random() < 0.2:
            items.insert(self.rng.choice([0, len(items)]), "...")
        return ", ".join(items)

    def source(
        self,
        shape: list[int],
        dtype: str,
        strided: bool = False,
        noisy: bool = False,
        scale: str = "",
    ) -> str:
        """A tensor of small numbers; with `strided`, in a random memory order, perhaps gapped.

        With `noisy`, for large tensors only, every bit of a floating-point element matters.
        """
        order = self.order(len(shape)) if strided else list(range(len(shape)))
        gapped = strided and bool(shape) and self.rng.random() < 0.3
        stored = [shape[d] for d in order] + [2] * gapped
        count = math.prod(stored)
        generator = np.random.default_rng(self.rng.getrandbits(32))
        values = generator.integers(0, 100, count)
        if dtype == "bool":
            values %= 2
        elif dtype != "uint8":
            values -= 40
        if noisy and dtype not in INTS:
            values = values + generator.random(count)
            if "complex" in dtype:
                values = values + 1j * generator.random(count)
        if count > 500:
            self.count += 1
            self.scope[f"data{self.count}"] = values
            text = f"m.from_numpy(data{self.count}).clone()"
        else:
            text = f"m.tensor({values.tolist()}, dtype=m.int64)"
        text = f"({text}.to(m.{dtype}){scale}).reshape({stored})" + "[..., 1]" * gapped
        return f"{text}.permute({np.argsort(order).tolist()})" if strided else text

    def view(self, name: str, plain: bool = False) -> str:
        """A view or layout operation. `plain` leaves out those that repeat an element."""
        rng, shape = self.rng, list(self.scope[name].shape)
        rank, count = len(shape), math.prod(shape)
        a, b = self.dim(rank), self.dim(rank)
        size = shape[a] if -rank <= a < rank else 1
        start = rng.randint(0, size)
        options = [
            *[f".view({self.factors(count)})", f".reshape({self.factors(count)})"] * 2,
            *[f"[{self.index(shape)}]", f".permute({self.order(rank)})"] * 3,
            f".transpose({a}, {b})",
            f".movedim({a}, {b})",
            f".squeeze({rng.choice(['', a])})",
            f".unsqueeze({self.dim(rank + 1)})",
            f".flatten({min(a, b)}, {rng.choice([-1, max(a, b)])})",
            f".unflatten({a}, {self.factors(size)})",
            f".narrow({a}, {start}, {rng.randint(0, size - start + 1)})",
            f".select({a}, {rng.randint(-size, size)})",
            f".diagonal({rng.randint(-1, 1)}, {a}, {b})",
            f".chunk({rng.randint(1, 3)}, {a})[-1]",
            f".split({rng.randint(1, 3)}, {a})[-1]",
            ".t()",
            ".contiguous()",
            ".clone()",
        ]
        if rank >= 2:
            options.append(".mT")
        if rank in (4, 5):
            memory_format = "m.channels_last" + "_3d" * (rank == 5)
            options += [f".contiguous(memory_format={memory_format})"] * 2
        if not plain:
            grown = [rng.choice([-1, 3]) if s == 1 else rng.choice([-1, s]) for s in shape]
            strides = [rng.randint(0, 4) for _ in range(2)]
            options += [
                f".expand({[2] * rng.randint(0, 1) + grown})",
                f".unfold({a}, {rng.randint(1, size + 1)}, {rng.randint(1, 2)})",
                f".as_strided([2, 3], {strides}, {rng.randint(0, 2)})",
                f".to(m.{rng.choice(['float32', 'float64', 'complex64'])})",
            ]
        return name + rng.choice(options)


def views(w: Writer) -> Iterator[Step]:
    yield w.bind(w.source(w.shape(), w.rng.choice([*REALS, "complex64", "complex128"])))
    for _ in range(6):
        yield w.bind(w.view(w.recent()))
    name = w.recent()
    if w.scope[name].dtype != torch.bool:
        yield w.bind(f"{name}.view(m.{w.rng.choice(INTS)})")


def writes(w: Writer) -> Iterator[Step]:
    dtype = w.rng.choice(["uint8", "int64", "float16", "float32"])
    yield w.bind(w.source(w.shape(), dtype))
    for _ in range(3):
        yield w.bind(w.view(w.recent(), plain=True))
        name = w.rng.choice(w.names())
        shape = list(w.scope[name].shape)
        tail = [w.rng.choice([s, s, 1]) for s in shape[w.rng.randint(0, len(shape)) :]]
        lead = ":, " * w.rng.randrange(max(len(shape), 1))
        left, right = w.rng.sample(["1:", ":-1"], 2)
        shift = f"{name}[{lead}{left}] = {name}[{lead}{right}]"
        yield w.rng.choice(
            [
                Step(f"{name}.fill_({w.rng.randint(0, 9)})"),
                Step(f"{name}[{w.index(shape)}] = {w.rng.randint(0, 9)}"),
                Step(f"{name}.copy_({w.source(tail, 'uint8', strided=True)})"),
                Step(f"{name}.resize_({w.shape()}).fill_(7)"),
                Step(f"{name}.transpose_({w.dim(len(shape))}, {w.dim(len(shape))})"),
                Step(shift, oracle=shift + ".clone()"),
            ]
        )


def large(w: Writer) -> Iterator[Step]:
    """Copies big enough for tiles, vector tails and threads."""
    shape = [1 << 30]
    while not 2_000 < math.prod(shape) < 1_500_000:
        shape = w.shape((1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 33, 64, 65, 130, 257, 1024, 1031))
    dtype = w.rng.choice(["uint8", "int16", "float32", "float64", "complex128"])
    yield w.bind(w.source(shape, dtype, strided=True, noisy=True))
    yield w.bind(f"{w.recent()}[{w.index(shape)}].contiguous()")
    # PyTorch rounds twice from float64 to float16, so that pair is left out.
    others = {"float64": ["float32"], "complex128": ["complex64"]}.get(
        dtype, ["float32", "float16"]
    )
    target = w.rng.choice([dtype, w.rng.choice(others)])
    yield w.bind(f"{w.source(shape, target, strided=True)}.copy_({w.names()[0]})")


def compute(w: Writer) -> Iterator[Step]:
    """One computation on a strided operand, and sometimes on a second that does not suit it."""
    rng, shape = w.rng, w.shape((1, 2, 3, 3, 4, 5, 9, 17))
    rank, floats = len(shape), ["float32", "float32", "float64", "float16", "bfloat16"]
    other = [rng.choice([s] * 20 + [1] * 8 + [s + 1]) for s in shape[rng.randint(0, rank) :]]
    kind = rng.choice(["unary", "binary", "binary", "reduce", "join", "index", "matmul"])
    dtype = rng.choice({"unary": floats, "matmul": floats[:3]}.get(kind, REALS[1:]))
    yield w.bind(w.source(shape, dtype, True, scale=" / 16" * (dtype in floats)))
    x, dim = w.names()[-1], w.dim(rank)
    size = shape[dim] if -rank <= dim < rank else 1
    if kind == "unary":
        names = ["abs", "neg", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid"]
        calls = [f"{x}.{name}()" for name in [*names, "erf", "relu", "floor", "round"]]
    elif kind == "binary":
        y = w.source(other, rng.choice([dtype, *REALS[1:]]), True)
        right = rng.choice([y, y, y, "3", "2.5"])
        calls = [f"{x} {op} {right}" for op in ("+", "-", "*", "/", "<", "==")]
        calls += [f"m.maximum({x}, {y})", f"m.where({w.source(other, 'bool', True)}, {x}, {y})"]
    elif kind == "reduce":
        name = rng.choice(["sum", "amax", "amin", "argmax", "argmin", "mean"])
        calls = [f"{x}.{name}({dim}, keepdim={rng.random() < 0.5})"] * 6
        calls += [f"{x}.{name}()", f"{x}.cumsum({dim})"]
    elif kind == "join":
        y = w.source(shape if rng.random() < 0.9 else other, dtype, True)
        calls = [f"m.cat([{x}, {y}], {dim})", f"m.stack([{x}, {y}], {dim})", f"{x}.flip([{dim}])"]
    elif kind == "index":
        picks = f"m.tensor({[rng.randrange(max(size, 1)) for _ in range(3)]})"
        lead = ":, " * (dim % rank if rank else 0)
        calls = [f"{x}[{lead}{picks}]", f"{x}[{x} > 0]", f"{x}.masked_fill({x} > 0, 1)"]
    else:
        inner = (shape[-1] if shape else 1) + (rng.random() < 0.05)
        sizes = rng.choice([[inner], [inner, 4], [*shape[:-2], inner, 3]])
        calls = [f"{x} @ {w.source(sizes, dtype, True, scale=' / 16')}"]
    yield w.bind(rng.choice(calls))


def meta(w: Writer) -> Iterator[Step]:
    """A tensor without data must get the layout, or the error, that one with data gets."""
    for step in views(w):
        yield Step(step.code.replace(").reshape(", ").to('meta').reshape("), oracle=step.code)
    yield Step(f"assert {w.names()[-1]}.is_meta", oracle="pass")


def attempt(code: str, scope: Scope) -> str:
    try:
        exec(code, scope)
    except Exception as error:
        kinds = (IndexError, ValueError, TypeError, RuntimeError, Exception)
        return next(kind.__name__ for kind in kinds if isinstance(error, kind))
    return "no error"


def facts(name: str, names: list[str], scope: Scope, data: bool, computed: bool) -> Scope:
    tensor = scope[name]
    known = {"dtype": str(tensor.dtype), "shape": tuple(tensor.shape), "strides": tensor.stride()}
    known |= {"offset": tensor.storage_offset(), "contiguous": tensor.is_contiguous()}
    if computed:
        pairs = zip(tensor.shape, tensor.stride(), strict=True)
        known["strides"] = [stride for size, stride in pairs if size > 1 and tensor.numel()]
    if data and tensor.numel():
        address = tensor.untyped_storage().data_ptr()
        known["shares"] = [n for n in names if scope[n].untyped_storage().data_ptr() == address]
    return known


def values(tensor: Any) -> np.ndarray:
    if tensor.numel() > 500 and "bfloat16" not in str(tensor.dtype):
        return np.from_dlpack(tensor)
    return np.array(tensor.tolist())


def same_values(ours: Any, theirs: Any, computed: bool) -> bool:
    if computed and (slack := TOLERANCE.get(theirs.dtype)):
        return np.allclose(values(ours), values(theirs), slack, slack, equal_nan=True)
    return np.array_equal(values(ours), values(theirs))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("family", "count"), [(views, 1500), (writes, 1500), (meta, 500), (large, 100), (compute, 1500)]
)
def test_programs_agree(family, count):
    for number in range(count):
        theirs: Scope = {"m": torch}
        ours: Scope = {"m": stridewise}
        writer, program = Writer(random.Random(f"{family.__name__} {number}"), theirs), ""
        for step in family(writer):
            program += step.code + "\n"
            ours |= {name: value for name, value in theirs.items() if name.startswith("data")}
            assert attempt(step.code, ours) == attempt(step.oracle or step.code, theirs), program
            names, data, computed = writer.names(), family is not meta, family is compute
            for name in names:
                got, want = (facts(name, names, scope, data, computed) for scope in (ours, theirs))
                assert got == want, program
                assert not data or same_values(ours[name], theirs[name], computed), program
