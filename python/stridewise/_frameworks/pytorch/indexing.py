"""What the real kernels demand of indices and of the values written at them, and fake ones do not.

A mixture of experts gathers its experts' outputs with these operators, so a fault in one expert
often shows nowhere else.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from stridewise._frameworks.pytorch.shadows import tensors_in
from stridewise._frameworks.repairs import Misfit

MASKS = torch.bool, torch.uint8

_CLASS_LOSSES = "nll_loss", "multi_margin_loss", "multilabel_margin_loss"
_WRITE_SLICES = "index_add", "index_copy", "index_reduce"


@functools.cache
def _places_of_indices(operator: Any) -> tuple[int, ...]:
    is_loss = operator.__name__.startswith(_CLASS_LOSSES)
    names = ("target",) if is_loss else ("index", "indices")
    arguments = operator._schema.arguments if operator.namespace == "aten" else ()
    return tuple(i for i, each in enumerate(arguments) if each.name in names)


def without_masks(x: Any, indices: list[Any], count: Callable[[Any], int]) -> list[Any]:
    """The indices, with each mask as the positions of its `count` true elements."""
    positions: list[Any] = []
    for index in indices:
        if index is None or index.dtype not in MASKS:
            positions.append(index)
            continue
        if index.shape != x.shape[len(positions) : len(positions) + index.dim()]:
            shapes = f"{tuple(index.shape)} does not match the shape {tuple(x.shape)}"
            raise IndexError(f"the mask's shape {shapes} of the tensor that it indexes")
        positions += [torch.empty(count(index), dtype=torch.int64, device="cpu")] * index.dim()
    return positions


def _check_dtype(name: str, x: Any, values: Any) -> None:
    if x.dtype != values.dtype:
        raise RuntimeError(f"{name} needs one dtype, and gets {x.dtype} and {values.dtype}")


def _check_put(x: Any, indices: list[Any], values: Any) -> None:
    """A mask's values are not read. It may choose any number of elements that would fit."""

    def chosen(count: int) -> Any:
        return torch.ops.aten.index.Tensor(x, without_masks(x, indices, lambda _: count)).shape

    least = chosen(1)
    if values.numel() == 1:  # This may be a fill, which converts its value.
        return
    _check_dtype("index_put", x, values)
    for count in {1, *values.shape}:
        with contextlib.suppress(RuntimeError, IndexError):
            values.expand(chosen(count))
            return
    message = f"index_put cannot fit values of shape {tuple(values.shape)} to its indices"
    raise Misfit(message, least, values.shape)


def _check_slices(name: str, x: Any, dim: int, index: Any, values: Any) -> None:
    _check_dtype(name, x, values)
    if values.dim() and -x.dim() <= dim < x.dim():
        wanted = [*x.shape]
        wanted[dim] = index.numel()
        if [*values.shape] != wanted:
            shapes = f"{tuple(wanted)}, and gets {tuple(values.shape)}"
            raise Misfit(f"{name} needs a source of shape {shapes}", wanted, values.shape)


def check(operator: Any, args: Any) -> None:
    """Raises an error where the real kernel would, whatever the values are."""
    if not (places := _places_of_indices(operator)):
        return
    name = operator.overloadpacket.__name__.strip("_")
    for index in tensors_in(args[i] for i in places if i < len(args)):
        if index.is_floating_point() and index.numel():
            raise RuntimeError(f"{name} needs indices of an integer dtype, and gets {index.dtype}")
        if name.startswith("nll_loss") and index.dtype not in (torch.int64, torch.uint8):
            raise RuntimeError(f"{name} needs a target of int64, and gets {index.dtype}")
    if name == "index_put":
        _check_put(*args[:3])
    elif name in _WRITE_SLICES:
        _check_slices(name, *args[:4])
