"""The shadow of each PyTorch tensor: a meta tensor with the same layout, and a history.

Shadows are filed by storage and layout rather than by tensor. So a Parameter, a detach() or a
tensor that autograd saved finds the shadow of its original, and only storages need weak references.
Each call does this, so the work is in pytorch_shadows.c.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import events
from stridewise._frameworks.events import Event

LARGE_STORAGE = 2**20
PLAIN_TYPES = [torch.Tensor, torch.nn.Parameter]
DTYPES = {
    getattr(torch, name): ours for name, ours in events.DTYPES.items() if hasattr(torch, name)
}

Layout = tuple[tuple[int, ...], tuple[int, ...], int, _core.dtype]
Family: TypeAlias = _core._Family

_families: dict[int, Family] = {}


@contextlib.contextmanager
def including(subclass: type) -> Iterator[None]:
    """Gives shadows to a subclass of fake tensors too. Meanwhile no call is timed."""
    PLAIN_TYPES.append(subclass)
    _core._lend(has_fake_tensors=True)
    try:
        yield
    finally:
        PLAIN_TYPES.remove(subclass)
        _core._lend(has_fake_tensors=subclass in PLAIN_TYPES)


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


locate = _core._torch_locate
"""A tensor's storage and Layout; None if it has none, as a sparse or a batched tensor."""
of = _core._torch_shadow_of
family_of = _core._torch_family_of
assign = _core._torch_assign
"""Files for a tensor the shadow that a view of another gave, if their layouts agree."""
tensors_in = _core._torch_tensors_in
"""The tensors among some arguments or results, and in the lists among them."""
translate = _core._torch_translate
"""An argument of PyTorch's as one of ours."""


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
    return _core._torch_record(tensor, spelling, kind, list(inputs), dims, windows, axes)


def of_each(tensors: Iterable[Any]) -> list[Shadow]:
    return [shadow for tensor in tensors if (shadow := of(tensor)) is not None]


def is_known(tensor: Any) -> bool:
    return family_of(tensor) is not None


def known_among(values: Iterable[Any]) -> list[Shadow]:
    return of_each(filter(is_known, values))


_FORMATS = "contiguous_format", "preserve_format", "channels_last", "channels_last_3d"
_core._lend(
    Tensor=torch.Tensor,
    Parameter=torch.nn.Parameter,
    Size=torch.Size,
    strided=torch.strided,
    plain_types=PLAIN_TYPES,
    dtypes=DTYPES,
    constant_types=(torch.dtype, torch.memory_format),
    constants=DTYPES | {getattr(torch, name): getattr(_core, name) for name in _FORMATS},
    families=_families,
    unwatched_spelling=events.UNWATCHED,
)
