"""The shadow of each array. The taps hold it for as long as the array lives.

A shadow's storage stands for the memory of the array's *owner*, which is the last array on the way
through `base`. Nothing here runs a subclass's code.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import base, events, layouts, taps
from stridewise._frameworks.events import Event
from stridewise.errors import StridewiseError

_BASE = vars(numpy.ndarray)["base"].__get__
_BY_SIZE = {2: _core.int16, 4: _core.int32, 8: _core.int64, 16: _core.complex128}


class Layout(NamedTuple):
    """The last fields of an sw_event."""

    shape: tuple[int, ...]
    strides: Sequence[int]
    offset: int
    dtype: _core.dtype
    nbytes: int


def is_array(value: object) -> bool:
    return issubclass(type(value), numpy.ndarray)


def plain(array: Any) -> Any:
    return array if type(array) is numpy.ndarray else numpy.ndarray.view(array, numpy.ndarray)


@functools.lru_cache(maxsize=256)
def dtype_of(dtype: Any) -> _core.dtype:
    """One that the engine lacks, such as a string's, is given any of its size."""
    return events.DTYPES.get(dtype.name) or _BY_SIZE.get(dtype.itemsize, _core.uint8)


def owner_of(array: Any) -> Any:
    """as_strided puts an object of its own between a view and its array."""
    while (inner := _BASE(array)) is not None:
        inner = vars(inner).get("base") if type(inner).__name__ == "DummyArray" else inner
        if not is_array(inner):
            break
        array = inner
    return array


def strides_of(array: Any) -> list[int]:
    size = array.itemsize or 1
    return [stride // size for stride in array.strides]


def _layout(array: Any) -> Layout:
    """The array may reach past its owner, as as_strided allows."""
    owner, array = owner_of(array), plain(array)
    dtype, size = dtype_of(array.dtype), array.itemsize or 1
    if owner is array:
        return Layout(array.shape, strides_of(array), 0, dtype, array.size * dtype.itemsize)
    offset, nbytes = layouts.place_in(plain(owner), array)
    return Layout(array.shape, strides_of(array), offset, dtype, nbytes // size * dtype.itemsize)


def fits(shadow: Shadow, array: Any) -> bool:
    array = plain(array)
    if shadow.shape != array.shape or shadow.dtype is not dtype_of(array.dtype):
        return False
    pairs = zip(array.shape, shadow.stride(), strides_of(array), strict=True)
    return not array.size or all(size == 1 or ours == theirs for size, ours, theirs in pairs)


def file(array: Any, shadow: Shadow) -> Shadow:
    """An owner that the program never sees is filed too, for the views that no tap sees made."""
    taps.file(array, shadow)
    if (owner := owner_of(array)) is not array and taps.filed(owner) is None:
        taps.file(owner, shadow)
    return shadow


def record(
    array: Any,
    spelling: str,
    kind: Event = Event.CREATE,
    inputs: Sequence[Shadow] = (),
    dims: Sequence[int] = (),
    axes: str | None = None,
) -> Shadow | None:
    try:
        shadow = _core._event(spelling, kind, inputs, list(dims), *_layout(array), "", (), axes)
    except StridewiseError:  # Its strides are not whole elements, as in a field of a record.
        kind, array_ = Event.COMPUTE if kind is Event.VIEW else kind, plain(array)
        made = events.dense(spelling, kind, array_.shape, dtype_of(array_.dtype), inputs)
        if made is not None:
            taps.file(array, made)
        return made
    return file(array, shadow)


def _is_row(array: Any, whole: Any) -> bool:
    if type(whole) is not numpy.ndarray or whole.ndim != array.ndim + 1 or not len(whole):
        return False
    is_related = whole is array.base or whole.base is array.base
    return is_related and whole.shape[1:] == array.shape and whole.strides[1:] == array.strides


def _row(array: Any) -> Shadow | None:
    """A loop takes rows with no tap, from the array's base or from another view of that."""
    if type(array) is not numpy.ndarray or array.base is None:
        return None
    wholes = [array.base] if _is_row(array, array.base) else taps.arrays()
    shadows = (taps.filed(whole) for whole in wholes if _is_row(array, whole))
    row = next((x[0] for x in shadows if x is not None and x.dim() > array.ndim and len(x)), None)
    return row if row is not None and fits(row, array) else None


def adopt(array: Any, spelling: str = events.UNWATCHED) -> Shadow | None:
    """The shadow of an array that no known call has made from its arguments."""
    owner = owner_of(array)
    if (whole := taps.filed(owner)) is not None:
        if spelling == events.UNWATCHED and (row := _row(array)) is not None:
            return file(array, row)
        return record(array, spelling, Event.VIEW, [whole])
    lender = _BASE(owner)
    lent = base.shadow_of(lender) if hasattr(type(lender), "__array__") else None
    if lent is not None and lent.shape == plain(array).shape:  # A tensor's numpy() made it.
        return record(array, spelling, Event.ELEMENTWISE, [lent])
    return record(array, spelling)


def of(array: Any) -> Shadow | None:
    """The array's shadow, which is made at the site being recorded if there is none."""
    shadow = taps.filed(array)
    is_current = shadow is not None and shadow.shape == plain(array).shape
    return shadow if is_current else adopt(array)


def of_operand(value: Any) -> Shadow | None:
    """The same for any argument of a call. The taps give a large temporary as its shadow."""
    kind = type(value)
    if issubclass(kind, numpy.ndarray):
        return of(value)
    is_foreign = hasattr(kind, "__array__") and not issubclass(kind, numpy.generic)
    return base.shadow_of(value) if is_foreign or kind is Shadow else None


def shadow_of(value: Any) -> Shadow | None:
    """An array that no tap has seen gets a stand-in, unless a tensor's `numpy()` returned it."""
    if not is_array(value):
        return None
    array, lender = plain(value), _BASE(value)
    shadow = taps.filed(value)
    if shadow is None and not is_array(lender):
        shadow = base.shadow_of(lender)
    if shadow is not None and shadow.shape == array.shape:
        return shadow
    return events.stand_in(array.shape, dtype_of(array.dtype))
