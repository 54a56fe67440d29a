"""Making a Keras model whose variables have no values, and undoing what a call does to a model."""

import contextlib
import copy
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import keras
from keras.src.backend.common import global_state
from keras.src.saving import saving_api

from stridewise._frameworks.keras import tensors

_CONTAINERS = OrderedDict, dict, list, set
# These hold the counters of automatic names, and the variables that are yet to get their values.
_GLOBALS = "object_name_uids", "uninitialized_variables"


def _initialize(original: Callable[..., None], variable: Any, initializer: Any) -> None:
    """On PyTorch a layer registers its variables' values, and so these must be tensors."""
    if tensors.BACKEND == "torch":
        with keras.device("meta"):
            original(variable, keras.initializers.Zeros())
    else:
        variable._value, variable._initializer = None, initializer


def _initialize_late(original: Callable[..., None], variable: Any) -> None:
    if tensors.BACKEND == "torch":
        original(variable)


def _assign(original: Callable[..., None], variable: Any, value: Any) -> None:
    held = getattr(variable, "_value", value)  # A first value may come this way too.
    if held is not None and not getattr(held, "is_meta", False):
        original(variable, value)


def _skip(*_: Any, **__: Any) -> None:
    """Saving would write weights that have no values over a real checkpoint."""


def _skip_training(*_: Any, **__: Any) -> Any:
    return keras.callbacks.History()


def _compile_from_config(_: object, model: Any, config: Any) -> None:
    """The optimizer of a saved model is not built, since that needs the variables' values."""
    model.compile(**keras.saving.deserialize_keras_object(config))


def _replacements() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    variable = keras.src.backend.Variable
    yield variable, "_initialize_with_initializer", _initialize
    yield variable, "_deferred_initialize", _initialize_late
    yield variable, "_direct_assign", _assign
    yield keras.Model, "compile_from_config", _compile_from_config
    yield keras.Model, "fit", _skip_training
    yield from ((keras.Model, name, _skip) for name in ("save", "save_weights", "export"))
    yield from ((owner, "save_model", _skip) for owner in (saving_api, keras.saving, keras.models))
    yield from ((owner, "save_weights", _skip) for owner in (saving_api, keras.saving))


@contextlib.contextmanager
def _replaced(owner: Any, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """Other threads get the original, as does whoever has kept the function for later."""
    original, is_own = getattr(owner, name), name in vars(owner)
    builder: threading.Thread | None = threading.current_thread()

    def choose(*args: Any, **kwargs: Any) -> Any:
        if threading.current_thread() is builder:
            return replacement(original, *args, **kwargs)
        return original(*args, **kwargs)

    setattr(owner, name, choose)
    try:
        yield
    finally:
        builder = None
        setattr(owner, name, original) if is_own else delattr(owner, name)


@contextlib.contextmanager
def without_values() -> Iterator[None]:
    """New variables take no memory, and no model is trained or saved."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for owner, name, replacement in _replacements():
            if hasattr(owner, name):
                stack.enter_context(_replaced(owner, name, replacement))
        yield


def _repeat(original: Callable[..., Any], x: Any, repeats: Any, axis: int | None = None) -> Any:
    if type(repeats) is not int:
        return original(x, repeats, axis)
    return keras.ops.convert_to_tensor(x).repeat_interleave(repeats, axis)


def with_meta_mended() -> contextlib.AbstractContextManager[None]:
    """Keras's `repeat` fails on PyTorch's meta tensors, after which Keras would use real ones."""
    if tensors.BACKEND != "torch":
        return contextlib.nullcontext()
    return _replaced(getattr(keras.src.backend, "ops", keras.src.backend).numpy, "repeat", _repeat)


def _tables_of(layer: Any) -> Iterator[Any]:
    """Its attributes, and each container that building or calling it may add to."""
    yield vars(layer)
    yield from (each for each in vars(layer).values() if issubclass(type(each), _CONTAINERS))
    if tracker := vars(layer).get("_tracker"):
        yield from (vars(tracker), *tracker.stored_ids.values())


class Snapshot:
    """The state of a model's layers, in which an unbuilt one has no variables yet."""

    def __init__(self, root: Any) -> None:
        tables = [table for layer in root._flatten_layers() for table in _tables_of(layer)]
        self._tables = [(t, dict(t) if isinstance(t, dict) else list(t)) for t in tables]
        self._globals = {key: copy.copy(global_state.get_global_attribute(key)) for key in _GLOBALS}

    def restore(self) -> None:
        """Keras's own containers would track what is put back, so their methods are passed by."""
        for table, before in self._tables:
            kind: Any = next(each for each in _CONTAINERS if issubclass(type(table), each))
            kind.clear(table)
            if isinstance(before, dict):
                for key, value in before.items():
                    kind.__setitem__(table, key, value)
            else:
                (kind.extend if isinstance(table, list) else kind.update)(table, before)
        for key, value in self._globals.items():
            global_state.set_global_attribute(key, copy.copy(value))
