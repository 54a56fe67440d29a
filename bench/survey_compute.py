#!/usr/bin/env python3
"""Survey elementwise operations and reductions: seeded random cases, beside PyTorch and NumPy."""

from __future__ import annotations

import functools
import math
import random
import re
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np
import stridewise
import surveying
import torch
from surveying import Call, Case, Result
from tables import print_table

FLOATS = ["float32"] * 5 + ["float64", "float16", "bfloat16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]
REALS = FLOATS + INTEGERS
NUMBERS = [*REALS, "complex64"]
MOST_ELEMENTS = 1 << 22

# By kind: the code, NumPy's if it has any, and the dtypes. x and y are numbers, and b is a mask.
Operations = dict[str, list[tuple[str, str | None, list[str]]]]
MAPS: Operations = {
    "arithmetic": [
        *[(code, code, NUMBERS) for code in ("x + y", "x - y", "x * y", "x * 3")],
        ("x.abs()", "np.abs(x)", NUMBERS),
        ("x & y", "x & y", [*INTEGERS, "bool"]),
        ("x.round()", "x.round()", FLOATS),
    ],
    "division and powers": [
        *[(code, code, REALS) for code in ("x / y", "x // 3", "x % y", "x ** 3")],
        ("x ** y", "x ** y", FLOATS),
    ],
    "comparing and choosing": [
        *[(code, code, REALS) for code in ("x > y", "x == 1")],
        ("x.isnan()", "np.isnan(x)", FLOATS),
        ("m.maximum(x, y)", "np.maximum(x, y)", REALS),
        ("m.where(b, x, y)", "np.where(b, x, y)", REALS),
        ("x.masked_fill(b, 0)", "np.where(b, 0, x)", REALS),
        ("x.clamp(1, 2)", "x.clip(1, 2)", REALS),
        ("x.relu()", "np.maximum(x, 0)", REALS),
    ],
    "math functions": [
        *[
            (f"x.{name}()", f"np.{name}(x)", FLOATS)
            for name in ("sqrt", "exp", "log", "tanh", "sin")
        ],
        *[(f"x.{name}()", None, FLOATS) for name in ("sigmoid", "erf")],
    ],
}
REDUCTIONS: Operations = {
    "sums": [
        ("x.sum({dims})", "x.sum({dims})", [*NUMBERS, "bool"]),
        *[(code, code, FLOATS) for code in ("x.sum({dims})", "x.mean({dims})", "x.prod({dim})")],
        ("x.var({dims})", "x.var({dims}, ddof=1)", FLOATS),
        *[(f"x.norm({p}, {{dims}})", None, FLOATS) for p in (1, 2)],
        ("x.cumsum({dim})", "x.cumsum({dim})", REALS),
    ],
    "extremes": [
        ("x.amax({dims})", "x.max({dims})", REALS),
        ("x.amin({dims})", "x.min({dims})", REALS),
        ("x.argmax({dim})", "x.argmax({dim})", REALS),
        ("x.min({dim}).indices", "(x.min({dim}), x.argmin({dim}))[1]", REALS),
        ("x.any({dims})", "x.any({dims})", ["bool"]),
    ],
}


@functools.cache
def numbers(name: str, dtype: str) -> Any:
    """Positive and small. NumPy has no bfloat16, and holds its bits."""
    if dtype == "bfloat16":
        return (numbers(name, "float32").view(np.int32) >> 16).astype(np.int16)
    fractions = np.random.default_rng(ord(name)).random(4 * MOST_ELEMENTS, np.float32)
    if dtype == "bool":
        return fractions > 0.5
    return (fractions * 100 + 1 if "int" in dtype else fractions * 3 + 0.1).astype(dtype)


@dataclass
class Operand:
    """A contiguous array of `shape`, seen through `view`, which is code for NumPy."""

    name: str
    dtype: str
    shape: list[int]
    view: str = ""

    def make(self, library: Any) -> Any:
        whole = numbers(self.name, self.dtype)[: math.prod(self.shape)].reshape(self.shape)
        made = surveying.adopt(library, eval(f"whole{self.view}", {"whole": whole}))
        return made.view(library.bfloat16) if self.dtype == "bfloat16" else made

    def __str__(self) -> str:
        view = self.view.replace(" ", "").replace("transpose", "permute")
        return f"{self.name} {'x'.join(map(str, self.shape))}{view}"


@dataclass
class Work:
    code: str
    numpy: str | None
    operands: list[Operand]

    def prepare(self, library: Any) -> Call | None:
        code = self.numpy if library is np else self.code
        if code is None:
            return None
        scope = {operand.name: operand.make(library) for operand in self.operands}
        work: Call = eval(f"lambda: {code}", scope | {"m": library, "np": np})
        return work

    def check(self, work: Call) -> bool:
        ours, theirs = torch.from_dlpack(work()), eval(self.code, self.wide_operands())
        if not (ours.is_floating_point() or ours.is_complex()):
            return torch.equal(ours, theirs)
        slack = 100 * torch.finfo(ours.dtype).eps if ours.element_size() > 2 else 0.02
        slack = max(slack, 1e-5) * (100 if "prod" in self.code else 1)
        is_close = torch.isclose(ours, theirs.to(ours.dtype), slack, slack)
        return bool((is_close | ~ours.isfinite() & ("prod" in self.code)).all())

    def wide_operands(self) -> dict[str, Any]:
        """For PyTorch, with floats as float64, so that its own rounding errors do not count."""
        scope = {operand.name: operand.make(torch) for operand in self.operands}
        wide = {name: x.double() if x.is_floating_point() else x for name, x in scope.items()}
        return wide | {"m": torch}


def random_operand(rng: random.Random, name: str, dtype: str, shape: list[int]) -> Operand:
    """The first operand is mostly contiguous, and the others are often broadcast."""
    rank, first = len(shape), ["dense"] * 6 + ["permuted", "stepped", "cut"]
    layout = rng.choice(first if name == "x" else ["dense", "broadcast"] * 2 + ["permuted"])
    if layout == "broadcast" and rank > 1:
        kept = rng.sample(range(rank), rng.randint(1, rank - 1))
        return Operand(name, dtype, [size if d in kept else 1 for d, size in enumerate(shape)])
    if layout == "permuted" and rank > 1:
        order = list(range(rank))
        while order == sorted(order):
            rng.shuffle(order)
        stored = [shape[order.index(d)] for d in range(rank)]
        return Operand(name, dtype, stored, f".transpose{tuple(order)}")
    if layout == "stepped":
        return Operand(name, dtype, [*shape[:-1], 2 * shape[-1]], "[..., ::2]")
    if layout == "cut":
        return Operand(name, dtype, [*shape[:-1], shape[-1] + 1], "[..., 1:]")
    return Operand(name, dtype, shape)


def random_case(rng: random.Random, kind: str, code: str, numpy: str | None, dtype: str) -> Case:
    count, rank = (
        int(2 ** rng.uniform(10, math.log2(MOST_ELEMENTS))),
        rng.choice((1, 2, 2, 3, 3, 4)),
    )
    shape = surveying.random_shape(rng, rank, count, rng.random() < 0.3)
    dim, some = rng.randrange(len(shape)), rng.sample(range(len(shape)), rng.randint(1, len(shape)))
    dims = {"dim": dim, "dims": rng.choice((dim, tuple(sorted(some))))}
    operands = [
        random_operand(rng, name, "bool" if name == "b" else dtype, shape)
        for name in sorted(set(re.findall(r"\b[xyb]\b", code)))
    ]
    has_numpy = numpy is not None and dtype != "bfloat16"
    work = Work(
        code.format(**dims), numpy.format(**dims) if numpy and has_numpy else None, operands
    )
    name = f"{work.code}; {dtype} {', '.join(map(str, operands))}"
    nbytes = math.prod(shape) * getattr(stridewise, dtype).itemsize
    return Case(name, kind, nbytes, work.prepare, work.check)


def random_cases(seed: int) -> list[Case]:
    """As many reductions as elementwise operations, of a thousand to four million elements."""
    rng = random.Random(seed)
    return [
        random_case(rng, kind, code, numpy, rng.choice(dtypes))
        for operations, rounds in ((MAPS, 5), (REDUCTIONS, 10))
        for _ in range(rounds)
        for kind, listed in operations.items()
        for code, numpy, dtypes in listed
    ]


def print_kinds(results: list[Result]) -> None:
    rows = []
    for kind in [*MAPS, *REDUCTIONS, "all"]:
        row = [kind]
        for threads in sorted({result.threads for result in results}):
            gains = [
                r.faster for r in results if r.threads == threads and kind in (r.case.kind, "all")
            ]
            row += [f"{f(gains):.2f}" if gains else "" for f in (statistics.geometric_mean, min)]
        rows.append(row)
    counts = sorted({result.threads for result in results})
    titles = [title for n in counts for title in (f"x faster, {n} thread{'s' * (n > 1)}", "worst")]
    print_table(["Kind", *titles], rows)


def main() -> None:
    options = surveying.argument_parser(__doc__).parse_args()
    with np.errstate(all="ignore"):
        results = surveying.run(random_cases(options.seed), options)
    if options.alone:
        surveying.print_results(results, options)
    else:
        print_kinds(results)
        surveying.print_losses(results, options)


if __name__ == "__main__":
    main()
