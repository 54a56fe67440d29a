"""Reading the tensors that autograd's nodes have saved, without running the program's hooks."""

from collections.abc import Iterable, Iterator
from typing import Any

from stridewise import _core
from stridewise._frameworks.pytorch import older, shadows

Node = Any

OVERWRITTEN = "modified by an inplace"

_slots: dict[type, list[str]] = {}


def _unpacked(node: Node, name: str) -> list[Any] | None:
    try:
        return shadows.tensors_in([getattr(node, name)])
    except RuntimeError as error:
        return None if OVERWRITTEN in str(error) else []


class Reader:
    """Reads what the nodes of one graph have saved."""

    def __init__(self, graph: Iterable[Node]) -> None:
        self._notes = older.notes_of(graph)

    def of(self, node: Node, is_freed: bool = False) -> Iterator[tuple[str, list[Any] | None]]:
        """The attributes under which a node saves tensors, and those tensors.

        It leaves out any whose reading might run hooks, which a node that `is_freed` has lost. It
        gives None for a custom Function's freed tensors, and for those that cannot be unpacked.
        """
        kind = type(node)
        if kind not in _slots:
            _slots[kind] = [name for name in dir(kind) if name.startswith("_raw_saved_")]
        for raw in _slots[kind]:
            name = "saved_tensors" if hasattr(kind, "_forward_cls") else raw.removeprefix("_raw")
            try:
                saved = getattr(node, raw)
            except RuntimeError:
                yield name, None
                continue
            saved = [each for each in (saved if isinstance(saved, tuple) else [saved]) if each]
            if older.MUST_UNPACK:
                if is_freed or node in self._notes:
                    yield name, [] if is_freed else _unpacked(node, name)
            elif not any(each.unpack_hook for each in saved):
                yield name, [tensor for each in saved if (tensor := each.data) is not None]

    def overwritten(self, node: Node, error: Exception) -> list[_core.Tensor]:
        """The shadows of the tensors that may be the one which could not be unpacked."""
        return self._notes[node].suspects(error) if node in self._notes else []
