"""PyTorch's small conveniences, each a call or two of the engine."""

import os

from stridewise import _core
from stridewise._core import Generator, Size, Tensor, default_generator, dtype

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
    "initial_seed",
    "is_tensor",
    "manual_seed",
    "seed",
]


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Stridewise tensor."""
    return isinstance(obj, Tensor)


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
        if len(arguments) == 1 and not isinstance(arguments[0], int | Size):
            return _core.tensor(arguments[0], dtype=self.dtype)
        return _core.empty(Tensor(*arguments).shape, dtype=self.dtype)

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
