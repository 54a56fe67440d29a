"""Making a model whose weights have no values, and telling which framework it is of."""

import contextlib
from collections.abc import Callable
from typing import Any

from stridewise._frameworks import releases
from stridewise._frameworks.base import MODELS, model_types
from stridewise._frameworks.model import Model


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


def build(maker: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A maker that computes with values is run again, with only its layers on meta."""
    if not (own := adapter_for(maker)):
        releases.require(*MODELS)  # With no adapter, it would allocate and save as it pleases.

    def attempt(only_layers: bool) -> Any:
        with contextlib.ExitStack() as stack:
            for adapter in [own] if own else list(model_types()):
                stack.enter_context(adapter.building(only_layers))
            return maker(*args, **kwargs)

    try:
        return attempt(only_layers=False)
    except (RuntimeError, TypeError, ValueError) as error:
        if not needs_values(error):
            raise
    return attempt(only_layers=True)


def adapted(model: object) -> Model:
    if not (adapter := adapter_for(type(model))):
        wanted = "a module of Stridewise's or PyTorch's, its class, or a function that makes one"
        raise TypeError(f"expected {wanted}, and got {type(model).__name__}")
    return adapter(model)
