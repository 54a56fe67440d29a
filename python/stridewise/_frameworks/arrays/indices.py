"""Which dims the items of an index apply to."""

from collections.abc import Iterator
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow


def items_of(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_mask(item: Any) -> bool:
    return isinstance(item, Shadow) and item.dtype is _core.bool


def _is_scalar(item: Any) -> bool:
    return type(item) is int or (isinstance(item, Shadow) and not item.dim() and not is_mask(item))


def is_advanced(item: Any) -> bool:
    return not (item is None or item is ... or type(item) is slice or _is_scalar(item))


def is_basic(index: Any) -> bool:
    return not any(map(is_advanced, items_of(index)))


def _width(item: Any) -> int:
    return 0 if item is None or item is ... else item.dim() if is_mask(item) else 1


def placed(x: Shadow, index: Any) -> Iterator[tuple[int, Any]]:
    """Each item, with the first dim that it applies to. Dims left over get whole slices."""
    items, dim = items_of(index), 0
    rest = [slice(None)] * (x.dim() - sum(map(_width, items)))
    at = next((k for k, item in enumerate(items) if item is ...), len(items))
    for item in (*items[:at], *rest, *items[at + 1 :]):
        yield dim, item
        dim += _width(item)


def reverses(index: Any) -> bool:
    steps = (item.step for item in items_of(index) if type(item) is slice)
    return any(type(step) is int and step < 0 for step in steps)


def forwards(x: Shadow, index: Any) -> Any:
    """A basic index as the engine takes it, which selects the same entries in rising order. A
    position that only an array holds is taken to be 0."""
    if not reverses(index) and not any(isinstance(item, Shadow) for item in items_of(index)):
        return index
    items = []
    for dim, item in placed(x, index):
        if reverses(item) and dim < x.dim():
            kept = range(x.size(dim))[item][::-1]
            item = slice(kept[0], kept[-1] + 1, kept.step) if kept else slice(0, 0)
        items.append(0 if isinstance(item, Shadow) else item)
    return tuple(items)


def gathering(x: Shadow, index: Any) -> tuple[list[Shadow], list[int], str | None]:
    """The operands, the fresh dims and the pattern of an index with one array or list in it. The
    result has the sizes of an array of integers, whereas a mask or a list only cuts its dim."""
    items = list(placed(x, index))
    advanced = [k for k, (_, item) in enumerate(items) if is_advanced(item)]
    picking = [k for k, (_, item) in enumerate(items) if _is_scalar(item) or k in advanced]
    if len(advanced) != 1 or picking[-1] - picking[0] >= len(picking):
        return [x], [], None
    chooser, own = items[advanced[0]][1], [f"d{dim}" for dim in range(x.dim())]
    result: list[str] = []
    fresh: list[int] = []
    term: list[str] = []
    for dim, item in items:
        if item is chooser and is_mask(item):
            term = own[dim : dim + item.dim()]
        elif item is chooser and isinstance(item, Shadow):
            term = [f"i{k}" for k in range(item.dim())]
            fresh = list(range(len(result), len(result) + item.dim()))
            result += term
            continue
        if not _is_scalar(item):
            is_whole = type(item) is slice and item.start is item.stop is item.step is None
            result.append(own[dim] if is_whole else "_")
    operands = [x, chooser] if isinstance(chooser, Shadow) else [x]
    terms = ", ".join(" ".join(each) for each in (own, term)[: len(operands)])
    return operands, fresh, f"{terms} -> {' '.join(result)}"
