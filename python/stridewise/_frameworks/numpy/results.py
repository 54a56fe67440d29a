"""Giving shadows to the arrays that a call returns, and entering its copies in the ledger."""

import itertools
from typing import Any

import numpy

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._doctor.guard import is_forbidden_copy
from stridewise._frameworks import events, taps
from stridewise._frameworks.arrays import Call, results, views
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.events import ASKED_FOR, Event, Timing
from stridewise._frameworks.numpy import shadows
from stridewise._frameworks.taps import Operation
from stridewise.errors import StridewiseError

_MOST_PIECES = 64
# These return their argument if it will do. The value is why else they copy, if not for the dtype.
_CONVERSIONS = {
    **dict.fromkeys(names("asarray asanyarray asfortranarray require"), "the order changes"),
    "ascontiguousarray": "the array is not contiguous",
}
# A write to what these return may be meant for another framework's variable.
_EXPORTS = names("numpy get_weights")
_NOT_ADJACENT = "the dims to merge are not adjacent in memory"  # These are the engine's words.
_COPIES = names("copy array astype")


def arrays_in(value: Any, depth: int = 3, most: int | None = _MOST_PIECES) -> list[Any]:
    """The value if it is an array, or those among the `most` first items of each container."""
    if shadows.is_array(value):
        return [value]
    kind: Any = next((each for each in (list, tuple, dict) if issubclass(type(value), each)), None)
    if not depth or not kind:
        return []
    items = list(
        itertools.islice(dict.values(value) if kind is dict else kind.__iter__(value), most)
    )
    is_numbers = len(items) > _MOST_PIECES and type(items[0]) in (int, float)
    return [] if is_numbers else [x for item in items for x in arrays_in(item, depth - 1, most)]


def replayed(op: Operation, call: Call, shape: views.Shape) -> Shadow | None:
    _core._record_at(*op.site, "" if views.is_spelt_alike(call) else call.spelling)
    try:
        view = views.replay(call, shape)
    except StridewiseError as error:
        if is_forbidden_copy(error):
            raise
        return None
    finally:
        _core._record_at(*op.site)
    return view if view is not None and view.shape == tuple(shape) else None


def _rearranged(op: Operation, call: Call, array: Any) -> bool:
    """Records a call that the engine can repeat. NumPy may have reversed an axis besides, or have
    copied where the engine needs no copy."""
    first, real = op.operands[0] if op.operands else None, shadows.plain(array)
    if not shadows.is_array(first) or (view := replayed(op, call, real.shape)) is None:
        return False
    is_view = shadows.owner_of(array) is shadows.owner_of(first)
    is_ours = view.untyped_storage() is call.args[0].untyped_storage()
    if not is_ours:
        _core._copied(call.spelling, view.nbytes, _NOT_ADJACENT, True, True)
    if is_view == is_ours and shadows.fits(view, array):
        shadows.file(array, view)
    elif is_view:
        shadows.record(array, call.spelling, Event.VIEW, [view if is_ours else call.args[0]])
    else:
        is_asked_for = call.name not in views.REGROUPINGS or call.kwargs.get("copy") is True
        kind = Event.ELEMENTWISE if is_asked_for or call.name == "reshape" else Event.GATHER
        shadows.record(array, call.spelling, kind, [view])
        if is_ours:
            is_hidden = call.name == "ravel"
            reason = "the array is not contiguous" if is_hidden else ASKED_FOR
            _core._copied(call.spelling, real.nbytes, reason, is_hidden)
    return True


def _copied(call: Call, array: Any) -> None:
    source, real = call.args[0], shadows.plain(array)
    converts = source.dtype is not shadows.dtype_of(real.dtype)
    is_hidden = call.name in _CONVERSIONS
    reason = "the dtype changes" if converts else _CONVERSIONS.get(call.name, ASKED_FOR)
    kind = Event.COPY if is_hidden or (converts and call.name == "astype") else Event.ELEMENTWISE
    shadows.record(array, call.spelling, kind, [source])
    if is_hidden:
        made = shadows.dtype_of(real.dtype), _core.contiguous_format
        _core._copied_from(call.spelling, real.nbytes, reason, source, *made, Timing.BY_CALL, 0.0)
    else:
        _core._copied(call.spelling, real.nbytes, reason, False)


def _cut_and_moved(x: Shadow, view: Any) -> Shadow:
    """The strides of a view such as rot90's, or a piece of a split, show where its axes were."""
    own, new = [abs(n) for n in x.stride()], [abs(n) for n in shadows.strides_of(view)]
    if sorted(own) != sorted(new) or x.element_size() != view.itemsize:
        return x
    order = list(range(x.dim())) if own == new else [own.index(stride) for stride in new]
    if len(set(order)) < x.dim() or any(map(int.__gt__, view.shape, map(x.size, order))):
        return x
    x = x if own == new else x.permute(order)
    for dim, size in enumerate(view.shape):
        x = x if x.size(dim) == size else x.narrow(dim, 0, size)
    return x


def _viewed(op: Operation, call: Call, array: Any) -> bool:
    """Records a result that lies in the memory of an array that is known."""
    owner = shadows.owner_of(array)
    given = arrays_in([*op.operands, *op.keywords.values()])
    source = next((each for each in given if shadows.owner_of(each) is owner), None)
    if source is None:
        return owner is not array and taps.filed(owner) is not None and _adopted(call, array)
    if (whole := shadows.of(source)) is None:
        return False
    _core._record_at(*op.site, call.spelling)
    like = _cut_and_moved(whole, shadows.plain(array))
    _core._record_at(*op.site)
    if like is not whole and shadows.fits(like, array):
        return shadows.file(array, like) is like
    return shadows.record(array, call.spelling, Event.VIEW, [like]) is not None


def _adopted(call: Call, array: Any) -> bool:
    return shadows.adopt(array, call.spelling) is not None


def _record(op: Operation, call: Call, array: Any) -> bool:
    """Returns whether the array is a view, whose making has read nothing."""
    if views.is_view(call) and _rearranged(op, call, array):
        return True
    is_operator = op.kind is taps.Kind.OPERATOR
    if not is_operator and (known := taps.filed(array)) is not None and shadows.fits(known, array):
        return False
    if not is_operator and _viewed(op, call, array):
        return call.name in ("view", "as_strided", "real", "imag", "getitem", "flip")
    shape, first = shadows.plain(array).shape, call.args[0] if call.args else None
    is_copy = call.name in _CONVERSIONS or call.name in _COPIES
    if is_copy and isinstance(first, Shadow) and first.shape == shape:
        _copied(call, array)
    elif op.name in _EXPORTS and type(array) is numpy.ndarray and array.base is None:
        source = first if isinstance(first, Shadow) and first.shape == shape else None
        source = events.stand_in(shape, shadows.dtype_of(array.dtype)) if source is None else source
        shadows.record(array, call.spelling, Event.GATHER, [source])
    elif not call.inputs:
        _adopted(call, array)
    else:
        kind, inputs, dims, axes = results.describe(call, shape)
        shadows.record(array, call.spelling, kind, inputs, dims, axes)
        if kind is Event.GATHER:
            reason = "the index is a list, a mask or an array"
            _core._copied(call.spelling, shadows.plain(array).nbytes, reason, False)
    return False


def record(op: Operation, call: Call) -> None:
    made = arrays_in(op.result)
    are_views = [_record(op, call, array) for array in made]
    if not made and call.name in results.REDUCTIONS and call.inputs and call.inputs[0].dim() > 1:
        # The result is a scalar, and the engine still judges what was summed up.
        results.result(call, (), call.inputs[0].dtype)
    _core._read(call.inputs[1:] if made and all(are_views) else call.inputs)
    if op.kind is taps.Kind.CALL and not call.name:  # A dict may be saved or printed whole.
        held = arrays_in([op.operands, op.keywords], depth=5, most=None)
        _core._read([shadow for shadow in map(taps.filed, held) if shadow is not None])
