"""The checks that PyTorch's modules make in Python, before any operator runs."""

from __future__ import annotations

from types import FrameType
from typing import Any

import torch

from stridewise._doctor import findings, layers, shadows
from stridewise._doctor.merging import Json
from stridewise._doctor.sites import Site


def _recurrent_input(site: Site, scope: dict[str, Any]) -> Json | None:
    layer, name = scope["self"], type(scope["self"]).__name__
    x, weight = shadows.of(scope["input"]), shadows.of(layer.weight_ih_l0)
    if x is None or weight is None:
        return None
    return layers.expect(f"{name}(...)", site[2] or name, "features", (x, -1), (weight, 1))


def _recurrent_state(site: Site, scope: dict[str, Any]) -> Json | None:
    state, name = shadows.of(scope["hx"]), type(scope["self"]).__name__
    shape = tuple(scope["expected_hidden_size"])
    if state is None:
        return None
    return layers.expect_state(f"{name}(...)", site[2] or name, state, shape)


def _checkpoint(site: Site, scope: dict[str, Any]) -> Json | None:
    saved = scope["state_dict"]
    for key, own in scope["self"].state_dict().items():
        pair = shadows.of_each([own, saved.get(key)])
        if len(pair) == 2 and pair[0].shape != pair[1].shape:
            message = f"the checkpoint's {key} does not fit the model's"
            sides = (pair[0], "the model's"), (pair[1], "the checkpoint's")
            return findings.shapes_disagree("load_state_dict(...)", message, *sides)
    return None


_CHECKS = {
    "RNNBase.check_input": _recurrent_input,
    "RNNBase.check_hidden_size": _recurrent_state,
    "Module.load_state_dict": _checkpoint,
}


def explain(frames: list[FrameType], site: Site, text: str) -> Json | None:
    """`frames` are those of the traceback, innermost last."""
    frame = frames[-1]
    if not str(frame.f_globals.get("__name__")).startswith("torch.nn.modules"):
        return None
    check = _CHECKS.get(frame.f_code.co_qualname)
    with torch._C.DisableTorchFunction():
        if check and (finding := check(site, dict(frame.f_locals))):
            return finding
    if findings.kind_by_words(text) != "size-mismatch":
        return None
    name = type(frame.f_locals.get("self")).__name__
    return findings.in_words(
        site, name, "size-mismatch", f"{site[2] or name} refuses its input", text
    )
