"""Telling the watches where a result came to have no graph."""

import enum
import threading
from types import FrameType
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._diagnosis.stores import Place
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.calls import Call

TO_NUMBERS = {"item", "tolist", "numpy", "array"}
FROM_NUMBERS = {"tensor", "as_tensor", "asarray", "from_numpy"}


class Cut(enum.IntEnum):
    """The values of sw_cut."""

    FROZEN, NO_GRAD, DETACHED, REWRAPPED, DISCRETE = range(5)


class _ThreadState(threading.local):
    switch: Place | None = None
    """The line that last turned graphs off."""
    inference: Place | None = None
    has_left = False
    """Whether a tensor with a graph has been taken apart since the last pass, or the last cut."""


state = _ThreadState()


def _switch(frame: FrameType, spelling: str) -> Place:
    """A decorator's own line is where it would be taken away."""
    site = sites.find(frame)
    for outer in sites.outwards(frame):
        if sites.is_users(outer):
            break
        if outer.f_code.co_name == "decorate_context":
            code = getattr(outer.f_locals.get("func"), "__code__", None)
            if code and sites.is_users_file(code.co_filename):
                site = sites.at((code.co_filename, code.co_firstlineno))
    return (*site, spelling)


def note_no_grad(frame: FrameType) -> None:
    if frame.f_code.co_name != "__exit__":
        state.switch = _switch(frame, "no_grad()")


def note_inference_mode(frame: FrameType) -> None:
    state.switch = state.inference = _switch(frame, "inference_mode()")


def note_detached(tensor: Any, place: Place) -> None:
    state.has_left = True
    _core._cut(place, shadows.of(tensor), Cut.DETACHED)


def note_frozen(tensor: Any, place: Place) -> None:
    _core._cut(place, shadows.of(tensor), Cut.FROZEN)


def note_to_numbers(call: Call, _: Any) -> None:
    if call.tensors and call.tensors[0].requires_grad:
        state.has_left = True


def note_from_numbers(call: Call, result: Any) -> None:
    if isinstance(result, torch.Tensor) and not result.requires_grad:
        is_rewrapped = any(tensor.requires_grad for tensor in call.tensors) or (
            state.has_left and not call.tensors and not call.site.is_indirect
        )
        state.has_left = False
        if is_rewrapped:
            _core._cut((*call.site, call.operation.spelling), shadows.of(result), Cut.REWRAPPED)


def note_graphless(call: Call, results: list[Any]) -> None:
    """One of the call's tensors requires grad, and its last result does not."""
    name = call.operation.name
    if name in FROM_NUMBERS or name.startswith("new_") or name.endswith("_like"):
        return
    reason = Cut.DISCRETE if torch.is_grad_enabled() else Cut.NO_GRAD
    place = state.switch if reason is Cut.NO_GRAD else (*call.site, call.operation.spelling)
    for result in (results[0], results[-1])[: len(results)] if place else ():
        if not result.requires_grad:
            _core._cut(place, shadows.of(result), reason)
