"""Giving shadows to the arrays that a call returns."""

import contextlib
import dis
import functools
import itertools
import string
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.sites import Site
from stridewise._frameworks import arrays, events
from stridewise._frameworks.arrays import Call, views
from stridewise._frameworks.arrays.calls import integers, names
from stridewise._frameworks.events import Event, Write
from stridewise._frameworks.jax import operations, returns, shadows
from stridewise._frameworks.taps import Kind, Operation

_CONTROL_FLOW = names("scan map fori_loop while_loop cond switch associative_scan")
LOSSES = names(
    """l2_loss squared_error huber_loss log_cosh sigmoid_binary_cross_entropy sigmoid_focal_loss
    hinge_loss"""
)
"""Those of Optax that compare two arrays entry by entry."""
CONVOLUTIONS = names("conv conv_general_dilated conv_with_general_padding conv_transpose")


def spell_as_einsum(call: Call) -> None:
    """Turns a dot_general into the einsum that does the same."""
    match call.name, call.inputs, call.argument(2, "dimension_numbers"):
        case "dot_general", [a, b], [[summed_a, summed_b], [batch_a, batch_b]]:
            lists = [integers(each) or [] for each in (batch_a, summed_a, batch_b, summed_b)]
        case _:
            return
    left, right = list(string.ascii_lowercase[: a.dim()]), list(string.ascii_uppercase[: b.dim()])
    with contextlib.suppress(IndexError, ValueError):
        for i, j in zip(lists[0] + lists[1], lists[2] + lists[3], strict=True):
            right[j] = left[i]
        free = [label for label in left + right if (label in left) != (label in right)]
        terms = "".join(left), "".join(right), "".join([left[i] for i in lists[0]] + free)
        call.name, call.args = "einsum", ["{},{}->{}".format(*terms), a, b]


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
        spell_as_einsum(call)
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


@functools.lru_cache(maxsize=256)
def _is_never_returned(site: Site) -> bool:
    """Whether a function that returns nothing stores the result in a parameter, and leaves it
    there, as if that changed its caller's array."""
    code = site.code
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    store = next((each for each in steps if each.offset > site.offset), steps[-1])
    if store.opname != "STORE_FAST" or store.argval not in code.co_varnames[: code.co_argcount]:
        return False
    first, last, *_ = _core._span_of(code, site.offset)
    loops = any(each.opname == "JUMP_BACKWARD" for each in steps)
    for before, each in itertools.pairwise(steps):
        line = (each.positions and each.positions.lineno) or 0
        is_use = "LOAD_FAST" in each.opname and store.argval in each.argrepr.split(", ")
        is_value = each.opname == "RETURN_VALUE" and before.argrepr != "None"
        if is_value or (is_use and (line > last or (loops and line < first))):
            return False
    return True


def _is_lost(op: Operation, call: Call) -> bool:
    """NumPy's method `sort` works in place."""
    if call.name == "setitem" and op.kind is Kind.CALL:
        return op.is_discarded or _is_never_returned(op.site)
    return op.is_discarded and call.name == "sort" and op.kind is Kind.METHOD


def record(op: Operation, call: Call, given: Sequence[Any], made: Sequence[Any]) -> None:
    """`given` has the leaves of the operands, and `made` those of the result."""
    if op.kind is Kind.CALL and (not call.name or call.name in _CONTROL_FLOW):
        if fresh := returns.take_fresh(op.site):
            returns.pass_out(call.spelling, fresh[::-1], made)
        else:
            functions = [*op.operands, *op.keywords.values()] if call.name else [op.function]
            returns.pass_out(call.spelling, returns.earlier(op.site, functions), made, given)
        _take_after_arguments(call.spelling, given, [*filter(shadows.is_array, made)])
    for array in made:
        if shadows.is_array(array) and shadows.filed(array) is None:
            _record_one(op, call, array)
    if call.inputs and _is_lost(op, call):
        _core._write(call.spelling, call.inputs[0], (), Write.DISCARDED, False)
