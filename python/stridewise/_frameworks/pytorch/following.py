"""Following graphs and aliases through those of the program's calls that make no values."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._doctor.guard import guarded
from stridewise._frameworks.pytorch import aliases, cuts, nodes, shadows
from stridewise._frameworks.pytorch.patches import Function, Patch

Follower = Callable[[FrameType, tuple[Any, ...], Any], None]
"""It is given the calling frame, the arguments and the result."""


def _detaching(spelling: str) -> Follower:
    def follow(frame: FrameType, args: tuple[Any, ...], result: Any) -> None:
        site = sites.find(frame)
        _core._record_at(*site)
        aliases.note_detached(args[0], result, site, spelling, frame)
        if args[0].requires_grad and (not site.is_indirect or nodes.nodes_of(args)):
            cuts.note_detached(result, (*site, spelling))

    return follow


def _requires_grad(frame: FrameType, args: tuple[Any, ...], result: Any) -> None:
    if not args[0].requires_grad and shadows.is_known(args[0]):
        _core._record_at(*(site := sites.find(frame)))
        cuts.note_frozen(args[0], (*site, "requires_grad_(False)"))


def _grad_mode(frame: FrameType, args: tuple[Any, ...], result: Any) -> None:
    if not args[0]:
        cuts.note_no_grad(frame)


def _strides(frame: FrameType, args: tuple[Any, ...], result: Any) -> None:
    aliases.note_strides(args[0])


# These calls are not recorded. The setting of an attribute is listed under its name and "=".
# Of those with no follower, only failures are looked at.
FOLLOWERS: dict[str, Follower | None] = {
    "backward": None,
    "grad": None,
    "detach": _detaching("detach()"),
    "data": _detaching("data"),
    "data=": lambda frame, args, result: aliases.forget(args),
    "requires_grad_": _requires_grad,
    "requires_grad=": _requires_grad,
    "_set_grad_enabled": _grad_mode,
    "stride": _strides,
    "is_contiguous": _strides,
}


def _enter_inference_mode(original: Function, manager: Any) -> Any:
    with guarded:
        if manager.mode and not torch.is_inference_mode_enabled():
            cuts.note_inference_mode(sys._getframe())
    return original(manager)


def _swap_tensors(original: Function, *args: Any, **kwargs: Any) -> Any:
    """PyTorch refuses to swap a tensor to which there is a weak reference."""
    aliases.forget((*args, *kwargs.values()))
    return original(*args, **kwargs)


PATCHES = [
    Patch(torch.inference_mode, "__enter__", _enter_inference_mode),
    Patch(torch.utils, "swap_tensors", _swap_tensors),
]
