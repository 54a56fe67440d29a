"""What JAX's own functions and transforms ask of their operands, for a call that has failed.

A rule only names axes or makes claims, and the message says whether it applies.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, sites, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.crashes import FailedCall
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sizes import Rule
from stridewise._frameworks import arrays, events, suspects
from stridewise._frameworks.arrays import Call, indices, views
from stridewise._frameworks.arrays.failures import Attempts
from stridewise._frameworks.jax import results, shadows, transforms
from stridewise._frameworks.jax.transforms import Return, Transform
from stridewise._frameworks.taps import Kind, Operation

Named = tuple[str, Shadow]

# The parameters that come first, and their axes.
_SHAPES = {
    **dict.fromkeys(results.LOSSES, {"predictions": "...", "targets": "..."}),
    "softmax_cross_entropy": {"logits": "... class", "labels": "... class"},
    "softmax_cross_entropy_with_integer_labels": {"logits": "... class", "labels": "..."},
    "segment_sum": {"data": "entry *", "segment_ids": "entry"},
    "convolve2d": {"in1": "_ _", "in2": "_ _"},
    "correlate2d": {"in1": "_ _", "in2": "_ _"},
    "convolve": {"a": "*", "v": "*"},
    "solve_triangular": {"a": "* row row", "b": "row | * row _"},
    "multivariate_normal": {"key": "*", "mean": "* entry", "cov": "* entry entry"},
    "dot_product_attention": {
        "query": "... _ _ depth", "key": "... key head depth", "value": "... key head _",
    },
}  # fmt: skip
# The position and the name of each loop's first state.
_CARRIES = {"scan": (1, "init"), "fori_loop": (3, "init_val"), "while_loop": (2, "init_val")}


def _explain(call: Call, kind: str, message: str, *claimed: Claim, **options: Any) -> Json:
    return claims.explain(call.spelling, kind, message, claimed, **options)


def _differing(call: Call, rule: str, a: Named, b: Named, **options: Any) -> Json | None:
    """The finding for two arrays that should have one shape and one dtype."""
    (_, x), (_, y) = a, b
    if x.shape != y.shape:
        dim = sizes.first_difference(x, y)
        kind, found = "size-mismatch", [tuple(x.shape), tuple(y.shape)]
        fault = Property.RANK if dim is None else Property.SIZE
    elif x.dtype is not y.dtype:
        kind, dim, fault = "dtype-mismatch", 0, Property.DTYPE
        found = [str(each.dtype).rpartition(".")[2] for each in (x, y)]  # type: ignore[misc]
    else:
        return None
    message = f"{rule}, but {a[0]} is {found[0]} and {b[0]} is {found[1]}"
    claimed = [Claim(each, fault, name, dim or 0) for name, each in (a, b)]
    return _explain(call, kind, message, *claimed, **options)


def _shadow(value: Any, like: Shadow) -> Shadow:
    """A number takes the dtype of what it meets."""
    shadow = shadows.of_operand(value)
    return events.stand_in((), like.dtype) if shadow is None else shadow


def _carry(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    if call.name not in _CARRIES or "must have equal types" not in text or not returns:
        return
    first = Transform(op.function, op.operands, op.keywords).argument(*_CARRIES[call.name])
    named = shadows.named_leaves(first)
    bodies = (
        transforms.code_of(op.operands[1])
        if call.name == "while_loop" and op.operands[1:]
        else None
    )
    last = next((each for each in reversed(returns) if bodies in (None, each.code)), returns[-1])
    pairs = [
        (path, x, y) for (path, x), y in zip(named, last.leaves, strict=False) if y is not None
    ]
    # A weak dtype is promoted, so a dtype is at fault only if no shape is.
    for path, value, new in sorted(
        pairs, key=lambda each: shadows.shape_of(each[1]) == each[2].shape
    ):
        if shadows.shape_of(value) == new.shape and getattr(value, "weak_type", False):
            continue
        sides = (f"the initial carry{path}", _shadow(value, new)), ("the body's result", new)
        yield _differing(call, "a loop's carry must keep its type", *sides)


def _branches(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    if call.name not in ("cond", "switch"):
        return
    if re.search("must be (a )?scalar", text) and call.inputs and call.inputs[0].dim():
        x = call.inputs[0]
        message = f"{call.name} chooses by a scalar, but is given shape {tuple(x.shape)}"
        yield _explain(call, "size-mismatch", message, Claim(x, Property.RANK, "the choice"))
    for other in returns[1:] if "equal output types" in text or "identical types" in text else ():
        for x, y in zip(returns[0].leaves, other.leaves, strict=False):
            if x is not None and y is not None:
                sides = ("one's result", x), ("another's", y)
                yield _differing(call, "the branches must return one type", *sides)


def _running(error: BaseException, op: Operation) -> Iterator[Transform]:
    """The transforms that the error has left. JAX takes its own frames out of a traceback, and
    keeps them with the error's cause, or not at all."""
    function = op.function
    if type(function) is type(_running) and function.__code__.co_name == transforms.BOUNDARY:
        yield Transform(transforms.closure_of(function).get("fun"), op.operands, op.keywords)
    elif (inner := getattr(function, "__dict__", {}).get("__wrapped__")) is not None:
        yield from _running(error, op._replace(function=inner))


def _mapped_axes(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    if not re.search(
        "inconsistent sizes|different leading axis sizes|rank should be|`length`", text
    ):
        return
    assert op.error
    for transform in _running(op.error, op):
        verb = "scan" if transform.name in ("scan", "map") else "vmap"
        found = transforms.mapped(transform)
        axes = [
            (name, x, dim)
            for name, value, dim in found
            if (x := shadows.of_operand(value)) is not None
        ]
        for name, x, dim in axes:
            if not -x.dim() <= dim < x.dim():
                message = f"{verb} cannot map axis {dim} of {name}, of shape {tuple(x.shape)}"
                yield _explain(call, "size-mismatch", message, Claim(x, Property.RANK, name))
        claimed = [Claim(x, Property.SIZE, name, dim % x.dim()) for name, x, dim in axes]
        lengths = [each.tensor.size(each.dim) for each in claimed]
        if len(set(lengths)) > 1:
            odd = min(reversed(range(len(lengths))), key=lambda k: lengths.count(lengths[k]))
            usual = max(
                range(len(lengths)),
                key=lambda k: (k != odd and lengths[k] != lengths[odd]) * lengths.count(lengths[k]),
            )
            message = (
                f"{verb} maps axes of unequal sizes: {lengths[odd]} in {claimed[odd].name}, and "
                f"{lengths[usual]} in {claimed[usual].name}"
            )
            is_outvoted = lengths.count(lengths[usual]) > lengths.count(lengths[odd])
            sides = claimed[odd], claimed[usual]
            yield _explain(call, "size-mismatch", message, *sides, blames_first=is_outvoted)


def _gradient(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    x = returns[-1].leaves[0] if returns and returns[-1].leaves else None
    if "scalar-output functions" in text and x is not None and x.dim():
        message = (
            f"grad needs a scalar, but {returns[-1].code.co_name} returns shape {tuple(x.shape)}"
        )
        finding = _explain(call, "size-mismatch", message, Claim(x, Property.RANK, "the result"))
        effects = {"mean": "averages it in the function", "sum": "adds it up in the function"}
        fixes = [findings.fix(f"result.{f}()", t, same_values=False) for f, t in effects.items()]
        yield finding | {"fixes": fixes}
    if cited := re.search(r"requires real- or complex-valued inputs.* but got (\w+)", text):
        given = map(shadows.of_operand, shadows.leaves(op.operands))
        for x in (x for x in given if x is not None and x.dtype is events.DTYPES.get(cited[1])):
            message = f"grad cannot differentiate with respect to an array of {cited[1]}"
            yield _explain(
                call, "dtype-mismatch", message, Claim(x, Property.DTYPE, "the argument")
            )


def _convolution(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    if call.name not in results.CONVOLUTIONS or len(call.inputs) != 2:
        return
    (x, kernel), layouts = call.inputs, [*call.args, *call.kwargs.values()]
    if x.dim() != kernel.dim():
        yield sizes.check_shapes(call.spelling, [Rule(x, "the input", "_ " * kernel.dim())])
    dims = (-1, -2) if call.name == "conv_transpose" else (1, 1)
    for each in layouts:
        match each:
            case [str(data), str(weights), str()] if "C" in data and "I" in weights:
                dims = data.index("C"), weights.index("I")
            case [[int(), int(channel), *_], [int(), int(taken), *_], _]:
                dims = channel, taken
    if "feature" in text and x.dim() == kernel.dim() > max(dims):
        groups = call.kwargs.get("feature_group_count", 1)
        yield sizes.check_input(call.spelling, x, dims[0], kernel, dims[1], groups)


def _dtypes(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    if "same dtypes" in text:
        given = [x for x in call.inputs if x.dtype is not _core.bool or call.name != "where"]
        for x in given[1:]:
            if x.dtype is not given[0].dtype:
                shown = [str(each.dtype).rpartition(".")[2] for each in (given[0], x)]
                message = f"{call.spelling.partition('(')[0]} needs one dtype, but is given {shown[0]} and {shown[1]}"
                sides = (
                    Claim(given[0], Property.DTYPE, "one operand"),
                    Claim(x, Property.DTYPE, "another"),
                )
                yield _explain(call, "dtype-mismatch", message, *sides)
    if call.name in ("getitem", "setitem") and "integer or boolean type" in text:
        for item in indices.items_of(call.args[1]):
            if isinstance(item, Shadow) and item.is_floating_point():
                message = "an array that is used as an index must hold integers or booleans"
                yield _explain(
                    call, "dtype-mismatch", message, Claim(item, Property.DTYPE, "the index")
                )


def _listed_shapes(op: Operation, call: Call, text: str, returns: Sequence[Return]) -> Attempts:
    axes = _SHAPES.get(call.name, {})
    given = [(call.argument(k, name), name) for k, name in enumerate(axes)]
    if rules := [Rule(x, name, axes[name]) for x, name in given if isinstance(x, Shadow)]:
        yield sizes.check_shapes(call.spelling, rules)
    if call.name == "resize" and "length equal" in text and call.inputs:
        rank = len(call.argument(1, "shape"))
        yield sizes.check_shapes(call.spelling, [Rule(call.inputs[0], "the image", "_ " * rank)])
    if call.name == "dot_general" and (equation := results.contraction(call)):
        call.name, call.args = "einsum", [equation, *call.inputs]


_RULES = _carry, _branches, _mapped_axes, _gradient, _convolution, _dtypes, _listed_shapes


def _arose_further_in(error: BaseException, site: sites.Site) -> bool:
    """Whether the error came out of a function of the user's that this call ran."""
    frames = [frame for frame in sites.offsets_in(error) if sites.is_users(frame)]
    return any(frame.f_code is not site.code for frame in frames)


def report(op: Operation, call: Call, error: BaseException) -> None:
    returns = transforms.take_fresh(op.site)
    if not isinstance(error, Exception) or (
        op.kind is Kind.CALL and _arose_further_in(error, op.site)
    ):
        return
    is_spelt = views.is_view(call) and views.is_spelt_alike(call)
    _core._record_at(*op.site, "" if is_spelt else call.spelling)
    text = findings.text_of(error)
    attempts = (each for rule in _RULES for each in rule(op, call, text, returns))
    finding = next(filter(None, attempts), None)
    is_about_shapes = (
        type(error).__module__ in ("builtins", "numpy.exceptions") and op.kind is not Kind.SET_ITEM
    )
    if not finding and call.name and is_about_shapes:
        finding = arrays.explain(call, error)
    failed = FailedCall(call.name or op.name, op.site, call.inputs)
    suspects.report(error, finding, failed if call.inputs else None)
