"""What the model is to be called with, and the values at which named sizes are tried."""

import math
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._frameworks.examples import Hint
from stridewise._frameworks.layouts import dtype_name, is_array, meta_twin
from stridewise._frameworks.samples import Sample, is_tensor, map_items, name_of

Shapes = tuple[tuple[int, ...], ...]
"""A shape for each input."""
Place = tuple[int, int]
"""An input's number, and one of its dims."""

BATCH_NAMES = "b", "batch", "batch_size"

_DIM = re.compile(r"(\d+)|([^\W\d]\w*)(?:=(?:(\d+)\.\.(\d+)|(\d+(?:/\d+)*)))?")
_SYNTAX = "write sizes and names with commas, as in B,3,224,224 or B=8,T=1..512:int64"
_PLAIN = "a string is given as --input NAME:=TEXT, or to summary as stridewise.check.Value(TEXT)"
_MOST_ELEMENTS, _MOST_DIMS = 2**56, 64
# A batch of 1 hides broken views, and an odd size shows what halving it loses.
_BATCH_SIZES, _IMAGE_SIZES, _OTHER_SIZES = (2, 1, 7), (224, 256, 225), (44, 37, 64)
_APART = 8  # Different names get different sizes, so that they are not equal by chance.


class NoInputs(TypeError):
    """None of the arguments is a tensor."""


@dataclass(frozen=True)
class Value:
    """An argument that is passed as it is, though it looks like a shape: "B", or [2, 3]."""

    value: Any


class Input:
    """One tensor among the arguments. A dim is a size or a name."""

    def __init__(self, dims: list[int | str], dtype: str | None = None) -> None:
        self.dims, self.dtype, self.label = dims, dtype, "input"
        self.order = list(range(len(dims)))
        self.example_strides: tuple[int, ...] | None = None
        self.sample: Sample | None = None
        self.example: Any = None
        """The tensor or the array that was given for it."""
        self.sizes = ""
        """Its sizes as they were written, if it was given as a text or a shape."""
        self.number = 0
        """Its place among several inputs that have no keyword, counted from 1."""

    @property
    def title(self) -> str:
        if self.label != "input":
            return self.label
        return f"input {self.number}" if self.number else "the input"

    def spelt(self, dtype: str, is_command: bool) -> str:
        """How it is written with another dtype, on the command line or in a call of `summary`."""
        text, has_keyword = f"{self.sizes}:{dtype}", self.label != "input"
        if is_command:
            return "--input " + shlex.quote(f"{self.label}:{text}" if has_keyword else text)
        return f'{self.label}="{text}"' if has_keyword and "." not in self.label else f'"{text}"'

    def hint(self, shape: tuple[int, ...], shapes: Shapes) -> Hint:
        """A vector may hold the lengths of a batch of sequences, whichever dim of that is first."""
        batches = (other[:2] for other in shapes if len(shape) == 1 < len(other))
        lengths = (pair[pair[0] == shape[0]] for pair in batches if shape[0] in pair)
        return Hint(self.example, next(lengths, None))

    def strides(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.example_strides is not None and list(shape) == self.dims:
            return self.example_strides
        strides, step = [0] * len(shape), 1
        for dim in reversed(self.order):
            strides[dim], step = step, step * max(shape[dim], 1)
        return tuple(strides)


class Trial(NamedTuple):
    values: dict[str, int]
    shapes: Shapes


def _spread(low: int, high: int) -> list[int]:
    """The values to try from a range: both ends, the second, and an odd one in the middle."""
    return [high, low, min(low + 1, high), min((low + high) // 2 | 1, high)]


def is_shape(value: Any) -> bool:
    dims = value if isinstance(value, (tuple, list)) else ()
    return bool(dims) and all(type(d) is int or (isinstance(d, str) and "," not in d) for d in dims)


def dtype_called(word: str) -> str | None:
    """PyTorch's name for a dtype, which may be given as in "bf16"."""
    kind = _core._dtype_named(word) if word.isprintable() else None
    return None if kind is None else dtype_name(kind)


def _label(value: Any, label: str) -> None:
    """An input in a dict is named by the keys that lead to it."""
    if isinstance(value, Input):
        value.label = label
    elif isinstance(value, dict):
        for key, item in value.items():
            _label(item, f"{label}.{key}" if label else str(key))


class Inputs:
    """The arguments of a call, with an Input in place of each tensor."""

    def __init__(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], is_channels_last: bool = False
    ) -> None:
        self._first_spatial = 1 if is_channels_last else 2
        self.tensors: list[Input] = []
        self.given: dict[str, list[int]] = {}
        """The values of the names for which the user gave some."""
        self._tree = [self._read(arg) for arg in args], self._read(dict(kwargs))
        _label(self._tree[1], "")
        unnamed = [each for each in self.tensors if each.label == "input"]
        for number, each in enumerate(unnamed if unnamed[1:] else (), 1):
            each.number = number
        if not self.tensors:
            raise NoInputs('give the shape of an input, such as "B,3,224,224" or (8, 3, 224, 224)')
        self.names = list(
            dict.fromkeys(d for each in self.tensors for d in each.dims if isinstance(d, str))
        )
        self.values = {name: list(dict.fromkeys(self._values_of(name))) for name in self.names}
        for shape in self.trials()[-1].shapes:
            if (
                math.prod(max(size, 1) for size in shape) > _MOST_ELEMENTS
                or len(shape) > _MOST_DIMS
            ):
                raise ValueError(f"an input of shape {shape} is too large for any machine")

    def _read(self, value: Any) -> Any:
        if isinstance(value, str):
            self.tensors.append(self._parse(value))
        elif isinstance(value, Sample):
            self.tensors.append(Input(list(value.shadow.shape), value.dtype))
            self.tensors[-1].sample, self.tensors[-1].example = value, value.values
        elif is_array(value):
            twin = meta_twin(value)
            example = Input(list(twin.shape), dtype_name(twin.dtype))
            example.example = value
            example.order = list(twin.dim_order())
            example.example_strides = tuple(map(abs, twin.stride()))
            self.tensors.append(example)
        elif is_tensor(value):  # It is another framework's, and has no strides.
            self.tensors.append(self._parse(",".join(str(size or "B") for size in value.shape)))
            self.tensors[-1].dtype, self.tensors[-1].sizes = name_of(value.dtype), ""
        elif is_shape(value):
            self.tensors.append(self._parse(",".join(map(str, value))))
        else:
            return map_items(value, self._read)
        return self.tensors[-1]

    def _parse(self, text: str) -> Input:
        sizes, *options = "".join(text.split()).split(":")
        words = sizes.strip("()[]").removesuffix(",").split(",")
        result = Input([self._parse_dim(word, text) for word in words])
        result.sizes = ",".join(words)
        for option in options:
            if dtype := dtype_called(option):
                result.dtype = dtype
            elif option == "channels_last" and len(words) == 4:
                result.order = [0, 2, 3, 1]
            else:
                wanted = "a dtype such as int64, or channels_last after 4 dims"
                raise ValueError(f"cannot read {option!r} in {text!r}: expected {wanted}")
        return result

    def _parse_dim(self, word: str, text: str) -> int | str:
        if not (match := _DIM.fullmatch(word)):
            raise ValueError(f"cannot read {word!r} in the input {text!r}: {_SYNTAX}\n{_PLAIN}")
        size, name, low, high, listed = match.groups()
        if size:
            return int(size)
        if low and int(low) > int(high):
            raise ValueError(f"the range in {word!r} is empty")
        if low or listed:
            values = _spread(int(low), int(high)) if low else [*map(int, listed.split("/"))]
            if self.given.setdefault(name, values) != values:
                raise ValueError(f"{name} is given two different sets of values")
        return name

    def places(self, name: str) -> list[Place]:
        inputs = enumerate(self.tensors)
        return [(i, d) for i, each in inputs for d, dim in enumerate(each.dims) if dim == name]

    def batch_name(self) -> str | None:
        """B or batch, or else the name that comes first in the first input."""
        called = (name for name in self.names if name.lower() in BATCH_NAMES)
        leading = (dim for dim in self.tensors[0].dims[:1] if isinstance(dim, str))
        return next(called, None) or next(leading, None)

    def batch_places(self) -> list[Place]:
        if name := self.batch_name():
            return self.places(name)
        first = self.tensors[0].dims[:1]
        return [(i, 0) for i, each in enumerate(self.tensors) if first and each.dims[:1] == first]

    def is_spatial(self, place: Place) -> bool:
        rank = len(self.tensors[place[0]].dims)
        return rank >= 4 and 0 <= place[1] - self._first_spatial < rank - 2

    def _values_of(self, name: str) -> list[int]:
        if name in self.given:
            return self.given[name]
        if name == self.batch_name():
            return list(_BATCH_SIZES)
        if self.is_spatial(self.places(name)[0]):
            return list(_IMAGE_SIZES)
        earlier = [each for each in self.names[: self.names.index(name)] if each not in self.given]
        apart = _APART * len(set(earlier) - {self.batch_name()})
        return [size + apart for size in _OTHER_SIZES]

    def trials(self) -> list[Trial]:
        """Each name's first value; then each other value in turn; then the largest of all."""
        first = {name: values[0] for name, values in self.values.items()}
        choices = [first]
        choices += [first | {name: v} for name, values in self.values.items() for v in values[1:]]
        largest = {name: max(values) for name, values in self.values.items()}
        if largest not in choices:
            choices.append(largest)
        return [Trial(values, self._shapes(values)) for values in choices]

    def _shapes(self, values: dict[str, int]) -> Shapes:
        return tuple(
            tuple(values[dim] if isinstance(dim, str) else dim for dim in each.dims)
            for each in self.tensors
        )

    def arguments(self, tensors: list[Any]) -> Any:
        """Returns (args, kwargs), with one of `tensors` for each Input."""

        def fill(value: Any) -> Any:
            if isinstance(value, Value):
                return fill(value.value)
            is_input = isinstance(value, Input)
            return tensors[self.tensors.index(value)] if is_input else map_items(value, fill)

        return fill(self._tree)


def resized(shapes: Shapes, places: list[Place], size: int) -> Shapes:
    return tuple(
        tuple(size if (i, d) in places else old for d, old in enumerate(shape))
        for i, shape in enumerate(shapes)
    )


def parse_memory(limit: int | float | str) -> int:
    """Bytes, or a text such as "8G" or "512 MiB". The units are powers of 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?) *(?:([KMGT])I?)?B?", str(limit).strip().upper())
    if not match:
        raise ValueError(f"cannot read the amount of memory {limit!r}: write 8G, 512M or bytes")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
