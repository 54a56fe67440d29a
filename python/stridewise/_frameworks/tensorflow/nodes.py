"""One of TensorFlow's ops, read alike whether it ran, was traced or has failed."""

import functools
import keyword
import operator
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any

import numpy
from tensorflow.python.framework import op_def_registry, tensor_util

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import base, events
from stridewise._frameworks.events import Event
from stridewise._frameworks.tensorflow import shadows

_MOST_NUMBERS, _DEEPEST = 64, 16
_ARITHMETIC = {"Mul": operator.mul, "AddV2": operator.add, "Sub": operator.sub}
_ARITHMETIC |= {"FloorDiv": operator.floordiv, "Maximum": max, "Minimum": min}


class Node:
    """`held_by` tells what is known of a tensor. An input of a failed op may be any object."""

    __slots__ = "attrs", "held_by", "inputs", "type"

    def __init__(
        self,
        type: str,
        inputs: Sequence[Any],
        attrs: Callable[[str], Any],
        held_by: Callable[[Any], Any] = shadows.held_by,
    ) -> None:
        self.type, self.inputs, self.attrs, self.held_by = type, inputs, attrs, held_by

    def attr(self, name: str, default: Any = None) -> Any:
        try:
            value = self.attrs(name)
        except ValueError:
            return default
        return default if value is None else value.decode() if type(value) is bytes else value

    def shadow(self, position: int) -> Shadow | None:
        value = self.inputs[position]
        if (tensor := shadows.carrier_of(value)) is None:
            return base.shadow_of(value)
        known = self.held_by(tensor)
        if known is None and _core._recorded_site()[0] and (shape := shadows.shape_of(tensor)):
            known = events.dense(events.UNWATCHED, Event.CREATE, shape, shadows.dtype_of(tensor))
            shadows.assign(tensor, known)
        return known if type(known) is Shadow else shadows.stand_in(tensor)

    def shadows(self, start: int = 0, end: int | None = None) -> list[Shadow | None]:
        return [self.shadow(position) for position in range(len(self.inputs))[start:end]]

    def numbers(self, position: int, depth: int = 0) -> Any:
        """The value of an input that is an integer or a short list of them; None if not known."""
        value = self.inputs[position]
        if isinstance(value, (list, tuple)):
            items = Node("Pack", value, lambda _: None, self.held_by)
            return [_or_unknown(items.numbers(k, depth + 1)) for k in range(len(value))]
        if (tensor := shadows.carrier_of(value)) is None:
            is_integral = isinstance(value, (int, numpy.integer, numpy.ndarray))
            return _listed(numpy.asarray(value)) if is_integral else None
        if not tensor.dtype.is_integer or depth > _DEEPEST:
            return None
        if shadows.is_eager(tensor):
            return _listed(tensor._numpy()) if tensor._num_elements() <= _MOST_NUMBERS else None
        return _computed(traced(tensor.op, self.held_by), tensor, depth + 1)


def _listed(array: Any) -> Any:
    return array.tolist() if array.dtype.kind in "iu" and array.size <= _MOST_NUMBERS else None


def _or_unknown(number: Any) -> Any:
    return events.unknown_size() if number is None else number


def is_known(numbers: Any) -> bool:
    items = numbers if isinstance(numbers, list) else [numbers]
    return all(type(item) is int and not events.is_unknown(item) for item in items)


def subscript(node: Node, depth: int = 0) -> tuple[Any, ...]:
    """The index that StridedSlice stands for. A bound that is not known is a large number."""
    count = (node.inputs[1].shape[0] if hasattr(node.inputs[1], "shape") else 0) or 0
    bounds = (node.numbers(k, depth) or [events.unknown_size()] * count for k in (1, 2, 3))
    names = "begin", "end", "ellipsis", "new_axis", "shrink_axis"
    masks = [node.attr(f"{name}_mask", 0) for name in names]
    items: list[Any] = []
    for k, (start, stop, step) in enumerate(zip(*bounds, strict=False)):
        no_start, no_stop, is_ellipsis, is_new, is_single = (mask >> k & 1 for mask in masks)
        if is_ellipsis or is_new or is_single:
            items.append(... if is_ellipsis else None if is_new else start)
        else:
            step = None if step == 1 else step
            items.append(slice(None if no_start else start, None if no_stop else stop, step))
    return tuple(items)


def _computed(node: Node, tensor: Any, depth: int) -> Any:
    """Works out the arithmetic on shapes that a graph leaves until it runs."""
    if node.type == "Const":
        is_short = tensor.shape.num_elements() <= _MOST_NUMBERS
        return _listed(tensor_util.MakeNdarray(node.attr("value"))) if is_short else None
    if node.type == "Shape":
        return None if (shadow := node.shadow(0)) is None else list(shadow.shape)
    if node.type not in (*_ARITHMETIC, "Pack", "ConcatV2", "StridedSlice", "Identity", "Cast"):
        return None
    given = [node.numbers(k, depth) for k in range(len(node.inputs))]
    if node.type == "Pack":
        return list(map(_or_unknown, given))
    if None in given:
        return None
    if node.type == "ConcatV2":
        return [number for part in given[:-1] for number in part]
    if node.type == "StridedSlice":
        index = subscript(node, depth)
        is_plain = len(index) == 1 and index[0] not in (None, ...) and all(map(is_known, given[1:]))
        return given[0][index[0]] if is_plain else None
    if node.type not in _ARITHMETIC:
        return given[0]
    is_exact = is_known(given) or (node.type == "Mul" and list not in map(type, given))
    is_defined = node.type != "FloorDiv" or given[1] != 0
    return _ARITHMETIC[node.type](*given) if is_exact and is_defined else None


def traced(op: Any, held_by: Callable[[Any], Any] = shadows.held_by) -> Node:
    return Node(op.type, op.inputs, op.get_attr, held_by)


def executed(name: str, inputs: Sequence[Any], attrs: Sequence[Any] | None) -> Node:
    """`attrs` has names and values in turn."""

    def attr(wanted: str) -> Any:
        names = (attrs or ())[::2]
        return attrs[2 * names.index(wanted) + 1] if attrs and wanted in names else None

    return Node(name, inputs, attr)


@functools.cache
def _definitions(constants: tuple[str, ...]) -> Any:
    return next(filter(None, map(op_def_registry.get, constants)), None)


def attempted(frame: FrameType) -> Node | None:
    """The op that the frame was making, if it is one of TensorFlow's generated wrappers."""
    module = str(frame.f_globals.get("__name__"))
    if not module.startswith("tensorflow.") or ".gen_" not in module:
        return None
    texts = (each for each in frame.f_code.co_consts if type(each) is str and each.isidentifier())
    if not (definition := _definitions(tuple(texts))):
        return None
    given: Mapping[str, Any] = dict(frame.f_locals)
    inputs: list[Any] = []
    for parameter in definition.input_arg:
        value = given.get(parameter.name + "_" * keyword.iskeyword(parameter.name))
        is_list = (parameter.number_attr or parameter.type_list_attr) and type(value) in (
            list,
            tuple,
        )
        inputs += value if is_list and value else [value]
    return Node(definition.name, inputs, given.get)
