#!/usr/bin/env python3
"""Time Stridewise beside PyTorch and NumPy on the same work, and check its results.

Each library runs in a process of its own, with its default threads; the others are paused
meanwhile, and they take turns. 'faster' is the faster peer's time over ours. 'plain' is our
time over the quicker of the peers' plain copies of as many bytes.
"""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import timeit
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from tables import figure, print_table

LIBRARIES = "stridewise", "torch", "numpy"
ROUNDS, SECONDS_PER_TURN = 3, 0.08
Inputs = dict[str, tuple[tuple[int, ...], str]]


@dataclass
class Case:
    """`code` runs under Stridewise and PyTorch, as `m`, and `numpy` under NumPy."""

    name: str
    inputs: Inputs
    code: str
    numpy: str
    plain: Case | None = None
    setup: str = "pass"


def copy(
    name: str, shape: tuple[int, ...], dtype: str, order: tuple[int, ...], at: str = ""
) -> Case:
    """Copy a permuted, perhaps sliced, view into memory that exists already."""
    result = eval(f"x{at}", {"x": np.broadcast_to(0, shape)}).transpose(order).shape
    out: Inputs = {"out": (result, dtype)}
    plain = Case(name, out | {"x": (result, dtype)}, "out.copy_(x)", "np.copyto(out, x) or out")
    code, numpy = (
        f"out.copy_(x{at}.permute{order})",
        f"np.copyto(out, x{at}.transpose{order}) or out",
    )
    return Case(name, out | {"x": (shape, dtype)}, code, numpy, plain)


def fresh(
    name: str, shape: tuple[int, ...], dtype: str, order: tuple[int, ...], at: str = ""
) -> Case:
    """The same into a new tensor, as users write it."""
    code, numpy = f"x{at}.permute{order}.contiguous()", f"x{at}.transpose{order}.copy()"
    return Case(name, {"x": (shape, dtype)}, code, numpy)


def floats(**shapes: tuple[int, ...]) -> Inputs:
    return {name: (shape, "float32") for name, shape in shapes.items()}


LAYOUTS: list[Any] = [
    ("transpose 4096x4096 f32", (4096, 4096), "float32", (1, 0)),
    ("transpose 1000x1000 f32", (1000, 1000), "float32", (1, 0)),
    ("transpose 3001x2999 f64", (3001, 2999), "float64", (1, 0)),
    ("transpose 4096x11008 f16", (4096, 11008), "float16", (1, 0)),
    ("transpose 4096x4096 u8", (4096, 4096), "uint8", (1, 0)),
    ("NCHW to NHWC", (32, 64, 56, 56), "float32", (0, 2, 3, 1)),
    ("NHWC to NCHW", (32, 56, 56, 64), "float32", (0, 3, 1, 2)),
    ("1080p HWC to CHW u8", (1080, 1920, 3), "uint8", (2, 0, 1)),
    ("1080p CHW to HWC f32", (3, 1080, 1920), "float32", (1, 2, 0)),
    ("split attention heads", (8, 512, 12, 64), "float32", (0, 2, 1, 3)),
    ("transpose attention keys", (8, 12, 512, 64), "float32", (0, 1, 3, 2)),
    ("cut image patches", (32, 3, 14, 16, 14, 16), "float32", (0, 2, 4, 3, 5, 1)),
    ("pixel shuffle", (4, 16, 2, 2, 256, 256), "float32", (0, 1, 4, 2, 5, 3)),
    ("every other row and column", (4000, 4000), "float32", (0, 1), "[::2, ::2]"),
    ("reverse six dimensions", (16,) * 6, "float32", (5, 4, 3, 2, 1, 0)),
]
TINY, BIG = floats(x=(4, 6)), floats(x=(4096, 4096), y=(4096, 4096), row=(4096,))
MEDIUM, MAPS = floats(x=(256, 512), y=(256, 512)), floats(x=(8, 64, 56, 56))
GROUPS = {
    "copy": [copy(*layout) for layout in LAYOUTS],
    "fresh": [fresh(*layout) for layout in LAYOUTS],
    "calls": [
        Case("view", TINY, "x.view(6, 4)", "x.reshape(6, 4)"),
        Case("view, 300 lines in", TINY, "x.view(6, 4)", "x.reshape(6, 4)", setup="y = 0\n" * 300),
        Case("transpose", TINY, "x.T", "x.T"),
        Case("slice", TINY, "x[1:, ::2]", "x[1:, ::2]"),
        Case("contiguous", TINY, "x.T.contiguous()", "x.T.copy()"),
        Case("zeros", TINY, "m.zeros(4, 6)", "np.zeros((4, 6), np.float32)"),
    ],
    "compute": [
        Case("tiny add", TINY, "x + x", "x + x"),
        Case("tiny sum", TINY, "x.sum()", "x.sum()"),
        Case("add in cache", MEDIUM, "x + y", "x + y"),
        Case("exp in cache", MEDIUM, "x.exp()", "np.exp(x)"),
        Case("add", BIG, "x + y", "x + y"),
        Case("add a transpose", BIG, "x + y.T", "x + y.T"),
        Case("add a row", BIG, "x + row", "x + row"),
        Case("tanh", BIG, "x.tanh()", "np.tanh(x)"),
        Case("sum", BIG, "x.sum()", "x.sum()"),
        Case("sum over rows", BIG, "x.sum(0)", "x.sum(0)"),
        Case("sum over columns", BIG, "x.sum(1)", "x.sum(1)"),
        Case("argmax over rows", BIG, "x.argmax(0)", "x.argmax(0)"),
        Case("argmax over columns", BIG, "x.argmax(1)", "x.argmax(1)"),
        Case("mean per channel", MAPS, "x.mean((0, 2, 3))", "x.mean((0, 2, 3))"),
        Case("cat", MAPS, "m.cat([x, x], 1)", "np.concatenate([x, x], 1)"),
        Case("to float16", BIG, "x.to(m.float16)", "x.astype(np.float16)"),
        Case(
            "u8 NHWC to f32 NCHW",
            {"x": ((32, 224, 224, 3), "uint8")},
            "x.permute(0, 3, 1, 2).to(m.float32, memory_format=m.contiguous_format)",
            "x.transpose(0, 3, 1, 2).astype(np.float32, order='C')",
        ),
        Case("matmul", floats(x=(1024, 1024), y=(1024, 1024)), "x @ y.T", "x @ y.T"),
        Case("batched matmul", floats(x=(96, 128, 64), y=(96, 128, 64)), "x @ y.mT", "x @ y.mT"),
    ],
}


def serve(library: str, pipe: Connection) -> None:
    """Answer each Case with a sample of its result, and each None with its time."""
    module = importlib.import_module(library)
    while True:
        if (case := pipe.recv()) is not None:
            rng = np.random.default_rng(0)
            scope: dict[str, Any] = {"m": module, "np": np}
            for name, (shape, dtype) in case.inputs.items():
                array = rng.random(shape, np.float32) * (255 if "int" in dtype else 1)
                array = array.astype(dtype)
                scope[name] = array if module is np else module.from_numpy(array).clone()
            code = case.numpy if module is np else case.code
            result = np.asarray(eval(code, scope))
            sample = result.flat[rng.integers(0, result.size, 4096)].astype(np.complex128)
            del result
            timer = timeit.Timer(code, case.setup, globals=scope)
            calls = max(1, int(0.002 / min(timer.repeat(2, 1))))
            pipe.send(sample)
        else:
            times: list[float] = []
            while sum(times) < SECONDS_PER_TURN:
                times.append(timer.timeit(calls))
            pipe.send(statistics.median(times) / calls)


class Worker:
    """One library in its own process, paused between requests so its threads do not spin."""

    def __init__(self, library: str) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(library, far_end), daemon=True)
        self.process.start()
        far_end.close()

    def ask(self, request: Case | None) -> Any:
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(request)
        answer = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer


def measure(case: Case, workers: list[Worker]) -> list[float]:
    """Seconds a call: ours, PyTorch's and NumPy's."""
    ours, theirs, *_ = [worker.ask(case) for worker in workers]
    if not np.allclose(ours, theirs, rtol=1e-3 * (case.plain is None), atol=1e-4):
        sys.exit(f"{case.name}: the result differs from PyTorch's")
    rounds = [[worker.ask(None) for worker in workers] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def report(group: str, cases: list[Case], workers: list[Worker]) -> None:
    rows, ratios = [], []
    for case in cases:
        times = measure(case, workers)
        ratios.append([min(times[1:]) / times[0]])
        if case.plain:
            ratios[-1].append(times[0] / min(measure(case.plain, workers[1:])))
        cells = [figure(time * 1e6) for time in times] + [f"{r:.2f}" for r in ratios[-1]]
        rows.append([case.name, *cells])
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    header = [f"{group.capitalize()}, µs", "Stridewise", "PyTorch", "NumPy", "x faster", "x plain"]
    print_table(header[: len(rows[0])], [*rows, ["geometric mean", "", "", "", *means]])


def import_time(library: str) -> float:
    """Seconds, in a new interpreter: the best of three."""
    code = f"from time import perf_counter as now; t = now(); import {library}; print(now() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    workers = [Worker(library) for library in LIBRARIES]
    try:
        for group in args.groups or GROUPS:
            if cases := [case for case in GROUPS[group] if args.only in case.name]:
                report(group, cases, workers)
    finally:
        for worker in workers:
            worker.process.kill()
    if "calls" in (args.groups or GROUPS) and not args.only:
        times = [figure(import_time(name) * 1e3) for name in LIBRARIES]
        print_table(["Starting, ms", "Stridewise", "PyTorch", "NumPy"], [["import", *times]])


if __name__ == "__main__":
    main()
