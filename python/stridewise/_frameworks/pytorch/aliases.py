"""Telling the watches of tensors that may be taken for copies, and of addresses that are passed on.

Shadows are filed by storage and layout, which an alias shares with its original. So an alias gets a
shadow of its own, which is filed by the object, and stands for the views of it too.
"""

import enum
import itertools
import weakref
from collections.abc import Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import addresses, sites
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.operations import Role

if TYPE_CHECKING:
    from stridewise._frameworks.pytorch.calls import Call

_READ_NO_VALUES = {"data_ptr", "untyped_storage", "storage", "is_set_to", "is_shared", "is_pinned"}
_MOST_VIEWS = 8


class Kind(enum.IntEnum):
    """The values of sw_alias_kind."""

    DETACHED, STATE, EXPORTED = range(3)


filed: dict[int, tuple[Shadow, weakref.ref[Any]]] = {}
"""The shadow of each alias, by the id of the object."""


def _file(value: Any, shadow: Shadow) -> None:
    key, aliases = id(value), filed
    aliases[key] = shadow, weakref.ref(value, lambda _: aliases.pop(key, None))


def forget(values: Iterable[Any]) -> None:
    for value in values:
        filed.pop(id(value), None)


def forget_all() -> None:
    filed.clear()


def _take(value: Any, tensor: Any, site: sites.Site, spelling: str, kind: Kind) -> None:
    _core._record_at(*site, spelling)
    if not site.is_nested and (shadow := shadows.of(tensor)) is not None:
        _file(value, alias := shadow.detach())
        _core._alias(alias, kind)
    _core._record_at(*site)


def note_detached(
    tensor: Any, result: Any, site: sites.Site, spelling: str, caller: FrameType
) -> None:
    if entry := filed.get(id(tensor)):
        _file(result, entry[0])
    elif caller.f_code.co_name == "_save_to_state_dict":
        _take(result, tensor, site, "state_dict()", Kind.STATE)
    elif not site.is_indirect:
        _take(result, tensor, site, spelling, Kind.DETACHED)


def _shadow_of(tensor: Any) -> Shadow | None:
    entry = filed.get(id(tensor))
    return entry[0] if entry else shadows.of(tensor)


def note_read(spelling: str, tensors: list[Any], written: Any = None) -> None:
    if any(id(tensor) in filed for tensor in (*tensors, written)):
        _core._use(spelling, list(map(_shadow_of, tensors)), _shadow_of(written))


def _shares(result: Any, tensor: Any) -> bool:
    places = shadows.locate(result), shadows.locate(tensor)
    return places[0] is not None and places[1] is not None and places[0][0] is places[1][0]


def note_use(call: "Call", results: list[Any]) -> None:
    """An alias is among the call's tensors. Its write, if it has one, is not yet recorded."""
    tensors, operation = call.tensors, call.operation
    name, spelling = operation.name, operation.spelling
    if operation.role is Role.WRITE or call.kwargs.get("inplace") is True:
        count = len(call.args[0]) if call.args and isinstance(call.args[0], (list, tuple)) else 1
        note_read(spelling, tensors[count:], tensors[0])
        for target in tensors[1:count]:
            note_read(spelling, [], target)
    elif results and _shares(results[0], tensors[0]):
        if entry := filed.get(id(tensors[0])):
            for result in results[:_MOST_VIEWS]:
                _file(result, entry[0])
    elif not (name in _READ_NO_VALUES or name.startswith("new_") or name.endswith("_like")):
        note_read(spelling, tensors)


def note_export(call: "Call", array: Any) -> None:
    if not call.site.is_indirect:
        _take(array, call.tensors[0], call.site, "numpy()", Kind.EXPORTED)


def note_borrower(call: "Call", result: Any) -> None:
    if not (call.tensors or call.site.is_indirect or call.site.is_nested):
        note_made(result)


def note_made(tensor: Any) -> None:
    """A tensor that was made from an array or a buffer may have borrowed its memory."""
    place = shadows.locate(tensor) if type(tensor) is torch.Tensor else None
    is_borrowed = place and tensor.is_cpu and not place[0].resizable()
    if is_borrowed and (shadow := shadows.of(tensor)) is not None:
        _file(tensor, shadow)
        _core._borrow(shadow, tensor.untyped_storage().data_ptr())


def note_address(call: "Call", _: int) -> None:
    if call.inputs and not call.inputs[0].is_contiguous():
        frames = itertools.filterfalse(sites.is_ours, sites.outwards())
        if addresses.is_passed_on(frames):
            _core._pointer(call.inputs[0])


def note_strides(tensor: Any) -> None:
    if family := shadows.family_of(tensor):
        _core._strides(family.first)
