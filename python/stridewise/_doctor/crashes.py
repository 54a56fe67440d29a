"""What becomes of an exception that has ended a program, a thread, a worker or a test."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from stridewise._core import Tensor
from stridewise._diagnosis import findings, sites
from stridewise._diagnosis.crashes import Crash, FailedCall
from stridewise._diagnosis.findings import Json
from stridewise._doctor.guard import guarded
from stridewise._frameworks import base

# The call and the line that was running, by the id and the text of the error.
_latest_call: dict[tuple[int, str], tuple[FailedCall, sites.Position]] = {}
_latest_split: list[FailedCall] = []


class Signalled(BaseException):
    """This stands for a fatal signal, whose name is its text. It is never raised."""


def note_failed_call(error: BaseException, call: FailedCall) -> None:
    """Keeps a call's operands in case its error is never handled. Its traceback will not."""
    _latest_call.clear()
    _latest_call[id(error), findings.text_of(error)] = call, sites.find().position


def may_come_from(error: BaseException, position: sites.Position) -> bool:
    """An error that the program caught may have had the same words, and even the same id."""
    file, line = position
    if not sites.is_users_file(file) or f'"{file}", line {line},' in findings.text_of(error):
        return True
    offsets = sites.offsets_in(error).items()
    passed = [sites.of_error(error), *(sites.Site(frame.f_code, n) for frame, n in offsets)]
    return any(site and site.position == position for site in passed)


def note_split(call: FailedCall) -> None:
    _latest_split[:] = [call]


def forget_calls() -> None:
    _latest_call.clear()
    _latest_split.clear()


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that it was raised from or holds as a group."""
    pending, seen = [error], set()
    while pending:
        if (error := pending.pop(0)) is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
            pending.append(error.__cause__ or error.__context__)


def _read(error: BaseException) -> Crash:
    known: dict[int, tuple[object, Tensor]] = {}

    def shadow_of(value: object) -> Tensor | None:
        """Each tensor has one shadow, even if that is a stand-in."""
        if id(value) not in known and (shadow := base.shadow_of(value)) is not None:
            known[id(value)] = value, shadow
        return known[id(value)][1] if id(value) in known else None

    call, position = _latest_call.get((id(error), findings.text_of(error)), (None, sites.NOWHERE))
    return Crash(error, shadow_of, call if may_come_from(error, position) else None, *_latest_split)


def is_quit(error: BaseException) -> bool:
    """Whether the user has quit a debugger, which then raises this wherever the program stood."""
    return type(error) is getattr(sys.modules.get("bdb"), "BdbQuit", None)


def diagnose(error: BaseException, by_rule: Json | None) -> Json | None:
    """Completes the finding of a rule. If there is none, any tensor that is involved gives one."""
    if is_quit(error):
        return None
    with guarded:
        if by_rule:
            return _read(error).complete(by_rule)
        return next(filter(None, (_read(link).explain() for link in chain(error))), None)
    return by_rule


def failure(subject: str, error: BaseException, is_explained: bool) -> Json:
    """An item of a report's "failures"."""
    kind, reason = "unexplained", type(error).__name__
    if is_explained:
        kind = "explained"
    elif isinstance(error, KeyboardInterrupt) or is_quit(error):
        kind = "interrupted"
    elif isinstance(error, Signalled):
        kind, reason = "interrupted", str(error)
    elif isinstance(error, SystemExit):
        reason = f"exit status {int(error.code) if isinstance(error.code, int) else 1}"
    else:
        with guarded:
            never_ran = isinstance(error, SyntaxError)
            if never_ran or all(_read(link).is_unrelated() for link in chain(error)):
                kind = "unrelated"
    return {"kind": kind, "subject": subject, "reason": reason}


def is_success(error: BaseException | None) -> bool:
    """The system keeps only the lowest byte of an exit status."""
    if not isinstance(error, SystemExit):
        return error is None
    return error.code is None or (isinstance(error.code, int) and error.code & 0xFF == 0)


def preceded_by(notice: Callable[[BaseException], None], handler: Any) -> Callable[..., Any]:
    """A function that is called while an exception is handled, made to show that to `notice`."""

    @functools.wraps(handler)
    def noticing(*args: Any, **kwargs: Any) -> Any:
        if error := sys.exception():
            with guarded:
                notice(error)
        return handler(*args, **kwargs)

    return noticing
