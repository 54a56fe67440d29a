"""One batch of a dataset, as the checker needs it: the shapes and their histories."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._diagnosis.sites import NOWHERE
from stridewise._frameworks import base, events
from stridewise._frameworks.events import Event

SPELLING = "the dataset"
BATCH_SIZE = 32
"""That of a batch which is cut from arrays, as in Keras's fit."""


def name_of(dtype: object) -> str:
    """The name, such as "float32", of any framework's dtype."""
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2]


class Sample:
    """A tensor of the batch. Its dtype is named as in its own framework."""

    def __init__(self, shadow: Shadow, dtype: object, values: Any = None) -> None:
        self.shadow, self.dtype, self.values = shadow, name_of(dtype), values


class Batch(NamedTuple):
    """Each part is a structure with a Sample for each tensor."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    targets: tuple[Any, ...] = ()
    """The labels, and then the weights of the samples."""


class UnusableDataset(ValueError):
    """The object is no dataset, or has no batch to look at."""


def map_items(value: Any, function: Callable[[Any], Any]) -> Any:
    """Applies a function to the items of a dict, a list or a tuple. Anything else is kept."""
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return getattr(type(value), "_make", type(value))([function(item) for item in value])
    return value


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "shape") and hasattr(type(value), "dtype")


def are_arrays(value: object) -> bool:
    """Whether it is an array, or a structure of nothing else, rather than a source of batches."""
    if isinstance(value, (tuple, Mapping)):
        parts = list(value.values() if isinstance(value, Mapping) else value)
        nested = (tuple(part) if isinstance(part, list) else part for part in parts)
        return bool(parts) and all(map(are_arrays, nested))
    return is_tensor(value)


def resized(source: Shadow | None, shape: Iterable[int], dtype: Any) -> Shadow:
    """A shadow that has the history of the source's sizes, if there is a source."""
    shape, sources = tuple(shape), [] if source is None else [source]
    kind = Event.COMPUTE if sources else Event.CREATE
    with sites.recording_at(sites.at(NOWHERE)):
        made = events.dense("the batch" if sources else SPELLING, kind, shape, dtype, sources)
    return events.stand_in(shape, dtype) if made is None else made


def described(value: Any, most: int | None = None) -> Any:
    """The structure with a Sample for each tensor, which is cut to `most` rows."""
    if not is_tensor(value):
        value = dict(value) if isinstance(value, Mapping) else value
        return map_items(value, lambda item: described(item, most))
    if None in list(value.shape):
        raise UnusableDataset(f"a ragged tensor, here of shape {value.shape}, cannot be checked")
    shadow, shape = base.shadow_of(value), [int(size) for size in value.shape]
    if most and shape:
        shape[0] = min(shape[0], most)
    dtype = events.DTYPES["uint8"] if shadow is None else shadow.dtype
    if shadow is None or list(shadow.shape) != shape:
        shadow = resized(shadow, shape, dtype)
    return Sample(shadow, value.dtype, value)


def first_of(batches: Any) -> Any:
    """The first item of anything that can be iterated over."""
    is_iterable = hasattr(type(batches), "__iter__") or hasattr(type(batches), "__getitem__")
    if not is_iterable or isinstance(batches, (str, bytes, Mapping)):
        wanted = "a dataset, a loader, a generator, or arrays as in (x, y)"
        raise UnusableDataset(f"expected {wanted}, and got {type(batches).__name__}")
    for batch in batches:
        return batch
    raise UnusableDataset("the dataset is empty")
