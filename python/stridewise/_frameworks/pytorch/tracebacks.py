"""Explaining the errors that PyTorch raises in Python, before any recorded operation runs."""

import traceback
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import findings, sites, sizes
from stridewise._diagnosis.findings import Json
from stridewise._frameworks.pytorch import failures, shadows


def _replay_recurrent(scope: dict[str, Any], site: sites.Site) -> Json | None:
    """Runs an LSTM or a GRU, whose input is not packed, through the engine's rule."""
    layer = scope["self"]
    if layer.mode not in ("LSTM", "GRU") or scope["batch_sizes"] is not None:
        return None
    operands = shadows.translate((scope["input"], scope["hidden"], layer._flat_weights))
    options = layer.bias, layer.num_layers, 0.0, False, layer.bidirectional, layer.batch_first
    function = getattr(_core, layer.mode.lower())
    with sites.recording_at(site, f"{type(layer).__name__}(...)"):
        finding = findings.raised_by(lambda: function(*operands, *options))
    return finding if finding and finding["kind"] == "size-mismatch" else None


def _recurrent_input(scope: dict[str, Any], site: sites.Site) -> Json | None:
    layer = scope["self"]
    pair = shadows.of_each([scope["input"], layer.weight_ih_l0])
    spelling = f"{type(layer).__name__}(...)"
    return sizes.check_input(spelling, pair[0], -1, pair[1], 1) if len(pair) == 2 else None


def _recurrent_state(scope: dict[str, Any], site: sites.Site) -> Json | None:
    state, kind = shadows.of(scope["hx"]), type(scope["self"]).__name__
    shape = tuple(scope["expected_hidden_size"])
    if state is None:
        return None
    message = f"{site.module or kind} expects a state of shape {shape}"
    message += f" and gets {tuple(state.shape)}"
    wanted = _core.empty(shape, device="meta")
    dim = sizes.first_difference(state, wanted)
    finding = sizes.compare(f"{kind}(...)", message, (state, dim, "the state"), (wanted, dim, ""))
    because = "a state is (layers x directions, batch, features), even with batch_first"
    is_swapped = state.dim() == 3 and state.transpose(0, 1).shape == shape
    fixes = finding["fixes"] if finding and is_swapped else []
    return finding and finding | {"because": because, "fixes": fixes}


def _checkpoint(scope: dict[str, Any], site: sites.Site) -> Json | None:
    saved = scope["state_dict"]
    for key, own in scope["self"].state_dict().items():
        pair = shadows.of_each([own, saved.get(key)])
        if len(pair) == 2 and pair[0].shape != pair[1].shape:
            message = f"the checkpoint's {key} does not fit the model's"
            dim = sizes.first_difference(*pair)
            claims = (pair[0], dim, "the model's"), (pair[1], dim, "the checkpoint's")
            return sizes.compare("load_state_dict(...)", message, *claims)
    return None


# Each rule reads the local variables of the method that it is listed under.
_RULES = {
    "RNNBase.check_forward_args": _replay_recurrent,
    "LSTM.check_forward_args": _replay_recurrent,
    "RNNBase.check_input": _recurrent_input,
    "RNNBase.check_hidden_size": _recurrent_state,
    "Module.load_state_dict": _checkpoint,
}


def explain(error: BaseException, site: sites.Site) -> Json | None:
    text = str(error).partition("\n")[0]
    if failures.NEGATIVE_STRIDE in text:
        return failures.negative_stride(site, "from_numpy")
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not str(frames[-1].f_globals.get("__name__")).startswith("torch.nn.modules"):
        return None
    with torch._C.DisableTorchFunction():
        for frame in frames[-2:]:
            _core._record_at(*site)
            rule = _RULES.get(frame.f_code.co_qualname)
            if rule and (finding := rule(dict(frame.f_locals), site)):
                return finding
    if findings.kind_by_words(text) != "size-mismatch":
        return None
    name = type(frames[-1].f_locals.get("self")).__name__
    message = f"{site.module or name} refuses its input"
    return findings.new("size-mismatch", message, text, findings.place_of(site, name))
