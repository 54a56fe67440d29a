"""The open sessions, and the recorders, which run while any session is open.

A recorder starts once the program has imported its framework. The framework is never imported for
the program, which may have to set environment variables first.
"""

import importlib
import sys
import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from stridewise._doctor import crashes, debuggers, loading
from stridewise._doctor.guard import guarded
from stridewise._frameworks import base
from stridewise._imports import AfterImport

if TYPE_CHECKING:
    from stridewise._doctor.session import Session

sessions: list["Session"] = []
_recorders: dict[str, base.Recorder] = {}
_obstacles: dict[str, str] = {}  # For each package, this says why its recorder could not start.


def _start_recorder(package: str) -> None:
    """The guard reports a fault, which is noted here so that the report can name it."""
    with guarded:
        try:
            _recorders[package] = base.recorder(package)
            _recorders[package].start()
            _obstacles.pop(package, None)
        except Exception as error:
            _obstacles[package] = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise


def _follow_workers(function: str, *args: str) -> None:
    """That module is imported late, since it needs this one."""
    with guarded:
        getattr(importlib.import_module("stridewise._doctor.workers"), function)(*args)


_triggers = [
    *(AfterImport(name, partial(_start_recorder, name)) for name in base.RECORDERS),
    AfterImport("pdb", partial(debuggers.start, sessions)),
    AfterImport("multiprocessing.util", partial(_follow_workers, "follow_multiprocessing")),
    AfterImport("multiprocessing.spawn", partial(_follow_workers, "follow_spawns")),
    *(
        AfterImport(name, partial(_follow_workers, "follow_deaths", name))
        for name in ("multiprocessing.popen_fork", "multiprocessing.popen_forkserver")
    ),
]


def gaps() -> list[str]:
    """The frameworks that are in use and should be watched, but are not."""
    missed = [name for name in base.RECORDERS if sys.modules.get(name) and name not in _recorders]
    reasons = dict.fromkeys(missed, "its import was not seen to finish") | _obstacles
    failed = [f"{name}, whose watch could not start ({why})" for name, why in reasons.items()]
    return base.gaps() + failed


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
    _follow_workers("follow_forks")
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


def keeps_compiled() -> bool:
    """Whether torch.compile is left on. Code that ran eagerly would make copies that the compiler
    spares it, so it is left on wherever those are forbidden."""
    return any(session.keeps_compiled or session.forbids_hidden_copies for session in sessions)


def note_eager() -> None:
    """Has the last line of each report say that code under torch.compile ran eagerly."""
    for session in sessions:
        session.ran_eagerly = True


def conclude() -> None:
    for recorder in _recorders.values():
        with guarded:
            recorder.conclude()


def remove(session: "Session") -> None:
    sessions.remove(session)
    if sessions:
        return
    vars(threading)["_make_invoke_excepthook"] = _make_reporter
    loading.stop()
    debuggers.stop()
    _follow_workers("stop_following")
    for trigger in _triggers:
        trigger.cancel()
    for recorder in _recorders.values():
        with guarded:
            recorder.stop()


def abandon(session: "Session") -> None:
    """Ends a session in the midst of a program, and so without judging what that has left."""
    remove(session)
    session.spool.close()
