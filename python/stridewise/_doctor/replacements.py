"""Changes to Python and the tools around a program, such as pdb, that can all be undone."""

import functools
from collections.abc import Callable
from typing import Any

from stridewise._doctor.guard import hide_our_frames

Function = Callable[..., Any]

_ABSENT = object()


def around(original: Function, replacement: Function) -> Function:
    """A function that calls `replacement` with `original` first, and stays out of tracebacks."""

    @functools.wraps(original)
    def replaced(*args: Any, **kwargs: Any) -> Any:
        try:
            return replacement(original, *args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    return replaced


class Replacements:
    """Attributes that have been replaced or added."""

    def __init__(self) -> None:
        self._changes: dict[tuple[Any, str], tuple[object, object]] = {}  # the original, and ours

    def set(self, owner: Any, name: str, value: object) -> None:
        """Does nothing if the attribute has been replaced already."""
        if (owner, name) not in self._changes:
            self._changes[owner, name] = vars(owner).get(name, _ABSENT), value
            setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, replacement: Function) -> None:
        """`replacement` is given the original function as its first argument."""
        self.set(owner, name, around(getattr(owner, name), replacement))

    def undo(self) -> None:
        """What someone else has replaced since is left alone, for that may call ours."""
        for (owner, name), (original, ours) in list(self._changes.items()):
            if vars(owner).get(name) is not ours:
                continue
            del self._changes[owner, name]
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
