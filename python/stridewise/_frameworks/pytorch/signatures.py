"""Which axes each of PyTorch's functions ties together, and what it takes them for.

The patterns are those of sw_watch_axes. A function with none keeps the axes that keep their sizes.
"""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._doctor.guard import guarded
from stridewise._frameworks.events import PRODUCT, einsum_pattern
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.patches import Function, Patch

if TYPE_CHECKING:
    from stridewise._frameworks.pytorch.calls import Call

Signature = tuple[list[Shadow], str]
"""Some of a call's operands, and the pattern for them and the result."""

SOFTMAXES = "softmax", "log_softmax"
_CLASS_LOSS = "batch class ..., batch ... -> batch ..."
_BY_CHANNEL = "batch feature *, feature, feature, feature, feature -> batch feature *"
_BY_FEATURE = "... feature, feature, feature -> ... feature"

# These take their tensors in the order of their terms.
_PATTERNS = {
    "linear": "... feature, feature2 feature, feature2 -> ... feature2",
    "cdist": "... i k, ... j k -> ... i j",
    "outer": "i, j -> i j",
    "multinomial": "row choice -> row _",
    **dict.fromkeys(["matmul", "mm", "bmm", "mv"], PRODUCT),
    **dict.fromkeys(["cross_entropy", "nll_loss", "multi_margin_loss"], _CLASS_LOSS),
    **dict.fromkeys(["batch_norm", "group_norm", "instance_norm"], _BY_CHANNEL),
    **dict.fromkeys(["layer_norm", "rms_norm"], _BY_FEATURE),
    **dict.fromkeys(
        ["lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"],
        "batch feature, batch feature2 -> batch feature2",
    ),
}
for _n in 1, 2, 3:
    for _name, _weight in ("conv", "feature2 feature"), ("conv_transpose", "feature feature2"):
        _PATTERNS[f"{_name}{_n}d"] = " | ".join(
            f"{batch} feature{' _' * _n}, {_weight} *, feature2 -> {batch} feature2 *"
            for batch in ("batch", "")
        )


def _of_terms(result: str, *terms: tuple[object, str]) -> Signature:
    """The signature of those operands that are present."""
    present = [(shadows.of(operand), term) for operand, term in terms if operand is not None]
    kept = [(shadow, term) for shadow, term in present if shadow is not None]
    return [shadow for shadow, _ in kept], f"{', '.join(term for _, term in kept)} -> {result}"


def _embedding(call: "Call", _: int) -> Signature:
    ids, table = sorted(call.inputs[:2], key=Shadow.is_floating_point)
    return [ids, table], "..., _ feature -> ... feature"


def _einsum(call: "Call", _: int) -> Signature | None:
    equation = call.argument(0, "equation")
    return (call.inputs, einsum_pattern(equation)) if isinstance(equation, str) else None


def _attention(call: "Call", _: int) -> Signature:
    mask = call.argument(3, "attn_mask")
    return _of_terms(
        "... query e",
        (call.argument(0, "query"), "... query d"),
        (call.argument(1, "key"), "... key d"),
        (call.argument(2, "value"), "... key e"),
        (mask if getattr(mask, "ndim", 0) > 1 else None, "... query key"),
    )


def _multi_head_attention(call: "Call", result: int) -> Signature | None:
    query, key = call.argument(0, "query"), call.argument(1, "key")
    batch = "batch" if query.dim() == 3 else ""
    if result > 0:
        return _of_terms(f"{batch} * i j", (query, f"i {batch} _"), (key, f"j {batch} _"))
    mask = call.argument(16, "attn_mask")
    heads = "(batch head)" if getattr(mask, "ndim", 0) == 3 else ""
    return _of_terms(
        f"time {batch} feature",
        (query, f"time {batch} feature"),
        (key, f"key {batch} _"),
        (call.argument(11, "out_proj_weight"), "own feature"),
        (call.argument(14, "key_padding_mask"), f"{batch} key"),
        (mask, f"{heads} time key"),
    )


def _recurrent(call: "Call", result: int) -> Signature | None:
    """A packed input has two dims, and its call has other arguments."""
    if call.inputs[0].dim() != 3 or len(call.args) != 9:
        return None
    x, state, weights = call.args[:3]
    steps = "time" if result == 0 else "_"
    front = f"batch {steps}" if call.args[8] else f"{steps} batch"
    return _of_terms(
        f"{front} feature2" if result == 0 else "layers batch feature2",
        (x, f"{front} feature"),
        (state if isinstance(state, torch.Tensor) else state[0], "layers batch _"),
        (weights[0], "own feature"),
    )


def _rows(call: "Call", _: int) -> Signature | None:
    """Indexing with one tensor of integers picks rows."""
    index = call.args[1]
    if not isinstance(index, torch.Tensor) or index.dtype in (torch.bool, torch.uint8):
        return None
    rest = " ".join(f"d{dim}" for dim in range(1, call.inputs[0].dim()))
    return call.inputs, f"_ {rest}, ... -> ... {rest}"


def _gather(call: "Call", _: int) -> Signature | None:
    """An index may have fewer rows than the input, so the two are not tied."""
    dim = call.argument(1, "dim")
    is_from_rows = call.inputs[0].dim() == 2 and type(dim) is int and dim in (1, -1)
    return (call.inputs, "_ choice, _ _ -> _ _") if is_from_rows else None


# A softmax layer has no parameter that would tell where it was built, so it is given a stand-in.
_stand_ins: weakref.WeakKeyDictionary[Any, Shadow] = weakref.WeakKeyDictionary()


def _build_softmax(original: Function, layer: Any, *args: Any, **kwargs: Any) -> None:
    original(layer, *args, **kwargs)
    with guarded, sites.recording_at(sites.find(), f"{type(layer).__name__}(...)"):
        _stand_ins[layer] = _core.empty(1, device="meta")


def _softmax(call: "Call", _: int) -> Signature:
    if call.site.is_indirect and _stand_ins:
        frame = next((f for f in sites.outwards() if f.f_code.co_name == "forward"), None)
        layer = frame.f_locals.get("self") if frame else None
        if isinstance(layer, (torch.nn.Softmax, torch.nn.LogSoftmax)) and layer in _stand_ins:
            return [call.inputs[0], _stand_ins[layer]], "..., own -> ..."
    return call.inputs[:1], "... -> ..."


_RULES: dict[str, Callable[["Call", int], Signature | None]] = {
    "embedding": _embedding,
    "einsum": _einsum,
    "getitem": _rows,
    "gather": _gather,
    "scaled_dot_product_attention": _attention,
    "multi_head_attention_forward": _multi_head_attention,
    **dict.fromkeys(["addmm", "baddbmm"], lambda call, _: (call.inputs[1:], PRODUCT)),
    **dict.fromkeys(["lstm", "gru", "rnn_tanh", "rnn_relu"], _recurrent),
    **dict.fromkeys(SOFTMAXES, _softmax),
}


def of(name: str) -> str | Callable[["Call", int, Any], Signature | None] | None:
    """A function's pattern for all its inputs, or its rule for a call, a number and that result."""
    if rule := _RULES.get(name):
        return lambda call, number, _: rule(call, number)
    return _PATTERNS.get(name)


PATCHES = [
    Patch(layer, "__init__", _build_softmax) for layer in (torch.nn.Softmax, torch.nn.LogSoftmax)
]
