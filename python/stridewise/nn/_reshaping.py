"""Layers that only rearrange, pad or resample."""

from collections.abc import Sequence
from typing import Any

from stridewise._core import Tensor
from stridewise.nn import functional as F
from stridewise.nn._module import Module
from stridewise.nn._weights import per_dim


class Identity(Module):
    """Returns its input. It takes, and ignores, any arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Module):
    """Merges a range of dims: all but the batch, unless told otherwise."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits one dim into several."""

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"


class PixelShuffle(Module):
    """Turns (C r r, H, W) into (C, H r, W r)."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"


class PixelUnshuffle(Module):
    """Undoes PixelShuffle."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_unshuffle(input, self.downscale_factor)

    def extra_repr(self) -> str:
        return f"downscale_factor={self.downscale_factor}"


class Upsample(Module):
    """Resamples to a size, or by a factor."""

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.mode, self.align_corners = size, mode, align_corners
        self.recompute_scale_factor = recompute_scale_factor
        self.scale_factor: Any = None
        if isinstance(scale_factor, (tuple, list)):
            self.scale_factor = tuple(map(float, scale_factor))
        elif scale_factor:
            self.scale_factor = float(scale_factor)

    def forward(self, input: Tensor) -> Tensor:
        options = self.mode, self.align_corners, self.recompute_scale_factor
        return F.interpolate(input, self.size, self.scale_factor, *options)

    def extra_repr(self) -> str:
        name = "size" if self.scale_factor is None else "scale_factor"
        return f"{name}={getattr(self, name)!r}, mode={self.mode!r}"


class _Pad(Module):
    _DIMS: int
    _MODE = "constant"

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = per_dim(padding, 2 * self._DIMS)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._MODE, vars(self).get("value"))

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class ZeroPad1d(_Pad):
    """Pads the last dim with zeros."""

    _DIMS = 1


class ZeroPad2d(_Pad):
    """Pads the last two dims with zeros."""

    _DIMS = 2


class ConstantPad1d(_ConstantPad):
    """Pads the last dim with a value."""

    _DIMS = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two dims with a value."""

    _DIMS = 2


class ReflectionPad1d(_Pad):
    """Pads the last dim with a mirror image."""

    _DIMS = 1
    _MODE = "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two dims with a mirror image."""

    _DIMS = 2
    _MODE = "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last dim by repeating the edge."""

    _DIMS = 1
    _MODE = "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two dims by repeating the edge."""

    _DIMS = 2
    _MODE = "replicate"
