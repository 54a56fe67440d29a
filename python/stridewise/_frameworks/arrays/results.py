"""The event that gives the result of a call: its kind, its operands and its pattern of axes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import events
from stridewise._frameworks.arrays import indices, views
from stridewise._frameworks.arrays.calls import Call, integers, names
from stridewise._frameworks.arrays.views import Shape
from stridewise._frameworks.events import Event
from stridewise.errors import StridewiseError

BROADCASTING = names(
    """add subtract multiply divide floor_divide remainder mod fmod divmod power float_power
    maximum minimum fmax fmin hypot arctan2 atan2 logaddexp logaddexp2 copysign heaviside ldexp
    nextafter gcd lcm equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift where clip isclose
    allclose xlogy xlog1py rel_entr kl_div"""
)
_POINTWISE = names(
    """negative positive abs absolute fabs sign sqrt rsqrt cbrt square reciprocal exp exp2 expm1 log
    log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh floor ceil rint round around
    trunc isnan isinf isfinite invert logical_not conj conjugate real imag angle nan_to_num deg2rad
    rad2deg relu gelu silu sigmoid expit softplus erf stop_gradient astype cast copy array asarray
    convert_to_tensor zeros_like ones_like full_like empty_like"""
)
# The value is the position of the argument `axis`.
REDUCTIONS = dict.fromkeys(
    names(
        """sum prod mean average median std var min max amin amax ptp any all argmin argmax nansum
        nanprod nanmean nanmedian nanstd nanvar nanmin nanmax nanargmin nanargmax count_nonzero
        logsumexp vector_norm reduce"""
    ),
    1,
) | dict.fromkeys(names("norm percentile quantile nanpercentile nanquantile"), 2)
JOINS = names("concatenate stack vstack hstack dstack column_stack append r_ c_")
FROM_LISTS = names("array asarray asanyarray ascontiguousarray convert_to_tensor")
# These take their sizes from numbers, whatever arrays they are given.
_CREATIONS = names("zeros ones empty full arange linspace logspace eye identity")
# These take their arrays in the order of their terms.
_PATTERNS = {
    "outer": "i, j -> i j",
    "inner": "i k, j k -> i j | ... k, k -> ... | k, ... k -> ...",
    "solve": "i j, i -> j | ... i j, ... i k -> ... j k",
    "cdist": "i k, j k -> i j",
    "interp": "..., i, i -> ...",
    "searchsorted": "_, ... -> ...",
    "polyval": "_, ... -> ...",
    "one_hot": "... -> ... _",
}
_MOST_OPERANDS = 64


class Step(NamedTuple):
    """The fields of an sw_event that say what was done."""

    kind: Event
    inputs: Sequence[Shadow] = ()
    dims: Sequence[int] = ()
    axes: str | None = None


def _reduction(call: Call, _: Shape) -> Step:
    x, axes = call.inputs[0], integers(call.argument(REDUCTIONS[call.name], "axis"))
    return Step(Event.REDUCE, [x], axes or ([0] if call.name == "reduce" else range(x.dim())))


def _product(call: Call, shape: Shape) -> Step:
    ranks = [x.dim() for x in call.inputs]
    if len(ranks) != 2 or 0 in ranks or (call.name == "dot" and ranks[1] > 2):
        return _unknown(call, shape)
    return Step(Event.COMPUTE, call.inputs, [-1] if ranks[1] > 1 else [], events.PRODUCT)


def _einsum(call: Call, shape: Shape) -> Step:
    if not isinstance(equation := call.argument(0, "subscripts"), str):
        return _unknown(call, shape)
    pattern = events.einsum_pattern(equation)
    first, result = pattern.partition(",")[0].partition("->")[0].split(), pattern.split("->")[1]
    labels = result.split()
    fresh = [
        k - len(labels) if "..." in labels[:k] else k
        for k, label in enumerate(labels)
        if label != "..." and (label not in first or first[k : k + 1] != [label])
    ]
    return Step(Event.COMPUTE, call.inputs, fresh, pattern)


def as_joined(name: str, x: Shadow) -> Shadow:
    """An entry of a join, with the dims that the function gives it."""
    if name in ("column_stack", "c_") and x.dim() == 1:
        return x.unsqueeze(1)
    while x.dim() < {"vstack": 2, "dstack": 2, "hstack": 1}.get(name, 0):
        x = x.unsqueeze(0)
    return x.unsqueeze(2) if name == "dstack" and x.dim() == 2 else x


def _join(call: Call, shape: Shape) -> Step:
    entries = call.inputs[:_MOST_OPERANDS]
    rank = max(x.dim() for x in entries)
    entries = [x if x.dim() == rank else as_joined(call.name, x) for x in entries]
    entries = [x for x in entries if x.dim() == rank]
    added = len(shape) - rank
    if call.name == "stack":
        return Step(Event.COMPUTE, entries, [call.axis(1, 0) or 0])
    is_behind = call.name in ("column_stack", "c_", "dstack")
    return Step(Event.COMPUTE, entries, range(-added, 0) if is_behind else range(added))


def _gather(call: Call, shape: Shape) -> Step:
    x, index = call.args[0], call.argument(1, "indices")
    if not isinstance(x, Shadow):
        return _unknown(call, shape)
    if call.name == "take":
        if (axis := call.axis(2, 0 if x.dim() == 1 else None)) is None:
            return _unknown(call, shape)
        index = (*[slice(None)] * (axis % x.dim()), index)
    return Step(Event.GATHER, *indices.gathering(x, index))


def _tile(call: Call, shape: Shape) -> Step:
    return Step(Event.COMPUTE, call.inputs[:1], range(len(shape) - call.inputs[0].dim()))


def _softmax(call: Call, _: Shape) -> Step:
    """Libraries differ in the axis that they take if none is given."""
    axis = call.axis(1)
    if axis is None:
        return Step(Event.COMPUTE, call.inputs[:1])
    return Step(Event.ELEMENTWISE, call.inputs[:1], [axis])


def _unknown(call: Call, shape: Shape) -> Step:
    """The result follows from the first of the arguments that have most of its sizes. An argument
    with none of them is its source only if it has its rank, as when an image is resized."""
    sizes = [size for size in shape if size != 1]

    def likeness(x: Shadow) -> tuple[bool, int, bool]:
        return x.shape == tuple(shape), sum(n in x.shape for n in sizes), x.dim() == len(shape)

    source = max(call.inputs[:_MOST_OPERANDS], key=likeness)
    source = source if any(likeness(source)) else call.inputs[0]
    return Step(Event.COMPUTE, [source]) if source.dim() else Step(Event.CREATE)


_RULES: dict[str, Callable[[Call, Shape], Step]] = {
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(JOINS, _join),
    **dict.fromkeys(["matmul", "dot"], _product),
    **dict.fromkeys(["getitem", "take"], _gather),
    **dict.fromkeys(["softmax", "log_softmax"], _softmax),
    "einsum": _einsum,
    "tile": _tile,
}


def describe(call: Call, shape: Shape) -> Step:
    """What made a result of this shape, which is not a view that has been replayed."""
    name, inputs = call.name, call.inputs
    if not inputs or name in _CREATIONS:
        return Step(Event.CREATE)
    if name in FROM_LISTS and isinstance(call.argument(0, "object"), (list, tuple)):
        return _join(call, shape) if any(x.dim() for x in inputs) else Step(Event.CREATE)
    if name in BROADCASTING and (name != "where" or len(call.args) > 1):
        return Step(Event.ELEMENTWISE, inputs)
    if name in _POINTWISE and inputs[0].shape == tuple(shape):
        return Step(Event.ELEMENTWISE, inputs[:1])
    if name in _PATTERNS:
        fresh = [-1] if name in ("outer", "cdist", "one_hot") else []
        return Step(Event.COMPUTE, inputs, fresh, _PATTERNS[name])
    return _RULES.get(name, _unknown)(call, shape)


def result(call: Call, shape: Shape, dtype: _core.dtype) -> Shadow | None:
    """The shadow of a result, in a library whose arrays have no strides and cannot be written to.
    Nothing enters the ledger."""
    if views.is_view(call):
        x = call.args[0]
        if call.name in views.REGROUPINGS and not x.is_contiguous():
            call.args[0] = events.dense(call.spelling, Event.ELEMENTWISE, x.shape, x.dtype, [x])
        try:
            view = views.replay(call, shape)
        except StridewiseError:
            view = None
        finally:
            call.args[0] = x
        if view is not None and view.shape == tuple(shape):
            return events.with_dtype(view, dtype)
    kind, inputs, dims, axes = describe(call, shape)
    kind = Event.COMPUTE if kind is Event.GATHER else kind
    return events.dense(call.spelling, kind, shape, dtype, inputs, list(dims), (), axes)
