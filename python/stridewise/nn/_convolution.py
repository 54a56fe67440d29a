"""Convolutions."""

from collections.abc import Sequence
from typing import Any

from stridewise._core import Tensor
from stridewise.nn import functional as F
from stridewise.nn._weights import Weighted, per_dim

_Sizes = int | Sequence[int]


class _Convolution(Weighted):
    _DIMS: int
    _PADDING_MODES: tuple[str, ...] = "zeros", "reflect", "replicate", "circular"
    transposed = False
    in_channels: int
    out_channels: int
    groups: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes | str = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if groups <= 0:
            raise ValueError(f"groups must be positive, not {groups}")
        super().__init__(in_channels=in_channels, out_channels=out_channels, groups=groups)
        self.kernel_size = per_dim(kernel_size, self._DIMS)
        self.stride, self.dilation = per_dim(stride, self._DIMS), per_dim(dilation, self._DIMS)
        self.padding: Any = padding if isinstance(padding, str) else per_dim(padding, self._DIMS)
        self.output_padding, self.padding_mode = (0,) * self._DIMS, padding_mode
        self._check_options()
        first, second = out_channels, in_channels
        if self.transposed:
            first, second = second, first
        self._add_weight("weight", (first, second // groups, *self.kernel_size), device, dtype)
        self._add_weight("bias", (out_channels,), device, dtype, bias)
        self.reset_parameters()

    def _check_options(self) -> None:
        for name in "in_channels", "out_channels":
            if getattr(self, name) % self.groups:
                sizes = f"{name}={getattr(self, name)} into groups={self.groups}"
                raise ValueError(f"{type(self).__name__} cannot divide {sizes}")
        if self.padding_mode not in self._PADDING_MODES:
            raise ValueError(f"{type(self).__name__} has no padding_mode {self.padding_mode!r}")
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ValueError(f"padding is a size, 'same' or 'valid', not {self.padding!r}")
        if self.padding == "same" and set(self.stride) != {1}:
            raise ValueError(f"padding='same' needs a stride of 1, not {self.stride}")

    def _margins(self) -> list[int]:
        """The padding as `pad` takes it: before and after each dim, the last first."""
        margins = []
        for dim in reversed(range(self._DIMS)):
            if self.padding == "same":
                total = self.dilation[dim] * (self.kernel_size[dim] - 1)
            else:
                total = 0 if self.padding == "valid" else 2 * self.padding[dim]
            margins += [total // 2, total - total // 2]
        return margins

    def _convolve(self, function: Any, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._margins(), self.padding_mode), 0
        options = self.stride, padding, self.dilation, self.groups
        output: Tensor = function(input, self.weight, self.bias, *options)
        return output

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._DIMS, (1,) * self._DIMS
        text = f"{self.in_channels}, {self.out_channels}"
        text += f", kernel_size={self.kernel_size}, stride={self.stride}"
        text += self._changed(dict(padding=zeros, dilation=ones, output_padding=zeros, groups=1))
        text += ", bias=False" if self.bias is None else ""
        return text + self._changed({"padding_mode": "zeros"})


class Conv1d(_Convolution):
    """A convolution over (N, C, L) or (C, L)."""

    _DIMS = 1

    def forward(self, input: Tensor) -> Tensor:
        return self._convolve(F.conv1d, input)


class Conv2d(_Convolution):
    """A convolution over (N, C, H, W) or (C, H, W)."""

    _DIMS = 2

    def forward(self, input: Tensor) -> Tensor:
        return self._convolve(F.conv2d, input)


class _Transposed(_Convolution):
    _PADDING_MODES = ("zeros",)
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options = stride, padding, dilation, groups, bias, padding_mode, device, dtype
        super().__init__(in_channels, out_channels, kernel_size, *options)
        self.output_padding = per_dim(output_padding, self._DIMS)

    def _padding_for(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        if len(output_size) not in (self._DIMS, input.dim()):
            raise ValueError(f"output_size needs {self._DIMS} or {input.dim()} sizes")
        extra = []
        for d in range(-self._DIMS, 0):
            least = (input.size(d) - 1) * self.stride[d] - 2 * self.padding[d]
            least += self.dilation[d] * (self.kernel_size[d] - 1) + 1
            if not least <= output_size[d] < least + self.stride[d]:
                sizes = f"{least} to {least + self.stride[d] - 1}, not {output_size[d]}"
                raise ValueError(f"an input of size {input.size(d)} can give {sizes}")
            extra.append(output_size[d] - least)
        return tuple(extra)

    def _enlarge(self, function: Any, input: Tensor, output_size: Sequence[int] | None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            extra = self._padding_for(input, output_size)
        options = self.stride, self.padding, extra, self.groups, self.dilation
        output: Tensor = function(input, self.weight, self.bias, *options)
        return output


class ConvTranspose1d(_Transposed):
    """The transpose of a convolution, which enlarges (N, C, L) or (C, L)."""

    _DIMS = 1

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return self._enlarge(F.conv_transpose1d, input, output_size)


class ConvTranspose2d(_Transposed):
    """The transpose of a convolution, which enlarges (N, C, H, W) or (C, H, W)."""

    _DIMS = 2

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return self._enlarge(F.conv_transpose2d, input, output_size)
