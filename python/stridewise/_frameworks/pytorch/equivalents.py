"""Timing a copy that a kernel makes inside itself, by making the same copy beside it.

A layout is timed when it is first met, and again at its 4th, 16th and 64th meetings and so on,
since the first run of anything is slow. The kernel has just freed a copy of that size, so this one
raises no peak.
"""

import dataclasses
import time
from typing import Any

import torch

_LEAST_BYTES = 2**16  # The time of a smaller copy is mostly that of calling it from Python.
_MOST_BYTES = 2**30
_MOST_LAYOUTS = 512
_BACKOFF = 4
_REAL_TYPES = torch.Tensor, torch.nn.Parameter


@dataclasses.dataclass
class _Timing:
    seconds: float | None = None
    meetings: int = 0
    next_trial: int = 1


_timings: dict[tuple[Any, ...], _Timing] = {}


def _would_be_noticed() -> bool:
    """The program's own profiler or dispatch mode would count the copy."""
    return bool(torch._C._autograd._profiler_enabled() or torch._C._len_torch_dispatch_stack())


def _time_copy(tensor: Any, format: Any) -> float | None:
    source = tensor.detach()
    start = time.perf_counter()
    try:
        source.clone(memory_format=format)
    except RuntimeError:  # Memory is short.
        return None
    return time.perf_counter() - start


def seconds_to_copy(tensor: Any, format: Any) -> float | None:
    """The least time that it has taken to copy a CPU tensor that lies like this one, if any has
    been timed."""
    if not _LEAST_BYTES <= tensor.nbytes <= _MOST_BYTES or type(tensor) not in _REAL_TYPES:
        return None
    key = tensor.shape, tensor.stride(), tensor.dtype, format
    if not (timing := _timings.get(key)):
        if len(_timings) >= _MOST_LAYOUTS:
            return None
        timing = _timings[key] = _Timing()
    timing.meetings += 1
    if timing.meetings >= timing.next_trial and not _would_be_noticed():
        timing.next_trial = timing.meetings * _BACKOFF
        if (seconds := _time_copy(tensor, format)) is not None:
            timing.seconds = min(seconds, timing.seconds or seconds)
    return timing.seconds


def forget_all() -> None:
    _timings.clear()
