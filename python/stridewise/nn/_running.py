"""Which module a thread is running, and what becomes of an operation that fails meanwhile."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from stridewise import _core, errors
from stridewise._diagnosis import findings, sites
from stridewise.errors import StridewiseError
from stridewise.nn import functional


class _State(threading.local):
    def __init__(self) -> None:
        self.module: Any = None
        self.names: dict[int, str] = {}
        """The paths from the outermost module that is running, by id."""
        self.rescue: Callable[..., Any] | None = None
        """The checker's turn at a failure inside a module. It takes the error and the call's name,
        function, args and kwargs, and returns a result with which to go on, or the error."""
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


def check_rank(module: object, input: _core.Tensor, ranks: tuple[int, ...]) -> None:
    """Refuses an input that the module's function would take, but the module does not."""
    if input.dim() not in ranks:
        from stridewise._diagnosis.rendering import as_error

        message = f"{name_of(module)} expects {' or '.join(map(str, ranks))} dims"
        message += f" and gets an input of shape {tuple(input.shape)}"
        place = findings.place_of(sites.find()._replace(module=name_of(module)))
        raise as_error(findings.new("size-mismatch", message, "", place), errors.ValueError)


def _on_meta(value: Any, twins: dict[int, _core.Tensor]) -> Any:
    """Arguments whose tensors are all on meta. Those in `twins`, by id, are replaced."""
    if isinstance(value, dict):
        return {key: _on_meta(each, twins) for key, each in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_on_meta(each, twins) for each in value)
    has_values = isinstance(value, _core.Tensor) and not value.is_meta
    return twins.get(id(value), _core._meta_twin(value) if has_values else value)


def _on_failure(
    name: str, is_method: bool, args: tuple[Any, ...], kwargs: dict[str, Any], error: Exception
) -> Any:
    """The extension calls this when an operation fails. It returns a result, or what to raise."""
    if not isinstance(error, StridewiseError) or (state.module is None and not state.is_rehearsal):
        return error
    owners = [_core.Tensor] if is_method else [functional, _core]
    function = next(getattr(owner, name) for owner in owners if hasattr(owner, name))
    if state.is_rehearsal and "needs_values" in error.finding:
        args, kwargs = _on_meta((args, kwargs), {})
        try:
            return function(*args, **kwargs)
        except StridewiseError as again:
            error = again
    if "mismatch" in error.finding and hasattr(state.module, "_built"):
        # The same refusal of the weights as they were built blames the constructor's line.
        twins, named_twins = _on_meta((args, kwargs), state.module._weights_as_built())
        try:
            function(*twins, **named_twins)
        except StridewiseError as again:
            error = again.with_traceback(None)
    if state.rescue and state.module is not None:
        return state.rescue(error, name, function, args, kwargs)
    return error


_core._on_failure(_on_failure)
