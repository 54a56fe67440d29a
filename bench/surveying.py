"""What the surveys share: seeded random cases, timed beside a plain copy, PyTorch and NumPy.

A survey lists its Cases, calls run() and prints its figures. All libraries work in one process on
the same memory, so each meets the same pages and alignments. They take turns, and a turn starts
only when the threads of the last have stopped spinning. A time is the least of a turn's. The plain
copy is the quickest contiguous copy of as many bytes that any of the libraries makes.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import math
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import stridewise
from tables import figure, print_table, size_text

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
OURS, PEERS = "stridewise", ("numpy", "torch")
TOLERATED_LOSS = 1.25  # our time over the faster peer's
TURN, LONGEST_TURN, BATCH = 0.003, 0.05, 0.0001  # seconds
RERUNS = 3
Call = Callable[[], object]


@dataclass
class Case:
    name: str  # enough to write the case down again
    kind: str
    nbytes: int  # of the plain copy: half of what the work reads and writes
    prepare: Callable[[Any], Call | None]  # given a library, returns the work, if it can do it
    check: Callable[[Call], bool]  # runs our work, and says whether the result is right
    number: int = 0


@dataclass
class Result:
    case: Case
    threads: int
    plains: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # by library

    @property
    def distance(self) -> float:
        return self.seconds[OURS] / min(self.plains.values())

    @property
    def distance_from_peers(self) -> float:
        """From the quicker of their plain copies."""
        return self.seconds[OURS] / min(self.plains.get(peer, math.inf) for peer in PEERS)

    @property
    def faster(self) -> float:
        """The faster peer's time over ours."""
        return min(self.seconds.get(peer, math.inf) for peer in PEERS) / self.seconds[OURS]

    @property
    def loses(self) -> bool:
        return self.faster * TOLERATED_LOSS < 1


_arenas: dict[str, Any] = {}


def memory(name: str, nbytes: int) -> Any:
    """Bytes that start on a page and are kept for the next case. Read as any float dtype they are
    positive, finite and normal, and as float32 or float16 between 0.007 and 512."""
    if name not in _arenas or len(_arenas[name]) < nbytes:
        _arenas.pop(name, None)
        block = np.empty(1 << max(nbytes - 1, 32 * MIB).bit_length(), np.uint8)
        block = block if len(block) >= nbytes + 4096 else np.empty(nbytes + 4096, np.uint8)
        noise = np.random.default_rng(list(name.encode())).integers(0x3C, 0x44, 1000003, np.uint8)
        for start in range(0, len(block), len(noise)):
            block[start : start + len(noise)] = noise[: len(block) - start]
        _arenas[name] = block[-block.ctypes.data % 4096 :]
    return _arenas[name][:nbytes]


def adopt(library: Any, array: Any) -> Any:
    """A library's own view of a NumPy array."""
    return array if library is np else library.from_numpy(array)


def random_shape(rng: random.Random, rank: int, count: int, powers_of_two: bool) -> list[int]:
    """Sizes of 2 or more, a third of them tiny, whose product is near `count`."""
    rank = min(rank, count.bit_length() - 1)
    shape = [rng.choice((2, 3, 4, 5)) for _ in range(rank - 1) if rng.random() < 1 / 3]
    shape = [size - size % 2 for size in shape] if powers_of_two else shape
    weights = [rng.uniform(0.3, 1) for _ in range(rank - len(shape))]
    while weights:
        share = weights[-1] / sum(weights)
        bits = max(1, math.log2(count / math.prod(shape)) * share)
        shape.append(1 << round(bits) if powers_of_two else round(2**bits))
        weights.pop()
    rng.shuffle(shape)
    return shape


def wait_for_idle_threads() -> None:
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.0005)
        if time.process_time() - before < 0.0002:
            return


def least_seconds(work: Call) -> float:
    least, calls, batches, begun = math.inf, 1, 0, time.perf_counter()
    while (spent := time.perf_counter() - begun) < TURN or (batches < 4 and spent < LONGEST_TURN):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        least = min(least, (time.perf_counter() - start) / calls)
        calls, batches = max(1, int(BATCH / least)), batches + 1
    return least


def copier(library: Any, to: Any, source: Any) -> Call:
    if library is np:
        return functools.partial(np.copyto, to, source, "unsafe")
    return functools.partial(to.copy_, source)


def measure(result: Result, libraries: Sequence[Any]) -> Result:
    """Gives each library a turn, and keeps the lesser of its old time and its new."""
    case = result.case
    for library in libraries:
        if library is not np:
            library.set_num_threads(result.threads)
        to, source = (adopt(library, memory(name, case.nbytes)) for name in ("to", "from"))
        plain = least_seconds(copier(library, to, source))
        result.plains[library.__name__] = min(result.plains.get(library.__name__, plain), plain)
        if (work := case.prepare(library)) is None:
            continue
        if library is stridewise and OURS not in result.seconds and not case.check(work):
            sys.exit(f"case {case.number} gives a wrong result: {case.name}")
        before = result.seconds.get(library.__name__, math.inf)
        result.seconds[library.__name__] = min(before, least_seconds(work))
        if result.threads > 1 and len(libraries) > 1:
            wait_for_idle_threads()
    return result


def parse_size(text: str) -> int:
    unit = {"K": KIB, "M": MIB, "G": GIB}.get(text[-1:].upper())
    return int(float(text[:-1]) * unit) if unit else int(text)


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="draw other cases")
    add("--only", default="", metavar="TEXT", help="cases whose kind or name holds this")
    add("--cases", type=int, nargs="+", metavar="N", help="cases with these numbers")
    add("--every", type=int, default=1, metavar="N", help="one case in N")
    add("--least", type=parse_size, default=0, metavar="SIZE", help="such as 1M")
    add("--most", type=parse_size, default=math.inf, metavar="SIZE", help="such as 64M")
    add("--threads", type=int, nargs="+", metavar="N", help="default: one, and all")
    add("--alone", action="store_true", help="leave PyTorch and NumPy out")
    add("--show", type=int, default=10, metavar="N", help="list the N farthest from a plain copy")
    return parser


def run(cases: Sequence[Case], options: argparse.Namespace) -> list[Result]:
    """Times the chosen cases, and again those that lose. The farthest from a plain copy lead."""
    for number, case in enumerate(cases):
        case.number = number
    chosen = [
        case
        for case in cases
        if options.only in f"{case.kind} {case.name}"
        and options.least <= case.nbytes <= options.most
        and (not options.cases or case.number in options.cases)
    ][:: options.every]
    if not chosen:
        sys.exit("no case fits these options")
    os.environ.setdefault("KMP_BLOCKTIME", "3")  # ms that idle threads spin, in place of 200
    libraries = [stridewise, *map(importlib.import_module, () if options.alone else PEERS)]
    counts = options.threads or sorted({1, stridewise.get_num_threads()})
    results = [measure(Result(case, count), libraries) for count in counts for case in chosen]
    for _ in range(RERUNS):
        results.sort(key=lambda result: -result.distance)
        for place, result in enumerate(results):
            if result.loses:
                measure(result, libraries)
            elif place < len(results) // 20:
                measure(result, libraries[:1])
    return sorted(results, key=lambda result: -result.distance)


def percentile(values: Iterable[float], percent: int) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}" if math.isfinite(ratio) else ""


def print_cases(title: str, results: Sequence[Result]) -> None:
    if not results:
        return
    header = [title, "kind", "case", "size", "threads", "µs", "x plain", "x faster"]
    rows = [
        [
            *(f"`{r.case.name}`", r.case.kind, str(r.case.number), size_text(r.case.nbytes)),
            *(str(r.threads), figure(r.seconds[OURS] * 1e6)),
            *(ratio_text(r.distance), ratio_text(r.faster)),
        ]
        for r in results
    ]
    print_table(header, rows, text=(0, 1))


def print_groups(title: str, groups: dict[str, list[Result]]) -> None:
    header = [title, "runs", "x plain", "95th percentile", "worst", "x faster", "worst"]
    rows = []
    for name, results in groups.items():
        distances, gains = [r.distance for r in results], [r.faster for r in results]
        if results:
            ratios = statistics.geometric_mean(distances), percentile(distances, 95), max(distances)
            ratios += statistics.geometric_mean(gains), min(gains)
            rows.append([name, str(len(results)), *map(ratio_text, ratios)])
    print_table(header, rows)


def print_results(results: Sequence[Result], options: argparse.Namespace) -> None:
    """The cases farthest from a plain copy, each kind's means, and every case that we lose."""
    print_cases("Farthest from a plain copy", results[: options.show])
    kinds = sorted({result.case.kind for result in results})
    print_groups("Kind", {kind: [r for r in results if r.case.kind == kind] for kind in kinds})
    print_losses(results, options)


def print_losses(results: Sequence[Result], options: argparse.Namespace) -> None:
    lost = sorted((r for r in results if r.faster < 1), key=lambda result: result.faster)
    print_cases("Slower than a peer", lost[: max(options.show, sum(r.loses for r in lost))])
    if not options.alone:
        print(
            f"Of {len(results)} runs, {len(lost)} are slower than the faster peer, and "
            f"{sum(r.loses for r in lost)} stay more than {TOLERATED_LOSS - 1:.0%} slower "
            f"after {RERUNS} reruns.\n"
        )
