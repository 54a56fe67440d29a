"""The folder through which workers and ranks hand over their reports."""

import contextlib
import json
import os
import shutil
import tempfile
import threading
from pathlib import Path

from stridewise import _core
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.rendering import write_atomically

_RUNNING = ".running"


class Spool:
    """The first process makes the folder when it starts a worker, and removes it. A worker never
    makes it, so one that outlives the watch leaves nothing behind."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._owner = None if folder else os.getpid()
        self._name = f"stridewise-{os.urandom(12).hex()}"
        self._stems: dict[int, str] = {}
        self._marks: dict[int, Path] = {}  # by the thread that is forking
        self._own_mark: Path | None = None

    def open(self) -> Path:
        """Returns the folder, or raises OSError."""
        if not self.folder:
            chosen = tempfile.tempdir  # The program may yet set TMPDIR.
            folder = Path(tempfile.gettempdir(), self._name)
            tempfile.tempdir = chosen
            folder.mkdir(mode=0o700, exist_ok=True)
            self.folder = folder
            _core._remove_if_stuck(folder)
        return self.folder

    def _own_stem(self) -> str:
        """In a long run, a later worker may be given the id of an earlier one."""
        return self._stems.setdefault(os.getpid(), f"{os.getpid()}-{os.urandom(4).hex()}")

    def post(self, report: Json) -> bool:
        """Returns whether it could. If not it leaves an empty file, which fits on a full disk."""
        if not self.folder:
            return False
        path = self.folder / f"{self._own_stem()}.json"
        try:
            write_atomically(path, json.dumps(report))
            return True
        except OSError:
            with contextlib.suppress(OSError):
                path.write_bytes(b"")
            return False

    def mark_fork(self) -> None:
        """Notes that a child is about to start, which no one may wait for. Raises OSError."""
        mark = self.open() / f"{os.urandom(8).hex()}{_RUNNING}"
        mark.touch()
        self._marks[threading.get_ident()] = mark

    def end_fork(self, is_child: bool) -> None:
        mark = self._marks.pop(threading.get_ident(), None)
        if is_child:
            self._own_mark = mark

    def set_running(self, is_running: bool) -> None:
        """A child says whether it may have more to report."""
        with contextlib.suppress(OSError):
            if self._own_mark and is_running:
                self._own_mark.touch()
            elif self._own_mark:
                self._own_mark.unlink()

    def has_unfinished_forks(self) -> bool:
        return self.folder is not None and any(self.folder.glob(f"*{_RUNNING}"))

    def collect(self, with_own: bool = False) -> tuple[list[Json], bool]:
        """The reports, and whether they are all that there should be."""
        if not self.folder:
            return [], True
        reports, is_whole = [], self.folder.is_dir()
        for path in sorted(self.folder.glob("*.json")):
            try:
                if with_own or path.stem != self._own_stem():
                    reports.append(json.loads(path.read_bytes()))
            except (OSError, ValueError):
                is_whole = False
        return reports, is_whole

    def close(self) -> None:
        """The folder is moved first, so that no worker adds to it while it is being emptied."""
        if self.folder and self._owner == os.getpid():
            folder, self.folder = self.folder, None
            with contextlib.suppress(OSError):
                folder = folder.rename(folder.with_suffix(".closed"))
            shutil.rmtree(folder, ignore_errors=True)
