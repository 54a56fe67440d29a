"""Following multiprocessing, and so a DataLoader, into its workers."""

import multiprocessing
import multiprocessing.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded
from stridewise._doctor.session import Session
from stridewise._doctor.spool import Spool


def _post_all() -> None:
    for session in sessions:
        with guarded:
            session.post()


def _begin_worker(_: object) -> None:
    for session in sessions:
        session.restart_in_worker(multiprocessing.current_process().name)
    if sessions:
        multiprocessing.util.Finalize(None, _post_all, exitpriority=0)


multiprocessing.util.register_after_fork(_begin_worker, _begin_worker)


def _resume(folders: list[Path]) -> None:
    for folder in folders:
        session = Session()
        session.spool = Spool(folder)
        session.process = "worker"
        session.start()
    multiprocessing.util.Finalize(None, _post_all, exitpriority=0)


class _Resumption:
    """A spawned worker unpickles this before it runs any of the program."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _resume, ([session.spool.folder for session in sessions],)


def add_to_preparation(original: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    """Replaces multiprocessing.spawn.get_preparation_data, whose result a new worker unpickles."""
    return {**original(*args), "stridewise": _Resumption()}
