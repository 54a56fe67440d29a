"""A sample: its value, which may nest tuples, lists and dicts, and where its sizes came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

from stridewise import _core
from stridewise._limits import iinfo

if TYPE_CHECKING:
    from stridewise.data._stages import Stage

Key = int | str
Field = tuple[Key, ...]
"""The keys that lead to a part of a value."""
Shape = tuple[int, ...]


def shape_of(value: Any) -> Shape | None:
    """The shape of any library's tensor, or of a list of numbers. Other values have none."""
    if isinstance(value, list):
        return (len(value),) if all(issubclass(t, Number) for t in {*map(type, value)}) else None
    is_tensor = hasattr(value, "shape") and not isinstance(value, (str, bytes))
    return tuple(value.shape) if is_tensor else None


def range_of(dtype: _core.dtype) -> tuple[int, int]:
    """The least and the greatest value of bool or of an integer dtype."""
    return (0, 1) if dtype is _core.bool else (iinfo(dtype).min, iinfo(dtype).max)


def keys_of(value: Any) -> list[Key] | None:
    """The keys or indices of a value's parts, or None if it has none."""
    if isinstance(value, Mapping):
        return list(value)
    has_parts = isinstance(value, (tuple, list)) and shape_of(value) is None
    return list(range(len(value))) if has_parts else None


def rebuilt(model: Any, part: Callable[[Key], Any]) -> Any:
    """A value with the keys of `model`."""
    if isinstance(model, Mapping):
        return {key: part(key) for key in model}
    return getattr(type(model), "_make", type(model))(map(part, range(len(model))))


def shapes_in(value: Any, field: Field = ()) -> Iterator[tuple[Field, Shape]]:
    if (shape := shape_of(value)) is not None:
        yield field, shape
    for key in keys_of(value) or ():
        yield from shapes_in(value[key], (*field, key))


def replaced(value: Any, field: Field, new: Any) -> Any:
    if not field:
        return new
    return rebuilt(
        value, lambda key: replaced(value[key], field[1:], new) if key == field[0] else value[key]
    )


class Sample(NamedTuple):
    value: Any
    name: str
    """Its file, or its index in the source."""
    stage: Stage
    shapes: dict[Field, Shape]
    earlier: Sample | None
    """What it was before that stage, without the value."""

    @staticmethod
    def new(value: Any, name: str, stage: Stage) -> Sample:
        return Sample(value, name, stage, dict(shapes_in(value)), None)

    def after(self, stage: Stage, value: Any) -> Sample:
        return Sample(value, self.name, stage, dict(shapes_in(value)), self._replace(value=None))

    def name_of(self, field: Field) -> str:
        keys = "".join(f"[{key!r}]" for key in field)
        return f"{keys} of {self.name}" if keys else self.name

    def part(self, field: Field) -> Any:
        value = self.value
        for key in field:
            value = value[key]
        return value

    def tensor(self, field: Field) -> _core.Tensor:
        value = self.part(field)
        return _core.as_tensor(value.detach() if hasattr(value, "detach") else value)

    def fields(self, keys: tuple[Key, ...] | None) -> list[Field]:
        """The fields of these keys, or else of the first tensor. A scalar label counts as last."""
        first = sorted(self.shapes, key=lambda field: not self.shapes[field])[:1]
        fields: list[Field] = [(key,) for key in keys] if keys else first
        if not fields:
            raise TypeError(f"{self.name} holds no tensor: it is a {type(self.value).__name__}")
        for field in fields:
            if field not in self.shapes:
                known = [each[0] for each in self.shapes if len(each) == 1]
                raise KeyError(f"{self.name} has no tensor at {field[0]!r}, only at {known}")
        return fields

    def origin(self, field: Field, dim: int | None) -> tuple[Stage, Shape | None, Shape]:
        """The stage that gave a tensor its size in `dim`, or its rank; its shape before and after.

        A size is handed down by a tensor that has it as far from its last dim, or by one whose dims
        were only put in another order.
        """
        sample, shape = self, self.shapes[field]
        while sample.earlier:
            shapes = sample.earlier.shapes
            sources = [field] if field in shapes else list(shapes)
            heirs = [(each, _handed_down(shapes[each], shape, dim)) for each in sources]
            heir = next(((each, dims[0]) for each, dims in heirs if dims), None)
            if heir is None:
                return sample.stage, shapes[sources[0]] if len(sources) == 1 else None, shape
            field, dim = heir
            sample, shape = sample.earlier, shapes[field]
        return sample.stage, None, shape


def _handed_down(old: Shape, new: Shape, dim: int | None) -> list[int | None]:
    """The dim of `old` that became `dim` of `new`, in a list, or nothing."""
    if dim is None:
        return [None] if len(old) == len(new) else []
    place = dim - len(new) + len(old)
    if place >= 0 and old[place] == new[dim]:
        return [place]
    long_dims = [sorted(size for size in shape if size != 1) for shape in (old, new)]
    return [old.index(new[dim])] if long_dims[0] == long_dims[1] and new[dim] in old else []
