"""Seeing the operations of a library that has no hook, through taps in the user's own code.

An adapter calls `start`, and then hears of each operation in which one of its arrays takes part.
The table from arrays to shadows is kept here. It is weak, and an adapter must keep no other
reference to an array: a weak one would make `ndarray.resize` fail.
"""

import sys
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Protocol

from stridewise import _core
from stridewise._diagnosis.sites import Site
from stridewise._doctor import activation, loading
from stridewise._doctor.guard import guarded
from stridewise._doctor.rewriting import Kind as Kind
from stridewise._frameworks.dialects import Speaking

file, filed, arrays = _core._file, _core._filed, _core._filed_arrays


class Operation(NamedTuple):
    site: Site
    kind: Kind
    name: str
    """The operator's symbol, or the name of the attribute or the function."""
    function: Any
    operands: tuple[Any, ...]
    keywords: dict[str, Any]
    result: Any
    error: BaseException | None
    is_discarded: bool


class Adapter(Protocol):
    __name__: str

    @property
    def TYPES(self) -> Mapping[type, Callable[[Any], Hashable] | None]:
        """Its types of array, each with a quick function that gives the layout. Operations on a
        type that has None are never skipped, except for ndarray, whose layout is read in C."""

    def observe(self, operation: Operation, /) -> bool:
        """Records an operation that has been done, and says whether its like may be skipped.

        That is one at the same site, whose arrays have the same layouts and origins. Its operands
        then count as read, its copy is entered in the ledger, and its result gets a twin of this
        result's shadow. A failure is never skipped.
        """

    def shadow_of(self, array: Any, /) -> _core.Tensor | None:
        """The filed shadow, which is made now if there is none."""


_KINDS = tuple(Kind)
_adapters: list[Adapter] = []


class _Listener:
    """What the extension calls. `index` is that of a type among those of all the adapters."""

    def __init__(self, owners: list[Adapter]) -> None:
        self.owners = owners

    def _owner_of(self, function: Any, index: int) -> int:
        """An adapter with a function `owns` explains its own library's failures on any arrays."""
        tests = (getattr(adapter, "owns", None) for adapter in self.owners)
        return next((k for k, owns in enumerate(tests) if owns and owns(function)), index)

    def hear(
        self, index: int, kind: int, name: str, function: Any, operands: tuple[Any, ...],
        keywords: dict[str, Any] | None, result: Any, error: BaseException | None,
        is_discarded: bool,
    ) -> bool:  # fmt: skip
        if error is not None and kind == Kind.CALL:
            with guarded:
                index = self._owner_of(function, index)
        with guarded, Speaking(self.owners[index].__name__):
            frame = sys._getframe(1)
            site = Site(frame.f_code, frame.f_lasti)
            if kind >= Kind.METHOD and type(function).__name__ in _NAMED:
                name = getattr(function, "__name__", name)
            facts = name, function, operands, keywords or {}, result, error, is_discarded
            _core._record_at(*site)
            return bool(self.owners[index].observe(Operation(site, _KINDS[kind], *facts)))
        return False

    def meet(self, index: int, array: Any) -> _core.Tensor | None:
        with guarded, Speaking(self.owners[index].__name__):
            frame = sys._getframe(1)
            _core._record_at(frame.f_code, frame.f_lasti)
            return self.owners[index].shadow_of(array)
        return None


# Asking any other callable for its name might run the program's own __getattr__.
_NAMED = {"function", "method", "builtin_function_or_method", "method_descriptor", "type", "ufunc"}
_NAMED |= {"_ArrayFunctionDispatcher", "PjitFunction", "cython_function_or_method"}


def _listen() -> None:
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", None)
    rows = [(adapter, *row) for adapter in _adapters for row in adapter.TYPES.items()]
    types = tuple((kind, kind is ndarray or layout) for _, kind, layout in rows)
    _core._listen(_Listener([adapter for adapter, *_ in rows]), types)


def start(adapter: Adapter) -> None:
    """Of several adapters, an operation goes to that of its result, or else to the latest."""
    if adapter not in _adapters:
        _adapters.append(adapter)
        # PyTorch imports NumPy itself.
        if (importer := loading.missed_file()) and not sys.modules.get("torch"):
            activation.note_unwatched(f"the arrays in {importer}")
    _listen()


def stop(adapter: Adapter) -> None:
    if adapter in _adapters:
        _adapters.remove(adapter)
        _listen()


def running() -> list[tuple[Any, tuple[Any, ...], dict[str, Any]]]:
    """The library calls that the user's code has in progress on this thread, innermost last."""
    calls = reversed(_core._calls_in_progress())
    return [(function, args, keywords or {}) for function, args, keywords in calls]
