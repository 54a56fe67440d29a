"""Which module a thread is running, and what becomes of an operation that fails inside it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from stridewise import _core
from stridewise.errors import StridewiseError


class _State(threading.local):
    def __init__(self) -> None:
        self.module: Any = None
        self.names: dict[int, str] = {}
        """The paths from the outermost module that is running, by id."""
        self.rescue: Callable[..., Any] | None = None
        """The checker's turn at a failure. It takes and returns what `_on_failure` does."""
        self.weights_on_meta = False
        """Whether new layers go without values."""


state = _State()


def name_of(module: object) -> str:
    return state.names.get(id(module)) or type(module).__name__


def _on_failure(
    name: str, is_method: bool, args: tuple[Any, ...], kwargs: dict[str, Any], error: Exception
) -> Any:
    if not isinstance(error, StridewiseError):
        return error
    from stridewise._doctor import native

    error = native.reword(state.module, name, args, kwargs, error)
    return state.rescue(name, is_method, args, kwargs, error) if state.rescue else error


_core._on_failure(_on_failure)
