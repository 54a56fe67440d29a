"""Running a Stridewise function over the chunks of a Dask array. It needs `stridewise[dask]`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

try:
    import dask.array
    import dask.utils
    import numpy
except ModuleNotFoundError as missing:
    missing.add_note('stridewise.dask needs Dask and NumPy: pip install "stridewise[dask]"')
    raise

from stridewise import _core
from stridewise._core import Tensor
from stridewise.errors import StridewiseError
from stridewise.nn import _running

__all__ = ["map_blocks"]

_Shape = tuple[int, ...]
_Chunks = tuple[_Shape, ...]


def map_blocks(function: Callable[[Tensor], Tensor], array: Any) -> Any:
    """A lazy Dask array that holds `function` of each chunk of `array`.

    The function gets a read-only tensor over the chunk's own memory, or over a copy if that is
    unaligned or byte-swapped, and its result is not copied. It is first run on meta tensors, which
    gives the chunk shapes and the dtype of the result, and raises a shape error here, before any
    task starts.
    """
    _check_array(array)
    rehearsal = _Rehearsal(function, _core.as_tensor(numpy.empty(0, array.dtype)).dtype)
    results = {shape: rehearsal.run(shape) for shape in _chunk_shapes(array.chunks)}
    first_shape = max(results)
    first = results[first_shape]
    split = [dim for dim, count in enumerate(array.numblocks) if count > 1]
    sources = _sources_of_dims(rehearsal, first_shape, first, split)
    _check_alike(results, first_shape, sources)
    chunks = _result_chunks(array.chunks, results, first_shape, sources)

    # To blockwise, a dim of the input is its number, and a new dim of the result is a negative one.
    labels = [sources.get(dim, -1 - dim) for dim in range(first.dim())]
    return dask.array.blockwise(
        _Task(function),
        labels,
        array,
        range(array.ndim),
        token=dask.utils.funcname(function),
        new_axes={label: sizes for label, sizes in zip(labels, chunks, strict=True) if label < 0},
        adjust_chunks=dict(zip(labels, chunks, strict=True)),
        concatenate=False,
        meta=_core.empty([0] * first.dim(), dtype=first.dtype).numpy(),
    )


@dataclass(frozen=True)
class _Task:
    function: Callable[[Tensor], Tensor]

    def __call__(self, chunk: Any) -> Any:
        while isinstance(chunk, list):  # how blockwise passes a dim that the result does not name
            (chunk,) = chunk
        # A chunk that came over the network may start at any address.
        locked = _core.as_tensor(numpy.asarray(chunk)).numpy()
        locked.flags.writeable = False
        return self.function(_core.from_numpy(locked)).numpy()


@dataclass(frozen=True)
class _Rehearsal:
    """The function on meta tensors."""

    function: Callable[[Tensor], Tensor]
    dtype: _core.dtype

    def run(self, shape: _Shape) -> Tensor:
        chunk = _core.empty(shape, dtype=self.dtype, device="meta")
        try:
            with _running.changed(is_rehearsal=True):
                result = self.function(chunk)
        except Exception as error:
            error.add_note(f"map_blocks tried a chunk of shape {shape}; no task has started")
            raise
        if not isinstance(result, Tensor):
            raise TypeError(f"the function must return a tensor, not {type(result).__name__}")
        if chunk._version:
            raise ValueError("the function writes to its chunk, which tasks share: clone() it")
        return result

    def dims_that_follow(self, shape: _Shape, result: Tensor, dim: int) -> list[int]:
        """The dims of the result that grow with this dim of the chunk. A function that takes only
        one size there is held to leave the dim in its place."""
        try:
            grown = self.run(_resized(shape, dim, 2 * shape[dim]))
        except (StridewiseError, AssertionError):
            grown = result
        if grown.dim() == result.dim() and grown.shape != result.shape:
            return [at for at in range(result.dim()) if grown.size(at) != result.size(at)]
        return [dim] if result.dim() == len(shape) else []


def _check_array(array: Any) -> None:
    if not isinstance(array, dask.array.Array):
        raise TypeError(f"expected a Dask array, not {type(array).__name__}")
    if any(numpy.isnan(size) for size in array.shape):
        raise ValueError("the array's chunk sizes are unknown: call compute_chunk_sizes() first")
    if isinstance(array._meta, numpy.ma.MaskedArray) or not isinstance(array._meta, numpy.ndarray):
        raise TypeError(f"the chunks must be plain NumPy arrays, not {type(array._meta).__name__}")


def _chunk_shapes(chunks: _Chunks) -> list[_Shape]:
    return list(itertools.product(*map(dict.fromkeys, chunks)))


def _sources_of_dims(
    rehearsal: _Rehearsal, shape: _Shape, result: Tensor, split: Sequence[int]
) -> dict[int, int]:
    """For each dim of the result along which chunks are joined, the split dim that it came from."""
    sources: dict[int, int] = {}
    for dim in split:
        following = rehearsal.dims_that_follow(shape, result, dim)
        if len(following) == 1 and following[0] not in sources:
            sources[following[0]] = dim
            continue
        if len(following) == 1:
            fate = f"merges it with dim {sources[following[0]]}, which is split too"
        else:
            fate = f"spreads it over dims {tuple(following)}" if following else "removes it"
        raise ValueError(
            f"cannot join the results along dim {dim}, which is split into chunks\n"
            f"  because  the function {fate}: it turns {shape} into {tuple(result.shape)}\n"
            f"  fix      array.rechunk({{{dim}: -1}})"
        )
    return sources


def _check_alike(results: dict[_Shape, Tensor], first: _Shape, sources: dict[int, int]) -> None:
    """The results tile an array if each size depends on nothing but the size at its source."""

    def tiles(shape: _Shape, result: Tensor) -> bool:
        if (result.dim(), result.dtype) != (results[first].dim(), results[first].dtype):
            return False
        for dim, size in enumerate(result.shape):
            source = sources.get(dim)
            neighbour = first if source is None else _resized(first, source, shape[source])
            if results[neighbour].shape[dim : dim + 1] != (size,):
                return False
        return True

    for shape, result in results.items():
        if not tiles(shape, result):
            raise ValueError(
                "the results of the chunks do not fit together\n"
                f"  because  the function turns {first} into {_described(results[first])}, "
                f"and {shape} into {_described(result)}"
            )


def _result_chunks(
    chunks: _Chunks, results: dict[_Shape, Tensor], first: _Shape, sources: dict[int, int]
) -> _Chunks:
    joined: list[_Shape] = [(size,) for size in results[first].shape]
    for dim, source in sources.items():
        shapes = [_resized(first, source, size) for size in chunks[source]]
        joined[dim] = tuple(results[shape].size(dim) for shape in shapes)
    return tuple(joined)


def _resized(shape: _Shape, dim: int, size: int) -> _Shape:
    return (*shape[:dim], size, *shape[dim + 1 :])


def _described(tensor: Tensor) -> str:
    return f"{tuple(tensor.shape)} of {str(tensor.dtype).removeprefix('torch.')}"
