"""What the layers that have weights share."""

import math
import operator
from typing import Any

from stridewise import _core
from stridewise._diagnosis import sites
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
        self._built = sites.find().position
        for name, size in sizes.items():
            wanted = f"{type(self).__name__}'s {name} must be"
            if not hasattr(size, "__index__"):
                hint = ": divide with //" if isinstance(size, float) else ""
                raise TypeError(f"{wanted} an integer, not {size!r}{hint}")
            if size < 0:
                raise RuntimeError(f"{wanted} 0 or more, not {size}")
            setattr(self, name, operator.index(size))

    def _new_tensor(self, shape: Any, device: Any, dtype: Any) -> _core.Tensor:
        """A tensor whose history starts with the call of the constructor."""
        device = "meta" if _running.state.weights_on_meta else device
        with sites.recording_at(sites.at(self._built), f"{type(self).__name__}(...)"):
            return _core.empty(shape, device=device, dtype=dtype)

    def _weights_as_built(self) -> dict[int, _core.Tensor]:
        """A meta twin of each weight and buffer, by id, whose history starts at the constructor.

        The tensors themselves may have been loaded or unpickled since. A twin has one element, so
        that it does not count towards a check's peak memory.
        """
        twins = {}
        with sites.recording_at(sites.at(self._built), f"{type(self).__name__}(...)"):
            for own in (*self.parameters(False), *self.buffers(False)):
                layout = own.shape, [0] * own.dim()
                twins[id(own)] = _core.empty_strided(*layout, dtype=own.dtype, device="meta")
        return twins

    def _add_weight(self, name: str, shape: Any, device: Any, dtype: Any, on: bool = True) -> None:
        weight = Parameter(self._new_tensor(shape, device, dtype)) if on else None
        self.register_parameter(name, weight)

    def _changed(self, defaults: dict[str, Any]) -> str:
        """The part of a repr that gives those of these attributes that lack their defaults."""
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
