"""Following the batches of a DataLoader.

A batch is fetched as if from the line that built the loader, which thus becomes the origin of its
batch dim. A sample that has no history, because it is a NumPy array or a worker made it, comes from
the line that returns it from the dataset. A batch that is shorter than those before it is
remembered until the loader has ended.
"""

import dataclasses
import dis
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import BatchSampler, Subset, dataloader
from torch.utils.data._utils import collate

from stridewise import _core
from stridewise._diagnosis import findings, sites, source
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.source import is_a
from stridewise._doctor.guard import guarded
from stridewise._frameworks.batches import ShortBatch, with_dropping
from stridewise._frameworks.events import Event
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.patches import Function, Patch

_SPELLING = "DataLoader(...)"
_DEEPEST, _MOST_LABELLED = 3, 8


@dataclasses.dataclass(eq=False)
class _Epoch:
    """One loader's progress through its data."""

    site: sites.Site
    sample_site: sites.Site
    size: int
    """Its batch_size, or 0 if something else forms the batches."""
    dims: list[int] | None = None
    """The dims of a batch's first tensor that have had that size in each full batch."""
    samples: int = 0
    """How many the last batch has, while that is in use and if it is short."""


# Loaders are filed by id, since a subclass may have its own __hash__ and __eq__.
_sites: dict[int, tuple[sites.Site, weakref.ref[Any]]] = {}
# An iterator's sampler has given it a last list of so many indices, which is short.
_remainders: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_epochs: weakref.WeakKeyDictionary[Any, _Epoch] = weakref.WeakKeyDictionary()
# An iterator is dead by the time that an error has left its loop, so these are kept apart.
_short: dict[sites.Position, _Epoch] = {}


class _ThreadState(threading.local):
    epoch: _Epoch | None = None
    """The one whose batch is being fetched."""


_state = _ThreadState()


def _returning_site(dataset: Any) -> sites.Site | None:
    """The return of the dataset's __getitem__, if that is the user's and has only one."""
    while type(dataset) is Subset:
        dataset = dataset.dataset
    code = getattr(getattr(type(dataset), "__getitem__", None), "__code__", None)
    if code is None or not sites.is_users_file(code.co_filename):
        return None
    returns = (each for each in dis.get_instructions(code) if each.opname == "RETURN_VALUE")
    found = [sites.Site(code, each.offset, is_indirect=True) for each in returns]
    return found[0] if len({site.position for site in found}) == 1 else None


def _build(original: Function, loader: Any, /, *args: Any, **kwargs: Any) -> None:
    original(loader, *args, **kwargs)
    with guarded:
        key, filed = id(loader), _sites
        filed[key] = sites.find(), weakref.ref(loader, lambda _: filed.pop(key, None))


def _draw(original: Function, iterator: Any) -> Any:
    """The indices show which batch is short. Asking for a length would run the program's code."""
    indices = original(iterator)
    with guarded:
        sampler = iterator._index_sampler
        if type(sampler) is BatchSampler and len(indices) < sampler.batch_size:
            _remainders[iterator] = len(indices)
    return indices


def _start(original: Function, loader: Any) -> Any:
    iterator = original(loader)
    with guarded:
        site = _sites[id(loader)][0] if id(loader) in _sites else sites.find()
        site = site._replace(is_indirect=True)
        sample_site = _returning_site(iterator._dataset) or site
        size = source.attribute(loader, "batch_size")
        _epochs[iterator] = _Epoch(site, sample_site, size if type(size) is int else 0)
        _short.pop(site.position, None)
    return iterator


def _tensors_in(batch: Any, depth: int = 0) -> Iterator[Any]:
    if is_a(batch, torch.Tensor):
        yield batch
    elif type(batch) not in (int, float, str) and depth < _DEEPEST:
        for item in source.items(batch).values():
            yield from _tensors_in(item, depth + 1)


def _count(epoch: _Epoch, iterator: Any, shape: Any, is_stacked: bool) -> None:
    """A collate_fn of the program's own may put the batch in any dim, and may drop samples."""
    dims = epoch.dims or range(1 if is_stacked else len(shape))
    dims = [dim for dim in dims if dim < len(shape)]
    if full := [dim for dim in dims if shape[dim] == epoch.size]:
        epoch.dims = full
    elif epoch.dims and dims and not iterator._drop_last:
        samples = shape[dims[0]]
        if samples < epoch.size and (is_stacked or samples == _remainders.get(iterator)):
            epoch.samples, _short[epoch.site.position] = samples, epoch


def _collate(original: Function, batch: Any, **kwargs: Any) -> Any:
    """Arrays are turned into tensors by one call of this, and then stacked by the next."""
    if not (epoch := _state.epoch):
        return original(batch, **kwargs)
    are_arrays = type(batch) in (list, tuple) and batch and type(batch[0]).__name__ == "ndarray"
    site = epoch.sample_site if are_arrays else epoch.site
    return sites.call_at(site, original, (batch,), kwargs)


def _record(epoch: _Epoch, x: Any, is_stacked: bool) -> None:
    """Gives a history to a tensor that has come from a worker."""
    inputs = []
    if is_stacked and x.dim() and (place := shadows.locate(x)):
        _core._record_at(*epoch.sample_site)
        shape, strides, _, dtype = place[1]
        layout = shape[1:], strides[1:], 0, dtype, x.untyped_storage().nbytes()
        inputs = [_core._event("dataset[...]", Event.CREATE, [], (), *layout)]
    _core._record_at(*epoch.site)
    shadows.record(x, _SPELLING, Event.COMPUTE, inputs, [0] if inputs else [])


def _fetch(original: Function, iterator: Any) -> Any:
    if not (epoch := _epochs.get(iterator)):
        return original(iterator)
    _short.pop(epoch.site.position, None)
    is_stacked = iterator._collate_fn is dataloader.default_collate
    outer, _state.epoch = _state.epoch, epoch if is_stacked else None
    try:
        batch = sites.call_at(epoch.site, original, (iterator,), {})
    finally:
        _state.epoch = outer
    with guarded, torch._C.DisableTorchFunction():
        tensors = list(filter(shadows.locate, _tensors_in(batch)))
        for x in tensors:
            if not shadows.is_known(x):
                _record(epoch, x, is_stacked)
        if tensors and epoch.size:
            _count(epoch, iterator, tensors[0].shape, is_stacked)
        if tensors and is_stacked:
            _core._record_at(*epoch.site)
            stacked = [x for x in shadows.of_each(tensors[:_MOST_LABELLED]) if x.dim()]
            _core._axes(_SPELLING, stacked, ", ".join(["sample *"] * len(stacked)))
    return batch


def add_short_batch(finding: Json, tensors: list[Any]) -> Json:
    """Tells of a short last batch, if it has a part in the failure of a call on `tensors`."""
    operands = shadows.of_each(x for x in tensors if not isinstance(x, torch.nn.Parameter))
    for epoch in list(_short.values()):
        short = ShortBatch(
            findings.place(epoch.site.position, _SPELLING), epoch.size, epoch.samples
        )
        if short.has_a_part(finding, operands, epoch in _epochs.values()):
            effect = "in the loader, it leaves that batch out; the full ones before it passed"
            return with_dropping(short.blame(finding, operands), "drop_last=True", effect)
    return finding


def forget_all() -> None:
    _short.clear()


PATCHES = [
    Patch(collate, "collate", _collate),
    Patch(dataloader.DataLoader, "__init__", _build),
    Patch(dataloader.DataLoader, "_get_iterator", _start),
    Patch(dataloader._BaseDataLoaderIter, "_next_index", _draw),
    Patch(dataloader._SingleProcessDataLoaderIter, "_next_data", _fetch),
    Patch(dataloader._MultiProcessingDataLoaderIter, "_next_data", _fetch),
]
