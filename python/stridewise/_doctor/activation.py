"""The open sessions, and the recorders, which run while any session is open.

A recorder starts once the program has imported its framework. The framework is never imported for
the program, which may have to set environment variables first.
"""

from functools import partial
from typing import TYPE_CHECKING

from stridewise._doctor.guard import guarded
from stridewise._frameworks import base
from stridewise._imports import AfterImport

if TYPE_CHECKING:
    from stridewise._doctor.session import Session

sessions: list["Session"] = []
_recorders: dict[str, base.Recorder] = {}


def _start_recorder(package: str) -> None:
    with guarded:
        _recorders[package] = base.recorder(package)
        _recorders[package].start()


_triggers = [AfterImport(name, partial(_start_recorder, name)) for name in base.RECORDERS]


def add(session: "Session") -> None:
    sessions.append(session)
    for trigger in _triggers:
        trigger.start()


def conclude() -> None:
    for recorder in _recorders.values():
        with guarded:
            recorder.conclude()


def remove(session: "Session") -> None:
    sessions.remove(session)
    if sessions:
        return
    for trigger in _triggers:
        trigger.cancel()
    for recorder in _recorders.values():
        with guarded:
            recorder.stop()
