"""Which tensors a program saves, and which it retains to its end. They may pin large storages."""

import gc
import sys
import weakref
from collections import defaultdict
from typing import Any

import torch

from stridewise import _core
from stridewise._frameworks.pytorch import aliases, older, shadows


def _reachable_tensors(root: object) -> list[Any]:
    found, pending, seen = [], [root], set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, dict):
            pending += dict.values(value)
        elif isinstance(value, (list, tuple, set)):
            pending += value
        elif isinstance(value, torch.nn.Module) or hasattr(type(value), "__dataclass_fields__"):
            pending.append(getattr(value, "__dict__", None))
    return found


def record_save(obj: object) -> None:
    tensors = _reachable_tensors(obj)
    for tensor in tensors:
        aliases.note_read("save(...)", [tensor])
    _core._saved("save(...)", shadows.of_each(tensors))


def note_array(array: Any, tensor: Any) -> None:
    numpy, family = sys.modules.get("numpy"), shadows.family_of(tensor)
    if numpy and family and isinstance(array, numpy.ndarray):
        family.array = weakref.ref(array)


def _array_is_held(tensor: Any) -> bool:
    """Whether the program holds the array whose memory this is, or one that the array views."""
    family = shadows.family_of(tensor)
    array = family.array() if family and family.array else None
    alone = object()
    while array is not None:
        if sys.getrefcount(array) > sys.getrefcount(alone) + 1:  # The tensor or a view holds one.
            return True
        array = getattr(array, "base", None)
    return False


def _references(tensors: list[Any]) -> list[int]:
    return [sys.getrefcount(tensor) for tensor in tensors]


def _references_when_unheld() -> int:
    """The count for a tensor that only the list and PyTorch's C++ side hold. Releases differ."""
    with torch.inference_mode(False):
        view = torch.empty(1, device="cpu")[:]
    return _references([view._base])[0]


def _held_by_the_program(tensors: list[Any]) -> list[Any]:
    """Of the tensors over one storage, leaves out a base that only its views keep alive.

    Gives none if something besides these tensors, such as an autograd graph, uses the storage.
    """
    if older.storage_use_count(tensors[0].untyped_storage()) > len(tensors) + 1:
        return []
    if _array_is_held(tensors[0]):
        return []
    views: defaultdict[int, int] = defaultdict(int)
    for index in range(len(tensors)):
        views[id(tensors[index]._base)] += 1
    unheld = _references_when_unheld()
    held = []
    for count, tensor in zip(_references(tensors), tensors, strict=True):
        is_saved = tensor._use_count() > 1 + views.get(id(tensor), 0)
        if is_saved and count <= unheld:
            return []
        if id(tensor) not in views or count > unheld:
            held.append(tensor)
    return held


def _by_large_storage() -> list[list[Any]]:
    groups = defaultdict(list)
    for candidate in gc.get_objects():
        place = shadows.locate(candidate)
        if place and place[0].nbytes() >= shadows.LARGE_STORAGE and shadows.is_known(candidate):
            candidate._fix_weakref()  # In older releases C++ may own it, and must now let go.
            groups[id(place[0])].append(candidate)
    return list(groups.values())


def record_end() -> None:
    if shadows.has_small_views_of_large_storages():
        for tensors in _by_large_storage():
            _core._kept(shadows.of_each(_held_by_the_program(tensors)))
