#!/usr/bin/env python3
"""Survey the copy engine: seeded random layouts, sorted by their distance from a plain copy."""

from __future__ import annotations

import itertools
import math
import random
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np
import surveying
from surveying import GIB, KIB, MIB, Call, Case, Result
from tables import print_table

DTYPES = "uint8", "float16", "float32", "float32", "float64", "complex128"
CONVERSIONS = [
    *[("uint8", "float32"), ("uint8", "float16"), ("int16", "float32"), ("int32", "float32")],
    *[("float32", "float16"), ("float16", "float32"), ("float32", "float64")],
    *[("float64", "float32"), ("int64", "int32"), ("float32", "complex64")],
]
DENSE = "permuted", "powers of two", "tiny inner dims", "unaligned"
SPARSE = "steps", "flips", "broadcasts", "strided destination", "conversions"
CHECKED_ELEMENTS = 1 << 18


@dataclass
class Side:
    """`base[at]` of a contiguous base that starts `offset` elements into a page."""

    dtype: str
    shape: list[int]
    at: list[slice]
    offset: int = 0

    def array(self, arena: str) -> Any:
        nbytes = (self.offset + math.prod(self.shape)) * np.dtype(self.dtype).itemsize
        elements = surveying.memory(arena, nbytes).view(self.dtype)[self.offset :]
        return elements.reshape(self.shape)[tuple(self.at)]

    def __str__(self) -> str:
        parts = [f":{s.stop or ''}" + (f":{s.step}" if s.step else "") for s in self.at]
        at = f"[{','.join(parts)}]" if set(parts) != {":"} else ""
        offset = f"+{self.offset}" if self.offset else ""
        return f"{self.dtype}{offset} {'x'.join(map(str, self.shape))}{at}"


@dataclass
class Copy:
    """`to.copy_(source.permute(order))`, which broadcasts the source's dims of size 1."""

    to: Side
    source: Side
    order: list[int]

    def arrays(self) -> tuple[Any, Any]:
        return self.to.array("to"), self.source.array("from").transpose(self.order)

    def prepare(self, library: Any) -> Call:
        to, source = self.arrays()
        flipped = [dim for dim, stride in enumerate(source.strides) if stride < 0]
        if library.__name__ == "torch" and flipped:  # it has no negative strides
            to, source = library.from_numpy(to), library.from_numpy(np.flip(source, flipped))
            return lambda: to.copy_(source.flip(flipped))
        return surveying.copier(library, *(surveying.adopt(library, x) for x in (to, source)))

    def check(self, work: Call) -> bool:
        to, source = self.arrays()
        at: Any = ...
        if to.size > CHECKED_ELEMENTS:
            rng = np.random.default_rng(0)
            at = tuple(rng.integers(0, size, CHECKED_ELEMENTS // 16) for size in to.shape)
        to[at] = 0
        work()
        return np.array_equal(to[at], np.broadcast_to(source, to.shape)[at].astype(to.dtype))

    def case(self, kind: str, count: int) -> Case:
        name = f"{self.source} ({','.join(map(str, self.order))})"
        if kind in ("unaligned", "broadcasts", "strided destination", "conversions"):
            name += f" to {self.to}"
        sizes = [np.dtype(side.dtype).itemsize for side in (self.to, self.source)]
        return Case(name, kind, count * sum(sizes) // 2, self.prepare, self.check)


def some_dims(rng: random.Random, rank: int) -> list[int]:
    """One or two dims, the last more often than the others."""
    return list({rng.randrange(rank), rng.choice((rank - 1, rng.randrange(rank)))})


def spread(rng: random.Random, side: Side) -> None:
    """Takes the same elements from a larger base, with steps or with gaps after them."""
    for dim in some_dims(rng, len(side.shape)):
        size, step = side.shape[dim], rng.choice((1, 2, 2, 3))
        side.at[dim] = slice(None, None, step) if step > 1 else slice(size)
        side.shape[dim] = size * step if step > 1 else size + rng.choice((1, 3))


def random_layout(rng: random.Random, kind: str, count: int) -> tuple[list[int], list[int]]:
    """The source's shape, and the order of its dims in the destination."""
    rank = rng.choice((2, 2, 3, 3, 4, 4, 5, 6, 7, 8))
    powers_of_two = kind == "powers of two" or (kind in SPARSE and rng.random() < 0.25)
    tiny = [rng.choice((2, 3, 3, 4, 5, 7)) for _ in range(min(rank - 1, 2))]
    tiny = tiny if kind == "tiny inner dims" else []
    shape = surveying.random_shape(rng, rank - len(tiny), count // math.prod(tiny), powers_of_two)
    order = list(range(len(shape) + len(tiny)))
    if kind in DENSE or rng.random() < 0.6:
        while order == sorted(order):
            rng.shuffle(order)
    if len(tiny) == 2:  # one is innermost in the destination, and the other in the source
        shape.insert(min(order[-1], len(shape)), tiny.pop())
    return shape + tiny, order


def random_case(rng: random.Random, kind: str, nbytes: float) -> Case:
    dtypes = rng.choice(CONVERSIONS) if kind == "conversions" else (rng.choice(DTYPES),) * 2
    count = int(2 * nbytes / sum(np.dtype(dtype).itemsize for dtype in dtypes))
    shape, order = random_layout(rng, kind, count)
    source = Side(dtypes[0], list(shape), [slice(None)] * len(shape))
    to = Side(dtypes[1], [shape[dim] for dim in order], [slice(None)] * len(shape))
    if kind == "unaligned":
        source.offset, to.offset = rng.randrange(1, 8), rng.randrange(1, 8)
    elif kind in ("steps", "strided destination"):
        spread(rng, source if kind == "steps" else to)
    elif kind == "flips":
        for dim in some_dims(rng, len(shape)):
            source.at[dim] = slice(None, None, -1)
    elif kind == "broadcasts":
        for dim in some_dims(rng, len(shape)):
            source.shape[dim] = 1
    return Copy(to, source, order).case(kind, math.prod(shape))


def random_cases(seed: int) -> list[Case]:
    """Sizes are spread evenly over the octaves up to 32 MiB, and thinly from there to 1 GiB."""
    rng = random.Random(seed)
    kinds = itertools.cycle(DENSE + SPARSE + DENSE[:3])
    cases = [random_case(rng, next(kinds), 4 * KIB * 2 ** rng.uniform(0, 13)) for _ in range(528)]
    cases += [random_case(rng, next(kinds), 32 * MIB * 2 ** rng.uniform(0, 1.5)) for _ in range(12)]
    return cases + [random_case(rng, "powers of two", size) for size in (GIB // 4, GIB)]


def print_large_dense(results: list[Result]) -> None:
    dense = [r for r in results if r.case.kind in DENSE and r.case.nbytes >= MIB]
    groups = {}
    for threads in sorted({r.threads for r in dense}):
        name = f"{threads} thread{'s' * (threads > 1)}"
        groups[name] = [r for r in dense if r.threads == threads]
    for size in 1, 2, 4, 8, 16:
        groups[f"{size}-byte elements"] = [
            r for r in dense if np.dtype(r.case.name.split()[0].split("+")[0]).itemsize == size
        ]
    for least, most in (1, 4), (4, 16), (16, 1025):
        name = f"{least} to {most} MiB" if most < 1024 else f"{least} MiB to 1 GiB"
        groups[name] = [r for r in dense if least * MIB <= r.case.nbytes < most * MIB]
    if dense:
        surveying.print_groups("Dense, 1 MiB or more", groups)
        rows = []
        for name, distances in {
            "the quickest plain copy": [r.distance for r in dense],
            "the quicker of the peers' plain copies": [r.distance_from_peers for r in dense],
        }.items():
            if all(distances):
                figures = statistics.geometric_mean(distances), surveying.percentile(distances, 95)
                rows.append([name, *(f"{figure:.2f}" for figure in figures)])
        header = ["Dense, 1 MiB or more, over", "geometric mean", "95th percentile"]
        print_table(header, rows)


def main() -> None:
    options = surveying.argument_parser(__doc__).parse_args()
    results = surveying.run(random_cases(options.seed), options)
    surveying.print_results(results, options)
    print_large_dense(results)


if __name__ == "__main__":
    main()
