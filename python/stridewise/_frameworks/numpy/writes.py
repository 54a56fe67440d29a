"""The calls that change an array's values or its layout in place."""

import contextlib
from collections.abc import Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import events
from stridewise._frameworks.arrays import Call, indices, results
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.events import Event, Write
from stridewise._frameworks.numpy import shadows
from stridewise._frameworks.numpy.results import arrays_in, replayed
from stridewise._frameworks.taps import Kind, Operation
from stridewise.errors import StridewiseError

# These write to their first argument. So do those in _METHODS, but only as methods.
_FUNCTIONS = names("copyto put put_along_axis putmask place fill_diagonal shuffle at")
_METHODS = names("fill sort partition put itemset")


def _write(spelling: str, target: Shadow, sources: Sequence[Shadow], kind: Write) -> None:
    """NumPy first copies a source that overlaps the target, so such a source does no harm."""
    storage = target.untyped_storage()
    others = [each for each in sources if each.untyped_storage() is not storage]
    _core._write(spelling, target, others, kind, False)


def _kind(sources: Sequence[Shadow]) -> Write:
    return Write.ELEMENTS if any(each.dim() for each in sources) else Write.FILL


def _is_same_part(a: Shadow, b: Shadow) -> bool:
    """Offsets are not compared, since the taps reuse a shadow for the parts that a loop takes."""
    is_alike = a.shape == b.shape and a.stride() == b.stride()
    return is_alike and a.untyped_storage() is b.untyped_storage()


def _assign(call: Call) -> None:
    target, index, value = call.args
    kind = Write.SOME
    if indices.is_basic(index) and not isinstance(value, (list, tuple)):
        with contextlib.suppress(StridewiseError):
            target, kind = target[indices.forwards(target, index)], _kind(call.inputs[1:])
    # An update such as x[i] += 1 ends by assigning the part to itself.
    if not (isinstance(value, Shadow) and _is_same_part(target, value)):
        _write(call.spelling, target, call.inputs[1:], kind)


def _update(op: Operation, call: Call) -> None:
    target, *sources = call.inputs
    spelling = f"... {op.name} ..."
    _write(spelling, target, sources, Write.SOME if op.name == "@=" else _kind(sources))
    if sources and op.name != "@=":
        _core._axes(spelling, call.inputs, events.ELEMENTWISE)


def changes_layout(op: Operation) -> bool:
    if op.kind is Kind.SET_ATTRIBUTE:
        return op.name in ("shape", "strides", "dtype") and shadows.is_array(op.operands[0])
    return op.kind is Kind.METHOD and op.name == "resize"


def record_layout(op: Operation, before: Shadow) -> None:
    array, spelling = op.operands[0], "resize(...)" if op.name == "resize" else f"{op.name} = ..."
    if op.name == "shape":
        shape = shadows.plain(array).shape
        reshape = Call("reshape", [before, shape], {"copy": False}, shadows.of_operand)
        reshape.spelling = spelling
        if (view := replayed(op, reshape, shape)) is not None:
            shadows.file(array, view)
            return
    shadows.record(array, spelling, Event.COMPUTE if op.name == "resize" else Event.VIEW, [before])


def _outputs(op: Operation, call: Call) -> list[Any]:
    """A ufunc also takes its outputs by position."""
    inputs = getattr(op.function, "nin", None) if type(op.function).__name__ == "ufunc" else None
    given = [op.keywords.get("out"), *op.operands[inputs:]] if inputs else op.keywords.get("out")
    return arrays_in(given) if call.name else []


def record(op: Operation, call: Call) -> bool:
    """Returns whether the call was a write."""
    if outputs := _outputs(op, call):
        for target in (each for each in map(shadows.of, outputs) if each is not None):
            is_elementwise = call.name in results.BROADCASTING
            _write(
                call.spelling, target, call.inputs, Write.ELEMENTS if is_elementwise else Write.SOME
            )
        return True
    if not op.operands or not shadows.is_array(op.operands[0]) or not call.inputs:
        return False
    if op.kind is Kind.SET_ITEM:
        _assign(call)
    elif op.kind is Kind.AUGMENTED and op.result is op.operands[0]:
        _update(op, call)
    elif op.name == "flat" and (op.is_discarded or op.kind is Kind.SET_ATTRIBUTE):
        _write("flat[...] = ...", call.inputs[0], call.inputs[1:], Write.SOME)
    elif call.name == "nan_to_num" and op.result is op.operands[0]:
        _write(call.spelling, call.inputs[0], (), Write.SOME)
    elif call.name in (_METHODS if op.kind is Kind.METHOD else _FUNCTIONS):
        is_fill = call.name not in ("sort", "partition", "shuffle") and len(call.inputs) == 1
        _write(
            call.spelling, call.inputs[0], call.inputs[1:], Write.FILL if is_fill else Write.SOME
        )
    else:
        return False
    return True
