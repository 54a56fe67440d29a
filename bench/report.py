#!/usr/bin/env python3
"""Run the benchmarks, and write what they print into docs/performance.md.

Each block of that page between `<!-- COMMAND -->` and `<!-- end -->` holds the output of COMMAND,
which names a benchmark in this folder. The words around the blocks are left alone.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import chart

BENCH = Path(__file__).resolve().parent
PAGE = BENCH.parent / "docs/performance.md"
BLOCK = re.compile(r"^<!-- (?!end )([^\n]+) -->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL)
MACHINE, CHARTED = "machine", "peers.py copy"


def describe_processor() -> str:
    try:
        fields = dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
        caches = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"))
        name = f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
        name += ", in a virtual machine" * ("hypervisor" in fields["flags"])
        return f"{name}; the largest cache holds {int(caches[-1].read_text()[:-2]) / 1024:g} MiB"
    except (OSError, KeyError, IndexError):
        return platform.processor() or platform.machine()


def describe_machine() -> str:
    import stridewise

    peers = {"PyTorch": "torch", "NumPy": "numpy", "safetensors": "safetensors"}
    rows = {
        "Processor": describe_processor(),
        "Threads": stridewise.get_num_threads(),
        "Kernels": stridewise.instruction_set(),
        "System": f"{platform.system()}, Python {platform.python_version()}",
        "Peers": ", ".join(f"{n} {importlib.metadata.version(p)}" for n, p in peers.items()),
    }
    return "| Machine | |\n|---|---|\n" + "".join(f"| {k} | {v} |\n" for k, v in rows.items())


def run(command: str) -> str:
    """A command is settings of the environment, if any, then a benchmark and its arguments."""
    words, environment = shlex.split(command), dict(os.environ)
    while "=" in words[0]:
        environment.update([words.pop(0).split("=", 1)])
    name = words.pop(0)
    script = [sys.executable, str(BENCH / name)]
    program = script if name.endswith(".py") else [str(BENCH.parent / "build/bench" / name)]
    done = subprocess.run(program + words, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{command} failed with status {done.returncode}; its block is unchanged")
    return done.stdout.strip() + "\n"


def costs_in(table: str) -> dict[str, dict[str, float]]:
    """Reads peers.py's table of copies: each library's time over that of the plain copy."""
    costs = {}
    for row in table.splitlines()[2:]:
        name, *cells = (cell.strip().replace(",", "") for cell in row.strip("|").split("|"))
        if len(cells) == 5 and all(cells):
            *times, _, plain = map(float, cells)
            ratios = (seconds / times[0] * plain for seconds in times)
            costs[name] = dict(zip(chart.COLOURS, ratios, strict=True))
    return costs


def replace_block(command: str, output: str) -> None:
    def rewrite(block: re.Match[str]) -> str:
        return f"<!-- {command} -->\n\n{output}\n<!-- end -->" if block[1] == command else block[0]

    PAGE.write_text(BLOCK.sub(rewrite, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def main() -> None:
    blocks = dict(BLOCK.findall(PAGE.read_text(encoding="utf-8")))
    recorded_machine = blocks.pop(MACHINE).strip()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="*", metavar="COMMAND", help="; ".join(blocks))
    only = parser.parse_args().only
    if unknown := [command for command in only if command not in blocks]:
        parser.error(f"the page has no block for {unknown[0]!r}; it has {'; '.join(blocks)}")
    machine = describe_machine()
    if only and recorded_machine not in ("", machine.strip()):
        sys.exit("the rest of the page was measured on another machine: run every benchmark")
    replace_block(MACHINE, machine)
    for command in only or blocks:
        start = time.monotonic()
        output = run(command)
        replace_block(command, output)
        if command == CHARTED:
            PAGE.with_suffix(".svg").write_text(chart.draw(costs_in(output)), encoding="utf-8")
        print(f"{command}, in {time.monotonic() - start:.0f} s:\n\n{output}", flush=True)


if __name__ == "__main__":
    main()
