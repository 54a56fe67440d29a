"""Modules that hold others."""

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from stridewise._core import Tensor
from stridewise.nn._module import Module
from stridewise.nn.parameter import Parameter


class _Ordered(Module):
    """What Sequential, ModuleList and ParameterList share: members by position."""

    _TABLE = "_modules"

    def _members(self) -> dict[str, Any]:
        members: dict[str, Any] = vars(self)[self._TABLE]
        return members

    def _put(self, key: str, member: Any) -> None:
        self._register(self._TABLE, key, member)

    def _key(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(
                f"index {index} is out of range: {type(self).__name__} has {len(self)}"
            )
        return list(self._members())[index]

    def _renumber(self, members: list[Any]) -> None:
        self._members().clear()
        self.extend(members)

    def _part(self, members: list[tuple[str, Any]]) -> Self:
        return type(self)().extend(member for _, member in members)

    def __len__(self) -> int:
        return len(self._members())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members().values())

    def __getitem__(self, idx: int | slice) -> Any:
        if isinstance(idx, slice):
            return self._part(list(self._members().items())[idx])
        return self._members()[self._key(idx)]

    def __setitem__(self, idx: int, module: Any) -> None:
        self._put(self._key(idx), module)

    def __delitem__(self, idx: int | slice) -> None:
        members = list(self)
        del members[idx]
        self._renumber(members)

    def __iadd__(self, other: Iterable[Any]) -> Self:
        return self.extend(other)

    def __add__(self, other: Iterable[Any]) -> Self:
        return type(self)().extend([*self, *other])

    def append(self, module: Any) -> Self:
        """Add one at the end."""
        free = (key for key in map(str, itertools.count(len(self))) if key not in self._members())
        self._put(next(free), module)
        return self

    def extend(self, modules: Iterable[Any]) -> Self:
        """Add several at the end."""
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: int, module: Any) -> Self:
        """Add one before a position."""
        members = list(self.append(module))
        members.insert(operator.index(index), members.pop())
        self._renumber(members)
        return self

    def pop(self, key: int | slice) -> Any:
        """Take out, and return, what is at a position."""
        member = self[key]
        del self[key]
        return member


class Sequential(_Ordered):
    """Modules that run in order, each on the output of the last. A dict gives them names."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, module in args[0].items():
                self.add_module(name, module)
        elif len(args) == 1 and isinstance(args[0], list):
            raise TypeError("Sequential takes modules, not a list: write Sequential(*layers)")
        else:
            self.extend(args)

    def _part(self, members: list[tuple[str, Any]]) -> Self:
        return type(self)(dict(members))

    def __mul__(self, other: int) -> Self:
        if operator.index(other) <= 0:
            raise ValueError(f"a Sequential cannot be repeated {other} times")
        return type(self)(*list(self) * other)

    __rmul__ = __mul__

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)
        return input


class ModuleList(_Ordered):
    """A list whose modules are registered."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _child_lines(self) -> list[str]:
        lines, first = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            label = f"({first}-{first + count - 1}): {count} x" if count > 1 else f"({first}):"
            lines.append(f"{label} {text}")
            first += count
        return lines


class ParameterList(_Ordered):
    """A list whose tensors are registered as parameters."""

    _TABLE = "_parameters"

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def _put(self, key: str, member: Any) -> None:
        super()._put(key, member if isinstance(member, Parameter) else Parameter(member))

    def extra_repr(self) -> str:
        return "\n".join(
            f"  ({i}): Parameter containing: [{p.dtype} of size {'x'.join(map(str, p.shape))}]"
            for i, p in enumerate(self)
        )


class ModuleDict(Module):
    """A dict whose modules are registered."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def clear(self) -> None:
        """Take out all."""
        self._modules.clear()

    def pop(self, key: str) -> Any:
        """Take out one, and return it."""
        return self._modules.pop(key)

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        """The modules."""
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        """The names with the modules."""
        return self._modules.items()

    def update(self, modules: Any) -> None:
        """Add those of a mapping, or of an iterable of pairs."""
        for key, module in dict(modules).items():
            self[key] = module
