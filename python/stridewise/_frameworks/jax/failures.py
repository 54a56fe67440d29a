"""Explaining a failed call, with the rules for the functions that NumPy lacks or is laxer in.

A rule only names axes or makes claims, and the message says whether it applies.
"""

import re

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, sites, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.crashes import FailedCall
from stridewise._diagnosis.findings import Attempts, Json
from stridewise._diagnosis.sizes import Rule
from stridewise._frameworks import arrays, suspects
from stridewise._frameworks.arrays import Call, indices, views
from stridewise._frameworks.arrays.calls import integers
from stridewise._frameworks.arrays.results import REDUCTIONS
from stridewise._frameworks.jax import results, returns, transform_rules
from stridewise._frameworks.jax.transform_rules import Failure, dtype_name
from stridewise._frameworks.jax.transforms import Transform
from stridewise._frameworks.taps import Kind, Operation

# The parameters that come first, and their axes.
_SHAPES = {
    **{name: {"predictions": "...", "targets": "..."} for name in results.LOSSES},
    **{name: {"in1": "_ _", "in2": "_ _"} for name in ("convolve2d", "correlate2d")},
    "softmax_cross_entropy": {"logits": "... class", "labels": "... class"},
    "softmax_cross_entropy_with_integer_labels": {"logits": "... class", "labels": "..."},
    "segment_sum": {"data": "entry *", "segment_ids": "entry"},
    "solve_triangular": {"a": "* row row", "b": "row | * row _"},
    "multivariate_normal": {"key": "*", "mean": "* entry", "cov": "* entry entry"},
    "dot_product_attention": {
        "query": "... _ _ depth", "key": "... key head depth", "value": "... key head _",
    },
}  # fmt: skip
# For each of JAX's errors about a tracer's values: what asked for them, and a way round.
_NEEDS_VALUES = {
    "TracerBoolConversionError": ("a test in Python", "jnp.where(test, a, b)"),
    "NonConcreteBooleanIndexError": ("indexing with a mask", "jnp.where(mask, x, 0)"),
    "TracerArrayConversionError": ("a conversion to NumPy", ""),
    "TracerIntegerConversionError": ("an index or a count in Python", ""),
    "ConcretizationTypeError": ("this call", ""),
}


def _explain(call: Call, kind: str, message: str, *claimed: Claim) -> Json:
    return claims.explain(call.spelling, kind, message, claimed)


def _with_rank(call: Call, x: Shadow, name: str, rank: int) -> Json | None:
    return sizes.check_shapes(call.spelling, [Rule(x, name, "_ " * rank)])


def _convolution(call: Call, text: str) -> Attempts:
    if call.name not in results.CONVOLUTIONS or len(call.inputs) != 2:
        return
    x, kernel = call.inputs
    yield _with_rank(call, x, "the input", kernel.dim())
    dims = (-1, -2) if call.name == "conv_transpose" else (1, 1)
    for each in (*call.args, *call.kwargs.values()):
        match each:
            case [str(data), str(weights), str()] if "C" in data and "I" in weights:
                dims = data.index("C"), weights.index("I")
            case [[int(), int(channels), *_], [int(), int(taken), *_], [*_]]:
                dims = channels, taken
    if "feature" in text and x.dim() > max(dims):
        groups = call.kwargs.get("feature_group_count", 1)
        yield sizes.check_input(call.spelling, x, dims[0], kernel, dims[1], groups)


def _dtypes(call: Call, text: str) -> Attempts:
    given = call.inputs[call.name == "where" :] if "same dtypes" in text else []
    for x in (x for x in given if x.dtype is not given[0].dtype):
        message = (
            f"the operands must have one dtype, and not {dtype_name(given[0])} and {dtype_name(x)}"
        )
        sides = Claim(given[0], Property.DTYPE, "one"), Claim(x, Property.DTYPE, "the other")
        yield _explain(call, "dtype-mismatch", message, *sides)
    if call.name in ("getitem", "setitem") and "integer or boolean type" in text:
        message = "an array that is used as an index must hold integers or booleans"
        for x in indices.items_of(call.args[1]):
            if isinstance(x, Shadow) and x.is_floating_point():
                yield _explain(
                    call, "dtype-mismatch", message, Claim(x, Property.DTYPE, "the index")
                )


def _ranks(call: Call, text: str) -> Attempts:
    x, last = call.inputs[0], call.inputs[-1]
    if call.name == "resize" and "length equal" in text:
        yield _with_rank(call, x, "the image", len(call.argument(1, "shape")))
    if call.name == "take_along_axis" and "number of dimensions" in text:
        along = (call.axis(2, -1) or 0) % max(x.dim(), 1)
        axes = " ".join("_" if dim == along else f"axis{dim}" for dim in range(x.dim()))
        rules = Rule(x, "the array", axes), Rule(last, "the indices", axes)
        yield sizes.check_shapes(call.spelling, rules)
    position = REDUCTIONS.get(call.name, 1 if call.name.endswith("softmax") else None)
    for axis in integers(call.argument(position, "axis")) or () if position else ():
        if not -x.dim() <= axis < x.dim():
            message = f"an array of shape {tuple(x.shape)} has no axis {axis}"
            yield _explain(call, "size-mismatch", message, Claim(x, Property.RANK, "the array"))


def _update(call: Call, text: str) -> Attempts:
    if not call.name.startswith("dynamic_update_slice") or len(call.inputs) < 2:
        return
    x, update = call.inputs[:2]
    yield _with_rank(call, update, "the update", x.dim())
    for dim in (dim for dim in range(x.dim()) if update.size(dim) > x.size(dim)):
        message = f"an update of shape {tuple(update.shape)} does not fit in {tuple(x.shape)}"
        sides = (update, "the update"), (x, "the array")
        claimed = [Claim(each, Property.SIZE, name, dim) for each, name in sides]
        yield _explain(call, "size-mismatch", message, *claimed)


def _listed_shapes(call: Call, text: str) -> Attempts:
    axes = _SHAPES.get(call.name, {})
    given = [(call.argument(k, name), name) for k, name in enumerate(axes)]
    if rules := [Rule(x, name, axes[name]) for x, name in given if isinstance(x, Shadow)]:
        yield sizes.check_shapes(call.spelling, rules)


def _of_function(call: Call, error: Exception) -> Json | None:
    """JAX's own classes of error are about tracing, whatever the shapes are."""
    if not call.name or not call.inputs or type(error).__module__.startswith("jax"):
        return None
    text, rules = findings.text_of(error), (_convolution, _dtypes, _ranks, _update, _listed_shapes)
    if re.match(r".*(immutable|must be .* concrete|requires ndarray or scalar)", text):
        return None
    results.spell_as_einsum(call)
    found = (finding for rule in rules for finding in rule(call, text) if finding)
    return next(found, None) or arrays.explain(call, error)


def _arose_further_in(error: BaseException, site: sites.Site) -> bool:
    """Whether the error came out of a function of the user's that this call ran."""
    frames = filter(sites.is_users, sites.offsets_in(error))
    return any(frame.f_code is not site.code for frame in frames)


def report(op: Operation, call: Call, error: BaseException) -> None:
    traced, is_call = returns.take_fresh(op.site), op.kind is Kind.CALL
    if not isinstance(error, Exception) or (is_call and _arose_further_in(error, op.site)):
        return
    is_spelt = views.is_view(call) and views.is_spelt_alike(call)
    _core._record_at(*op.site, "" if is_spelt else call.spelling)
    transform = Transform(op.function, op.operands, op.keywords)
    failure = Failure(call.spelling, transform, findings.text_of(error), traced)
    failed = FailedCall(call.name or call.spelling.partition("(")[0], op.site, call.inputs)
    finding = (transform_rules.explain(failure) if is_call else None) or _of_function(call, error)
    suspects.report(error, finding, failed if call.inputs else None)


def explain(error: BaseException, site: sites.Site) -> Json | None:
    """Explains what no tap reports, such as a transform's call whose arguments are only numbers.
    JAX cites a type as float32[4], which would otherwise be read as a complaint of the dtype."""
    text, place = findings.text_of(error), findings.place_of(site)
    if type(error).__module__ == "jax.errors" and type(error).__name__ in _NEEDS_VALUES:
        what, code = _NEEDS_VALUES[type(error).__name__]
        fixes = [findings.fix(code, "works on traced values", same_values=False)] if code else []
        because = "while jit, vmap or a loop traces a function, only shapes and dtypes are known"
        message = f"{what} needs the values of a traced array"
        return findings.new("bad-argument", message, because, place, fixes=fixes)
    if re.match(r"Custom (VJP|JVP)", text) and len(cited := transform_rules.cited_types(text)) == 2:
        kind = "dtype-mismatch" if cited[0][1] == cited[1][1] else "size-mismatch"
        found = " and ".join(f"{dtype} of shape {shape}" for dtype, shape in cited)
        return findings.new(
            kind, f"a custom derivative has two types for one array: {found}", "", place
        )
    spelling, call = sites.called(site) or "call(...)", Transform(None, (), {})
    return transform_rules.explain(Failure(spelling, call, text, returns.take_fresh(site)))
