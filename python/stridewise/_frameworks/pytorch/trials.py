"""Making a failed call again on altered copies of its tensors, without the program's noticing."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from types import EllipsisType, NoneType
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from stridewise._diagnosis.operands import Outcome
from stridewise._diagnosis.silence import no_warnings
from stridewise._diagnosis.source import is_a
from stridewise._frameworks.pytorch import arguments, shadows
from stridewise._frameworks.pytorch.calls import Call

_MOST_BYTES = 2**28
_MOST_REMEMBERED = 1024
# The functions of other modules may do more than compute, as those of torch.distributed do.
_PURE_MODULES = {None, "torch", "torch._tensor", "torch.functional", "torch.nn.functional"}
_PURE_MODULES |= {"torch._ops.aten", "torch.nn.init", "_operator"}
_PLAIN_TYPES = {NoneType, EllipsisType, bool, int, float, complex, str, range, torch.Size}
_PLAIN_TYPES |= {torch.dtype, torch.device, torch.layout, torch.memory_format, torch.Generator}

# Whether each trial failed. A program may catch the same error again and again.
_failed: dict[object, bool] = {}


def is_pure(function: Any) -> bool:
    module = getattr(function, "__module__", None)
    return module in _PURE_MODULES or str(module).startswith(("torch._C", "stridewise."))


def is_plain(value: Any) -> bool:
    """Whether PyTorch can take it without running any of the program's methods."""
    if type(value) is slice:
        value = value.start, value.stop, value.step
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if type(value).__module__ == "numpy":
        return hasattr(value, "dtype") and not value.dtype.hasobject
    return type(value) in _PLAIN_TYPES or is_a(value, torch.Tensor)


@contextlib.contextmanager
def _unnoticed(call: Call) -> Iterator[None]:
    """Keeps a call from the program's modes, warnings and generators of random numbers."""
    with no_warnings(), _disable_current_modes(), contextlib.ExitStack() as stack:
        # Otherwise a warning that PyTorch gives only once would be used up.
        stack.callback(torch.set_warn_always, torch.is_warn_always_enabled())
        torch.set_warn_always(True)
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        for device in {x.device for x in call.tensors if type(x.data) is torch.Tensor}:
            module = getattr(torch, device.type, None)
            if module and hasattr(module, "get_rng_state"):
                stack.callback(module.set_rng_state, module.get_rng_state(device), device)
        yield


def _substituted(value: Any, stand_in: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_substituted(item, stand_in) for item in value)
    if is_a(value, torch.Tensor):
        return stand_in(value)
    return None if type(value) is torch.Generator else value


def _values(call: Call) -> tuple[Any, ...]:
    return tuple(call.args), tuple(call.kwargs.items())


def _is_repeatable(call: Call) -> bool:
    return is_pure(call.function) and is_plain(_values(call))


def repeat(call: Call, stand_in: Callable[[Any], Any]) -> Any:
    """The result of the call with `stand_in(tensor)` for each tensor, or else its exception."""
    if not _is_repeatable(call):
        return NotImplementedError()
    try:
        with _unnoticed(call):
            args, options = _substituted(_values(call), stand_in)
            return call.function(*args, **dict(options))
    except Exception as error:
        return error.with_traceback(None)


def _size(tensors: list[Any]) -> int:
    return sum(x.numel() * x.element_size() for x in tensors)


def _is_whole(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def _is_fake(tensor: Any) -> bool:
    return hasattr(tensor, "fake_mode")


def _copy(tensor: Any, dtype: Any, device: Any) -> Any:
    """Integers become zeros, since an index out of range would put a GPU out of action."""
    if _is_fake(tensor):  # Its kernels take dtypes that the real ones refuse.
        return torch.zeros(tensor.shape, dtype=dtype, device=device)
    if _is_whole(dtype) or tensor.is_meta:
        return torch.zeros_like(tensor, dtype=dtype, device=device)
    return tensor.detach().to(device, dtype, copy=True)


def _keeps_values(tensor: Any, dtype: Any) -> bool:
    if tensor.is_complex() or not _is_whole(dtype):
        return bool(dtype.is_complex or not tensor.is_complex())
    try:
        return _is_fake(tensor) or bool((tensor.to(dtype) == tensor).all())
    except RuntimeError:  # It has no values.
        return True


class Conversions:
    """The trial of a call with some of `tensors` on another device, or of another dtype."""

    def __init__(self, call: Call, tensors: list[Any]) -> None:
        self.call, self.tensors = call, tensors
        self.is_possible = _is_repeatable(call) and _size(call.tensors) <= _MOST_BYTES

    def _is_too_large(self, converted: Callable[[Any], tuple[Any, Any]]) -> bool:
        """Small operands may have a huge result, as in an outer product."""
        largest = sorted(x.numel() for x in self.call.tensors)[-2:]
        if math.prod(largest) * torch.float64.itemsize <= _MOST_BYTES:
            return False
        result = repeat(self.call, lambda x: _copy(x, converted(x)[0], "meta"))
        return _size(shadows.tensors_in([result])) > _MOST_BYTES

    def _fails(self, changed: list[Any], dtype: Any = None, device: str | None = None) -> bool:
        def converted(x: Any) -> tuple[Any, Any]:
            if any(x is each for each in changed):
                return dtype or x.dtype, device or x.device
            is_gradient = not any(x is each for each in self.tensors)
            return dtype if dtype and is_gradient else x.dtype, x.device

        if not self.is_possible:
            return True
        call = self.call
        described = repr(_substituted(_values(call), lambda x: (x.shape, *converted(x))))
        key = call.site, call.function, hash(described), torch._C._is_any_autocast_enabled()
        if (fails := _failed.get(key)) is None:
            if len(_failed) >= _MOST_REMEMBERED:
                _failed.clear()
            fails = _failed[key] = self._is_too_large(converted) or isinstance(
                repeat(call, lambda x: _copy(x, *converted(x))), Exception
            )
        return fails

    def is_fair(self) -> bool:
        """Whether the call fails on copies too, so that one that works owes it to a conversion."""
        return self._fails([])

    def __call__(self, number: int, includes_peers: int, name: str, device: str | None) -> Outcome:
        chosen, dtype = self.tensors[number], None if device else getattr(torch, name)
        key = "device" if device else "dtype"
        peers = [x for x in self.tensors if getattr(x, key) == getattr(chosen, key)]
        name_of = functools.partial(arguments.name_of, self.call)
        changed = [x for x in peers if includes_peers or name_of(x) == name_of(chosen)]
        if (device and chosen.is_meta) or self._fails(changed, dtype, device):
            return Outcome.FAILS
        keeps = not dtype or all(_keeps_values(x, dtype) for x in changed)
        return Outcome.WORKS if keeps else Outcome.CHANGES_VALUES
