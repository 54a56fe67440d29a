"""Making a call for the program as if from the line that asked for it.

Python files a warning under the line and the module of a calling frame, both to show it and to
apply filters. That frame would be the recorder's, so the call goes through a stand-in for the
program's own: a function with the same file, line and globals.
"""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import Any

NAME = "<stridewise>"
HANDLER = "handle_torch_function"
"""One of PyTorch's Python functions calls this, which calls the mode, which calls it again."""

_MOST_LINES = 16384
_TEMPLATE = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
# The caller's code is kept so that its id stays its own; hashing it would take too long.
_stand_ins: dict[tuple[int, int], tuple[CodeType, CodeType]] = {}


def _moved(file: str, line: int) -> CodeType:
    return _TEMPLATE.replace(co_filename=file, co_firstlineno=line, co_name=NAME)


def stand_in_at(file: str, line: int, scope: dict[str, Any]) -> Callable[..., Any]:
    return FunctionType(_moved(file, line), scope)


def stand_in_for(frame: FrameType) -> Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]:
    """A function of (function, args, kwargs), given the frame that called the recorder."""
    if frame.f_code.co_name == HANDLER and frame.f_back:
        frame = frame.f_back.f_back or frame
    code = frame.f_code
    key = id(code), frame.f_lasti
    if not (entry := _stand_ins.get(key)):
        if len(_stand_ins) >= _MOST_LINES:
            _stand_ins.clear()
        entry = _stand_ins[key] = _moved(code.co_filename, frame.f_lineno or 1), code
    return FunctionType(entry[0], frame.f_globals)
