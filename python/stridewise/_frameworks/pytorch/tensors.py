"""The tensors that a traceback or a module holds, found without running the program's code."""

from collections.abc import Iterator
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis.source import attribute, is_a, items
from stridewise._frameworks import events
from stridewise._frameworks.pytorch import shadows


def held_by(module: Any, *registries: str) -> Iterator[tuple[str, Any]]:
    """The named tensors in registries such as "_parameters", of a module and its descendants."""
    pending, seen = [("", module)], set()
    while pending:
        path, each = pending.pop()
        if each is not None and id(each) not in seen:
            seen.add(id(each))
            held = (pair for name in registries for pair in items(attribute(each, name)).items())
            yield from ((f"{path}{name}", x) for name, x in held if x is not None)
            children = items(attribute(each, "_modules"))
            pending += [(f"{path}{name}.", child) for name, child in children.items()]


def shadow_of(value: object) -> _core.Tensor | None:
    """A tensor that is not watched, such as a sparse one, gets a stand-in with no history."""
    if not is_a(value, torch.Tensor):
        return None
    assert isinstance(value, torch.Tensor)
    with torch._C.DisableTorchFunction():
        if shadows.is_known(value) and (shadow := shadows.of(value)) is not None:
            return shadow
        shape = () if value.is_nested or torch.nn.parameter.is_lazy(value) else value.shape
        dtype = shadows.DTYPES.get(value.dtype, _core.uint8)
    return events.stand_in(tuple(map(int, shape)), dtype)
