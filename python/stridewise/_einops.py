"""The einops backend. einops finds it among the subclasses of its AbstractBackend."""

from collections.abc import Sequence
from typing import Any

import einops
from einops._backends import AbstractBackend

from stridewise import _core
from stridewise._core import Tensor

_core._adopt_package(einops)


class StridewiseBackend(AbstractBackend):
    framework_name = "stridewise"

    def is_appropriate_type(self, tensor: object) -> bool:
        return isinstance(tensor, Tensor)

    def is_float_type(self, x: Tensor) -> bool:
        return x.is_floating_point()

    def from_numpy(self, x: Any) -> Tensor:
        return _core.from_numpy(x)

    def to_numpy(self, x: Tensor) -> Any:
        return x.numpy()

    def arange(self, start: int, stop: int) -> Tensor:
        return _core.arange(start, stop)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute(axes)

    def reduce(self, x: Tensor, operation: str, axes: Sequence[int]) -> Tensor:
        if operation == "prod":
            for axis in sorted(axes, reverse=True):
                x = x.prod(axis)
            return x
        name = {"min": "amin", "max": "amax"}.get(operation, operation)
        result: Tensor = getattr(x, name)(axes)
        return result

    def add_axis(self, x: Tensor, new_position: int) -> Tensor:
        return x.unsqueeze(new_position)

    def add_axes(self, x: Tensor, n_axes: int, pos2len: dict[int, int]) -> Tensor:
        for position in pos2len:
            x = x.unsqueeze(position)
        return x.expand([pos2len.get(position, -1) for position in range(n_axes)])

    def tile(self, x: Tensor, repeats: Sequence[int]) -> Tensor:
        return x.repeat(repeats)

    def stack_on_zeroth_dimension(self, tensors: list[Tensor]) -> Tensor:
        return _core.stack(tensors)

    def concat(self, tensors: list[Tensor], axis: int) -> Tensor:
        return _core.cat(tensors, axis)
