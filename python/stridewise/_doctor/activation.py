"""The open sessions, and the recorders, which run while any session is open.

A recorder starts once the program has imported its framework. The framework is never imported for
the program, which may have to set environment variables first.
"""

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from stridewise._doctor import crashes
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


def _confirm_in_thread(error: BaseException) -> None:
    for session in sessions if not isinstance(error, SystemExit) else ():
        session.confirm(error, "a thread")


# Each new thread gets from this the function that reports its exception, whatever hook is set.
_make_reporter = vars(threading)["_make_invoke_excepthook"]


def _make_confirming_reporter() -> Any:
    return crashes.preceded_by(_confirm_in_thread, _make_reporter())


def add(session: "Session") -> None:
    sessions.append(session)
    vars(threading)["_make_invoke_excepthook"] = _make_confirming_reporter
    for trigger in _triggers:
        trigger.start()


def note_unwatched(what: str) -> None:
    """Has the last line of each report say that `what`, such as "compiled code", was not seen."""
    for session in sessions:
        session.unwatched[what] = None


def note_gap(what: str) -> None:
    """The same for what the watch should have seen, so that a strict run fails."""
    for session in sessions:
        session.gaps[what] = None


def conclude() -> None:
    for recorder in _recorders.values():
        with guarded:
            recorder.conclude()


def remove(session: "Session") -> None:
    sessions.remove(session)
    if sessions:
        return
    vars(threading)["_make_invoke_excepthook"] = _make_reporter
    for trigger in _triggers:
        trigger.cancel()
    for recorder in _recorders.values():
        with guarded:
            recorder.stop()
