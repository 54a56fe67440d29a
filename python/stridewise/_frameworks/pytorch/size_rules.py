"""What PyTorch's functions ask of their operands' shapes, where the engine has no rule of its own.

A rule here only names the axes. The engine words the finding, tries fixes and chooses whom to
blame. A rule is never stricter than PyTorch, since the call may have failed for another reason.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._diagnosis import claims, findings, sites, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Attempts, Json
from stridewise._diagnosis.sizes import Rule
from stridewise._frameworks.pytorch import layer_rules, shadows, windows
from stridewise._frameworks.pytorch.calls import Call, is_basic

_SPATIAL = {1: "length", 2: "height width", 3: "depth height width"}


class _Operand(NamedTuple):
    position: int
    keyword: str
    axes: str
    broadcasts: bool = False
    name: str = ""
    """What to call it, if not by its keyword."""
    is_added: bool = False
    """Whether it is a weight or a bias that is meant to broadcast to the others."""


def _stretched(position: int, keyword: str, axes: str = "...") -> _Operand:
    return _Operand(position, keyword, axes, broadcasts=True, is_added=True)


def _pair(prediction: str, target: str, broadcasts: bool = False) -> tuple[_Operand, ...]:
    first = _Operand(0, "input", prediction, name="the prediction")
    return first, _Operand(1, "target", target, broadcasts, "the target")


def _in_order(*, broadcasts: bool = False, **axes: str) -> tuple[_Operand, ...]:
    return tuple(_Operand(k, *item, broadcasts) for k, item in enumerate(axes.items()))


def _product(left: str, right: str, result: str, names: str) -> tuple[_Operand, ...]:
    first, second = names.split()
    return _Operand(1, first, left), _Operand(2, second, right), _stretched(0, "input", result)


_MATRIX = "row column | column | "
_SHAPES = {
    "binary_cross_entropy": (*_pair("...", "..."), _stretched(2, "weight")),
    "binary_cross_entropy_with_logits": (
        *_pair("...", "..."),
        _stretched(2, "weight"),
        _stretched(6, "pos_weight"),
    ),
    "soft_margin_loss": _pair("...", "...", broadcasts=True),
    "margin_ranking_loss": _in_order(input1="...", input2="...", target="...", broadcasts=True),
    "cosine_embedding_loss": _in_order(
        input1="batch feature | feature",
        input2="batch feature | feature",
        target="batch | ",
        broadcasts=True,
    ),
    "ctc_loss": (
        _Operand(3, "target_lengths", "batch | batch _ | "),
        _Operand(1, "targets", "batch label | label1"),
        _Operand(2, "input_lengths", "batch | batch _ | "),
        _Operand(0, "log_probs", "time batch class | time class"),
    ),
    "bilinear": (
        _Operand(2, "weight", "_ feature1 feature2", name="its weight"),
        *_in_order(input1="... feature1", input2="... feature2"),
    ),
    "cdist": _in_order(x1="* _ feature", x2="* _ feature"),
    "grid_sample": _in_order(
        input="batch channel height width | batch channel depth height width",
        grid="batch row column coordinate | batch plane row column coordinate",
    ),
    "addmm": _product("row inner", "inner column", _MATRIX, "mat1 mat2"),
    "addmv": _product("row inner", "inner", "row | ", "mat vec"),
    "baddbmm": _product(
        "batch row inner", "batch inner column", "batch row column | " + _MATRIX, "batch1 batch2"
    ),
}
for _n, _axes in _SPATIAL.items():
    _IMAGES = (_Operand(0, "input", f"batch channel {_axes} | channel {_axes}", name="the input"),)
    _SHAPES |= {f"{_name}{_n}d": _IMAGES for _name in ("adaptive_max_pool", "lp_pool")}
_SHAPES |= dict.fromkeys(["conv3d", "conv_transpose3d", "max_pool3d", "avg_pool3d"], _IMAGES)
_SHAPES["adaptive_avg_pool3d"] = _IMAGES


def _shadow(call: Call, position: int, keyword: str) -> _core.Tensor | None:
    return shadows.of(call.argument(position, keyword))


def _check(call: Call, *operands: _Operand, **known: int) -> Json | None:
    rules = [
        Rule(_shadow(call, *each[:2]), each.name or each.keyword, each.axes, each.broadcasts)
        for each in operands
    ]
    for k, each in enumerate(operands):
        rules[k] = rules[k]._replace(kind="broadcast-mismatch") if each.is_added else rules[k]
    return sizes.check_shapes(call.operation.spelling, rules, **known)


def _explain(call: Call, message: str, *claimed: Claim, **options: Any) -> Json:
    kind = options.pop("kind", "size-mismatch")
    return claims.explain(call.operation.spelling, kind, message, claimed, **options)


def _input(call: Call, dim: int, weight: Any, weight_dim: int, groups: int = 1) -> Json | None:
    x, own = call.inputs[0], shadows.of(weight)
    if own is None or not own.dim():
        return None
    return sizes.check_input(call.operation.spelling, x, dim, own, weight_dim, groups)


def _least(call: Call, dim: int, least: int, purpose: str) -> Json | None:
    return sizes.check_least(call.operation.spelling, call.inputs[0], dim, least, purpose)


def _convolution_3d(call: Call) -> Attempts:
    weight = call.argument(1, "weight")
    if call.operation.name == "conv_transpose3d":
        yield _input(call, -4, weight, 0)
        return
    groups = call.argument(6, "groups", 1)
    finding = _input(call, -4, weight, 1, groups)
    if finding and weight.size(1) * groups == 1:  # A batch of volumes may lack its one channel.
        batched = _Operand(0, "input", f"batch channel {_SPATIAL[3]}", name="the input")
        yield _check(call, batched, channel=1) if call.inputs[0].dim() == 4 else None
    yield finding
    yield from _too_small(call)


def _too_small(call: Call) -> Attempts:
    spans = windows.of(call)[1::2]
    for dim, span in enumerate(spans, -len(spans)):
        yield _least(call, dim, span, "for its kernel")


def _reflection(call: Call) -> Attempts:
    amounts = call.argument(1, "pad")
    if call.argument(2, "mode") == "reflect" and len(amounts) // 2 < call.inputs[0].dim():
        for k in range(len(amounts) // 2):
            most = max(amounts[2 * k : 2 * k + 2])
            yield _least(call, -1 - k, most + 1, f"to reflect {most} of them")


def _interpolation(call: Call) -> Attempts:
    """The mode, and a list of sizes or of factors, each say how many dims are spatial."""
    listed = call.argument(1, "size") or call.argument(2, "scale_factor")
    mode = call.argument(3, "mode")
    reasons = {len(listed): f"it is given {tuple(listed)}"} if hasattr(listed, "__len__") else {}
    if dims := {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}.get(mode):
        reasons.setdefault(dims, f"its mode is {mode}")
    for dims, reason in reasons.items():
        axes = f"batch channel {_SPATIAL.get(dims, '*')}"
        if finding := _check(call, _Operand(0, "input", axes, name="the input")):
            yield finding | {"because": f"{reason}, and resizes only dims after the channels"}


def _batch_norm(call: Call) -> Attempts:
    x, statistics = call.inputs[0], call.argument(1, "running_mean")
    if call.argument(5, "training") and x.dim() > 1 and x.numel() == x.size(1):
        yield _input(call, 1, statistics, 0)
        message = f"{call.site.module or 'batch_norm'} cannot train on one value for each channel"
        because = "in training it normalises by the variance over the batch"
        finding = _explain(call, message, Claim(x, Property.SIZE, "the input"), because=because)
        is_inference = not torch.is_grad_enabled() or finding["cause"]["op"] == "unsqueeze"
        if is_inference and statistics is not None and call.site.module:
            effect = "uses the statistics that it has learnt, if this is not training"
            finding["fixes"] = [findings.fix("model.eval()", effect, same_values=False)]
        yield finding


def _instance_norm(call: Call) -> Attempts:
    x = call.inputs[0]
    yield _input(call, 1, call.tensors[1], 0) if len(call.tensors) > 1 else None
    if call.argument(5, "use_input_stats", True) and x.dim() > 2 and math.prod(x.shape[2:]) == 1:
        yield _least(call, -1, 2, "to find a variance")


def _prelu(call: Call) -> Attempts:
    weight = call.argument(1, "weight")
    yield _input(call, 1, weight, 0) if weight.numel() > 1 else None


def _rms_norm(call: Call) -> Attempts:
    weight = call.argument(2, "weight")
    for dim in range(-1, -1 - len(call.argument(1, "normalized_shape")), -1):
        yield _input(call, dim, weight, dim)


def _broadcasting_loss(call: Call) -> Attempts:
    """These run if their operands broadcast, but one shape is what was meant."""
    loose = [each._replace(broadcasts=True) for each in _pair("...", "...")]
    yield _check(call, *loose) and _check(call, *_pair("...", "..."))


def _margin_loss(call: Call) -> Attempts:
    """These take one sample's scores as a batch of one, whose target may be one number."""
    scores = call.inputs[0]
    batch = scores.size(0) if scores.dim() > 1 else 1
    if call.operation.name == "multi_margin_loss":
        pair = _pair("batch class | class | ", "batch | " if batch == 1 else "batch")
        yield _check(call, *pair, _Operand(4, "weight", "class"), batch=batch)
    elif any(x.numel() > 1 for x in call.inputs):
        yield _check(call, *_pair("...", "..."))


_LIKE_RANKED = {
    "margin_ranking_loss": ("input1", "input2", "target"),
    "cosine_embedding_loss": ("input1", "input2"),
    "triplet_margin_loss": ("anchor", "positive", "negative"),
}


def _ranks_agree(call: Call) -> Attempts:
    """The operands of these losses broadcast, but must have as many dims."""
    first, *others = [
        _Operand(k, name, "...") for k, name in enumerate(_LIKE_RANKED[call.operation.name])
    ]
    for other in others:
        pair = [_shadow(call, *each[:2]) for each in (first, other)]
        ranks = {x.dim() for x in pair if x is not None}
        yield _check(call, *(x._replace(broadcasts=len(ranks) == 1) for x in (first, other)))


def _grid(call: Call) -> Attempts:
    dims = call.inputs[0].dim() - 2
    grid = _Operand(1, "grid", f"batch {_SPATIAL[dims]} coordinate")
    yield _check(call, _Operand(0, "input", "batch *"), grid, coordinate=dims)


def _einsum(call: Call) -> Attempts:
    if isinstance(equation := call.argument(0, "equation"), str):
        yield sizes.check_einsum(call.operation.spelling, equation, call.inputs)


def _ragged(call: Call) -> Attempts:
    """The sequences of pad_sequence may differ only in their first dim."""
    rests = [tuple(x.shape[1:]) for x in call.inputs]
    usual = Counter(rests).most_common(1)[0][0]
    odd = next((k for k, rest in enumerate(rests) if rest != usual), None)
    if odd is not None:
        both = rests.index(usual), odd
        rules = [Rule(call.inputs[k], f"sequences[{k}]", "_ ...") for k in both]
        yield sizes.check_shapes(call.operation.spelling, rules)


def _join(call: Call) -> Attempts:
    """These are cat along one dim, for entries that have it."""
    dim = {"vstack": 0, "hstack": 1, "dstack": 2}[call.operation.name]
    if all(x.dim() > max(dim, 1) for x in call.inputs) or (dim == 1 and call.inputs[0].dim() > 1):
        _core._record_at(*call.site, call.operation.spelling)
        finding = findings.raised_by(lambda: _core.cat(call.inputs, dim))
        yield finding if finding and finding["kind"] == "size-mismatch" else None


def _packing(call: Call) -> Attempts:
    def check(batch_first: bool) -> Json | None:
        padded = _Operand(0, "input", "batch time *" if batch_first else "time batch *")
        return _check(call, _Operand(1, "lengths", "batch"), padded)

    batch_first = call.argument(2, "batch_first")
    if (finding := check(batch_first)) and not check(not batch_first):
        effect = "takes the other of the first two dims as the batch"
        fix = findings.fix(f"batch_first={not batch_first}", effect, same_values=False)
        finding |= {"cause": finding["site"], "since": "", "fixes": [fix]}
    yield finding


def _index_rank(call: Call) -> Attempts:
    x, index = call.inputs[0], _shadow(call, 2, "index")
    if index is not None and max(x.dim(), 1) != max(index.dim(), 1):
        message = f"{call.operation.name} needs an index with as many dims as the tensor"
        ranks = Claim(index, Property.RANK, "the index"), Claim(x, Property.RANK, "the tensor")
        yield _explain(call, message, *ranks)


def _assignment(call: Call) -> Attempts:
    """How many elements a mask selects depends on its values, which only PyTorch's tensor has."""
    target, index, value = call.args
    masks = [x for x in shadows.tensors_in((index,)) if x.dtype is torch.bool]
    source, mask = shadows.of(value), shadows.of(masks[0]) if masks else None
    if is_basic(index) or source is None or mask is None:
        return
    try:
        selected = tuple(target.detach()[index].shape)
    except (IndexError, RuntimeError):
        return
    aligned = zip(reversed(source.shape), (*reversed(selected), *[1] * source.dim()), strict=False)
    for back, (size, wanted) in enumerate(aligned, 1):
        if size not in (1, wanted):
            message = f"cannot write a value of shape {tuple(source.shape)} into the {selected}"
            given = Claim(source, Property.SIZE, "the value", source.dim() - back)
            yield _explain(
                call,
                message + " that a mask selects",
                given,
                Claim(mask, Property.VALUES, "the mask"),
                kind="broadcast-mismatch",
                because=f"the mask has {int(masks[0].sum())} true of {mask.numel()}",
                blames_first=True,
            )


def _named(names: str, rule: Callable[[Call], Attempts]) -> dict[str, Callable[[Call], Attempts]]:
    return dict.fromkeys(names.split(), rule)


# These checks follow those of _SHAPES, and need the call's settings.
_RULES = {
    **_named("conv3d conv_transpose3d", _convolution_3d),
    **_named("max_pool3d avg_pool3d lp_pool1d lp_pool2d lp_pool3d", _too_small),
    **_named(" ".join(f"max_pool{n}d_with_indices" for n in _SPATIAL), _too_small),
    **_named("gather scatter scatter_ scatter_add scatter_add_", _index_rank),
    **dict.fromkeys(_LIKE_RANKED, _ranks_agree),
    **_named(
        """mse_loss l1_loss smooth_l1_loss huber_loss kl_div poisson_nll_loss gaussian_nll_loss
        hinge_embedding_loss multilabel_soft_margin_loss""",
        _broadcasting_loss,
    ),
    **_named("hstack vstack dstack", _join),
    **_named("multi_margin_loss multilabel_margin_loss", _margin_loss),
    "batch_norm": _batch_norm,
    "einsum": _einsum,
    "grid_sample": _grid,
    "instance_norm": _instance_norm,
    "interpolate": _interpolation,
    "pad": _reflection,
    "pad_sequence": _ragged,
    "prelu": _prelu,
    "rms_norm": _rms_norm,
    "setitem": _assignment,
    "_pack_padded_sequence": _packing,
}


def _attempts(call: Call) -> Attempts:
    name = call.operation.name
    yield layer_rules.explain(sites.outwards(), call.site)
    _core._record_at(*call.site)
    if name in _SHAPES:
        yield _check(call, *_SHAPES[name])
    if name in _RULES:
        yield from _RULES[name](call)


def explain(call: Call) -> Json | None:
    return next(filter(None, _attempts(call)), None)
