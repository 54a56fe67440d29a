"""Keeping the doctor's own bugs and frames away from the program."""

import contextlib
import signal
import sys
import traceback
from types import FrameType, TracebackType
from typing import Any

from stridewise import _core
from stridewise._diagnosis import trampoline
from stridewise.errors import StridewiseError

_MOST_REPORTED = 5
_HIDDEN_PACKAGES = "stridewise._diagnosis", "stridewise._doctor", "stridewise._frameworks"
_HANDING_OVER, _OPERATOR_WRAPPERS = "handle_torch_function", "torch._ops"


class _Guard:
    """`with guarded:` reports an exception once and swallows it, unless it is a forbidden copy."""

    def __init__(self) -> None:
        self.reported: set[tuple[str, int | None]] = set()
        self.fault_count = 0

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        _core._record_at(None)
        if kind is RecursionError:  # The stack has no room left to report it.
            self.fault_count += 1
            return True
        if not isinstance(error, Exception) or is_forbidden_copy(error):
            return False
        # An exception from a signal handler is the program's, though it surfaced here.
        if any(_is_signal_handler(frame) for frame, _ in traceback.walk_tb(trace)):
            return False
        self.fault_count += 1
        frames = traceback.extract_tb(trace) or traceback.extract_stack()[:-1]
        place = frames[-1].filename, frames[-1].lineno
        if place not in self.reported and len(self.reported) < _MOST_REPORTED:
            self.reported.add(place)
            summary = f"{error!r} at {place[0]}:{place[1]}"
            tell(f"stridewise: a fault of its own, so it may miss things: {summary}\n")
        return True


def tell(text: str) -> None:
    """Writes to sys.stderr, which may be any object, or else to the first one. It never raises."""
    streams: list[Any] = [getattr(sys, name, None) for name in ("stderr", "__stderr__")]
    for stream in streams:
        with contextlib.suppress(Exception):
            stream.write(text)
            with contextlib.suppress(Exception):
                stream.flush()
            return


def _is_signal_handler(frame: FrameType) -> bool:
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    return any(getattr(h, "__code__", None) is frame.f_code for h in handlers)


def hide_our_frames(error: BaseException) -> None:
    """A bare `raise` after this passes the error on without the recorder in its traceback.

    PyTorch adds frames of its own to reach a mode. A function hands itself over and is called
    again, and an operator is called through a wrapper.
    """
    entries: list[TracebackType] = []
    trace, follows_ours = error.__traceback__, False
    while trace:
        module, code = str(trace.tb_frame.f_globals.get("__name__")), trace.tb_frame.f_code
        is_ours = code.co_name == trampoline.NAME or module.startswith(_HIDDEN_PACKAGES)
        callers = [entry.tb_frame.f_code for entry in entries[-2:]]
        if len(callers) == 2 and callers[0] is code and callers[1].co_name == _HANDING_OVER:
            del entries[-2:]
        if not is_ours and not (follows_ours and module == _OPERATOR_WRAPPERS):
            entries.append(trace)
        trace, follows_ours = trace.tb_next, is_ours and code.co_name == "__torch_dispatch__"
    for entry in reversed(entries):
        trace = TracebackType(trace, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    BaseException.with_traceback(error, trace)  # A frozen dataclass would refuse an assignment.


def is_forbidden_copy(error: BaseException) -> bool:
    return isinstance(error, StridewiseError) and error.finding["kind"] == "hidden-copy"


guarded = _Guard()
_core._lend(guarded=guarded, hide_our_frames=hide_our_frames)
