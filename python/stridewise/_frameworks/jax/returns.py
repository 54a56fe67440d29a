"""Carrying histories out of the functions that JAX transforms.

What a function returns as it is traced is kept for the transform's results. It is kept after the
call too, since JAX does not trace a function twice.
"""

import itertools
from collections import OrderedDict, deque
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites, sizes
from stridewise._frameworks import events, hooks
from stridewise._frameworks.events import Event
from stridewise._frameworks.jax import shadows, transforms
from stridewise._frameworks.jax.transforms import Transform

_MOST_KEYS, _MOST_RETURNS = 1024, 8


class Stacking(NamedTuple):
    """A transform that puts an axis in its results, with the size of one of an argument's."""

    place: int
    source: tuple[Shadow, int] | None
    first: int = 0
    """The leaves before this one are a loop's carry, and get no axis."""


class Return(NamedTuple):
    """What the user's function returned as it was traced. A number has no shadow."""

    code: CodeType
    leaves: list[Shadow | None]
    stackings: list[Stacking]
    passed: dict[object, tuple[int, int] | None]
    """Which leaf of the arguments and which dim had each size and origin, if only one did."""


_Route = list[tuple[Stacking, list[int]]]

_hooks: dict[int, hooks.Hook] = {}
# These are filed under the id of the function's code, and under the site of the transform's call.
_returns: OrderedDict[object, deque[Return]] = OrderedDict()
_fresh: dict[object, list[Return]] = {}


def _stacking(call: Transform) -> Stacking:
    found = ((shadows.known(x), axis) for _, x, axis in transforms.mapped(call))
    sources = ((x, axis % x.dim()) for x, axis in found if x is not None and x.dim())
    if call.name == "scan":
        return Stacking(0, next(sources, None), len(shadows.leaves(call.argument(1, "init"))))
    place = transforms.closure_of(call.function).get("out_axes")
    return Stacking(place if type(place) is int else 0, next(sources, None))


def _mark_of(x: Shadow, dim: int) -> object:
    """What a size has in common with those that it was passed on from."""
    origin = sizes.origin_of(x, dim)
    return x.size(dim), origin.before, origin.after


def _sizes_in(call: Transform) -> dict[object, tuple[int, int] | None]:
    found: dict[object, tuple[int, int] | None] = {}
    for number, x in enumerate(map(shadows.known, shadows.leaves([call.args, call.kwargs]))):
        if x is None:
            continue
        for dim in range(x.dim()):
            key = _mark_of(x, dim)
            found[key] = None if key in found else (number, dim)
    return found


def _keep(key: object, returned: Return) -> None:
    _returns.setdefault(key, deque(maxlen=_MOST_RETURNS)).appendleft(returned)
    _returns.move_to_end(key)
    if len(_returns) > _MOST_KEYS:
        _fresh.pop(_returns.popitem(last=False)[0], None)


def _note_return(frame: FrameType, result: Any) -> None:
    way, outer = transforms.way_to(frame)
    if not way or not outer:
        return
    site, stackings = transforms.site_of(outer), []
    for depth, call in reversed(list(enumerate(way))):
        # fori_loop gives its state to scan as a carry, and stacks nothing.
        if call.name in ("vmap_f", "scan") and way[max(depth - 1, 0)].name != "fori_loop":
            stackings.append(_stacking(call))
    found = [transforms.unwrapped(x, site) for x in shadows.leaves(result)]
    returned = Return(frame.f_code, found, stackings, _sizes_in(way[0]))
    key = id(site.code), site.offset
    _keep(key, returned)
    _keep(id(frame.f_code), returned)
    _fresh[key] = [*_fresh.get(key, ())[-_MOST_RETURNS:], returned]


def expect(code: CodeType) -> None:
    """Has the function's returns noted, even if it is running already."""
    if id(code) not in _hooks:
        _hooks[id(code)] = hooks.Hook(code, end=_note_return)
        hooks.set_applied([_hooks[id(code)]], True)


def take_fresh(site: sites.Site) -> list[Return]:
    """What was traced during the call that has just ended at the site, in order."""
    return _fresh.pop((id(site.code), site.offset), [])


def earlier(site: sites.Site, functions: Sequence[Any]) -> list[Return]:
    """What earlier traces for this site or of these functions returned, latest first."""
    codes = [code for code in map(transforms.code_of, functions) if code]
    own = [each for code in codes for each in _returns.get(id(code), ())]
    return own or list(_returns.get((id(site.code), site.offset), ()))


def _stacked(spelling: str, entry: Shadow, stacking: Stacking, shape: list[int]) -> Shadow | None:
    place, terms = stacking.place % (entry.dim() + 1), [f"d{k}" for k in range(entry.dim())]
    inputs, pattern = [entry], " ".join(terms)
    if stacking.source:
        source, dim = stacking.source
        inputs.append(source)
        pattern += ", " + " ".join("n" if k == dim else "_" for k in range(source.dim()))
    pattern += " -> " + " ".join([*terms[:place], "n", *terms[place:]])
    return events.dense(spelling, Event.COMPUTE, shape, entry.dtype, inputs, [place], (), pattern)


def _route(returned: Return, number: int, array: Any) -> _Route | None:
    """The stackings that lead from a returned leaf to the array, each with the shape that it
    gives, or None if they do not lead there."""
    shape = list(shadows.shape_of(array))
    route: _Route = []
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


def _renewed(spelling: str, old: Shadow, returned: Return, given: Sequence[Any]) -> Shadow | None:
    """The sizes that an earlier trace took from its arguments now come from this call's."""
    inputs, fresh, terms = [old], [], [[f"d{dim}" for dim in range(old.dim())]]
    result = " ".join(terms[0])
    for dim, size in enumerate(old.shape):
        number, at = returned.passed.get(_mark_of(old, dim)) or (len(given), 0)
        x = shadows.known(given[number]) if number < len(given) else None
        if x is not None and x.shape[at : at + 1] == (size,):
            inputs.append(x)
            fresh.append(dim)
            terms.append([f"d{dim}" if k == at else "_" for k in range(x.dim())])
            terms[0][dim] = "_"
    pattern = f"{', '.join(map(' '.join, terms))} -> {result}"
    layout = old.shape, old.dtype
    return (
        events.dense(spelling, Event.COMPUTE, *layout, inputs, fresh, (), pattern) if fresh else old
    )


def _fitting(returned: Return, results: Sequence[Any]) -> list[tuple[Shadow | None, _Route, Any]]:
    """Each leaf with its route and its result, or nothing unless all fit. The results of
    value_and_grad go on with gradients, and those of grad with `has_aux` begin with them."""
    count = len(returned.leaves)
    for first, part in (0, results[:count]), (1, results[len(results) - count + 1 :]):
        routes = [_route(returned, k, x) for k, x in enumerate(part[: count - first], first)]
        if len(routes) == count - first > 0 and None not in routes:
            found = zip(returned.leaves[first:], routes, part, strict=False)
            return [(leaf, route or [], array) for leaf, route, array in found]
    return []


def pass_out(
    spelling: str, returns: Sequence[Return], results: Sequence[Any], given: Sequence[Any] = ()
) -> None:
    """Files the results from the first return that fits them. `given` has the leaves of the
    arguments if the return is of an earlier call."""
    fits = ((each, found) for each in returns if (found := _fitting(each, results)))
    for returned, found in itertools.islice(fits, 1):
        for leaf, route, array in found:
            if leaf is None or not shadows.is_array(array) or shadows.filed(array) is not None:
                continue
            with events.traced():
                for stacking, shape in route:
                    leaf = None if leaf is None else _stacked(spelling, leaf, stacking, shape)
                if given and leaf is not None:
                    leaf = _renewed(spelling, leaf, returned, given)
            if leaf is not None:
                shadows.record(array, spelling, Event.ELEMENTWISE, [leaf])


def forget_all() -> None:
    hooks.set_applied(_hooks.values(), False)
    _hooks.clear()
    _returns.clear()
    _fresh.clear()
