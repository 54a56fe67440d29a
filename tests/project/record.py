"""Adds to tests/data/released: new names, and stored files if this version has none yet.

Run it after `make test`, as `.venv/bin/python -m tests.project.record`. It removes nothing.
"""

import shutil
import tempfile
from pathlib import Path

import stridewise

from . import interface, stored
from .test_released import RELEASED


def record_names():
    for name in interface.LISTS:
        path = RELEASED / f"{name}.txt"
        names = interface.current(name).union(
            path.read_text().splitlines() if path.exists() else []
        )
        path.write_text("".join(f"{each}\n" for each in sorted(names)))


def record_files(folder):
    with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as scratch:
        stored.write(Path(files))
        for report in interface.write_reports(Path(scratch)):
            Path(files, report.name).write_text(report.read_text().replace(f"{scratch}/", ""))
        folder.mkdir(parents=True)
        for path in Path(files).iterdir():
            shutil.copyfile(path, folder / path.name)


if __name__ == "__main__":
    if not (RELEASED / stridewise.__version__).exists():
        record_files(RELEASED / stridewise.__version__)
    record_names()
