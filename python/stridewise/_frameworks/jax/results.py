"""Giving shadows to the arrays that a call returns."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import arrays, events
from stridewise._frameworks.arrays import Call, views
from stridewise._frameworks.arrays.calls import integers, names
from stridewise._frameworks.events import Event
from stridewise._frameworks.jax import operations, shadows, transforms
from stridewise._frameworks.taps import Kind, Operation

CONTROL_FLOW = names("scan map fori_loop while_loop cond switch associative_scan")
LOSSES = names(
    """l2_loss squared_error huber_loss log_cosh sigmoid_binary_cross_entropy sigmoid_focal_loss
    hinge_loss"""
)
"""Those of Optax that compare two arrays entry by entry."""
CONVOLUTIONS = names("conv conv_general_dilated conv_with_general_padding conv_transpose")


def contraction(call: Call) -> str | None:
    """The equation of a dot_general."""
    match call.inputs, call.argument(2, "dimension_numbers"):
        case [a, b], [[summed_a, summed_b], [batch_a, batch_b]]:
            pairs = [integers(each) for each in (summed_a, summed_b, batch_a, batch_b)]
        case _:
            return None
    letters = "abcdefghijklmnopqrstuvwxyz"
    left, right = list(letters[: a.dim()]), list(letters[a.dim() : a.dim() + b.dim()])
    try:
        ours, theirs = pairs[0] + pairs[2], pairs[1] + pairs[3]  # type: ignore[operator]
        for i, j in zip(ours, theirs, strict=True):
            right[j] = left[i]
    except (TypeError, IndexError, ValueError):
        return None
    result = [left[i] for i in pairs[2] or ()] + [
        x for x in left + right if (x in left) != (x in right)
    ]
    return f"{''.join(left)},{''.join(right)}->{''.join(result)}"


def _is_key(x: Shadow) -> bool:
    return not x.dim() or (x.dtype is events.DTYPES.get("uint32", _core.int32) and x.shape == (2,))


def _record_one(op: Operation, call: Call, array: Any) -> None:
    shape = shadows.shape_of(array)
    is_random = op.kind is Kind.CALL and operations.origin_of(op.function)[0] == "jax.random"
    if is_random and call.name not in ("permutation", "categorical", "choice"):
        # The key is no source of sizes, and nor is a parameter of the distribution.
        alike = [x for x in call.inputs[1:] if x.shape == shape]
        shadows.record(array, call.spelling, Event.COMPUTE if alike else Event.CREATE, alike[:1])
    elif call.name == "setitem":
        shadows.record(array, call.spelling, Event.COMPUTE, call.inputs[:1])
    elif call.name in LOSSES and len(call.inputs) == 2:
        shadows.record(array, call.spelling, Event.LOSS, call.inputs)
    else:
        if is_random or not call.name:
            call.inputs = [x for x in call.inputs if not _is_key(x)]
        if call.name == "dot_general" and (equation := contraction(call)):
            call.name, call.args = "einsum", [equation, *call.inputs]
        is_spelt = views.is_view(call) and views.is_spelt_alike(call)
        _core._record_at(*op.site, "" if is_spelt or not views.is_view(call) else call.spelling)
        with shadows.making(array):
            shadows.file(array, arrays.result(call, shape, shadows.dtype_of(array)))
        _core._record_at(*op.site)


def _take_after_arguments(spelling: str, given: Sequence[Any], made: Sequence[Any]) -> None:
    """Gradients, updates and new states are pytrees like some of the arguments."""
    alike: dict[tuple[int, ...], deque[Shadow]] = defaultdict(deque)
    for shadow in map(shadows.known, given):
        if shadow is not None and shadow.dim():
            alike[tuple(shadow.shape)].append(shadow)
    for array in made:
        if (queue := alike[shadows.shape_of(array)]) and shadows.filed(array) is None:
            shadows.record(array, spelling, Event.COMPUTE, [queue[0]])
            queue.rotate(-1)


def _is_a_write(op: Operation, call: Call) -> bool:
    if call.name == "setitem":
        return op.kind is Kind.CALL and op.name in operations.UPDATES
    return call.name == "sort" and op.kind is Kind.METHOD  # NumPy's sorts in place.


def record(op: Operation, call: Call, given: Sequence[Any]) -> None:
    """`given` has the leaves of the operands."""
    made = shadows.leaves(op.result)
    if op.kind is Kind.CALL and (not call.name or call.name in CONTROL_FLOW):
        returns = transforms.take_fresh(op.site)[::-1]
        if not returns:
            # An earlier trace tells of an earlier call's arguments, so this call's come first.
            _take_after_arguments(call.spelling, given, [*filter(shadows.is_array, made)])
            functions = [*op.operands, *op.keywords.values()] if call.name else [op.function]
            returns = transforms.earlier(op.site, functions)
        transforms.pass_out(call.spelling, returns, made)
        _take_after_arguments(call.spelling, given, [*filter(shadows.is_array, made)])
    for array in made:
        if shadows.is_array(array) and shadows.filed(array) is None:
            _record_one(op, call, array)
    if op.is_discarded and _is_a_write(op, call) and call.inputs:
        _core._write(call.spelling, call.inputs[0], (), 3, False)
