"""The optimizer that a check of training counts, and the parts of the peak."""

import ast
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Choice = str | Callable[..., Any] | None
"""A text such as "SGD(momentum=0.9)", a class or a function that makes one, or the default."""

DEFAULT, NONE = "AdamW", "none"


class UnusableOptimizer(ValueError):
    """There is no such optimizer, or it cannot train this model."""


class Parts(NamedTuple):
    """The bytes that are alive at one moment of training."""

    parameters: int
    """With the buffers."""
    gradients: int
    optimizer_state: int
    """With the temporaries of its step."""
    activations: int
    """All else: the inputs, what autograd saves, and the temporaries of both passes."""


def _call_in(text: str) -> tuple[str, dict[str, Any]]:
    try:
        match ast.parse(text.strip(), mode="eval").body:
            case ast.Name(name):
                return name, {}
            case ast.Constant(None):
                return NONE, {}
            case ast.Call(ast.Name(name), [], keywords):
                return name, {str(each.arg): ast.literal_eval(each.value) for each in keywords}
    except (SyntaxError, ValueError):
        pass
    raise UnusableOptimizer(f"cannot read the optimizer {text!r}: write Adam, or SGD(momentum=0.9)")


def maker_of(
    choice: Choice, members: Mapping[str, Any], base: type
) -> tuple[str, Callable[..., Any] | None]:
    """The optimizer's name and what makes it, or None if there is to be no optimizer.

    A text names one of the `members` of the framework's module that is derived from `base`.
    """
    if callable(choice):
        return getattr(choice, "__name__", "the optimizer").replace("<lambda>", "custom"), choice
    if not isinstance(choice, str | None):
        wanted = 'a name such as "SGD", a class, or a function that makes one'
        raise UnusableOptimizer(f"the optimizer must be {wanted}, not {type(choice).__name__}")
    name, options = _call_in(DEFAULT if choice is None else choice)
    if name.lower() == NONE:
        return NONE, None
    classes = {k: v for k, v in members.items() if isinstance(v, type) and base in v.__mro__[1:]}
    if not (found := next((each for each in classes if each.lower() == name.lower()), None)):
        known = ", ".join(sorted(classes))
        raise UnusableOptimizer(f"there is no optimizer {name!r}: choose {known} or {NONE}")
    return found, lambda *parameters: classes[found](*parameters, **options)
