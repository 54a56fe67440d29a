#!/usr/bin/env python3
"""Run the benchmarks, and write their summaries into docs/performance.md.

Each block of that page between `<!-- NAME -->` and `<!-- end -->` holds the summary of the section
with that name in summaries.py. The words around the blocks are left alone. What each benchmark
prints, with every case, is shown and is kept in build/benchmarks/.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import io
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import chart
from summaries import CHARTED, SECTIONS, only_table

BENCH = Path(__file__).resolve().parent
PAGE = BENCH.parent / "docs/performance.md"
LISTINGS = BENCH.parent / "build/benchmarks"
BLOCK = re.compile(r"^<!-- (?!end )([^\n]+) -->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL)
MACHINE = "machine"


def describe_processor() -> str:
    try:
        fields = dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
        caches = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"))
        name = f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
        if "hypervisor" in fields["flags"]:
            name += ", in a virtual machine"
        return f"{name}; the largest cache holds {int(caches[-1].read_text()[:-2]) / 1024:g} MiB"
    except (OSError, KeyError, IndexError):
        return platform.processor() or platform.machine()


def describe_machine() -> str:
    import stridewise

    peers = {"PyTorch": "torch", "NumPy": "numpy", "safetensors": "safetensors"}
    rows = {
        "Processor": describe_processor(),
        "Stridewise": f"{stridewise.__version__}, with {stridewise.instruction_set()} kernels "
        f"on {stridewise.get_num_threads()} threads",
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
        sys.exit(f"{command} failed with status {done.returncode}; its section is unchanged")
    return done.stdout.strip() + "\n"


def run_and_keep(command: str) -> str:
    start = time.monotonic()
    output = run(command)
    listing = LISTINGS / (re.sub(r"\W+", "_", command.replace(".py", "")) + ".md")
    LISTINGS.mkdir(parents=True, exist_ok=True)
    listing.write_text(output, encoding="utf-8")
    print(f"{command}, in {time.monotonic() - start:.0f} s, kept in {listing}:\n", flush=True)
    print(output, flush=True)
    return output


def costs_in(output: str) -> dict[str, dict[str, float]]:
    """Reads peers.py's table of copies: each library's time over that of the plain copy."""
    table = only_table(output)
    times = {library: table.column(library) for library in chart.COLOURS}
    distances = table.column("x plain")
    return {
        name: {library: times[library][name] / ours * distances[name] for library in times}
        for name, ours in times["Stridewise"].items()
    }


def replace_block(name: str, text: str) -> None:
    def rewrite(block: re.Match[str]) -> str:
        is_wanted = block[1] == name
        return f"<!-- {name} -->\n\n{text.strip()}\n\n<!-- end -->" if is_wanted else block[0]

    PAGE.write_text(BLOCK.sub(rewrite, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def renew(name: str) -> None:
    section = SECTIONS[name]
    outputs = {command: run_and_keep(command) for command in section.commands}
    with contextlib.redirect_stdout(io.StringIO()) as summary:
        section.summarise(*outputs.values())
    replace_block(name, summary.getvalue())
    if CHARTED in outputs:
        drawing = chart.draw(costs_in(outputs[CHARTED]))
        PAGE.with_suffix(".svg").write_text(drawing, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="?", choices=SECTIONS, help="renew this section alone")
    only = parser.parse_args().only
    machine = describe_machine()
    recorded = dict(BLOCK.findall(PAGE.read_text(encoding="utf-8")))[MACHINE]
    if only and recorded.strip() not in ("", machine.strip()):
        sys.exit("the rest of the page is of another machine or version: run every benchmark")
    replace_block(MACHINE, machine)
    for name in [only] if only else SECTIONS:
        renew(name)


if __name__ == "__main__":
    main()
