"""Finding the user's line, and the module that is running, on the stack."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from stridewise import _core

Site = tuple[CodeType, int, str, bool]
"""The code, the instruction's offset, the module's name, and whether a library came between."""
Position = tuple[str, int]
"""A file and a line."""

_EMPTY = (lambda: None).__code__
_USERS, _LIBRARY, _TRANSPARENT = range(3)
_LIBRARIES = {"torch", "numpy", "einops"}
# These only pass the user's call on.
_WRAPPERS = {"torch.overrides", "torch._tensor", "torch.functional", "torch.utils._device"}
_WRAPPERS |= {"torch.nn.functional", "torch.nn.init", "torch._jit_internal"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

_owners: dict[str, int] = {}
_names: dict[int, tuple[weakref.ref[Any], str]] = {}


def _owner(frame: FrameType) -> int:
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    package = module.partition(".")[0]
    if package == "stridewise" or module in _WRAPPERS:
        return _TRANSPARENT
    is_standard = file.startswith((_STANDARD_LIBRARY, "<frozen")) and "-packages" not in file
    return _LIBRARY if is_standard or package in _LIBRARIES else _USERS


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _runs_module(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "Module._call_impl"


def _remember(module: Any, name: str) -> None:
    key = id(module)
    _names[key] = weakref.ref(module, lambda _: _names.pop(key, None)), name


def name_modules(root: Any) -> dict[int, str]:
    """The path of each module of either library from `root`, by id. The root has its class's."""
    own = type(root).__name__
    return {
        id(child): name if name and not name[0].isdigit() else f"{own}.{name}".rstrip(".")
        for name, child in root.named_modules()
    }


def remember_names(root: Any) -> None:
    names = name_modules(root)
    for child in root.modules():
        _remember(child, names[id(child)])


def _module_name(frame: FrameType) -> str:
    """Its path from the outermost module that is running, or else its class."""
    module = frame.f_locals["self"]
    if id(module) not in _names:
        root = [each for each in outwards(frame) if _runs_module(each)][-1].f_locals["self"]
        _remember(module, type(module).__name__)
        remember_names(root)
    return _names[id(module)][1]


def constructor(start: FrameType) -> str | None:
    """The class of PyTorch's whose constructor the user called, if the stack is in one."""
    name = None
    for frame in outwards(start):
        if _owners.get(frame.f_code.co_filename) == _USERS:
            break
        if frame.f_code.co_name == "__init__":
            name = frame.f_code.co_qualname.partition(".")[0]
    return name


def position(site: Site) -> Position:
    code, offset, *_ = site
    line = next((n for start, end, n in code.co_lines() if start <= offset < end), 0)
    return code.co_filename, line or 0


def at(place: Position, module: str = "") -> Site:
    """A site for a line whose code is no longer at hand."""
    return _EMPTY.replace(co_filename=place[0], co_firstlineno=place[1]), 0, module, False


@contextlib.contextmanager
def recording_at(*site_and_spelling: Any) -> Iterator[None]:
    """The package's calls to the engine seem to come from this site."""
    _core._record_at(*site_and_spelling)
    try:
        yield
    finally:
        _core._record_at(None)


def find(start: FrameType) -> Site:
    """With none of the user's code on the stack, it gives the innermost library's line."""
    users = library = None
    module = ""
    frame: FrameType | None = start
    while frame and not (users and module):
        code = frame.f_code
        if not module and code.co_name == "_call_impl" and _runs_module(frame):
            module = _module_name(frame)
        if not users:
            owner = _owners.get(code.co_filename)
            if owner is None:
                owner = _owners[code.co_filename] = _owner(frame)
            if owner == _USERS:
                users = frame
            elif owner == _LIBRARY and not library:
                library = frame
        frame = frame.f_back
    blamed = users or library or start
    return blamed.f_code, blamed.f_lasti, module, library is not None
