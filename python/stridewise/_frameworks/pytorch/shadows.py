"""The shadow of each PyTorch tensor: a meta tensor with the same layout, and a history.

Shadows are filed by storage and layout rather than by tensor. So a Parameter, a detach() or a
tensor that autograd saved finds the shadow of its original, and only storages need weak references.
"""

import contextlib
import weakref
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import Any

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import events
from stridewise._frameworks.events import Event
from stridewise.errors import StridewiseError

_MOST_VIEWS = 128
LARGE_STORAGE = 2**20
PLAIN_TYPES = [torch.Tensor, torch.nn.Parameter]
DTYPES = {
    getattr(torch, name): ours for name, ours in events.DTYPES.items() if hasattr(torch, name)
}

Layout = tuple[tuple[int, ...], tuple[int, ...], int, _core.dtype]


class Family:
    """The shadows over one storage: the first, and the latest few."""

    __slots__ = "__weakref__", "array", "copied_in", "first", "reference", "views"

    def __init__(self, storage: Any, first: Shadow) -> None:
        key, families = id(storage), _families
        self.reference = weakref.ref(storage, lambda _: families.pop(key, None))
        self.first = first
        self.views: dict[Layout, Shadow] = {}
        self.copied_in: CodeType | None = None  # the function that made this copy
        self.array: weakref.ref[Any] | None = None  # the NumPy array that owns the memory


_families: dict[int, Family] = {}


@contextlib.contextmanager
def including(subclass: type) -> Iterator[None]:
    """Gives shadows to the tensors of a subclass too."""
    PLAIN_TYPES.append(subclass)
    try:
        yield
    finally:
        PLAIN_TYPES.remove(subclass)


def forget_all() -> None:
    _families.clear()


def read_all() -> None:
    """Code that is not watched is about to run, and may read anything."""
    _core._read([family.first for family in list(_families.values())])


def has_small_views_of_large_storages() -> bool:
    return any(
        len(family.views) > 1 and family.first.untyped_storage().nbytes() >= LARGE_STORAGE
        for family in list(_families.values())
    )


def locate(tensor: Any) -> tuple[Any, Layout] | None:
    """The storage and the layout; None for what has none, such as a sparse or a batched tensor."""
    if type(tensor) not in PLAIN_TYPES or tensor.layout is not torch.strided or tensor.is_nested:
        return None
    try:
        layout = tensor.shape, tensor.stride(), tensor.storage_offset(), DTYPES[tensor.dtype]
        return tensor.untyped_storage(), layout
    except (KeyError, RuntimeError):
        return None


def _file(storage: Any, layout: Layout, shadow: Shadow) -> Shadow:
    family = _families.get(id(storage))
    if family is None:
        family = _families[id(storage)] = Family(storage, shadow)
    elif len(family.views) >= _MOST_VIEWS:
        family.views.pop(list(family.views)[_MOST_VIEWS // 2], None)
    family.views[layout] = shadow
    return shadow


def record(
    tensor: Any,
    spelling: str,
    kind: Event = Event.CREATE,
    inputs: Sequence[Shadow] = (),
    dims: Sequence[int] = (),
    windows: Sequence[int] = (),
    axes: str | None = None,
) -> Shadow | None:
    """The shadow of an operation's result. Over a storage that is known, it is just a view."""
    if not (place := locate(tensor)):
        return None
    storage, layout = place
    family = _families.get(id(storage))
    # torch.load first shows a storage through an empty tensor, which made nothing.
    if family and not inputs and not family.first.numel() and 0 not in layout[0]:
        del _families[id(storage)]
    elif family:
        if (shadow := family.views.get(layout)) is not None:
            return shadow
        related = (each for each in inputs if _shares(each, family.first))
        kind, inputs, axes = Event.VIEW, [next(related, family.first)], None
    try:
        device = "cpu" if tensor.is_cpu else str(tensor.device)
        shadow = _core._event(
            spelling, kind, inputs, dims, *layout, storage.nbytes(), device, windows, axes
        )
    except StridewiseError:  # it has over 64 dims, or its storage was freed under it
        return None
    return _file(storage, layout, shadow)


def of(tensor: Any) -> Shadow | None:
    return record(tensor, events.UNWATCHED)


def of_each(tensors: Iterable[Any]) -> list[Shadow]:
    return [shadow for tensor in tensors if (shadow := of(tensor)) is not None]


def family_of(tensor: Any) -> Family | None:
    place = locate(tensor)
    return _families.get(id(place[0])) if place else None


def is_known(tensor: Any) -> bool:
    return family_of(tensor) is not None


def known_among(values: Iterable[Any]) -> list[Shadow]:
    return of_each(filter(is_known, values))


def _shares(a: Shadow, b: Shadow) -> bool:
    return a.untyped_storage() is b.untyped_storage()


def assign(tensor: Any, shadow: Shadow, source: Shadow, is_telling: bool = False) -> bool:
    """Files the result of running PyTorch's operation on `source`, if the two results agree.

    An operation that changed nothing is left out of the history, unless that is telling.
    """
    if not (place := locate(tensor)):
        return False
    storage, layout = place
    if layout != _layout_of(shadow):
        return False
    family = _families.get(id(storage))
    if family is None:
        return not _shares(shadow, source) and _file(storage, layout, shadow) is shadow
    if not _shares(shadow, family.first):
        return False
    if is_telling or layout != _layout_of(source):
        _file(storage, layout, shadow)
    return True


def _layout_of(shadow: Shadow) -> Layout:
    return shadow.shape, shadow.stride(), shadow.storage_offset(), shadow.dtype


def tensors_in(values: Iterable[Any]) -> list[Any]:
    """The tensors among some arguments or results, and in the lists among them."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)) and value and type(value) is not torch.Size:
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def translate(value: Any) -> Any:
    """An argument of PyTorch's as one of ours."""
    if isinstance(value, torch.Tensor):
        return of(value)
    if isinstance(value, (list, tuple)):
        items = [translate(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, (torch.dtype, torch.memory_format)):
        return getattr(_core, str(value).removeprefix("torch."), None)
    return value
