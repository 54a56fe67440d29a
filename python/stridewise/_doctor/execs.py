"""Acting before os.exec* replaces the process, after which nothing of the watch is left."""

import contextlib
import functools
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from stridewise._doctor.guard import hide_our_frames

Attempt = Callable[[], AbstractContextManager[None]]
"""Its block holds the call, and so is left only if that fails."""

_attempts: dict[int, Attempt] = {}  # by process, so that a forked child inherits none


def _may_run(path: Any) -> bool:
    """A search of PATH tries files that are not there."""
    with contextlib.suppress(TypeError):
        return os.path.isfile(path) and (isinstance(path, int) or os.access(path, os.X_OK))
    return False


def _attempted(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def replace_process(*args: Any, **kwargs: Any) -> Any:
        attempt = _attempts.get(os.getpid())
        is_likely = _may_run(args[0] if args else kwargs.get("path"))
        try:
            with attempt() if attempt and is_likely else contextlib.nullcontext():
                return original(*args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    replace_process.__module__ = "os"  # pickle looks for it there.
    if original in os.supports_fd:
        os.supports_fd.add(replace_process)
    return replace_process


def expect(attempt: Attempt) -> None:
    """Has each exec of this process run inside `attempt`. The other variants call these two."""
    if not _attempts:
        for name in "execv", "execve":
            setattr(os, name, _attempted(getattr(os, name)))
    _attempts[os.getpid()] = attempt
