"""Patches to PyTorch, for what no mode can see."""

import threading
from typing import Any

import torch

from stridewise._frameworks import patches
from stridewise._frameworks.patches import Function as Function
from stridewise._frameworks.patches import set_applied as set_applied


class _Pause(threading.local):
    is_on = False


pause = _Pause()
"""Whether another adapter accounts for what this thread does, as Keras's does for its layers."""


def _is_bypassed() -> bool:
    return torch.compiler.is_compiling() or pause.is_on


class Patch(patches.Patch):
    """A patch that PyTorch's compiler passes through."""

    def __init__(self, owner: Any, name: str, replacement: Function) -> None:
        super().__init__(owner, name, replacement, _is_bypassed)


IN_TORCH: list[patches.Patch] = []
"""The patches to PyTorch itself, which its compiler must not see. The recorder lists them."""
