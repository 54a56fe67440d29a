"""Carrying histories into the functions that JAX transforms, and out of them.

A transform calls the user's function with new tracers. When a tap first meets one, the stack still
holds the arguments of every transform on the way, and they lend their shadows. The function's
return is hooked then, and what it returns is kept for the transform's results. It is kept after
the call too, since JAX does not trace a function twice.
"""

import functools
import gc
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._frameworks import events, hooks
from stridewise._frameworks.events import Event
from stridewise._frameworks.jax import shadows

BOUNDARY = "reraise_with_filtered_traceback"
"""The wrapper that JAX puts around each transform."""
_MOST_KEYS, _MOST_RETURNS, _MOST_WRAPPERS = 1024, 8, 16

Axis = tuple[Shadow, int]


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


class Stacking(NamedTuple):
    """A transform that puts an axis in its results, with the size of one of an argument's."""

    place: int
    source: Axis | None
    first: int = 0
    """The leaves before this one are a loop's carry, and get no axis."""


class Return(NamedTuple):
    """What the user's function returned as it was traced. A number has no shadow."""

    code: CodeType
    leaves: list[Shadow | None]
    stackings: list[Stacking]


_traces: weakref.WeakSet[Any] = weakref.WeakSet()
_hooks: dict[int, hooks.Hook] = {}
# These are filed under the id of the function's code, and under the site of the transform's call.
_returns: OrderedDict[object, deque[Return]] = OrderedDict()
_fresh: dict[object, list[Return]] = {}


def closure_of(function: Any) -> dict[str, Any]:
    if type(function) is not FunctionType:
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: value for name, cell in cells for value in gc.get_referents(cell)}


def _way_to(frame: FrameType) -> tuple[list[Transform], FrameType | None]:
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


def _site_of(frame: FrameType) -> sites.Site:
    return sites.Site(frame.f_code, frame.f_lasti)


def _parameters(frame: FrameType) -> dict[str, Any]:
    code, given = frame.f_code, frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
    return {name: given.get(name) for name in code.co_varnames[:count]}


# ---- Into a function ----


def _entry(whole: Shadow | None, dim: int, site: sites.Site, spelling: str) -> Shadow | None:
    if whole is None or not -whole.dim() <= dim < whole.dim() or not whole.size(dim):
        return None
    _core._record_at(*site, spelling)
    entry = whole.select(dim, 0)
    _core._record_at(*site)
    return entry


def _unwrapped(value: Any, site: sites.Site) -> Shadow | None:
    """The tracers of vmap and of differentiation hold the values that they stand for."""
    shadow = shadows.known(value)
    if shadow is not None or not shadows.is_traced(value) or not shadows.is_array(value):
        return shadow
    if hasattr(type(value), "primal"):
        return shadows.file(value, _unwrapped(value.primal, site))
    if hasattr(type(value), "batch_dim") and type(dim := value.batch_dim) in (int, type(None)):
        whole = _unwrapped(value.val, site)
        return shadows.file(value, whole if dim is None else _entry(whole, dim, site, "vmap(...)"))
    return None


def _is_placeholder(value: Any) -> bool:
    """Whether it is a tracer that jit or a loop has made for an argument."""
    kind = type(value)
    is_staged = kind.__name__ == "DynamicJaxprTracer" and shadows.is_array(value)
    return is_staged and getattr(value, "parent", None) is None


def _offers(call: Transform, site: sites.Site) -> Iterator[tuple[tuple[int, ...], Shadow | None]]:
    """The shape and the shadow of each array that a transform passes on, in order."""
    is_scan = call.name == "scan"
    given = call.argument(1, "init") if is_scan else (call.args, [*call.kwargs.values()])
    for value in shadows.leaves(given):
        yield shadows.shape_of(value), _unwrapped(value, site)
    for value in shadows.leaves(call.argument(2, "xs")) if is_scan else ():
        yield shadows.shape_of(value)[1:], _entry(_unwrapped(value, site), 0, site, "scan(...)")


def _lend(call: Transform, received: Any, site: sites.Site) -> None:
    """Static and bound arguments are on one side only, so arrays pair off by shape and order."""
    offers: dict[tuple[int, ...], deque[Shadow | None]] = defaultdict(deque)
    for shape, shadow in _offers(call, site):
        offers[shape].append(shadow)
    for value in filter(shadows.is_traced, shadows.leaves(received)):
        is_own = _is_placeholder(value)
        if is_own and (queue := offers[shadows.shape_of(value)]) and value.shape:
            shadow = queue.popleft()
            if shadow is not None and shadows.filed(value) is None:
                with events.traced():
                    shadows.file(value, events.with_dtype(shadow, shadows.dtype_of(value)))
        _unwrapped(value, site)


def _enter(frame: FrameType, way: list[Transform], site: sites.Site) -> None:
    _core._record_at(*site)
    for outer, inner in zip(way, way[1:], strict=False):
        _lend(outer, (inner.args, [*inner.kwargs.values()]), site)
    last, parameters = way[-1], _parameters(frame)
    if last.name != "scan":
        by_name = {name: last.kwargs[name] for name in parameters if name in last.kwargs}
        last = last._replace(kwargs=by_name | last.kwargs)
    _lend(last, [*parameters.values()], site)
    if id(frame.f_code) not in _hooks:
        _hooks[id(frame.f_code)] = hook = hooks.Hook(frame.f_code, end=_note_return)
        hooks.set_applied([hook], True)


def follow(values: Sequence[Any], frame: FrameType) -> None:
    """Gives the tracers among `values`, which `frame` uses, what histories they can have. The site
    being recorded is changed."""
    new = {x._trace for x in values if shadows.is_traced(x) and x._trace not in _traces}
    if not new:
        return
    _traces.update(new)
    entries = []
    users: FrameType | None = frame
    while users:
        way, outer = _way_to(users)
        if way:
            entries.append((users, way, _site_of(outer or users)))
        users = outer
    for entry in reversed(entries):
        _enter(*entry)


# ---- Out of a function ----


def mapped(call: Transform) -> list[tuple[str, Any, int]]:
    """The arguments that vmap or scan takes entries from, each with its path and its axis."""
    if call.name in ("scan", "map"):
        return list(_with_axes("xs", call.argument(1 + (call.name == "scan"), "xs"), 0))
    axes = closure_of(call.function).get("in_axes") if call.name == "vmap_f" else None
    code = code_of(call.function)
    names = (
        code.co_varnames[: code.co_argcount] if code and code.co_argcount == len(call.args) else ()
    )
    names = names or tuple(f"args[{k}]" for k in range(len(call.args)))
    axes = axes if isinstance(axes, (tuple, list)) else [axes] * len(names)
    given = [*zip(names, call.args, axes, strict=False)]
    given += [(name, x, 0) for name, x in call.kwargs.items() if call.name == "vmap_f"]
    return [each for name, tree, axis in given for each in _with_axes(name, tree, axis)]


def _with_axes(name: str, tree: Any, axes: Any) -> Iterator[tuple[str, Any, int]]:
    """`axes` is a prefix of the tree."""
    if type(axes) is int:
        yield from ((path, x, axes) for path, x in shadows.named_leaves(tree, name))
    elif type(axes) is type(tree) and type(tree) in (dict, list, tuple) and len(axes) == len(tree):
        for key in tree if type(tree) is dict else range(len(tree)):
            if type(tree) is not dict or key in axes:
                yield from _with_axes(f"{name}[{key!r}]", tree[key], axes[key])


def _stacking(call: Transform) -> Stacking:
    found = ((shadows.known(x), axis) for _, x, axis in mapped(call))
    sources = ((x, axis % x.dim()) for x, axis in found if x is not None and x.dim())
    if call.name == "scan":
        return Stacking(0, next(sources, None), len(shadows.leaves(call.argument(1, "init"))))
    place = closure_of(call.function).get("out_axes")
    return Stacking(place if type(place) is int else 0, next(sources, None))


def _keep(key: object, returned: Return) -> None:
    _returns.setdefault(key, deque(maxlen=_MOST_RETURNS)).appendleft(returned)
    _returns.move_to_end(key)
    if len(_returns) > _MOST_KEYS:
        _fresh.pop(_returns.popitem(last=False)[0], None)


def _note_return(frame: FrameType, result: Any) -> None:
    way, outer = _way_to(frame)
    if not way or not outer:
        return
    site, stackings = _site_of(outer), []
    for depth, call in reversed(list(enumerate(way))):
        # These two give their function's state to scan as its carry, and stack nothing of that.
        if call.name in ("vmap_f", "scan") and way[max(depth - 1, 0)].name != "fori_loop":
            stackings.append(_stacking(call))
    found = [_unwrapped(x, site) for x in shadows.leaves(result)]
    returned = Return(frame.f_code, found, stackings)
    key = id(site.code), site.offset
    _keep(key, returned)
    _keep(id(frame.f_code), returned)
    _fresh[key] = [*_fresh.get(key, ())[-_MOST_RETURNS:], returned]


def code_of(function: Any) -> CodeType | None:
    """The code under any transforms and partial applications."""
    for _ in range(_MOST_WRAPPERS):
        kind = type(function)
        if issubclass(kind, functools.partial):
            function = function.func
        elif kind is MethodType:
            function = function.__func__
        elif kind is not FunctionType and not kind.__module__.startswith(("jax.", "jaxlib.")):
            return None
        elif "__wrapped__" in getattr(function, "__dict__", ()):
            function = function.__wrapped__
        else:
            return function.__code__ if kind is FunctionType else None
    return None


def take_fresh(site: sites.Site) -> list[Return]:
    """What was traced during the call that has just ended at the site, in order."""
    return _fresh.pop((id(site.code), site.offset), [])


def earlier(site: sites.Site, functions: Sequence[Any]) -> list[Return]:
    """What earlier traces for this site or of these functions returned, latest first."""
    codes = [code for code in map(code_of, functions) if code]
    own = [each for code in codes for each in _returns.get(id(code), ())]
    return own or list(_returns.get((id(site.code), site.offset), ()))


def _stacked(
    spelling: str, entry: Shadow, stacking: Stacking, shape: Sequence[int], dtype: _core.dtype
) -> Shadow | None:
    place, terms = stacking.place % (entry.dim() + 1), [f"d{k}" for k in range(entry.dim())]
    inputs, pattern = [entry], " ".join(terms)
    if stacking.source:
        source, dim = stacking.source
        inputs.append(source)
        pattern += ", " + " ".join("n" if k == dim else "_" for k in range(source.dim()))
    pattern += " -> " + " ".join([*terms[:place], "n", *terms[place:]])
    return events.dense(spelling, Event.COMPUTE, shape, dtype, inputs, [place], (), pattern)


def _route(returned: Return, number: int, array: Any) -> list[tuple[Stacking, list[int]]] | None:
    """The stackings that lead from a returned leaf to the array, each with the shape that it
    gives, or None if they do not lead there."""
    shape, route = list(shadows.shape_of(array)), []
    for stacking in reversed(returned.stackings):
        if number >= stacking.first:
            if not -len(shape) <= stacking.place < len(shape):
                return None
            route.insert(0, (stacking, shape.copy()))
            size = shape.pop(stacking.place)
            if stacking.source and stacking.source[0].size(stacking.source[1]) != size:
                return None
    leaf = returned.leaves[number]
    return route if tuple(shape) == (() if leaf is None else leaf.shape) else None


def pass_out(spelling: str, returns: Sequence[Return], results: Sequence[Any]) -> None:
    """Files the results that can be told to be what the function returned."""
    for returned in returns:
        numbers: Sequence[int] = range(len(returned.leaves))
        is_whole = len(numbers) == len(results)
        routes = [_route(returned, k, x) for k, x in enumerate(results[: len(numbers)])]
        # value_and_grad gives what the function returned, and gradients after that.
        if len(routes) < len(numbers) or (None in routes and not is_whole):
            continue
        if None in routes and returned is not returns[-1]:
            continue
        for leaf, route, array in zip(returned.leaves, routes, results, strict=False):
            if leaf is None or route is None or not shadows.is_array(array):
                continue
            if shadows.filed(array) is not None:
                continue
            if not route:
                shadows.record(array, spelling, Event.ELEMENTWISE, [leaf])
                continue
            with shadows.making(array):
                for stacking, shape in route:
                    leaf = (
                        None
                        if leaf is None
                        else _stacked(spelling, leaf, stacking, shape, shadows.dtype_of(array))
                    )
            shadows.file(array, leaf)
        return


def forget_all() -> None:
    hooks.set_applied(_hooks.values(), False)
    for table in _hooks, _returns, _fresh, _traces:
        table.clear()
