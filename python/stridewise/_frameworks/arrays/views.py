"""Running the calls that rearrange an array on its shadow, so that the engine knows their axes."""

from collections.abc import Callable, Sequence
from typing import Any

from stridewise._core import Tensor as Shadow
from stridewise._frameworks.arrays import indices
from stridewise._frameworks.arrays.calls import Call, integers, names

Shape = Sequence[int]

REGROUPINGS = names("reshape ravel flatten")
"""These copy an array whose strides allow no view."""
SPLITS = {"split": 0, "array_split": 0, "vsplit": 0, "hsplit": 1, "dsplit": 2}


def listed(call: Call, *keywords: str) -> list[int] | None:
    """The sizes or the axes, which a method also takes as separate arguments."""
    given = [each for each in call.args[1:] if not isinstance(each, str)]
    given = given or [call.kwargs[key] for key in keywords if key in call.kwargs]
    return integers(given[0] if len(given) == 1 else given)


def new_shape(call: Call) -> list[int] | None:
    """The shape that a regrouping asks for."""
    return listed(call, "shape", "newshape") if call.name == "reshape" else [-1]


def _order(call: Call) -> str:
    order = next((each for each in call.args if isinstance(each, str)), call.kwargs.get("order"))
    return order.upper() if isinstance(order, str) else "C"


def is_spelt_alike(call: Call) -> bool:
    """Whether the engine's own spelling of the replay, which has the arguments, fits the call."""
    if call.name == "getitem":
        index = call.args[1]
        return indices.is_basic(index) and indices.forwards(call.args[0], index) is index
    return call.name == "reshape" and _order(call) == "C" and "copy" not in call.kwargs


def _reversed(x: Shadow) -> Shadow:
    return x.permute(list(range(x.dim()))[::-1]) if x.dim() > 1 else x


def _regrouped(x: Shadow, call: Call, shape: Shape | None) -> Shadow | None:
    """Fortran's order is the usual one with the axes reversed."""
    asked, order = new_shape(call), _order(call)
    sizes = shape if asked is None else asked
    if sizes is None or (order != "C" and order != "F" and not x.is_contiguous()):
        return None
    regroup = Shadow.view if call.kwargs.get("copy") is False else Shadow.reshape
    return _reversed(regroup(_reversed(x), sizes[::-1])) if order == "F" else regroup(x, sizes)


def _transposed(x: Shadow, call: Call, _: Shape | None) -> Shadow:
    return x.permute(listed(call, "axes") or list(range(x.dim()))[::-1])


def _expanded(x: Shadow, call: Call, _: Shape | None) -> Shadow | None:
    axes = integers(call.argument(1, "axis")) or []
    rank = x.dim() + len(axes)
    for axis in sorted(axis + rank if -rank <= axis < 0 else axis for axis in axes):
        x = x.unsqueeze(axis)
    return x if axes else None


def _squeezed(x: Shadow, call: Call, _: Shape | None) -> Shadow:
    axes = integers(call.argument(1, "axis"))
    return x.squeeze() if axes is None else x.squeeze(axes)


def _rolled(x: Shadow, call: Call, _: Shape | None) -> Shadow:
    axis, start = call.argument(1, "axis") % x.dim(), call.argument(2, "start", 0)
    start += x.dim() if start < 0 else 0
    return x.movedim(axis, start - (axis < start))


def _windows(x: Shadow, call: Call, _: Shape | None) -> Shadow:
    sizes = integers(call.argument(1, "window_shape")) or []
    axes, rank = integers(call.argument(2, "axis")) or range(x.dim()), x.dim()
    for axis, size in zip(axes, sizes, strict=False):
        x = x.unfold(axis + rank if axis < 0 else axis, size, 1)
    return x


def _indexed(x: Shadow, call: Call, _: Shape | None) -> Shadow | None:
    index = call.args[1]
    return x[indices.forwards(x, index)] if indices.is_basic(index) else None


def _with_unit_dims(x: Shadow, _: Call, shape: Shape | None) -> Shadow | None:
    return None if shape is None else x.reshape(shape)


def _passing(method: str, **parameters: Any) -> Callable[[Shadow, Call, Shape | None], Any]:
    """The engine's method takes the same arguments, which have these names and defaults."""
    return lambda x, call, _: getattr(x, method)(
        *(call.argument(k, *each) for k, each in enumerate(parameters.items(), 1))
    )


_VIEWS: dict[str, Callable[[Shadow, Call, Shape | None], Shadow | None]] = {
    **dict.fromkeys(REGROUPINGS, _regrouped),
    **dict.fromkeys(["atleast_1d", "atleast_2d", "atleast_3d"], _with_unit_dims),
    "T": lambda x, call, shape: x.T if x.dim() == 2 else _transposed(x, call, shape),
    "mT": lambda x, *_: x.mT,
    "transpose": _transposed,
    "swapaxes": _passing("swapaxes", axis1=None, axis2=None),
    "moveaxis": _passing("moveaxis", source=None, destination=None),
    "diagonal": _passing("diagonal", offset=0, axis1=0, axis2=1),
    "broadcast_to": lambda x, call, _: x.broadcast_to(listed(call, "shape") or []),
    "rollaxis": _rolled,
    "expand_dims": _expanded,
    "squeeze": _squeezed,
    "sliding_window_view": _windows,
    "getitem": _indexed,
}


def is_view(call: Call) -> bool:
    """Whether `replay` knows the call."""
    return call.name in _VIEWS and bool(call.args) and isinstance(call.args[0], Shadow)


def replay(call: Call, shape: Shape | None = None) -> Shadow | None:
    """Raises the engine's error if the call cannot work. `shape` is that of the real result, if
    there is one. Returns None for arguments that the engine has nothing like."""
    try:
        return _VIEWS[call.name](call.args[0], call, shape)
    except (TypeError, ZeroDivisionError):  # An argument is no number, or there is no axis.
        return None
