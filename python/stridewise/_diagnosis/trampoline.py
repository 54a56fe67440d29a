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


def _file(key: tuple[int, int], caller: CodeType, line: int) -> tuple[CodeType, CodeType]:
    if len(_codes) >= _MOST_LINES:
        _codes.clear()
    entry = _codes[key] = _moved(caller.co_filename, line), caller
    return entry


def for_caller_of(frame: FrameType) -> Trampoline:
    """A trampoline at the line that called `frame`, the recorder's outermost."""
    return _core._trampoline_for(frame)


_core._lend(trampolines=_codes, new_trampoline=_file)
