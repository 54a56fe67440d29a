"""Making a model whose weights have no values, and telling which framework it is of."""

import contextlib
import importlib
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from stridewise._frameworks import releases
from stridewise._frameworks.base import MODELS, model_type, model_types
from stridewise._frameworks.model import Model
from stridewise._imports import AfterImport
from stridewise.check import _recording

_keeps_buffers = ContextVar("keeps_buffers", default=False)


def adapter_for(kind: object) -> type[Model] | None:
    """The adapter for a class of models. Anything else has none."""
    if not isinstance(kind, type):
        return None
    releases.require_for(kind)
    return next((each for each in model_types() if issubclass(kind, each.module_type)), None)


def is_maker(given: object) -> bool:
    """Whether it is a class or a function to be called for a model, and not a model itself."""
    return callable(given) and not adapter_for(type(given))


def needs_values(error: BaseException) -> bool:
    return any(adapter.needs_values(error, is_building=True) for adapter in model_types())


def _await_keras(stack: contextlib.ExitStack) -> None:
    """Keras is not imported for a file, which may first have to choose the backend."""

    def enter() -> None:
        releases.require("keras")
        trigger.cancel()
        if adapter := model_type("keras"):
            stack.enter_context(adapter.building(False))

    trigger = AfterImport("keras", enter)
    trigger.start()
    stack.callback(trigger.cancel)


@contextlib.contextmanager
def with_buffers() -> Iterator[None]:
    """In this, `build` leaves only the layers' weights without values."""
    token = _keeps_buffers.set(True)
    try:
        yield
    finally:
        _keeps_buffers.reset(token)


def build(maker: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A maker that computes with values is run again, with only its layers on meta."""
    if not (own := adapter_for(maker)):
        releases.require(*MODELS)  # With no adapter, it would allocate and save as it pleases.

    def attempt(only_layers: bool) -> Any:
        with contextlib.ExitStack() as stack:
            for adapter in [own] if own else list(model_types()):
                stack.enter_context(adapter.building(only_layers))
            if not own and not model_type("keras"):
                _await_keras(stack)
            return maker(*args, **kwargs)

    try:
        return attempt(only_layers=_recording.is_open() or _keeps_buffers.get())
    except (RuntimeError, TypeError, ValueError) as error:
        if not needs_values(error):
            raise
    return attempt(only_layers=True)


def is_saved(given: object) -> bool:
    """Whether it is the path of a file in which Keras saves a whole model."""
    return isinstance(given, (str, os.PathLike)) and str(given).endswith((".keras", ".h5"))


def load(path: str, is_compiled: bool) -> Any:
    if not os.path.exists(path):
        raise FileNotFoundError(f"there is no file {path!r}")
    importlib.import_module("keras")
    releases.require("keras")
    adapter = model_type("keras")
    assert adapter
    with adapter.building(False):
        return adapter.load(path, is_compiled)


def adapted(model: object) -> Model:
    if not (adapter := adapter_for(type(model))):
        wanted = "a module of Stridewise's or PyTorch's, a Keras model, its class, or a function"
        wanted += " that makes one"
        raise TypeError(f"expected {wanted}, and got {type(model).__name__}")
    return adapter(model)
