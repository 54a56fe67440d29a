"""The windows of PyTorch's convolutions, poolings and pads, to follow a size back through."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stridewise._frameworks.pytorch.calls import Call

# The positions of kernel_size, stride, padding, dilation and ceil_mode.
_ABSENT = 99
_POSITIONS = {
    "conv{}d": (_ABSENT, 3, 4, 5, _ABSENT),
    "max_pool{}d": (1, 2, 3, 4, 5),
    "max_pool{}d_with_indices": (1, 2, 3, 4, 5),
    "avg_pool{}d": (1, 2, 3, _ABSENT, 4),
    "lp_pool{}d": (2, 3, _ABSENT, _ABSENT, 4),
}
_LAYERS = {name.format(n): (n, places) for name, places in _POSITIONS.items() for n in (1, 2, 3)}
SLIDING = frozenset([*_LAYERS, "pad"])


def _for_each(dims: int, value: Any) -> Any:
    if not isinstance(value, (tuple, list)):
        return (value,) * dims
    return value * dims if len(value) == 1 else value


def _plain(windows: list[Any]) -> list[int]:
    return [] if any(hasattr(n, "dim") for n in windows) else list(map(int, windows))


def _windows(
    dims: int, kernel: Any, strides: Any, padding: Any, dilations: Any, rounds_up: Any = False
) -> list[int]:
    if padding == "same":
        return [1, 1] * dims
    settings = kernel, strides, 0 if padding == "valid" else padding, dilations
    windows: list[Any] = []
    for size, stride, pad, dilation in zip(*(_for_each(dims, x) for x in settings), strict=False):
        span = dilation * (size - 1) + 1 - 2 * pad
        windows += stride, max(span - stride + 1, 1 - pad) if rounds_up else span
    return _plain(windows)


_remembered_windows = functools.lru_cache(maxsize=1024)(_windows)


def of(call: "Call", *_: Any) -> list[int]:
    """A stride and a span for each of the last dims, as in sw_event; none if they are not plain."""
    if call.operation.name not in _LAYERS:
        amounts = call.argument(1, "pad")
        pairs = [amounts[end - 2 : end] for end in range(len(amounts), 1, -2)]
        return _plain([n for before, after in pairs for n in (1, 1 - before - after)])
    dims, places = _LAYERS[call.operation.name]
    is_convolution = places[0] == _ABSENT
    settings = call.args[3:6]
    if is_convolution and tuple(map(type, settings)) == (tuple, tuple, tuple):  # as a layer calls
        return _remembered_windows(dims, call.args[1].shape[2:], *settings)
    weight = call.argument(1, "weight") if is_convolution else None
    kernel = call.argument(places[0], "kernel_size") if weight is None else weight.shape[2:]
    strides = call.argument(places[1], "stride") or (1 if is_convolution else kernel)
    padding, dilations = (
        call.argument(places[2], "padding", 0),
        call.argument(places[3], "dilation", 1),
    )
    return _windows(
        dims, kernel, strides, padding, dilations, call.argument(places[4], "ceil_mode")
    )
