"""What the layers that have weights share."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any

from stridewise import _core
from stridewise._doctor import sites
from stridewise.nn import _running, init
from stridewise.nn._module import Module
from stridewise.nn.parameter import Parameter


class Weighted(Module):
    """A layer that remembers the user's line that built it, to blame it for a mismatch."""

    weight: Any
    bias: Any

    def __init__(self, **sizes: int) -> None:
        """Each of `sizes` is checked, and becomes an attribute."""
        super().__init__()
        self._built = sites.position(sites.find(sys._getframe()))
        for name, size in sizes.items():
            wanted = f"{type(self).__name__}'s {name} must be"
            if not hasattr(size, "__index__"):
                hint = ": divide with //" * isinstance(size, float)
                raise TypeError(f"{wanted} an integer, not {size!r}{hint}")
            if size < 0:
                raise RuntimeError(f"{wanted} 0 or more, not {size}")
            setattr(self, name, operator.index(size))

    def _new_tensor(self, shape: Any, device: Any, dtype: Any) -> _core.Tensor:
        """Its history starts with the call of the constructor."""
        device = "meta" if _running.state.weights_on_meta else device
        with sites.recording_at(*sites.at(self._built), f"{type(self).__name__}(...)"):
            return _core.empty(shape, device=device, dtype=dtype)

    def _add_weight(self, name: str, shape: Any, device: Any, dtype: Any, on: bool = True) -> None:
        weight = Parameter(self._new_tensor(shape, device, dtype)) if on else None
        self.register_parameter(name, weight)

    def _changed(self, defaults: dict[str, Any]) -> str:
        """For a repr: each of these attributes that does not have its default."""
        values = {name: getattr(self, name) for name in defaults}
        return "".join(f", {k}={v}" for k, v in values.items() if v != defaults[k])

    def reset_parameters(self) -> None:
        """Draw the weight and the bias evenly from within 1 / sqrt(fan_in) of 0."""
        fan_in = math.prod(self.weight.shape[1:])
        bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
        for parameter in self.weight, self.bias:
            if parameter is not None:
                init.uniform_(parameter, -bound, bound)


def per_dim(value: Any, count: int) -> tuple[Any, ...]:
    return tuple(value) if hasattr(value, "__iter__") else (value,) * count
