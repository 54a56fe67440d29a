"""Replacing functions while a watch is open, for what no other hook can see."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import hide_our_frames

Function = Callable[..., Any]


class Patch:
    """Replaces an attribute by a function that is given the original as its first argument."""

    def __init__(
        self, owner: Any, name: str, replacement: Function, is_bypassed: Callable[[], bool] = bool
    ) -> None:
        self.owner, self.name = owner, name
        original = self.original = getattr(owner, name)

        @functools.wraps(original)
        def patched(*args: Any, **kwargs: Any) -> Any:
            if is_bypassed():
                return original(*args, **kwargs)
            try:
                if not sessions:
                    return original(*args, **kwargs)
                return replacement(original, *args, **kwargs)
            except BaseException as error:
                hide_our_frames(error)
                raise

        if isinstance(owner, ModuleType):  # pickle must find it under its own name
            patched.__module__, patched.__qualname__ = owner.__name__, name
        self.patched = patched


def set_applied(patches: Sequence[Patch], applied: bool) -> bool:
    """Returns whether they were applied. What someone else has patched since is left alone."""
    were_applied = any(getattr(patch.owner, patch.name) is patch.patched for patch in patches)
    for patch in patches:
        if getattr(patch.owner, patch.name) in (patch.original, patch.patched):
            setattr(patch.owner, patch.name, patch.patched if applied else patch.original)
    return were_applied
