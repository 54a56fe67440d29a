"""A call of NumPy's interface, with shadows in the place of its arrays."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stridewise._core import Tensor as Shadow

ShadowOf = Callable[[Any], Shadow | None]

_PLAIN = {int, float, bool, complex, str, slice, type(None), type(...)}
_MOST_NESTING, _SHORT_LIST = 2, 16
_SPELLINGS = {"getitem": "[...]", "setitem": "[...] = ...", "T": "T", "mT": "mT"}
_SYNONYMS = {"true_divide": "divide", "concat": "concatenate", "permute_dims": "transpose"}
_SYNONYMS |= {"row_stack": "vstack", "pow": "power", "matrix_transpose": "mT"}

_BINARY = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "floor_divide"}
_BINARY |= {"%": "remainder", "**": "power", "@": "matmul", "<<": "left_shift", ">>": "right_shift"}
_BINARY |= {"&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor", "==": "equal", "<": "less"}
_BINARY |= {"!=": "not_equal", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
_UNARY = {"-": "negative", "+": "positive", "~": "invert"}


def operator_name(symbol: str, operand_count: int) -> str:
    """The ufunc for an operator such as "+" or "+="; nothing for one such as "in"."""
    table = _UNARY if operand_count == 1 else _BINARY
    return table.get(symbol) or table.get(symbol.removesuffix("="), "")


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Call:
    """`name` is that of a function, a method or an attribute. An operator has the name of its
    ufunc, and indexing is "getitem" or "setitem". A method's array is its first argument.
    `shadow_of` gives None for what is no array."""

    __slots__ = "args", "inputs", "kwargs", "name", "spelling"

    def __init__(
        self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], shadow_of: ShadowOf
    ) -> None:
        self.name = _SYNONYMS.get(name, name)
        self.spelling = _SPELLINGS.get(name) or f"{name}(...)"
        self.inputs: list[Shadow] = []
        self.args = [self._translated(value, shadow_of, 0) for value in args]
        self.kwargs = {
            key: self._translated(value, shadow_of, 0)
            for key, value in kwargs.items()
            if key != "out"
        }

    def _translated(self, value: Any, shadow_of: ShadowOf, depth: int) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if issubclass(kind, (list, tuple)):
            base = list if issubclass(kind, list) else tuple
            items = value if kind is base else base(base.__iter__(value))
            if depth == _MOST_NESTING or (len(items) > _SHORT_LIST and type(items[0]) in _PLAIN):
                return items
            return base([self._translated(item, shadow_of, depth + 1) for item in items])
        if (shadow := shadow_of(value)) is not None:
            self.inputs.append(shadow)
            return shadow
        is_integer = kind.__module__ == "numpy" and "int" in kind.__name__
        return operator.index(value) if is_integer else value

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def axis(self, position: int, default: int | None = None) -> int | None:
        """The argument `axis`, if it is one number."""
        axis = self.argument(position, "axis", default)
        return axis if type(axis) is int else None

    def entries(self) -> list[Shadow]:
        """The arrays in the list that is the first argument, unless it holds anything else."""
        first = self.args[0] if self.args else next(iter(self.kwargs.values()), None)
        is_list = isinstance(first, (list, tuple)) and all(type(each) is Shadow for each in first)
        return list(first or ()) if is_list else []


def integers(value: Any) -> list[int] | None:
    """An argument that is a number or several, such as a shape or some axes."""
    items = list(value) if isinstance(value, (list, tuple, range)) else [value]
    return items if all(type(item) is int for item in items) else None
