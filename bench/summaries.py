"""The sections of docs/performance.md, each of which condenses what a few benchmarks print.

A summary takes the output of each of its section's commands, in order, and prints tables.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tables import Table, figure, print_table, read_tables

MEAN_ROW = "geometric mean"
MEANS_HEADER = ["Work", "cases", "measure", "mean", "worst", "worst case"]


class Section(NamedTuple):
    commands: Sequence[str]
    summarise: Callable[..., None]


def mean_row(work: str, measure: str, ratios: dict[str, float]) -> list[str]:
    """The geometric mean of some cases, and the worst. Only in "x faster" is more better."""
    cases = {name: ratio for name, ratio in ratios.items() if name != MEAN_ROW}
    pick = min if measure == "x faster" else max
    worst = pick(cases, key=cases.__getitem__)
    mean = statistics.geometric_mean(cases.values())
    return [work, str(len(cases)), measure, figure(mean), figure(cases[worst]), worst]


def print_means(rows: Sequence[Sequence[str]]) -> None:
    print_table(MEANS_HEADER, rows, text=(0, 2, 5))


def only_table(output: str) -> Table:
    (table,) = read_tables(output).values()
    return table


def copies(existing: str, fresh: str, avx2: str, scaling: str) -> None:
    ratios = only_table(existing)
    growth = only_table(scaling).column("ratio")
    plain_growth = growth.pop("plain copy")
    print_means(
        [
            mean_row("into memory that exists", "x faster", ratios.column("x faster")),
            mean_row("into new memory", "x faster", only_table(fresh).column("x faster")),
            mean_row("into memory that exists", "x plain", ratios.column("x plain")),
            mean_row("from C, with AVX2 only", "x our plain", only_table(avx2).column("x plain")),
        ]
    )
    print(
        f"From 100 MB to 1 GB, a strided copy takes {min(growth.values())} to "
        f"{max(growth.values())} times as long, and a plain copy {plain_growth}."
    )


def random_copies(survey: str) -> None:
    tables = read_tables(survey)
    kinds, large = tables["Kind"], tables["Dense, 1 MiB or more"]
    shown = [row for row in large.rows if "thread" in row[0] or row[0] == "1-byte elements"]
    rows = [[f"dense from 1 MiB, {name}", *figures] for name, *figures in shown]
    print_table(kinds.header, kinds.rows + rows)
    print(line_of_losses(survey))


def line_of_losses(survey: str) -> str:
    """The one line of a survey's output that is in no table: it counts the runs that we lose."""
    (line,) = (line for line in survey.splitlines() if line and not line.startswith("|"))
    return line


def computing(compute: str, calls: str, survey: str, images: str, dense: str, pool: str) -> None:
    small, starting = read_tables(calls).values()
    layers = only_table(images)
    in_either_order = {
        f"{name}, {order}": ratio
        for order, occurrence in (("row-major", 0), ("channels_last", 1))
        for name, ratio in layers.column("Faster", occurrence).items()
    }
    resnet = {name: ratio for name, ratio in in_either_order.items() if "ResNet" in name}
    others = {name: ratio for name, ratio in in_either_order.items() if name not in resnet}
    groups = {
        "views and tiny copies, from Python": small.column("x faster"),
        "elementwise, reductions and products": only_table(compute).column("x faster"),
        "layers over images": others,
        "other layers": only_table(dense).column("Faster"),
        "ResNet-18, forward": resnet,
    }
    print_means([mean_row(work, "x faster", ratios) for work, ratios in groups.items()])
    kinds = read_tables(survey)["Kind"]
    print_table(["Random cases", *kinds.header[1:]], kinds.rows)
    print(line_of_losses(survey), end="\n\n")
    ((_, ours, pytorch, numpy),) = starting.rows
    print(f"Importing Stridewise takes {ours} ms, NumPy {numpy} and PyTorch {pytorch}.")
    crowded = max(float(cell) for row in only_table(pool).rows for cell in row[1:])
    print(f"In a crowd, the thread pool takes at worst {crowded:.2f} times as long as one thread.")


def files(output: str) -> None:
    loads, inspect, convert, many = read_tables(output).values()
    print_table([f"Loading {loads.header[0]}", *loads.header[1:]], loads.rows)

    def most(table: Table, title: str) -> str:
        return figure(max(table.column(title).values()))

    print(
        f"At most, `inspect` takes {most(inspect, 'ms')} ms and {most(inspect, 'resident MB')} MB "
        "for 1,000 tensors in 5 GB,\n"
        f"`convert` takes {most(convert, 'heap, MB')} MB of heap for a tensor of 512 MiB, "
        f"and loading 100,000 small tensors takes {most(many, 'load 100,000, ms')} ms."
    )


def diagnosis(doctor: str, checker: str) -> None:
    memory, calls, step = read_tables(doctor).values()
    (early, before), (late, after) = memory.rows
    added = calls.column("added, µs")
    print_table(step.header, step.rows)
    print(
        f"The doctor adds a median of {figure(statistics.median(added.values()))} µs to a call. "
        f"A tiny model in training holds\n{before} MiB {early}, and {after} MiB {late}.\n"
    )
    checks = only_table(checker)
    print_table(checks.header, checks.rows)


def mutants(output: str) -> None:
    crashes, silent, by_mutation, _ = read_tables(output).values()
    for table in crashes, by_mutation, silent:
        print_table(table.header, table.rows)


CHARTED = "peers.py copy"
SECTIONS = {
    "copies": Section(
        [CHARTED, "peers.py fresh", "STRIDEWISE_ISA=avx2 bench_copy", "scaling.py"], copies
    ),
    "random-copies": Section(["survey.py"], random_copies),
    "computing": Section(
        [
            "peers.py compute",
            "peers.py calls",
            "survey_compute.py",
            "layers.py",
            "dense.py",
            "threads.py",
        ],
        computing,
    ),
    "files": Section(["files.py"], files),
    "diagnosis": Section(["doctor.py", "checker.py"], diagnosis),
    "frameworks": Section(["frameworks.py"], print),
    "mutants": Section(["mutants.py"], mutants),
}
