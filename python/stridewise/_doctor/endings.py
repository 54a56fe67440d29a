"""Reporting before a process ends abruptly, by a signal or by os._exit.

A signal is caught only while its action is the default, and it still kills the process. The handler
is the extension's, so Python goes on telling the program that there is none.
"""

import contextlib
import functools
import operator
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from stridewise import _core
from stridewise._doctor.crashes import Signalled
from stridewise._doctor.guard import guarded, hide_our_frames

Report = Callable[[BaseException | None], int]
"""It is given what made the process fail, or None, and returns the status for a success."""

_NAMES = "TERM", "HUP", "INT", "QUIT", "ALRM", "PIPE", "USR1", "USR2", "XCPU"
SIGNALS = [getattr(signal, f"SIG{name}") for name in _NAMES]
# The extension wakes the main thread through Python's handler for this harmless signal.
_WAKING_SIGNAL = signal.SIGURG
_FRAMES_FOR_REPORTING = 200


class _State:
    def __init__(self) -> None:
        self.reports: list[Report] = []
        self.lock = threading.RLock()
        self.is_reporting = False


_state = _State()
os.register_at_fork(after_in_child=lambda: vars(_state).update(vars(_State())))


def _run_all(ending: BaseException | None) -> int:
    _state.is_reporting = True
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_FOR_REPORTING)
    status = 0
    while _state.reports:
        with guarded:
            status = _state.reports.pop()(ending) or status
    return status


@contextlib.contextmanager
def _handlers_put_off(*spared: int) -> Iterator[None]:
    """The program's handlers may raise, as a DataLoader's does when its workers die."""
    handlers: dict[int, Any] = {}
    pending: list[int] = []
    with contextlib.suppress(ValueError):  # They run only on the main thread.
        for number in {*map(int, signal.valid_signals())} - {_WAKING_SIGNAL, *spared}:
            if callable(signal.getsignal(number)):
                handlers[number] = _SET_HANDLER(number, lambda number, _: pending.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            _SET_HANDLER(number, handler)
        for number in pending:
            handlers[number](number, sys._getframe())


def _end_if_signalled(*_: object) -> None:
    """A report that is being made is finished first, and its maker then comes here."""
    if not (number := _core._claim_signal()):
        return
    with _state.lock:
        if not _state.is_reporting:
            _state.is_reporting = True
            with _handlers_put_off(signal.SIGALRM):  # The extension has taken it for its deadline.
                try:
                    _run_all(Signalled(signal.Signals(number).name))
                finally:
                    _core._die_if_signalled()


def _exit(status: int) -> None:
    status = operator.index(status) & 0xFF
    with _state.lock:
        try:
            if not _state.is_reporting:
                instead = _run_all(SystemExit(status) if status else None)
                status = status or instead
        finally:
            _core._die_if_signalled()
            _EXIT(status)


def _set_handler(number: int, handler: Any) -> Any:
    """A program may bring the default back, often in order to kill itself with the signal."""
    try:
        previous = _SET_HANDLER(number, handler)
    except BaseException as error:
        hide_our_frames(error)
        raise
    if _state.reports and number in SIGNALS:
        _core._catch_signal(number, _WAKING_SIGNAL, _end_if_signalled)
    return previous


_SIGNAL_MODULE: Any = sys.modules["_signal"]
_EXIT, _SET_HANDLER = os._exit, _SIGNAL_MODULE.signal
functools.update_wrapper(_exit, _EXIT).__module__ = "os"  # pickle looks for it there.
_REPLACEMENTS = [
    (os, "_exit", _EXIT, _exit),
    (_SIGNAL_MODULE, "signal", _SET_HANDLER, _set_handler),
]


def _set_catching(is_on: bool) -> None:
    """What the program has replaced is left alone."""
    for owner, name, original, ours in _REPLACEMENTS:
        if getattr(owner, name) in (original, ours):
            setattr(owner, name, ours if is_on else original)
    with contextlib.suppress(ValueError):  # Off the main thread, the extension does without this.
        if signal.getsignal(_WAKING_SIGNAL) in (signal.SIG_DFL, _end_if_signalled):
            signal.signal(_WAKING_SIGNAL, _end_if_signalled if is_on else signal.SIG_DFL)
    for number in SIGNALS:
        _core._catch_signal(number, _WAKING_SIGNAL, _end_if_signalled if is_on else None)


def expect(report: Report) -> None:
    """Has `report` called if this process ends abruptly. A forked child does not inherit it."""
    if report not in _state.reports:
        _state.reports.append(report)
    _set_catching(True)


def finish(report: Report, ending: BaseException | None) -> int:
    """Calls `report` at the orderly end of a run, if this process expects it. A signal waits."""
    with _state.lock:
        if report not in _state.reports:
            return 0
        _state.is_reporting = True
        _state.reports.remove(report)
        try:
            with _handlers_put_off(signal.SIGINT):  # Ctrl-C must end a wait for a pipe.
                return report(ending)
        finally:
            _state.is_reporting = False
            _set_catching(bool(_state.reports))
            _end_if_signalled()
