"""Carrying histories into the functions that JAX transforms.

A transform calls the user's function with new tracers. When a tap first meets one, the stack still
holds the arguments of every transform on the way, and they lend their shadows.
"""

import itertools
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._frameworks import events
from stridewise._frameworks.jax import returns, shadows, transforms
from stridewise._frameworks.jax.transforms import Transform

_STAGED = "DynamicJaxprTracer"
_traces: weakref.WeakSet[Any] = weakref.WeakSet()


def _parameters(frame: FrameType) -> dict[str, Any]:
    code, given = frame.f_code, frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
    return {name: given.get(name) for name in code.co_varnames[:count]}


def is_staged(value: Any) -> bool:
    """Whether the value is only part of a program that JAX will compile, and has no data."""
    while shadows.is_traced(value) and type(value).__name__ != _STAGED:
        value = getattr(value, "primal" if hasattr(type(value), "primal") else "val", None)
    return shadows.is_traced(value)


def _is_placeholder(value: Any) -> bool:
    """Whether it is a tracer that jit or a loop has made for an argument."""
    return type(value).__name__ == _STAGED and getattr(value, "parent", None) is None


def _offers(call: Transform, site: sites.Site) -> Iterator[tuple[tuple[int, ...], Shadow | None]]:
    """The shape and the shadow of each array that a transform passes on, in order."""
    is_scan = call.name == "scan"
    given = call.argument(1, "init") if is_scan else (call.args, [*call.kwargs.values()])
    for value in shadows.leaves(given):
        yield shadows.shape_of(value), transforms.unwrapped(value, site)
    for value in shadows.leaves(call.argument(2, "xs")) if is_scan else ():
        whole = transforms.unwrapped(value, site)
        yield shadows.shape_of(value)[1:], transforms.entry_of(whole, 0, site, "scan(...)")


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
        transforms.unwrapped(value, site)


def _enter(frame: FrameType, way: list[Transform], site: sites.Site) -> None:
    _core._record_at(*site)
    for outer, inner in itertools.pairwise(way):
        _lend(outer, (inner.args, [*inner.kwargs.values()]), site)
    last, parameters = way[-1], _parameters(frame)
    if last.name != "scan":
        by_name = {name: last.kwargs[name] for name in parameters if name in last.kwargs}
        last = last._replace(kwargs=by_name | last.kwargs)
    _lend(last, [*parameters.values()], site)
    returns.expect(frame.f_code)


def follow(values: Sequence[Any], site: sites.Site) -> bool:
    """Gives the tracers among `values`, which the running site uses, what histories they can have.
    Returns whether any was of a new trace, and the site being recorded has then changed."""
    new = {x._trace for x in values if shadows.is_traced(x) and x._trace not in _traces}
    if not new:
        return False
    _traces.update(new)
    entries = []
    users = next((frame for frame in sites.outwards() if frame.f_code is site.code), None)
    while users:
        way, outer = transforms.way_to(users)
        if way:
            entries.append((users, way, transforms.site_of(outer or users)))
        users = outer
    for entry in reversed(entries):
        _enter(*entry)
    return True


def forget_all() -> None:
    _traces.clear()
