"""The variables in which the program keeps something.

A value is looked for among the variables of the user's frames, their attributes, and the built-in
containers in those. None of the program's code runs.
"""

import collections
import inspect
import itertools
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from stridewise._diagnosis import sites, source
from stridewise._diagnosis.source import is_a

_MOST_OBJECTS = 20000
_DEEPEST = 4
_SHORT = 64
_LONGEST_WINDOW = 100
_CONTAINERS = dict, list, tuple, collections.deque
_OPAQUE = type, types.ModuleType, types.FunctionType, types.MethodType, str, int, float
_REGISTRIES = "_modules", "_buffers"
_STORED = types.GetSetDescriptorType, types.MemberDescriptorType


@dataclass
class Keeper:
    """A variable or an attribute, and the wanted values that it is or that it holds."""

    frame: FrameType
    path: str
    """The way to it from the frame, such as `model.state`."""
    owner: Any
    """The object whose attribute it is, or None for a variable."""
    values: list[Any] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """The strings under which dicts on the way hold the values."""
    is_container: bool = False
    is_window: bool = False
    """Whether they are in a deque that holds only the latest few."""
    depth: int = 0
    """How many containers lie between it and the values."""

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def _attributes(value: object) -> dict[str, Any]:
    """A proxy may have a property for its `__dict__`, which is left unread."""
    scopes = () if is_a(value, _OPAQUE) else map(vars, type(value).__mro__)
    slot = next((scope["__dict__"] for scope in scopes if "__dict__" in scope), None)
    if slot is None or not is_a(slot, _STORED):
        return {}
    try:
        return source.items(slot.__get__(value))
    except (AttributeError, TypeError):
        return {}


def _variables(frame: FrameType) -> dict[str, Any]:
    """Before Python 3.13 a function's `f_locals` fills the very dict that `locals()` gives it."""
    code = frame.f_code
    if sys.version_info >= (3, 13) or not code.co_flags & inspect.CO_OPTIMIZED:
        return dict(frame.f_locals)
    if not {"locals", "vars", "exec"}.isdisjoint(code.co_names):
        return {}
    variables, alone = dict(snapshot := frame.f_locals), object()
    # The frame holds it, and would keep the values alive. A running eval() may be using it too.
    if sys.getrefcount(snapshot) <= sys.getrefcount(alone) + 1:
        snapshot.clear()
    return variables


def _ends(kind: Any, container: Any) -> list[Any]:
    """The first and the last item of a container that is, or derives from, a built-in `kind`."""
    if kind is dict:
        values = dict.values(container)
        return [*itertools.islice(values, 1), *itertools.islice(reversed(values), 1)]
    return [kind.__getitem__(container, end) for end in (0, -1)]


class _Search:
    def __init__(self, is_wanted: Callable[[Any], bool]) -> None:
        self.is_wanted = is_wanted
        self.budget = _MOST_OBJECTS
        self.seen: set[int] = set()
        self.pending: collections.deque[tuple[Keeper, Any]] = collections.deque()

    def add(self, frame: FrameType, prefix: str, owner: Any, scope: dict[str, Any]) -> None:
        for name, value in scope.items():
            if name in _REGISTRIES and is_a(value, dict):
                self.add(frame, prefix, owner, source.items(value))
            elif not is_a(value, _OPAQUE) and not str(name).startswith("__"):
                self.pending.append((Keeper(frame, f"{prefix}{name}", owner), value))

    def collect(self, keeper: Keeper, value: Any, depth: int = 0) -> bool:
        """Returns whether it found any. A long container is judged by its ends."""
        self.budget -= 1
        if self.is_wanted(value):
            keeper.values.append(value)
            keeper.depth = max(keeper.depth, depth)
            return True
        if depth == _DEEPEST or self.budget < 0:
            return False
        kind: Any = next((kind for kind in _CONTAINERS if is_a(value, kind)), None)
        if kind is None:
            attributes = _attributes(value)
            if depth > 0 and "_modules" not in attributes:
                return self.collect(keeper, attributes, depth + 1) if attributes else False
            if attributes and id(value) not in self.seen:
                self.seen.add(id(value))
                self.add(keeper.frame, f"{keeper.path}.", value, attributes)
            return False
        if id(value) in self.seen:
            return False
        keeper.is_container |= kind is not tuple
        if kind.__len__(value) > _SHORT:
            probe = Keeper(keeper.frame, keeper.path, None)
            if not any(self.collect(probe, item, depth + 1) for item in _ends(kind, value)):
                return False
        pairs = dict.items(value) if kind is dict else enumerate(kind.__iter__(value))
        items = list(itertools.islice(pairs, _MOST_OBJECTS))
        keys = [key for key, item in items if self.collect(keeper, item, depth + 1)]
        keeper.keys.update(key for key in keys if type(key) is str)
        if keys and type(value) is collections.deque and value.maxlen:
            keeper.is_window |= value.maxlen <= _LONGEST_WINDOW
        return bool(keys)


def users_frames() -> list[FrameType]:
    return [frame for frame in sites.outwards() if sites.is_users(frame)]


def find(is_wanted: Callable[[Any], bool], frames: list[FrameType]) -> list[Keeper]:
    """The keepers of wanted values: variables before attributes, in the order of the frames."""
    search = _Search(is_wanted)
    search.seen.update(id(frame.f_globals) for frame in frames)
    for frame in frames:
        search.add(frame, "", None, _variables(frame))
    added = {id(frame.f_globals) for frame in frames if frame.f_code.co_name == "<module>"}
    for key, frame in {id(frame.f_globals): frame for frame in frames}.items():
        if key not in added:
            search.add(frame, "", None, frame.f_globals.copy())
    found = []
    while search.pending and search.budget > 0:
        keeper, value = search.pending.popleft()
        if search.collect(keeper, value):
            found.append(keeper)
    return found


def name_of(value: object) -> str:
    """What the program calls a value, or nothing if no variable is that very object."""
    found = find(lambda each: each is value, users_frames()[:1])
    return next((k.path for k in found if k.owner is None and not k.is_container), "")
