"""The folder through which workers and ranks hand over their reports."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from stridewise._doctor.merging import Json


def write_atomically(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class Spool:
    """The folder is made by the first to post, and removed by the process that named it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(tempfile.gettempdir(), f"stridewise-{os.urandom(12).hex()}")
        self._owner = None if folder else os.getpid()

    def _own_file(self) -> Path:
        return self.folder / f"{os.getpid()}.json"

    def post(self, report: Json) -> None:
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._own_file(), json.dumps(report))

    def collect(self, with_own: bool = False) -> list[Json]:
        paths = sorted(self.folder.glob("*.json"))
        return [json.loads(p.read_bytes()) for p in paths if with_own or p != self._own_file()]

    def close(self) -> None:
        if self._owner == os.getpid():
            shutil.rmtree(self.folder, ignore_errors=True)
