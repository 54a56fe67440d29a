"""Seeing a framework's Python functions start and return, through sys.monitoring.

Unlike a patch, a hook adds no frame to a traceback, moves no warning and changes no signature. No
hook fires inside another's handler.
"""

import inspect
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

from stridewise._doctor.guard import guarded
from stridewise._frameworks.dialects import Speaking

_monitoring: Any = getattr(sys, "monitoring", None)
_TOOL_NAME = "stridewise.hooks"
_UNRESERVED_TOOLS = 3, 4


class Hook:
    """Calls `start(frame)` as a function starts, `end(frame, result)` as it returns, and
    `unwind(frame, error)` as an exception leaves it.

    The frame is the function's own, and the handlers are guarded and speak their adapter's
    dialect.
    """

    def __init__(
        self,
        function: Callable[..., Any] | CodeType,
        start: Callable[[FrameType], object] | None = None,
        end: Callable[[FrameType, Any], object] | None = None,
        unwind: Callable[[FrameType, BaseException], object] | None = None,
        is_idle: Callable[[], bool] = bool,
    ) -> None:
        """While `is_idle()`, which must be quick and never fail, only `unwind` is called."""
        self.is_idle = is_idle
        self.code: CodeType = (
            function if isinstance(function, CodeType) else inspect.unwrap(function).__code__
        )
        self.start, self.end, self.unwind = start, end, unwind
        self.module = str(getattr(start or end or unwind, "__module__", ""))


# These are filed by the id of their code, since hashing code takes long.
_applied: dict[int, list[Hook]] = {}


def _on_start(code: CodeType, _: int) -> None:
    for hook in _applied.get(id(code), ()):
        if hook.start and not hook.is_idle():
            with guarded, Speaking(hook.module):
                hook.start(sys._getframe(1))


def _on_return(code: CodeType, _: int, result: object) -> None:
    for hook in _applied.get(id(code), ()):
        if hook.end and not hook.is_idle():
            with guarded, Speaking(hook.module):
                hook.end(sys._getframe(1), result)


def _on_unwind(code: CodeType, _: int, error: BaseException) -> None:
    for hook in _applied.get(id(code), ()):
        if hook.unwind:
            with guarded, Speaking(hook.module):
                hook.unwind(sys._getframe(1), error)


def _tool() -> int | None:
    """The id that is ours, or else one that is free."""
    owners = {_monitoring.get_tool(tool): tool for tool in _UNRESERVED_TOOLS}
    return owners.get(_TOOL_NAME, owners.get(None))


def refusal() -> str | None:
    """Why no hook can be applied, in words that follow "because"."""
    if not _monitoring:
        return "that needs Python 3.12"
    return "other tools have taken sys.monitoring" if _tool() is None else None


def set_applied(hooks: Iterable[Hook], applied: bool) -> None:
    """Does nothing if there is a refusal."""
    if refusal():
        return
    tool, events = _tool(), _monitoring.events
    if not _monitoring.get_tool(tool):
        _monitoring.use_tool_id(tool, _TOOL_NAME)
        _monitoring.register_callback(tool, events.PY_START, _on_start)
        _monitoring.register_callback(tool, events.PY_RETURN, _on_return)
        _monitoring.register_callback(tool, events.PY_UNWIND, _on_unwind)
    for hook in hooks:
        now = [each for each in _applied.pop(id(hook.code), ()) if each is not hook]
        if now := now + [hook] * applied:
            _applied[id(hook.code)] = now
        wanted = events.PY_START * any(each.start for each in now)
        wanted |= events.PY_RETURN * any(each.end for each in now)
        _monitoring.set_local_events(tool, hook.code, wanted)
    # This event cannot be asked of some code alone.
    unwinds = any(hook.unwind for same in _applied.values() for hook in same)
    _monitoring.set_events(tool, events.PY_UNWIND * unwinds)
    if not _applied:
        _monitoring.free_tool_id(tool)
