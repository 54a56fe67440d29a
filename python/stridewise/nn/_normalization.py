"""Batch norm, layer norm and group norm."""

from collections.abc import Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor
from stridewise.nn import _running, init
from stridewise.nn import functional as F
from stridewise.nn._weights import Weighted, per_dim


class _Normalization(Weighted):
    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        for parameter, value in (self.weight, 1), (self.bias, 0):
            if parameter is not None:
                init.constant_(parameter, value)


class _BatchNorm(_Normalization):
    _RANKS: tuple[int, ...]
    num_features: int

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features=num_features)
        self.eps, self.momentum = eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self._add_weight("weight", num_features, device, dtype, affine)
        self._add_weight("bias", num_features, device, dtype, affine and bias)
        for name, shape, kind in (
            ("running_mean", num_features, dtype),
            ("running_var", num_features, dtype),
            ("num_batches_tracked", (), _core.int64),
        ):
            buffer = self._new_tensor(shape, device, kind) if track_running_stats else None
            self.register_buffer(name, buffer)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Set the running mean to 0, and the running variance to 1."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Reset the running statistics, and set the weight to 1 and the bias to 0."""
        self.reset_running_stats()
        super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        _running.check_rank(self, input, self._RANKS)
        uses_batch = self.training or self.running_mean is None
        options = self.weight, self.bias, uses_batch, self.momentum, self.eps
        return F.batch_norm(input, self.running_mean, self.running_var, *options)

    def extra_repr(self) -> str:
        text = f"{self.num_features}, eps={self.eps}, momentum={self.momentum}"
        text += f", affine={self.affine}, bias={self.bias is not None}"
        return f"{text}, track_running_stats={self.track_running_stats}"


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of (N, C) or (N, C, L)."""

    _RANKS = 2, 3


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of (N, C, H, W)."""

    _RANKS = (4,)


class LayerNorm(_Normalization):
    """Normalises over the last dims, which must have the shape given."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = per_dim(normalized_shape, 1)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self._add_weight("weight", self.normalized_shape, device, dtype, elementwise_affine)
        self._add_weight("bias", self.normalized_shape, device, dtype, elementwise_affine and bias)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        text = f"{self.normalized_shape}, eps={self.eps}"
        return f"{text}, elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"


class GroupNorm(_Normalization):
    """Normalises each group of channels of (N, C, ...), one sample at a time."""

    num_groups: int
    num_channels: int

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_groups=num_groups, num_channels=num_channels)
        if num_groups == 0 or num_channels % num_groups:
            raise ValueError(f"{num_channels} channels do not divide into {num_groups} groups")
        self.eps, self.affine = eps, affine
        self._add_weight("weight", num_channels, device, dtype, affine)
        self._add_weight("bias", num_channels, device, dtype, affine and bias)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        text = f"{self.num_groups}, {self.num_channels}, eps={self.eps}"
        return f"{text}, affine={self.affine}, bias={self.bias is not None}"
