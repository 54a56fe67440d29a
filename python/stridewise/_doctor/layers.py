"""What layers and losses expect of their operands' sizes, in either library."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._doctor import operations
from stridewise._doctor.findings import disagreement, shapes_disagree
from stridewise._doctor.merging import Json

if TYPE_CHECKING:
    from stridewise._doctor import calls, native

    Call = calls.Call | native.Call


class Origin(NamedTuple):
    """sw_size_origin. The defaults are for a size whose history is lost."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    first: int = -1
    last: int = -1
    is_whole: bool = False
    is_shared: bool = False


def origin_of(x: Shadow, dim: int) -> Origin:
    found = _core._trace_size(x, dim)
    return Origin(*found) if found else Origin()


def counted(count: int, plural: str) -> str:
    return f"{count} {plural[:-1] if count == 1 else plural}"


def _source(x: Shadow, dim: int, cause: Json, layer: str) -> str:
    """What follows a size in a message: " = 32 x 28 x 28", ", from conv1" or nothing."""
    before, _, first, last, is_whole, _ = origin_of(x, dim)
    if is_whole:
        return " = " + " x ".join(map(str, before[first : last + 1]))
    if not before:
        return ""
    is_layer = cause["op"] in operations.LAYERS and cause.get("module", layer) != layer
    return f", from {cause['module'] if is_layer else cause['op']}" if cause["op"] else ""


def _is_sized_by_a_layer(x: Shadow, dim: int) -> bool:
    origin = origin_of(x, dim)
    return bool(origin.before) and origin.first < 0


def _dim_meant(x: Shadow, dim: int, expected: int) -> int | None:
    """Another dim with the expected size, unless that is chance, as an image's height is."""
    others = [d for d in range(1, x.dim()) if expected > 1 and x.size(d) == expected]
    if _is_sized_by_a_layer(x, dim):
        others = [d for d in others if _is_sized_by_a_layer(x, d)]
    return others[0] if others else None


def _holds_the_batch(x: Shadow, dim: int, expected: int) -> bool:
    """Whether the size would be right, had a view not merged the batch into it."""
    origin = origin_of(x, dim)
    return origin.is_whole and origin.first == 0 and x.size(dim) == origin.before[0] * expected


def expect(
    spelling: str,
    layer: str,
    noun: str,
    given: tuple[Shadow, int],
    own: tuple[Shadow, int],
    times: int = 1,
) -> Json | None:
    """A dim of the input must be `times` a dim of the layer's weight.

    The line that built the layer is blamed, unless the input has the right size in another dim,
    or would have had it with a batch of one.
    """
    (x, dim), (weight, weight_dim) = given, own
    expected = weight.size(weight_dim) * times
    if not -x.dim() <= dim < x.dim() or x.size(dim) == expected:
        return None
    message = f"{layer} expects {counted(expected, noun)} and gets {x.size(dim)}"
    claims = (weight, weight_dim, "its weight"), (x, dim, "the input")
    if (meant := _dim_meant(x, dim, expected)) is not None:
        message += f", though dim {meant} has that size"
        return disagreement(spelling, message, *claims[::-1])
    if not (finding := disagreement(spelling, message, *claims[::-1])):
        return None
    message += _source(x, dim, finding["cause"], layer)
    if not _holds_the_batch(x, dim, expected):
        finding = disagreement(spelling, message, *claims)
    return finding and finding | {"message": message, "fixes": []}


def state_shapes(layer: Any, x: Shadow) -> list[tuple[int, ...]]:
    """Those of a recurrent layer's h and c, for this input."""
    batch = [x.size(int(not layer.batch_first))] if x.dim() == 3 else []
    widths = layer.proj_size or layer.hidden_size, layer.hidden_size
    return [(layer.num_layers * (1 + layer.bidirectional), *batch, width) for width in widths]


def expect_state(spelling: str, layer: str, state: Shadow, shape: tuple[int, ...]) -> Json | None:
    """The first state of a recurrent layer must have this shape."""
    message = f"{layer} expects a state of shape {shape} and gets {tuple(state.shape)}"
    wanted = _core.empty(shape, device="meta")
    finding = shapes_disagree(spelling, message, (state, "the state"), (wanted, ""))
    because = "a state is (layers x directions, batch, features), even with batch_first"
    fixes = [fix for fix in (finding or {}).get("fixes", []) if str(shape) in fix["effect"]]
    return finding and finding | {"because": because, "fixes": fixes}


def _expect(
    call: Call, noun: str, dim: int, weight: Shadow | None, own: int, times: int = 1
) -> Json | None:
    if weight is None or weight.dim() == 0:
        return None
    layer = call.site[2] or call.operation.name
    return expect(call.operation.spelling, layer, noun, (call.inputs[0], dim), (weight, own), times)


def _convolution(call: Call) -> Json | None:
    (x, weight), (name, spelling, _) = call.inputs[:2], call.operation
    layer, spatial = call.site[2] or name, weight.dim() - 2
    if x.dim() not in (spatial + 1, spatial + 2):
        message = f"{layer} expects {spatial + 1} or {spatial + 2} dims and gets {x.dim()}"
        return disagreement(spelling, message, (x, None, "the input"), (weight, None, "its weight"))
    if "transpose" in name:
        return _expect(call, "channels", -1 - spatial, weight, 0)
    if finding := _expect(call, "channels", -1 - spatial, weight, 1, call.argument(6, "groups", 1)):
        return finding
    dim = min(range(-spatial, 0), key=lambda d: x.size(d) - weight.size(d))
    message = f"the input of {layer} is too small for its kernel"
    claims = (x, dim, "the input"), (weight, dim, "its weight")
    return disagreement(spelling, message, *claims) if x.size(dim) < weight.size(dim) else None


def _per_channel(call: Call) -> Json | None:
    return _expect(call, "channels", 1, call.inputs[1], 0)


def _layer_norm(call: Call) -> Json | None:
    weight = call.inputs[1]
    findings = (_expect(call, "features", -d, weight, -d) for d in range(1, weight.dim() + 1))
    return next(filter(None, findings), None)


def _blame_the_reshaped(check: Callable[[Any, Any], Json | None], a: Any, b: Any) -> Json | None:
    """Of two sizes, one that some step changed is likelier wrong than one that was given."""
    findings = [finding for finding in (check(a, b), check(b, a)) if finding]
    return min(findings, key=lambda f: f["since"].startswith("made a tensor"), default=None)


def _pair(call: Call, message: str, *sides: tuple[Shadow, int | None, str]) -> Json | None:
    spelling = call.operation.spelling
    return _blame_the_reshaped(lambda a, b: disagreement(spelling, message, a, b), *sides)


def _class_loss(call: Call) -> Json | None:
    (scores, target), name = call.inputs[:2], call.operation.name
    if target.is_floating_point() and target.dim() == scores.dim():
        return _elementwise_loss(call)
    if target.dim() != scores.dim() - 1 and scores.dim() > 1:
        message = (
            f"{name} expects a target with one dim fewer than the scores, which has no classes"
        )
        return _pair(call, message, (target, None, "the target"), (scores, None, "the scores"))
    for dim in range(target.dim()):
        message = f"{name} gets scores for {scores.size(dim + (dim > 0))} and targets for "
        sides = (scores, dim + (dim > 0), "the scores"), (target, dim, "the target")
        if finding := _pair(call, message + str(target.size(dim)), *sides):
            return finding
    return None


def _elementwise_loss(call: Call) -> Json | None:
    name, spelling, _ = call.operation
    message = f"{name} needs a prediction and a target of one shape"
    sides = (call.inputs[0], "the prediction"), (call.inputs[1], "the target")
    return _blame_the_reshaped(lambda a, b: shapes_disagree(spelling, message, a, b), *sides)


def _attention(call: Call) -> Json | None:
    query, key, value = call.inputs[:3]
    message = "queries and keys need the same number of features"
    finding = _pair(call, message, (query, -1, "the query"), (key, -1, "the key"))
    message = "there must be as many keys as values"
    return finding or _pair(call, message, (key, -2, "the key"), (value, -2, "the value"))


def _einsum(call: Call) -> Json | None:
    """Letters are matched with dims from the left, and after an ellipsis from the right."""
    if not call.args or not isinstance(call.args[0], str):
        return None
    terms = call.args[0].replace(" ", "").partition("->")[0].split(",")
    first_uses: dict[str, tuple[Shadow, int, str]] = {}
    for number, (term, x) in enumerate(zip(terms, call.inputs, strict=False)):
        head, ellipsis, tail = term.partition("...")
        spare = x.dim() - len(head + tail)
        if spare < 0 or (spare and not ellipsis):
            return None
        for dim, letter in (*enumerate(head), *enumerate(tail, len(head) + spare)):
            if x.size(dim) != 1:
                use = x, dim, f"operand {number}"
                message = f"einsum gets two sizes for the subscript {letter}"
                if finding := _pair(call, message, use, first_uses.setdefault(letter, use)):
                    return finding
    return None


def _index_rank(call: Call) -> Json | None:
    name, spelling, _ = call.operation
    message = f"{name} needs an index with as many dims as the tensor"
    claims = (call.inputs[1], None, "the index"), (call.inputs[0], None, "the tensor")
    return disagreement(spelling, message, *claims)


def _cell(call: Call) -> Json | None:
    return _expect(call, "features", -1, call.shadow(2, "w_ih"), 1)


_CHECKS: dict[str, Callable[[Call], Json | None]] = {
    "linear": lambda call: _expect(call, "features", -1, call.inputs[1], -1),
    "multi_head_attention_forward": lambda call: _expect(
        call, "features", -1, call.shadow(5, "in_proj_weight"), 1
    ),
    "scaled_dot_product_attention": _attention,
    "einsum": _einsum,
    **dict.fromkeys(["gather", "scatter", "scatter_", "scatter_add", "scatter_add_"], _index_rank),
    **dict.fromkeys(["layer_norm", "rms_norm"], _layer_norm),
    **dict.fromkeys(["batch_norm", "instance_norm", "group_norm", "prelu"], _per_channel),
    **dict.fromkeys(["cross_entropy", "nll_loss"], _class_loss),
    **dict.fromkeys(["lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"], _cell),
    **{f"conv{kind}{n}d": _convolution for kind in ("", "_transpose") for n in (1, 2, 3)},
}


def explain(call: Call) -> Json | None:
    name = call.operation.name
    is_loss = name.endswith("_loss") or name.startswith(("binary_cross_entropy", "kl_div"))
    check = _CHECKS.get(name) or (_elementwise_loss if is_loss else None)
    return check(call) if check and len(call.inputs) >= 2 else None
