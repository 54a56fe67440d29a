"""Explaining one of our own operations that failed inside a module, in the module's terms."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from stridewise import _core
from stridewise._core import Tensor
from stridewise._doctor import findings, layers, operations, sites
from stridewise.errors import StridewiseError

_WEIGHTED = operations.LAYERS | {"batch_norm", "layer_norm"}


def site_in(module: str) -> sites.Site:
    code, offset, _, is_indirect = sites.find(sys._getframe())
    return code, offset, module, is_indirect


def as_built(layer: Any, weight: Tensor) -> Tensor:
    """A twin of a layer's weight that comes from the line that built the layer.

    The weight itself may have been loaded, copied or unpickled since. The twin has one element, so
    that it does not count towards a check's peak memory.
    """
    with sites.recording_at(*sites.at(layer._built), f"{type(layer).__name__}(...)"):
        return _core.empty_strided(weight.shape, [0] * weight.dim(), device="meta")


def _tensors_in(values: Iterable[Any]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor)]


class Call:
    """What layers.py asks of a call. A tensor of ours is its own shadow."""

    def __init__(
        self, name: str, site: sites.Site, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.operation, self.site = operations.classify(name), site
        self.args, self.kwargs = args, kwargs
        self.inputs: list[Tensor] = _tensors_in((*args, *kwargs.values()))

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def shadow(self, position: int, name: str) -> Tensor | None:
        return next(iter(_tensors_in([self.argument(position, name)])), None)


def reword(
    layer: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], error: StridewiseError
) -> StridewiseError:
    """The error of the operation `name`, told as what the running `layer` expects and gets."""
    original = error.finding
    if name not in _WEIGHTED or original["kind"] != "size-mismatch":
        return error
    if hasattr(layer, "_built"):
        own = {id(each) for each in (*layer.parameters(False), *layer.buffers(False))}
        args = tuple(as_built(layer, each) if id(each) in own else each for each in args)
    call = Call(name, site_in(original["site"].get("module", "")), args, kwargs)
    with sites.recording_at(*call.site):
        finding = layers.explain(call)
    # What else can be wrong, such as an input under the kernel's size, the engine says better.
    if not finding or " expects " not in finding["message"]:
        return error
    return findings.as_error(finding, type(error))
