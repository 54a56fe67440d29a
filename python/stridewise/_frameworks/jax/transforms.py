"""Reading the calls of JAX's transforms, from the stack and from their functions."""

import functools
import gc
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._frameworks.jax import shadows

BOUNDARY = "reraise_with_filtered_traceback"
"""The wrapper that JAX puts around each transform."""
MOST_WRAPPERS = 16


class Transform(NamedTuple):
    """A call in progress."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        """That of JAX's own code, which functools.wraps leaves alone."""
        return self.function.__code__.co_name if type(self.function) is FunctionType else ""

    def argument(self, position: int, name: str) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name)


def closure_of(function: Any) -> dict[str, Any]:
    if type(function) is not FunctionType:
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: value for name, cell in cells for value in gc.get_referents(cell)}


def way_to(frame: FrameType) -> tuple[list[Transform], FrameType | None]:
    """The transforms that led to a frame of the user's, outermost first, and the user's frame that
    called them."""
    way: list[Transform] = []
    outer = frame.f_back
    while outer and not sites.is_users(outer):
        if outer.f_code.co_name == BOUNDARY:
            given = outer.f_locals
            way.insert(0, Transform(given["fun"], given["args"], given["kwargs"]))
        outer = outer.f_back
    return way, outer


def site_of(frame: FrameType) -> sites.Site:
    return sites.Site(frame.f_code, frame.f_lasti)


def under(function: Any) -> Any:
    """The function that a transform or a decorator has wrapped, or None."""
    kind = type(function)
    is_safe = kind is FunctionType or kind.__module__.startswith(("jax.", "jaxlib."))
    return getattr(function, "__dict__", {}).get("__wrapped__") if is_safe else None


def code_of(function: Any) -> CodeType | None:
    """The code under any transforms and partial applications."""
    for _ in range(MOST_WRAPPERS):
        if issubclass(type(function), functools.partial):
            function = function.func
        elif type(function) is MethodType:
            function = function.__func__
        elif (inner := under(function)) is not None:
            function = inner
        else:
            break
    return function.__code__ if type(function) is FunctionType else None


def entry_of(whole: Shadow | None, dim: int, site: sites.Site, spelling: str) -> Shadow | None:
    if whole is None or not -whole.dim() <= dim < whole.dim() or not whole.size(dim):
        return None
    _core._record_at(*site, spelling)
    entry = whole.select(dim, 0)
    _core._record_at(*site)
    return entry


def unwrapped(value: Any, site: sites.Site) -> Shadow | None:
    """The tracers of vmap and of differentiation hold the values that they stand for."""
    shadow = shadows.known(value)
    if shadow is not None or not shadows.is_traced(value) or not shadows.is_array(value):
        return shadow
    if hasattr(type(value), "primal"):
        return shadows.file(value, unwrapped(value.primal, site))
    if hasattr(type(value), "batch_dim") and type(dim := value.batch_dim) in (int, type(None)):
        whole = unwrapped(value.val, site)
        return shadows.file(
            value, whole if dim is None else entry_of(whole, dim, site, "vmap(...)")
        )
    return None


def mapped(call: Transform) -> list[tuple[str, Any, int]]:
    """The arguments that vmap or scan takes entries from, each with its path and its axis."""
    if call.name in ("scan", "map"):
        return list(_with_axes("xs", call.argument(1 + (call.name == "scan"), "xs"), 0))
    if call.name != "vmap_f":
        return []
    settings, count = closure_of(call.function), len(call.args)
    code, axes = code_of(settings.get("fun")), settings.get("in_axes")
    is_named = code and code.co_argcount == count
    names = code.co_varnames if code and is_named else [f"args[{k}]" for k in range(count)]
    axes = axes if isinstance(axes, (tuple, list)) else [axes] * count
    given = [*zip(names, call.args, axes, strict=False)]
    given += [(name, x, 0) for name, x in call.kwargs.items()]
    return [each for name, tree, axis in given for each in _with_axes(name, tree, axis)]


def _with_axes(name: str, tree: Any, axes: Any) -> Iterator[tuple[str, Any, int]]:
    """`axes` is a prefix of the tree."""
    if type(axes) is int:
        yield from ((path, x, axes) for path, x in shadows.named_leaves(tree, name))
    elif type(axes) is type(tree) and type(tree) in (dict, list, tuple) and len(axes) == len(tree):
        for key in tree if type(tree) is dict else range(len(tree)):
            if type(tree) is not dict or key in axes:
                yield from _with_axes(f"{name}[{key!r}]", tree[key], axes[key])
