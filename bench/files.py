#!/usr/bin/env python3
"""Time Stridewise's files beside each format's own library, with the files in the page cache.

load     the peer's time over ours, to load a model and to load it and then read every value
inspect  the time and peak resident memory of `stridewise inspect`, on sparse files of 5 GB
convert  the time and peak anonymous memory of `stridewise convert`, on a tensor of 512 MiB
scale    the time to load 100,000 tensors over that for 10,000

The heap is sampled from /proc, so this needs Linux, and glibc.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import stridewise
import torch
from tables import figure, print_table

PROGRAM = os.environ.get("STRIDEWISE_PROGRAM", Path(sys.executable).with_name("stridewise"))


def least_seconds(*tasks: Callable[[], object], rounds: int = 5) -> list[float]:
    """The tasks take turns. Each gets fresh pages, as a program's first load does."""
    least = [float("inf")] * len(tasks)
    for _ in range(rounds):
        for i, task in enumerate(tasks):
            stridewise.empty_cache()
            ctypes.CDLL(None).malloc_trim(0)
            start = time.perf_counter()
            result = task()
            least[i] = min(least[i], time.perf_counter() - start)
            del result
    return least


def checksum(load: Callable[[], dict[str, Any]]) -> int:
    return sum(int(np.from_dlpack(x).view(np.uint32).max()) for x in load().values())


def compare(name: str, path: Path, theirs: Callable[[Path], Any], maps: bool) -> list[str]:
    loads = partial(stridewise.load, path, mmap=maps), partial(theirs, path)
    assert checksum(loads[0]) == checksum(loads[1])
    row = [name]
    for tasks in loads, [partial(checksum, load) for load in loads]:
        ours, peer = least_seconds(*tasks)
        row += [figure(ours * 1e3), f"{peer / ours:.2f}"]
    return row


def read_npz(path: Path) -> dict[str, Any]:
    with np.load(path) as arrays:
        return dict(arrays)


def load(folder: Path) -> None:
    shapes = [(768, 2304), (768,), (768, 768), (768,), (768, 3072), (3072,), (3072, 768)] * 6
    model = {f"layer.{i}": torch.rand(shape) for i, shape in enumerate(shapes)}
    arrays = {name: x.numpy() for name, x in model.items()}
    safetensors.torch.save_file(model, folder / "a.safetensors")
    torch.save(model, folder / "a.pt")
    torch.save(model, folder / "legacy.pt", _use_new_zipfile_serialization=False)
    np.savez(folder / "a.npz", **arrays)
    np.savez_compressed(folder / "small.npz", **dict(list(arrays.items())[:3]))
    rows = [
        compare("safetensors, mapped", folder / "a.safetensors", safetensors.torch.load_file, True),
        compare("torch.save", folder / "a.pt", torch.load, False),
        compare("torch.save, mapped", folder / "a.pt", partial(torch.load, mmap=True), True),
        compare("torch.save, legacy", folder / "legacy.pt", torch.load, False),
        compare("npz", folder / "a.npz", read_npz, False),
        compare("npz, deflated (9 MiB)", folder / "small.npz", read_npz, False),
    ]
    print_table(["162 MiB", "load, ms", "x faster", "and read every value, ms", "x faster"], rows)


def peak_megabytes(field: str, *words: object, pause: float) -> float:
    """The program's own figure: getrusage would count the pages of the Python that forked it."""
    peak = 0
    with subprocess.Popen(
        [PROGRAM, *map(str, words)], stdout=subprocess.PIPE, pipesize=4096
    ) as run:
        while run.poll() is None:
            found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(pause)
            if words[0] == "inspect":  # it waits, with all its memory, until its output is read
                run.stdout.read1(4096)
    assert run.returncode == 0
    return peak * 1024 / 1e6


def inspect(folder: Path) -> None:
    count, size = 1000, 5_000_000
    places = {f"layer.{i}": [i * size, (i + 1) * size] for i in range(count)}
    entries = {n: {"dtype": "U8", "shape": [size], "data_offsets": at} for n, at in places.items()}
    header = json.dumps(entries).encode()
    (folder / "big.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(folder / "big.safetensors", 8 + len(header) + count * size)
    with torch.serialization.skip_data():
        torch.save({name: torch.empty(size // 4) for name in places}, folder / "big.pt")
    rows = []
    for path in folder / "big.safetensors", folder / "big.pt":
        command = [PROGRAM, "inspect", path]
        (seconds,) = least_seconds(partial(subprocess.check_output, command))
        peak = peak_megabytes("VmHWM", "inspect", path, pause=0.01)
        gigabytes = path.stat().st_size / 1e9
        rows.append([f"`{path.suffix}`", *map(figure, (gigabytes, seconds * 1e3, peak))])
    print_table(["`inspect`", "GB", "ms", "resident MB"], rows)


def convert(folder: Path) -> None:
    arrays = {"wide": np.ones((8192, 16384), np.float32).T}
    arrays |= {f"part{i}": np.ones((15 - i) << 20, np.float32) for i in range(6)}
    np.savez(folder / "a.npz", **arrays)
    rows = []
    for source, target, *options in (
        ("a.npz", "b.safetensors"),
        ("b.safetensors", "c.pt", "--dtype", "bfloat16"),
        ("c.pt", "d.npz", "--dtype", "float16"),
    ):
        start = time.perf_counter()
        words = "convert", folder / source, folder / target, *options
        peak = peak_megabytes("RssAnon", *words, pause=0.002)
        seconds = time.perf_counter() - start
        rows.append([f"`{' '.join([source, target, *options])}`", figure(seconds), figure(peak)])
        (folder / source).unlink()
    print_table(["`convert`", "s", "heap, MB"], rows)


def seconds_to_load(path: Path) -> float:
    """In a new process, since a small load would otherwise reuse the pages of a large one."""
    code = "import stridewise, sys, time; t = time.perf_counter(); x = stridewise.load(sys.argv[1])"
    command = [sys.executable, "-c", f"{code}; print(time.perf_counter() - t)", path]
    return float(subprocess.check_output(command))


def scale(folder: Path) -> None:
    tensors = [(f"layer.{i}.weight", stridewise.ones(4)) for i in range(100_000)]
    rows = []
    for suffix in "safetensors", "pt", "npz":
        paths = {count: folder / f"{count}.{suffix}" for count in (10_000, 100_000)}
        for count, path in paths.items():
            stridewise.save(dict(tensors[:count]), path)
        rounds = [[seconds_to_load(path) for path in paths.values()] for _ in range(3)]
        few, many = np.median(rounds, axis=0)
        rows.append([f"`.{suffix}`", figure(few * 1e3), figure(many * 1e3), f"{many / few:.1f}"])
    print_table(["Small tensors", "load 10,000, ms", "load 100,000, ms", "ratio"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (load, inspect, convert, scale)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
