"""Changes to the tools around a program, such as pdb and IPython, that can all be undone."""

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
        self._changes: list[tuple[Any, str, object, object]] = []

    def __bool__(self) -> bool:
        return bool(self._changes)

    def set(self, owner: Any, name: str, value: object) -> None:
        self._changes.append((owner, name, vars(owner).get(name, _ABSENT), value))
        setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, replacement: Function) -> None:
        """`replacement` is given the original function as its first argument."""
        self.set(owner, name, around(getattr(owner, name), replacement))

    def undo(self) -> None:
        """What someone else has replaced since is left alone."""
        while self._changes:
            owner, name, original, ours = self._changes.pop()
            if vars(owner).get(name) is not ours:
                continue
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
