"""Finding the user's line, and the module that is running, on the stack."""

import contextlib
import os
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from stridewise import _core

Position = tuple[str, int]
"""A file and a line."""
NOWHERE = "", 0


class Site(NamedTuple):
    """A call in the program. The fields are the arguments of `_core._record_at`."""

    code: CodeType
    offset: int
    module: str = ""
    """The name of the layer that is running."""
    is_indirect: bool = False
    """Whether a library's code came between the line and the operation."""

    @property
    def position(self) -> Position:
        lines = (n for start, end, n in self.code.co_lines() if start <= self.offset < end)
        return self.code.co_filename, next(lines, 0) or 0


_EMPTY = (lambda: None).__code__
_USERS, _LIBRARY, _TRANSPARENT = range(3)
_LIBRARIES = {"torch", "numpy", "einops"}
# These modules only pass the user's call on.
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


def outwards(frame: FrameType | None = None) -> Iterator[FrameType]:
    """The frames of the stack from `frame`, or from the innermost."""
    frame = frame or sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _runs_module(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "Module._call_impl"


def _remember(module: Any, name: str) -> None:
    key = id(module)
    _names[key] = weakref.ref(module, lambda _: _names.pop(key, None)), name


def name_modules(root: Any) -> dict[int, str]:
    """The path from `root` of each module, by id. The root is named after its class."""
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
    """The path of the frame's module from the outermost one that is running, or else its class."""
    module = frame.f_locals["self"]
    if id(module) not in _names:
        root = [each for each in outwards(frame) if _runs_module(each)][-1].f_locals["self"]
        _remember(module, type(module).__name__)
        remember_names(root)
    return _names[id(module)][1]


def constructor() -> str | None:
    """The library's class whose constructor the user called, if the stack is in one."""
    name = None
    for frame in outwards():
        if _owners.get(frame.f_code.co_filename) == _USERS:
            break
        if frame.f_code.co_name == "__init__":
            name = frame.f_code.co_qualname.partition(".")[0]
    return name


def at(position: Position) -> Site:
    """A site for a line whose code is no longer at hand."""
    file, line = position
    return Site(_EMPTY.replace(co_filename=file, co_firstlineno=line), 0)


@contextlib.contextmanager
def recording_at(site: Site, spelling: str = "") -> Iterator[None]:
    """Makes the package's calls to the engine seem to come from `site`."""
    _core._record_at(*site, spelling)
    try:
        yield
    finally:
        _core._record_at(None)


def find(start: FrameType | None = None) -> Site:
    """The user's innermost line; or a library's, if none of the user's code is on the stack."""
    start = start or sys._getframe(1)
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
    return Site(blamed.f_code, blamed.f_lasti, module, library is not None)


def of_error(error: BaseException) -> Site | None:
    """The site that raised an error. Its frame has run on, so the offset is the traceback's."""
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    if not entries:
        return None
    site = find(entries[-1].tb_frame)
    offsets = (each.tb_lasti for each in reversed(entries) if each.tb_frame.f_code is site.code)
    return site._replace(offset=next(offsets, site.offset))
