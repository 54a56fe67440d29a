"""Patches to PyTorch, for what no mode can see."""

from typing import Any

import torch

from stridewise._frameworks import patches
from stridewise._frameworks.patches import Function as Function
from stridewise._frameworks.patches import set_applied as set_applied


class Patch(patches.Patch):
    """A patch that PyTorch's compiler passes through."""

    def __init__(self, owner: Any, name: str, replacement: Function) -> None:
        super().__init__(owner, name, replacement, torch.compiler.is_compiling)


IN_TORCH: list[patches.Patch] = []
"""The patches to PyTorch itself, which its compiler must not see. The recorder lists them."""
