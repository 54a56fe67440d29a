"""PyTorch's small conveniences, each a call or two of the engine."""

import os

from stridewise import _core
from stridewise._core import Generator, Tensor, default_generator, dtype

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = [
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "get_default_dtype",
    "inference_mode",
    "initial_seed",
    "is_storage",
    "is_tensor",
    "manual_seed",
    "no_grad",
    "seed",
]


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Stridewise tensor."""
    return isinstance(obj, Tensor)


def is_storage(obj: object) -> bool:
    """Whether `obj` is a Stridewise storage."""
    return isinstance(obj, _core.TypedStorage | _core.UntypedStorage)


class no_grad:
    """A context and a decorator that do nothing, since there is no autograd to turn off."""

    def __new__(cls, function: "Any" = None, /, **options: bool) -> "Any":
        return function if callable(function) else super().__new__(cls)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass

    def __call__(self, function: "Callable[..., Any]") -> "Callable[..., Any]":
        return function


class inference_mode(no_grad):
    """The same as no_grad."""


def get_default_dtype() -> dtype:
    """float32, which Python's floats become."""
    return _core.float32


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, and return it. Its numbers are not PyTorch's."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seed the default generator from the system, and return the seed."""
    return manual_seed(int.from_bytes(os.urandom(8))).initial_seed()


def initial_seed() -> int:
    """The seed of the default generator."""
    return default_generator.initial_seed()


class _TypedConstructor:
    """A legacy constructor such as LongTensor, which takes sizes or data."""

    def __init__(self, dtype: dtype) -> None:
        self.dtype = dtype

    def __call__(self, *arguments: object) -> Tensor:
        return _core.empty(0, dtype=self.dtype).new(*arguments)

    def __instancecheck__(self, obj: object) -> bool:
        return isinstance(obj, Tensor) and obj.dtype is self.dtype


BoolTensor = _TypedConstructor(_core.bool)
ByteTensor = _TypedConstructor(_core.uint8)
CharTensor = _TypedConstructor(_core.int8)
ShortTensor = _TypedConstructor(_core.int16)
IntTensor = _TypedConstructor(_core.int32)
LongTensor = _TypedConstructor(_core.int64)
HalfTensor = _TypedConstructor(_core.float16)
FloatTensor = _TypedConstructor(_core.float32)
DoubleTensor = _TypedConstructor(_core.float64)

_TYPE_NAMES = {
    **{f"torch.{k}": v.dtype for k, v in globals().items() if isinstance(v, _TypedConstructor)},
    "torch.BFloat16Tensor": _core.bfloat16,
    "torch.ComplexFloatTensor": _core.complex64,
    "torch.ComplexDoubleTensor": _core.complex128,
    "torch.UInt16Tensor": _core.uint16,
    "torch.UInt32Tensor": _core.uint32,
    "torch.UInt64Tensor": _core.uint64,
    "torch.Float8_e4m3fnTensor": _core.float8_e4m3fn,
    "torch.Float8_e5m2Tensor": _core.float8_e5m2,
}


def _type(self: Tensor, dtype: "Any" = None, non_blocking: bool = False) -> Tensor | str:
    """The type's name, such as "torch.FloatTensor"; or to() a dtype or such a type."""
    if dtype is None:
        name = next(name for name, known in _TYPE_NAMES.items() if known is self.dtype)
        return name.replace(".", ".meta.") if self.is_meta else name
    if isinstance(dtype, str):
        if dtype not in _TYPE_NAMES:
            raise ValueError(f"{dtype!r} is not a type such as 'torch.FloatTensor'")
        dtype = _TYPE_NAMES[dtype]
    elif dtype is Tensor:
        dtype = get_default_dtype()
    elif isinstance(dtype, _TypedConstructor):
        dtype = dtype.dtype
    return self.to(dtype=dtype, non_blocking=non_blocking)


Tensor.type = _type  # type: ignore[method-assign]
