#!/usr/bin/env python3
"""Time copies of 100 MB and of ten times as much, both past the cache, on all threads."""

from __future__ import annotations

import math
import sys

import stridewise
import surveying
from survey import Copy, Side
from tables import figure, print_table

ROUNDS = 3
LAYOUTS = [  # name, dtype, the smaller shape, the larger, and the order of the dims
    ("plain copy", "float32", [25_000_000], [250_000_000], [0]),
    ("transpose, odd sides", "float32", [5001, 4999], [15811, 15813], [1, 0]),
    ("transpose, power-of-two strides", "float16", [6144, 8192], [15360, 32768], [1, 0]),
    ("NCHW to NHWC", "float32", [125, 64, 56, 56], [1250, 64, 56, 56], [0, 2, 3, 1]),
    ("HWC to CHW", "uint8", [5000, 6667, 3], [16667, 20001, 3], [2, 0, 1]),
    ("six dims", "float64", [7, 15, 20, 17, 25, 14], [14, 15, 20, 85, 25, 14], [3, 5, 0, 4, 2, 1]),
]


def least_seconds(dtype: str, shape: list[int], order: list[int]) -> float:
    whole = [slice(None)] * len(shape)
    copy = Copy(Side(dtype, [shape[dim] for dim in order], whole), Side(dtype, shape, whole), order)
    work = copy.prepare(stridewise)
    if not copy.check(work):
        sys.exit(f"the copy of {copy.source} gives a wrong result")
    return min(surveying.least_seconds(work) for _ in range(ROUNDS))


def main() -> None:
    rows = []
    for name, dtype, small, large, order in LAYOUTS:
        assert math.isclose(math.prod(large), 10 * math.prod(small), rel_tol=0.001)
        long, short = (least_seconds(dtype, shape, order) for shape in (large, small))
        rows.append([name, dtype, figure(short * 1e3), figure(long * 1e3), f"{long / short:.1f}"])
    print_table(["Layout", "dtype", "100 MB, ms", "1 GB, ms", "ratio"], rows, text=(0, 1))


if __name__ == "__main__":
    main()
