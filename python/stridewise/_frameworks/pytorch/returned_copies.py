"""Telling a function's result from a lost write.

A function that makes a copy, edits it and lets it outlive the call has computed a result, whether
or not the program goes on to read it. That shows when the copy is still alive as the same line
edits the next one, or at the end.
"""

import inspect
import weakref
from types import CodeType
from typing import Any

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._frameworks.pytorch import shadows

# The latest copy that each line has edited, by the id of its code and its offset.
_edited: dict[tuple[int, int], tuple[CodeType, weakref.ref[shadows.Family]]] = {}


def note_copy(tensor: Any, site: sites.Site) -> None:
    if site.code.co_flags & inspect.CO_OPTIMIZED and (family := shadows.family_of(tensor)):
        family.copied_in = site.code


def note_write(tensor: Any, site: sites.Site) -> None:
    code, offset = site.code, site.offset
    family = shadows.family_of(tensor)
    if family and family.copied_in is code:
        entry = _edited.get((id(code), offset))
        if entry and (earlier := entry[1]()) and earlier is not family:
            _core._read([earlier.first])
        _edited[id(code), offset] = code, weakref.ref(family)


def record_end() -> None:
    running = {id(frame.f_code) for frame in sites.outwards()}
    for code, reference in list(_edited.values()):
        if id(code) not in running and (family := reference()):
            _core._read([family.first])


def forget_all() -> None:
    _edited.clear()
