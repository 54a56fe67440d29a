"""Observing a call for which PyTorch could not get the memory."""

import math
import re
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import operands, sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks.pytorch import arguments, holdings, nodes, shadows, trials
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.operations import Role

_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_WORDS = (
    r"can't allocate memory|not enough memory|out of memory|Storage size calculation overflowed"
)
# A GPU's allocator rounds a request up to a multiple of this many bytes.
_GRAIN = 2 * 2**20


def is_shortage(error: Exception) -> bool:
    """On the CPU, PyTorch raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or bool(re.search(_WORDS, str(error)))


def _bytes_requested(error: Exception) -> int:
    found = re.search(rf"[Tt]ried to allocate ([\d.]+) ({'|'.join(_UNITS)})", str(error))
    return min(round(float(found[1]) * _UNITS[found[2]]), 2**63 - 1) if found else 0


def _device(tensors: list[Any], error: Exception) -> str:
    if gpu := re.search(r"GPU (\d+)", str(error)):
        return f"cuda:{gpu[1]}"
    devices = (str(x.device) for x in tensors if "DefaultCPUAllocator" not in str(error))
    return next(devices, "cpu")


def _result(call: Call) -> Any:
    """The result on meta, or for a loss the errors that it would reduce; None if it is unknown."""
    if call.operation.name == "one_hot" and call.argument(1, "num_classes", -1) == -1:
        classes = {"num_classes": int(call.tensors[0].max()) + 1}
        call = Call(call.function, call.operation, call.site, call.tensors[:1], classes)
    elif call.operation.role is Role.LOSS:
        call = Call(torch.sub, call.operation, call.site, call.tensors[:2], {})
    elif not call.tensors or "device" in call.kwargs:
        call = Call(
            call.function, call.operation, call.site, call.args, call.kwargs | {"device": "meta"}
        )
    result = trials.repeat(
        call, lambda x: torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
    )
    return next(iter(shadows.tensors_in([result])), None)


def explain(call: Call, error: Exception) -> Json | None:
    holdings.note_graph(nodes.walk(nodes.nodes_of(call.tensors)))
    _core._record_at(*call.site)
    nbytes, result = _bytes_requested(error), _result(call)
    size = 0 if result is None else result.numel() * result.element_size()
    # Otherwise the request was for something on the way to the result.
    is_for_result = size > 0 and math.isclose(size, nbytes, rel_tol=0.01, abs_tol=_GRAIN)
    layer = sites.constructor() if call.site.is_indirect and not call.tensors else None
    return operands.explain_shortage(
        f"{layer}(...)" if layer else call.operation.spelling,
        arguments.each_named(call, call.tensors),
        nbytes,
        _device(call.tensors, error),
        shape=result.shape if is_for_result else (),
        dtype=shadows.DTYPES.get(result.dtype, _core.uint8) if is_for_result else _core.uint8,
        broadcasts=call.operation.role in (Role.ELEMENTWISE, Role.LOSS),
        is_loss=call.operation.role is Role.LOSS,
    )


def explain_in_pass(spelling: str, roots: Any, error: Exception) -> Json | None:
    """A node of a backward pass has failed, whose operands and result were not seen."""
    return operands.explain_shortage(
        spelling,
        [],
        _bytes_requested(error),
        _device(shadows.tensors_in(roots), error),
        shape=(),
        dtype=_core.uint8,
        broadcasts=False,
        is_loss=False,
    )
