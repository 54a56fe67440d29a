"""The pipeline as users see it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

from stridewise.data import _files, _trial
from stridewise.data._batches import Batch
from stridewise.data._images import Crop, Extent, Resize
from stridewise.data._samples import Key
from stridewise.data._stages import Map, RandomSource, Shuffle, Source, Stage

if TYPE_CHECKING:
    from stridewise.check import Summary

Size = int | Sequence[int]
Fields = Key | Sequence[Key] | None


def _positive(size: int) -> int:
    if not hasattr(size, "__index__"):
        raise TypeError(f"a size must be an integer, not {size!r}")
    if (size := operator.index(size)) < 1:
        raise ValueError(f"a size must be at least 1, not {size}")
    return size


def _size(size: Size) -> int | Extent:
    if not isinstance(size, Sequence):
        return _positive(size)
    if len(size) != 2:
        raise ValueError(f"a size is one number, or a height and a width, not {size!r}")
    return _positive(size[0]), _positive(size[1])


def _keys(fields: Fields) -> tuple[Key, ...] | None:
    if fields is None:
        return None
    if not (keys := (fields,) if isinstance(fields, (int, str)) else tuple(fields)):
        raise ValueError("fields must name at least one part of a sample")
    return keys


def _function(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    if not callable(function):
        raise TypeError(f"expected a function, not a value of type {type(function).__name__}")
    return function


class Pipeline:
    """Samples that are read and worked on only as they are iterated over, afresh in each pass.

    Each method returns a new pipeline. A sample is any library's tensor, a list of numbers, or a
    tuple, list or dict of samples and other values. `fields` names the index or key of one of its
    tensors, or of several; without it, a method takes the first tensor that has dims.
    """

    def __init__(self, stage: Stage) -> None:
        """Start from `from_sequence` or `from_files` instead."""
        self._stage = stage

    def __len__(self) -> int:
        return self._stage.length

    def __iter__(self) -> Iterator[Any]:
        read = self._stage.open(is_trial=False)
        return (read(index).value for index in range(len(self)))

    def __repr__(self) -> str:
        codes, stage = [self._stage.code], self._stage
        while hasattr(stage, "parent"):
            stage = stage.parent
            codes.append(stage.code)
        return ".".join(reversed(codes))

    def map(self, function: Callable[[Any], Any]) -> Pipeline:
        """Replace each sample by `function(sample)`."""
        return Pipeline(Map(self._stage, _function(function)))

    def shuffle(self, *, seed: int | None = None) -> Pipeline:
        """Take the samples in a new order in each pass. Without a seed, `manual_seed` fixes it."""
        return Pipeline(Shuffle(self._stage, seed))

    def batch(self, size: int, *, drop_last: bool = False) -> Pipeline:
        """Stack `size` samples of one shape along a new first dim. The last may be fewer."""
        return Pipeline(Batch(self._stage, _positive(size), drop_last, None))

    def padded_batch(self, size: int, value: float = 0, *, drop_last: bool = False) -> Pipeline:
        """As `batch`, but pad the end of each dim with `value`, up to the batch's largest size."""
        if not isinstance(value, Number):
            raise TypeError(f"the padding must be a number, not {value!r}")
        return Pipeline(Batch(self._stage, _positive(size), drop_last, value))

    def _crop(self, name: str, size: Size, fields: Fields, rng: RandomSource | None) -> Pipeline:
        given = _size(size)
        extent = (given, given) if isinstance(given, int) else given
        return Pipeline(Crop(self._stage, f"{name}({given})", extent, _keys(fields), rng))

    def random_crop(
        self, size: Size, *, fields: Fields = None, seed: int | None = None
    ) -> Pipeline:
        """View `size` of the last two dims at a random place, the same for all `fields`."""
        return self._crop("random_crop", size, fields, RandomSource(seed))

    def center_crop(self, size: Size, *, fields: Fields = None) -> Pipeline:
        """View the middle `size` of the last two dims."""
        return self._crop("center_crop", size, fields, None)

    def resize(self, size: Size, mode: str = "bilinear", *, fields: Fields = None) -> Pipeline:
        """Scale the last two dims to (height, width), or so that the shorter has one given size.

        The dtype stays. "bilinear" and "bicubic" are antialiased, and "nearest" suits masks.
        """
        if isinstance(mode, int):
            raise TypeError(f"a height and a width go together: write resize(({size}, {mode}))")
        if mode not in Resize.MODES:
            raise ValueError(f"the mode must be one of {Resize.MODES}, not {mode!r}")
        return Pipeline(Resize(self._stage, _size(size), mode, _keys(fields)))

    def check(self, model: Any, *, fields: Fields = None, **options: Any) -> Summary:
        """Try `model` on the shapes of the first and the last batch, and raise its first error.

        It reads at most 8 samples of each, and makes no batch. `fields` are the model's arguments.
        The options and the result are those of `stridewise.summary`.
        """
        return _trial.check(self._stage, model, _keys(fields), options)


def from_sequence(samples: Sequence[Any]) -> Pipeline:
    """A pipeline over anything that has a length and is indexed from 0, such as a Dataset."""
    if isinstance(samples, str):
        raise TypeError("the samples must be a sequence, not a text: for a path, use from_files()")
    is_indexed = hasattr(samples, "__len__") and hasattr(samples, "__getitem__")
    if isinstance(samples, Mapping) or not is_indexed:
        kind = type(samples).__name__
        raise TypeError(f"the samples must be a sequence, not a {kind}: use list()")
    return Pipeline(Source("from_sequence(...)", samples, None))


def from_files(
    files: _files.Path | Iterable[_files.Path], read: Callable[[str], Any] = _files.read_file
) -> Pipeline:
    """A pipeline of `read(path)` for some paths, or the sorted files of a folder or pattern."""
    paths = _files.find(files, only_readable=read is _files.read_file)
    return Pipeline(Source("from_files(...)", paths, _function(read)))
