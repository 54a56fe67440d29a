"""The windows of PyTorch's convolutions, poolings and pads, to follow a size back through."""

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


def _of_layer(call: "Call") -> list[Any]:
    dims, places = _LAYERS[call.operation.name]
    is_convolution = places[0] == _ABSENT
    weight = call.argument(1, "weight") if is_convolution else None
    kernel = call.argument(places[0], "kernel_size") if weight is None else weight.shape[2:]
    strides = call.argument(places[1], "stride") or (1 if is_convolution else kernel)
    padding = call.argument(places[2], "padding", 0)
    if padding == "same":
        return [1, 1] * dims
    dilations = call.argument(places[3], "dilation", 1)
    settings = kernel, strides, 0 if padding == "valid" else padding, dilations
    rounds_up = call.argument(places[4], "ceil_mode")
    windows: list[Any] = []
    for size, stride, pad, dilation in zip(*(_for_each(dims, x) for x in settings), strict=False):
        span = dilation * (size - 1) + 1 - 2 * pad
        windows += stride, max(span - stride + 1, 1 - pad) if rounds_up else span
    return windows


def of(call: "Call", *_: Any) -> list[int]:
    """A stride and a span for each of the last dims, as in sw_event; none if they are not plain."""
    if call.operation.name in _LAYERS:
        windows = _of_layer(call)
    else:
        amounts, windows = call.argument(1, "pad"), []
        for end in range(len(amounts), 1, -2):
            windows += 1, 1 - amounts[end - 2] - amounts[end - 1]
    return [] if any(hasattr(n, "dim") for n in windows) else list(map(int, windows))
