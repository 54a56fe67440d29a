"""Finding the user's line, and the module that is running, on the stack.

A line belongs to the user, to a framework, or to an installed library such as transformers. A
framework's lines are only a way to its operations. An installed library's lines make calls of their
own, which the warning rules judge and the ledger lists, but a finding names the user's call that
led there. So a site in such a library is *nested*: it stands for both lines.
"""

import contextlib
import dis
import functools
import itertools
import linecache
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FrameType
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._diagnosis import trampoline

Position = tuple[str, int]
"""A file and a line."""
NOWHERE = "", 0
Offsets = Mapping[FrameType, int] | None


class Site(NamedTuple):
    """A call in the program. The fields are the arguments of `_core._record_at`."""

    code: CodeType
    offset: int
    module: str = ""
    """The name of the layer that is running."""
    is_indirect: bool = False
    """Whether a library's code came between the line and the operation."""

    @property
    def is_nested(self) -> bool:
        return self.code.co_name == _NESTED

    @property
    def position(self) -> Position:
        if self.is_nested:
            return self.code.co_filename, self.code.co_firstlineno
        return self.code.co_filename, _core._span_of(self.code, self.offset)[0]


_EMPTY = (lambda: None).__code__
_NESTED = "<nested>"  # The extension knows this name too.
_COMPILED = "_orig_mod"
_MOST_NESTED = _MOST_ENTRIES = 16384
# These are the values of frame_owner in stack.c, which walks the stack.
_USERS, _INSTALLED, _FRAMEWORK, _TRANSPARENT, _CHECKER, _LAUNCHER, _PINNED = range(1, 8)
FRAMEWORKS = {"torch", "numpy", "einops", "tensorflow", "keras", "jax", "jaxlib"}
# These modules only pass the user's call on.
_WRAPPERS = {"torch.overrides", "torch._tensor", "torch.functional", "torch.utils._device"}
_WRAPPERS |= {"torch.nn.functional", "torch.nn.init", "torch._jit_internal"}
_WRAPPING_PACKAGES = (
    "keras.src.ops.numpy",
    "keras.src.backend.common.keras_tensor",
    "keras.src.backend.torch.core",
    "keras.src.backend.torch.numpy",
    "keras.src.backend.torch.ops.core",
    "keras.src.backend.torch.ops.numpy",
)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

_SCRIPTS = os.path.join(sys.prefix, "bin", "")

try:
    FIRST_FOLDER = os.path.join(os.getcwd(), "")
except OSError:  # The working folder has been deleted.
    FIRST_FOLDER = ""

own_packages: set[str] = set()
_owners: dict[str, int] = {}
_entries: dict[tuple[int, int], tuple[str, CodeType]] = {}
_nested_codes: dict[tuple[int, int, int], CodeType] = {}
_generated: dict[str, dict[int, Site]] = {}
_names: dict[int, tuple[weakref.ref[Any], str]] = {}
# In a spawned worker, this has the code at the bottom of the stack, and the site it stands for.
_launchers: list[tuple[CodeType, Site]] = []


def spelt(file: str) -> str:
    """The name as the engine has it, with an escape for each byte that is not UTF-8."""
    return file.encode(errors="backslashreplace").decode()


def unspelt(file: str) -> str:
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), file)


def own(package: str) -> None:
    """Counts an installed package as the user's code."""
    own_packages.add(package.partition(".")[0])
    _owners.clear()
    _core._forget_owners()


def continue_from(position: Position) -> None:
    """A forked worker has its parent's stack. This gives a spawned one the line that started it,
    in place of the `python -c` at the bottom of its own."""
    *_, outermost = outwards()
    _launchers[:] = [(outermost.f_code, at(position))]
    _core._forget_owners()


def _owner_of(file: str, module: str) -> int:
    package = module.partition(".")[0]
    if package == "stridewise" or module in _WRAPPERS or module.startswith(_WRAPPING_PACKAGES):
        return _CHECKER if module.startswith("stridewise.check") else _TRANSPARENT
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    is_standard = file.startswith((_STANDARD_LIBRARY, "<frozen")) and not is_installed
    if is_standard or package in FRAMEWORKS:
        return _FRAMEWORK
    is_installed |= file.startswith(_SCRIPTS)
    return _INSTALLED if is_installed and package not in own_packages else _USERS


def note_generated(file: str, positions: Mapping[int, Position], module: str) -> None:
    """Code that AutoGraph has written stands for the lines that it was written from."""
    if positions and file not in _generated:
        _generated[file] = {line: at(position) for line, position in sorted(positions.items())}
        _owners[file] = _owner_of(positions[min(positions)][0], module)
        _core._forget_owners()


def is_generated(frame: FrameType) -> bool:
    return frame.f_code.co_filename in _generated


def _as_written(frame: FrameType, offsets: Offsets) -> tuple[CodeType, int]:
    """The frame's code and offset, or those of the line that its code was generated from."""
    code, offset = frame.f_code, offsets.get(frame, frame.f_lasti) if offsets else frame.f_lasti
    if not (originals := _generated.get(code.co_filename)):
        return code, offset
    line = Site(code, offset).position[1]
    return originals[max((n for n in originals if n <= line), default=min(originals))][:2]


def _owner(frame: FrameType) -> int:
    file, scope = frame.f_code.co_filename, frame.f_globals
    if (owner := _owners.get(file)) is not None:
        return owner
    if _launchers and frame.f_code is _launchers[0][0]:
        return _LAUNCHER
    module = str(getattr(scope.get("__spec__"), "name", scope.get("__name__")))
    if file == "<string>":  # Generated code, such as a dataclass's, belongs to its module.
        return _owner_of(str(scope.get("__file__")), module)
    return _owners.setdefault(file, _owner_of(file, module))


def is_users(frame: FrameType) -> bool:
    return _owner(frame) == _USERS


def is_users_module(file: str, module: str) -> bool:
    return _owner_of(file, module) == _USERS


def is_users_file(file: str) -> bool:
    """The same for a file whose module is not known."""
    package = file.rpartition("-packages" + os.sep)[2].partition(os.sep)[0]
    return _owner_of(file, package) == _USERS


def is_ours(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package == "stridewise" or frame.f_code.co_name == trampoline.NAME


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
    _names[key] = weakref.ref(module, functools.partial(_names.pop, key)), name


def _named_modules(root: Any) -> Iterator[tuple[Any, str]]:
    """The root is named after its class. The wrapper that torch.compile adds has no name."""
    own = type(vars(root).get("_modules", {}).get(_COMPILED, root)).__name__
    pending, seen = [(root, "")], set()
    while pending:  # named_modules gives the same, but takes longer than a small layer's call.
        module, path = pending.pop()
        if module is not None and id(module) not in seen:
            seen.add(id(module))
            yield module, path if path and not path[0].isdigit() else f"{own}.{path}".rstrip(".")
            for name, child in reversed(module._modules.items()):
                step = "" if name == _COMPILED else name
                pending.append((child, f"{path}.{step}" if path and step else path or step))


def name_modules(root: Any) -> dict[int, str]:
    """The path from `root` of each module, by id."""
    return {id(child): name for child, name in _named_modules(root)}


def remember_names(root: Any) -> None:
    for child, name in _named_modules(root):
        _remember(child, name)


def _classify(frame: FrameType) -> tuple[int, bool, bool, bool]:
    """The fields of frame_facts in stack.c."""
    owner = _PINNED if frame.f_code is call_at.__code__ else _owner(frame)
    return (
        owner,
        _runs_module(frame),
        is_generated(frame),
        frame.f_code.co_name == "handle_torch_function",
    )


def _module_name(frame: FrameType) -> str:
    """The path of the frame's module from the outermost one that is running, or else its class."""
    module = frame.f_locals["self"]
    if id(module) not in _names:
        root = [each for each in outwards(frame) if _runs_module(each)][-1].f_locals["self"]
        _remember(module, type(module).__name__)
        remember_names(root)
    return _names[id(module)][1]


def _class_of(constructor: FrameType) -> str:
    name = constructor.f_code.co_qualname.partition(".")[0]
    if not name.startswith("_"):
        return name
    # It is a base, as _BatchNorm is of BatchNorm2d.
    classes = type(constructor.f_locals.get("self")).__mro__
    package = str(constructor.f_globals.get("__name__")).partition(".")[0]
    return next((each.__name__ for each in classes if each.__module__.startswith(package)), name)


def constructor() -> str | None:
    """The library's class whose constructor the user called, if the stack is in one."""
    frames = itertools.takewhile(lambda frame: not is_users(frame), outwards())
    constructors = [frame for frame in frames if frame.f_code.co_name == "__init__"]
    constructors = [frame for frame in constructors if not is_ours(frame)]
    return _class_of(constructors[-1]) if constructors else None


@functools.lru_cache(maxsize=_MOST_NESTED)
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


def call_at(site: Site, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Makes a call in which `find` gives `site`."""
    return function(*args, **kwargs)


def _nest(key: tuple[int, int, int], library: CodeType, caller: CodeType, offset: int) -> CodeType:
    """Code that starts on the caller's line, and whose first constant is the library's code."""
    if len(_nested_codes) >= _MOST_NESTED:
        _nested_codes.clear()
    file, line = Site(caller, offset).position
    code = _nested_codes[key] = _EMPTY.replace(
        co_name=_NESTED, co_filename=file, co_firstlineno=line, co_consts=(library, caller)
    )
    return code


def _entry(inner: FrameType, users: FrameType, offset: int) -> str:
    """The function that the user's instruction calls, as the source names it. The line is not
    parsed, since that can raise warnings in the middle of the program."""
    first, last, _, end = _core._span_of(users.f_code, offset)
    lines = linecache.getlines(users.f_code.co_filename)[(first or 1) - 1 : last]
    text = "".join(lines[:-1]) + lines[-1].encode()[:end].decode(errors="ignore") if lines else ""
    frames = itertools.takewhile(lambda frame: frame is not users, outwards(inner))
    if any(frame.f_code.co_qualname == "_BaseDataLoaderIter.__next__" for frame in frames):
        return "DataLoader(...)"
    if not dis.opname[users.f_code.co_code[offset]].startswith("CALL"):
        return ""
    text = re.sub(r"""(["']).*?\1""", "", text)
    while (flatter := re.sub(r"\([^()]*\)", "@", text)) != text:
        text = flatter
    return f"{name[1]}(...)" if (name := re.search(r"(\w+)@$", text)) else ""


def _note_entry(
    key: tuple[int, int], code: CodeType, inner: FrameType, users: FrameType, offsets: Offsets
) -> None:
    if len(_entries) < _MOST_ENTRIES and not is_generated(users):
        name = _entry(inner, users, _as_written(users, offsets)[1])
        _entries[key] = name, code  # The code keeps its id so.


def called(site: Site) -> str:
    """The function through which a site outside any layer reached its operation, or nothing."""
    entry = _entries.get((id(site.code), site.offset))
    return entry[0] if entry and not site.module else ""


def enters_a_library(position: Position) -> bool:
    """Whether an installed library has made calls for this line."""
    return any(Site(code, 0).position == position for code in list(_nested_codes.values()))


def _launched(installed: FrameType | None, offsets: Offsets, module: str) -> Site:
    code, offset, *_ = _launchers[0][1]
    if installed:
        key = id(installed.f_code), id(code), offset
        code = _nested_codes.get(key) or _nest(key, installed.f_code, code, offset)
        offset = (offsets or {}).get(installed, installed.f_lasti)
    return Site(code, offset, module, is_indirect=True)


def find(start: FrameType | None = None, offsets: Offsets = None) -> Site:
    """The user's innermost line; or a library's, if none of the user's code is on the stack.

    `offsets` says where frames that have run on once were. The checker's caller has no part in the
    model's calls, so under the checker an installed library's lines stand for themselves.
    """
    site: Site = _core._find_site(start or sys._getframe(1), offsets)
    return site


def offsets_in(error: BaseException) -> dict[FrameType, int]:
    """The frames of an error's traceback, outermost first, and where in each it was raised."""
    offsets, entry = {}, error.__traceback__
    while entry:
        offsets[entry.tb_frame] = entry.tb_lasti
        entry = entry.tb_next
    return offsets


def of_error(error: BaseException) -> Site | None:
    """The site that raised an error. A generator's frame has lost its caller, so it is passed over
    unless it is the user's."""
    offsets = offsets_in(error)
    frames = [frame for frame in offsets if frame.f_back or is_users(frame)] or list(offsets)
    return find(frames[-1], offsets) if frames else None


_core._lend(
    Site=Site,
    classify_frame=_classify,
    module_names=_names,
    name_module=_module_name,
    as_written=_as_written,
    nested_codes=_nested_codes,
    nest=_nest,
    entries=_entries,
    note_entry=_note_entry,
    launched=_launched,
)
