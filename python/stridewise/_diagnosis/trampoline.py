"""Making a call for the program as if from the line that asked for it.

Python files a warning under the line and the module of a calling frame, both to show it and to
apply filters. That frame would be the recorder's, so the call goes through a trampoline: a
function with the file, the line and the globals of the program's own frame.
"""

from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import Any

from stridewise import _core

NAME = "<stridewise>"
Trampoline = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
"""It takes a function, its args and its kwargs, and makes the call."""

_MOST_LINES = 16384
_TEMPLATE = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
# The caller's code is kept so that its id stays its own; hashing it would take too long.
_codes: dict[tuple[int, int], tuple[CodeType, CodeType]] = {}


def _moved(file: str, line: int) -> CodeType:
    return _TEMPLATE.replace(co_filename=file, co_firstlineno=line, co_name=NAME)


def at(file: str, line: int, scope: dict[str, Any]) -> Trampoline:
    return FunctionType(_moved(file, line), scope)


def for_caller_of(frame: FrameType) -> Trampoline:
    """A trampoline at the line that called `frame`, the recorder's outermost."""
    frame = frame.f_back or frame
    # One of PyTorch's Python functions calls this handler, and the mode calls that function again.
    if frame.f_code.co_name == "handle_torch_function" and frame.f_back:
        frame = frame.f_back.f_back or frame
    code = frame.f_code
    key = id(code), frame.f_lasti
    if not (entry := _codes.get(key)):
        if len(_codes) >= _MOST_LINES:
            _codes.clear()
        line = _core._span_of(code, frame.f_lasti)[0]  # f_lineno scans the function from its top.
        entry = _codes[key] = _moved(code.co_filename, line or 1), code
    return FunctionType(entry[0], frame.f_globals)
