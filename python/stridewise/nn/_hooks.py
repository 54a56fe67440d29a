"""The functions that a module calls before and after its forward."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self


class Hook:
    """A registered function. It is its own handle: `remove()` it, or use it in a `with`."""

    def __init__(
        self,
        hooks: list[Hook],
        function: Callable[..., Any],
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"a hook must be callable, and {type(function).__name__} is not")
        self.function, self.with_kwargs, self.always_call = function, with_kwargs, always_call
        self._hooks = hooks
        hooks.insert(0 if prepend else len(hooks), self)

    def _call(self, module: Any, args: Any, kwargs: Any, *result: Any) -> Any:
        arguments = (args, kwargs) if self.with_kwargs else (args,)
        return self.function(module, *arguments, *result)

    def remove(self) -> None:
        """Stop calling the function."""
        if self in self._hooks:
            self._hooks.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    pending, result = list(module._forward_hooks), None
    try:
        for hook in list(module._forward_pre_hooks):
            args, kwargs = _before(hook, module, args, kwargs)
        result = module.forward(*args, **kwargs)
        while pending:
            result = _after(pending.pop(0), module, args, kwargs, result)
    except Exception:
        for hook in pending:
            if hook.always_call:
                _after(hook, module, args, kwargs, result)
        raise
    return result


def _before(
    hook: Hook, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    given = hook._call(module, args, kwargs)
    if given is None:
        return args, kwargs
    if not hook.with_kwargs:
        return given if isinstance(given, tuple) else (given,), kwargs
    if not isinstance(given, tuple) or len(given) != 2:
        raise RuntimeError("a pre-hook with_kwargs must return None or (args, kwargs)")
    return given[0], given[1]


def _after(
    hook: Hook, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any
) -> Any:
    given = hook._call(module, args, kwargs, result)
    return result if given is None else given
