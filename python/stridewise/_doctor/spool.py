"""The folder through which workers and ranks hand over their reports."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.rendering import write_atomically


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
