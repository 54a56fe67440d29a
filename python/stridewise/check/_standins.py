"""Lending a model tensors without values for one run, and leaving it as it was found."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from stridewise._doctor import sites
from stridewise.check._library import Library

NOWHERE = "", 0
_LIBRARIES = "torch.", "stridewise."
_CONTAINERS = dict, OrderedDict, list, set


@functools.lru_cache(maxsize=1024)
def _assignment(owner: type, name: str) -> sites.Position | None:
    """The line of a constructor that says `self.name = ...`."""
    for kind in owner.__mro__:
        code = getattr(vars(kind).get("__init__"), "__code__", None)
        if code and name in code.co_names and not kind.__module__.startswith(_LIBRARIES):
            import dis

            for step in dis.get_instructions(code):
                if step.opname == "STORE_ATTR" and step.argval == name:
                    return sites.position((code, step.offset, "", False))
    return None


def places_built(model: Any, library: Library) -> dict[int, sites.Position]:
    """The line that built each module, by id.

    If that was not seen, it is the line that stored the module, or its container, in a parent.
    """
    places = {id(model): library.built_at(model) or NOWHERE}
    for parent in model.modules():
        for name, child in parent.named_children():
            place = library.built_at(child)
            if not place and not library.layers_know_their_lines:
                place = _assignment(parent.__class__, name)
            places.setdefault(id(child), place or places[id(parent)])
    return places


@contextlib.contextmanager
def restoring(model: Any) -> Iterator[None]:
    """Undoes changes to each module's attributes, and to the lists and dicts among them."""
    tables: list[Any] = [vars(module) for module in model.modules()]
    tables += [value for table in tables for value in table.values() if type(value) in _CONTAINERS]
    saved = [copy.copy(table) if table else () for table in tables]
    try:
        yield
    finally:
        for table, before in zip(tables, saved, strict=True):
            table.clear()
            (table.extend if isinstance(table, list) else table.update)(before)


def _origin(module: Any, name: str, places: dict[int, sites.Position]) -> tuple[sites.Site, str]:
    if place := _assignment(module.__class__, name):
        return sites.at(place), f"self.{name}"
    return sites.at(places[id(module)]), f"{type(module).__name__}(...)"


def swap_tensors(model: Any, library: Library, places: dict[int, sites.Position]) -> None:
    """Puts a stand-in in place of each tensor that a module holds. Tied ones stay tied."""
    made: dict[int, Any] = {}
    for module in model.modules():
        for table in module._parameters, module._buffers, vars(module):
            for name, value in table.items():
                if isinstance(value, library.module.Tensor):
                    if id(value) not in made:
                        origin = _origin(module, name, places)
                        made[id(value)] = value, library.stand_in(value, *origin)
                    table[name] = made[id(value)][1]
