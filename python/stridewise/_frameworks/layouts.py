"""Reading the layout of any library's tensor, and nothing of its values."""

from __future__ import annotations

from stridewise import _core
from stridewise._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_array(obj: object) -> bool:
    """Whether `meta_twin` takes the object."""
    return hasattr(obj, "untyped_storage") or hasattr(obj, "__array_finalize__")


def meta_twin(x: Any) -> Tensor:
    """A meta tensor with the layout of a Stridewise or PyTorch tensor, or of a NumPy array."""
    if isinstance(x, Tensor):
        return _core._meta_twin(x)
    from stridewise._frameworks import releases  # It would slow `import stridewise`.

    releases.require_for(type(x))
    if not is_array(x) or isinstance(x, type):
        raise TypeError(f"expected a tensor or a NumPy array, not {type(x).__name__}")
    return _of_pytorch(x) if hasattr(x, "untyped_storage") else _of_numpy(x)


def dtype_name(dtype: object) -> str:
    """The name, such as "float32", of a dtype of Stridewise's or PyTorch's."""
    return str(dtype).removeprefix("torch.")


def _dtype_called(name: str) -> _core.dtype:
    found = getattr(_core, name, None)
    if not isinstance(found, _core.dtype):
        raise TypeError(f"Stridewise has no dtype {name}")
    return found


def _of_pytorch(x: Any) -> Tensor:
    if str(x.layout) != "torch.strided" or x.is_nested:
        raise TypeError("a sparse or nested tensor has no strides to explain")
    dtype = _dtype_called(dtype_name(x.dtype))
    nbytes = x.untyped_storage().nbytes()
    return _core._from_layout(tuple(x.shape), x.stride(), x.storage_offset(), nbytes, dtype)


def _byte_range(array: Any) -> tuple[int, int]:
    low = high = array.__array_interface__["data"][0]
    for size, stride in zip(array.shape, array.strides, strict=True):
        low += min((size - 1) * stride, 0)
        high += max((size - 1) * stride, 0)
    return (low, high + array.itemsize) if array.size else (low, low)


def place_in(owner: Any, array: Any) -> tuple[int, int]:
    """The offset of a NumPy array in elements, and the bytes of the memory that it shares with
    `owner`. It may reach past the owner, as as_strided allows."""
    first, size = array.__array_interface__["data"][0], array.itemsize or 1
    lows, highs = zip(_byte_range(owner), _byte_range(array), strict=True)
    offset = (first - min(lows)) // size
    return offset, offset * size + max(highs) - first


def _of_numpy(array: Any) -> Tensor:
    """The storage is the memory of the array that this one is a view of."""
    dtype = _dtype_called(array.dtype.name)
    owner, size = array, array.itemsize
    while hasattr(owner.base, "__array_finalize__"):
        owner = owner.base
    if any(stride % size for stride in array.strides):
        raise ValueError(f"the strides {array.strides} are not whole {size}-byte elements")
    strides = [stride // size for stride in array.strides]
    return _core._from_layout(array.shape, strides, *place_in(owner, array), dtype)
