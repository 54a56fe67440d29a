"""Making a model whose weights have no values, and telling which library it is of."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from stridewise.check._library import Library
from stridewise.nn._module import Module


def is_module(value: object) -> bool:
    torch: Any = sys.modules.get("torch")
    return isinstance(value, Module) or bool(torch and isinstance(value, torch.nn.Module))


class Builder:
    """It keeps PyTorch's side from building to checking, which has seen each layer's line."""

    def __init__(self) -> None:
        self._pytorch: Library | None = None

    def _theirs(self) -> Library:
        if not self._pytorch:
            from stridewise.check._pytorch import PyTorch

            self._pytorch = PyTorch()
        return self._pytorch

    def _attempt(self, make: Callable[[], Any], is_ours: bool, only_layers: bool) -> Any:
        with contextlib.ExitStack() as stack:
            stack.enter_context(Library().building(only_layers))
            if sys.modules.get("torch") and not is_ours:
                stack.enter_context(self._theirs().building(only_layers))
            return make()

    def build(self, make: Callable[[], Any], is_ours: bool = False) -> Any:
        """A constructor that computes with values is run again, with only its layers on meta."""
        try:
            return self._attempt(make, is_ours, only_layers=False)
        except (RuntimeError, TypeError, ValueError) as error:
            if "meta" not in str(error).lower():
                raise
        return self._attempt(make, is_ours, only_layers=True)

    def model_from(self, given: Any, args: Any, kwargs: Any) -> tuple[Any, Library]:
        model = given
        if callable(given) and not is_module(given):
            is_ours = isinstance(given, type) and issubclass(given, Module)
            model = self.build(lambda: given(*args, **kwargs), is_ours)
        elif args or kwargs:
            raise TypeError("args and kwargs are for a constructor, and the model is built already")
        if not is_module(model):
            wanted = (
                "a module of Stridewise's or PyTorch's, its class, or a function that makes one"
            )
            raise TypeError(f"expected {wanted}, and got {type(model).__name__}")
        library = Library() if isinstance(model, Module) else self._theirs()
        library.check_supported(model)
        return model, library
