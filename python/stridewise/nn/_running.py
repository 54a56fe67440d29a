"""Which module a thread is running, and what becomes of an operation that fails meanwhile."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from stridewise import _core
from stridewise.errors import StridewiseError
from stridewise.nn import functional


class _State(threading.local):
    def __init__(self) -> None:
        self.module: Any = None
        self.names: dict[int, str] = {}
        """The paths from the outermost module that is running, by id."""
        self.rescue: Callable[..., Any] | None = None
        """The checker's turn at a failure inside a module: see `check._library.Rescue`."""
        self.weights_on_meta = False
        """Whether new layers go without values."""
        self.is_rehearsal = False
        """Whether a tensor with values, such as a global one, counts as meta where it meets one."""


state = _State()


@contextlib.contextmanager
def changed(**settings: Any) -> Iterator[None]:
    """Gives `state` these values for the length of a `with` block."""
    before = {name: getattr(state, name) for name in settings}
    vars(state).update(settings)
    try:
        yield
    finally:
        vars(state).update(before)


def name_of(module: object) -> str:
    return state.names.get(id(module)) or type(module).__name__


def needs_values(error: Exception) -> bool:
    if not isinstance(error, StridewiseError):
        return False
    finding = error.finding
    words = f"{finding['message']} {finding['because']}".replace(",", " ").split()
    return finding["kind"] == "bad-argument" and "meta" in words


def _on_meta(value: Any) -> Any:
    if isinstance(value, (tuple, list)) and any(isinstance(each, _core.Tensor) for each in value):
        return [_on_meta(each) for each in value]
    return _core._meta_twin(value) if isinstance(value, _core.Tensor) else value


def _on_failure(
    name: str, is_method: bool, args: tuple[Any, ...], kwargs: dict[str, Any], error: Exception
) -> Any:
    if not isinstance(error, StridewiseError) or (state.module is None and not state.is_rehearsal):
        return error
    owners = [_core.Tensor] if is_method else [functional, _core]
    function = next(getattr(owner, name) for owner in owners if hasattr(owner, name))
    if state.is_rehearsal and needs_values(error):
        args = tuple(map(_on_meta, args))
        kwargs = {key: _on_meta(value) for key, value in kwargs.items()}
        try:
            return function(*args, **kwargs)
        except StridewiseError as again:
            error = again
    if state.module is None:
        return error
    from stridewise._doctor import native

    error = native.reword(state.module, name, args, kwargs, error)
    return state.rescue(name, function, args, kwargs, error) if state.rescue else error


_core._on_failure(_on_failure)
