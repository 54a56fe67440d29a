"""Listening to the taps, and finding at the end which small views pin large arrays."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import numpy

from stridewise import _core
from stridewise._diagnosis.sites import Site
from stridewise._frameworks import taps
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.numpy import estimators, failures, operations, results, shadows, writes
from stridewise._frameworks.taps import Kind, Operation

TYPES: dict[type, Callable[[Any], Hashable] | None] = {numpy.ndarray: None}
shadow_of = shadows.of

_LARGE_STORAGE = 2**20
_HUGE_STORAGE = 2**26
_READ_NO_VALUES = names("shape ndim size dtype strides itemsize nbytes len")

# Each site at the top level of a module has the id of the last temporary array that it has cut.
_last_cut: dict[Site, int] = {}


def _note_cut(op: Operation) -> None:
    whole = op.result.base if type(op.result) is numpy.ndarray else None
    if type(whole) is numpy.ndarray and _LARGE_STORAGE <= whole.nbytes < _HUGE_STORAGE:
        variables = list(vars(sys.modules["__main__"]).values())
        if not any(each is whole for each in variables):
            _last_cut[op.site] = id(whole)


def observe(op: Operation) -> bool:
    if op.error is None and op.name in _READ_NO_VALUES and op.kind is not Kind.SET_ATTRIBUTE:
        return True
    if op.error is None and writes.changes_layout(op):
        if (before := taps.filed(op.operands[0])) is not None:
            writes.record_layout(op, before)
        return False
    call = operations.call_of(op)
    if op.error is not None:
        failures.report(op, call, op.error)
    elif not writes.record(op, call):
        results.record(op, call)
        estimators.note_fit(op, call)
        if op.kind is Kind.GET_ITEM and op.site.code.co_name == "<module>":
            _note_cut(op)
    return True


def start() -> None:
    taps.start(sys.modules[__name__])


def _references(owner: list[Any]) -> int:
    return sys.getrefcount(owner[0])


def _views_of_large_arrays() -> list[list[Any]]:
    groups = defaultdict(list)
    for array in taps.arrays():
        whole = array.base if type(array) is numpy.ndarray else None
        if type(whole) is numpy.ndarray and whole.base is None and whole.nbytes >= _LARGE_STORAGE:
            groups[id(whole)].append(array)
    return [views for key, views in groups.items() if key not in _last_cut.values()]


def conclude() -> None:
    """An array is pinned if nothing refers to it but its views, and a tap saw it whole. A
    script's `top = np.argsort(x)[:5]` does no harm, unless such arrays pile up or one is huge."""
    unheld = _references([numpy.empty(0)])
    for views in _views_of_large_arrays():
        whole = taps.filed(views[0].base)
        is_seen = whole is not None and whole.numel() == views[0].base.size
        if is_seen and _references([views[0].base]) == unheld + len(views):
            _core._kept([each for each in map(taps.filed, views) if each is not None])


def stop() -> None:
    estimators.forget_all()
    _last_cut.clear()
    taps.stop(sys.modules[__name__])
