#!/usr/bin/env python3
"""Time the thread pool in a crowd: with too many threads, and beside other libraries and processes.

Each figure is the mean time of a call over that with one thread in the same company. Above 1, the
pool did harm. Means are used, since a collapse comes as a few very long waits.
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import stridewise
import torch
from tables import print_table

ROUNDS = 3
Call = Callable[[], object]


def workloads() -> dict[str, Call]:
    small, large = stridewise.rand(256, 512), stridewise.rand(2048, 2048)
    square = stridewise.rand(384, 384)
    return {
        "add, 512 KiB": lambda: small + small,
        "sum, 16 MiB": large.sum,
        "transpose, 16 MiB": large.T.contiguous,
        "matmul, 384²": lambda: square @ square,
    }


def mean_seconds(work: Call, between: Call, seconds: float) -> float:
    """Of `work` and `between` together, so that harm to either counts."""
    work()
    calls, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < seconds:
        between()
        work()
        calls += 1
    return spent / calls


def slowdown(work: Call, between: Call, threads: int, seconds: float) -> float:
    ratios = []
    for _ in range(ROUNDS):
        stridewise.set_num_threads(1)
        alone = mean_seconds(work, between, seconds)
        stridewise.set_num_threads(threads)
        ratios.append(mean_seconds(work, between, seconds) / alone)
    return statistics.median(ratios)


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """Each spins until it is killed, or its parent is."""
    code = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10000))"
    processes = [subprocess.Popen([sys.executable, "-S", "-c", code]) for _ in range(count)]
    try:
        time.sleep(0.1)
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.1, help="of each timing")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose name holds this")
    options = parser.parse_args()
    cpus, work = stridewise.get_num_threads(), workloads()
    tensor, array = torch.rand(256, 512), np.ones((192, 192), np.float32)
    companies: list[tuple[str, int, Call, int]] = [
        *[(f"{n} threads", n, tuple, 0) for n in (cpus, cpus + 1, 4 * cpus, max(64, 8 * cpus))],
        ("in turn with PyTorch's add", cpus, lambda: tensor + tensor, 0),
        ("in turn with NumPy's matmul", cpus, lambda: array @ array, 0),
        *[(f"beside {n} busy process{'es' * (n > 1)}", cpus, tuple, n) for n in (1, 2 * cpus)],
    ]
    rows = []
    for name, threads, between, processes in companies:
        if options.only in name:
            with busy_processes(processes):
                ratios = [slowdown(w, between, threads, options.seconds) for w in work.values()]
            rows.append([name, *(f"{ratio:.2f}" for ratio in ratios)])
    print_table([f"Time over one thread's, on {cpus} CPUs", *work], rows)


if __name__ == "__main__":
    main()
