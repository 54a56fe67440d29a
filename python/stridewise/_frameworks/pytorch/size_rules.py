"""Which sizes must agree, for those of PyTorch's operations that the engine has no rule for.

A rule here only names the dims. The engine words the finding and chooses whom to blame.
"""

from collections.abc import Callable

from stridewise._diagnosis import sizes
from stridewise._diagnosis.findings import Json
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.calls import Call
from stridewise.nn import functional


def _input(call: Call, dim: int, weight: object, weight_dim: int, groups: int = 1) -> Json | None:
    if (own := shadows.of(weight)) is None:
        return None
    return sizes.check_input(call.operation.spelling, call.inputs[0], dim, own, weight_dim, groups)


def _convolution_3d(call: Call) -> Json | None:
    (x, weight), (name, spelling, _) = call.inputs[:2], call.operation
    if x.dim() not in (4, 5):
        message = f"{call.site.module or name} expects 4 or 5 dims and gets {x.dim()}"
        return sizes.compare(
            spelling, message, (x, None, "the input"), (weight, None, "its weight")
        )
    if name == "conv_transpose3d":
        return _input(call, -4, call.tensors[1], 0)
    if finding := _input(call, -4, call.tensors[1], 1, call.argument(6, "groups", 1)):
        return finding
    dim = min((-3, -2, -1), key=lambda d: x.size(d) - weight.size(d))
    message = f"the input of {call.site.module or name} is too small for its kernel"
    claims = (x, dim, "the input"), (weight, dim, "its weight")
    return sizes.compare(spelling, message, *claims) if x.size(dim) < weight.size(dim) else None


def _per_channel(call: Call) -> Json | None:
    return _input(call, 1, call.tensors[1], 0)


def _rms_norm(call: Call) -> Json | None:
    dims = range(-1, -1 - call.inputs[1].dim(), -1)
    return next(filter(None, (_input(call, dim, call.tensors[1], dim) for dim in dims)), None)


def _cell(call: Call) -> Json | None:
    return _input(call, -1, call.argument(2, "w_ih"), 1)


def _multi_head_attention(call: Call) -> Json | None:
    return _input(call, -1, call.argument(5, "in_proj_weight"), 1)


def _elementwise_loss(call: Call) -> Json | None:
    (prediction, target), (name, spelling, _) = call.inputs[:2], call.operation
    if prediction.shape == target.shape:
        return None
    dim = sizes.first_difference(prediction, target)
    claims = (prediction, dim, "the prediction"), (target, dim, "the target")
    message = f"{name} needs a prediction and a target of one shape"
    return sizes.compare_peers(spelling, message, *claims)


def _einsum(call: Call) -> Json | None:
    """Letters are matched with dims from the left, and after an ellipsis from the right."""
    if not call.args or not isinstance(call.args[0], str):
        return None
    terms = call.args[0].replace(" ", "").partition("->")[0].split(",")
    first_uses: dict[str, sizes.Claim] = {}
    for number, (term, x) in enumerate(zip(terms, call.inputs, strict=False)):
        head, ellipsis, tail = term.partition("...")
        spare = x.dim() - len(head + tail)
        if spare < 0 or (spare and not ellipsis):
            return None
        for dim, letter in (*enumerate(head), *enumerate(tail, len(head) + spare)):
            if x.size(dim) != 1:
                use = x, dim, f"operand {number}"
                first = first_uses.setdefault(letter, use)
                message = f"einsum gets two sizes for the subscript {letter}"
                if finding := sizes.compare_peers(call.operation.spelling, message, use, first):
                    return finding
    return None


def _index_rank(call: Call) -> Json | None:
    name, spelling, _ = call.operation
    message = f"{name} needs an index with as many dims as the tensor"
    claims = (call.inputs[1], None, "the index"), (call.inputs[0], None, "the tensor")
    return sizes.compare(spelling, message, *claims)


_RULES: dict[str, Callable[[Call], Json | None]] = {
    "einsum": _einsum,
    "multi_head_attention_forward": _multi_head_attention,
    "rms_norm": _rms_norm,
    **dict.fromkeys(["conv3d", "conv_transpose3d"], _convolution_3d),
    **dict.fromkeys(["gather", "scatter", "scatter_", "scatter_add", "scatter_add_"], _index_rank),
    **dict.fromkeys(["instance_norm", "prelu"], _per_channel),
    **dict.fromkeys(["lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"], _cell),
}


def explain(call: Call) -> Json | None:
    name = call.operation.name
    if hasattr(functional, name) or len(call.inputs) < 2:
        return None
    if name.endswith("_loss") or name.startswith(("binary_cross_entropy", "kl_div")):
        return _elementwise_loss(call)
    return _RULES[name](call) if name in _RULES else None
