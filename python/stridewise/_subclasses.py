"""Copying the class and the attributes of an instance of a subclass of Tensor."""

import copy
from typing import Any

from stridewise._core import Tensor


def copy_class_and_state(model: Tensor, plain: Tensor, memo: dict[int, Any] | None) -> Tensor:
    """`plain` with the class and the state of `model`. With a memo, the state is a deep copy."""
    result = plain.as_subclass(type(model))
    state: Any = model.__getstate__()
    if state is None:
        return result
    if memo is not None:
        memo[id(model)] = result
        state = copy.deepcopy(state, memo)
    if hasattr(result, "__setstate__"):
        result.__setstate__(state)
        return result
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(result).update(attributes)
    for name, value in slots.items():
        setattr(result, name, value)
    return result
