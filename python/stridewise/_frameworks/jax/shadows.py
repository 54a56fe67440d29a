"""The shadow of each array and tracer. The taps hold it, and hold the array only weakly.

Only an array's abstract value is read, so nothing here waits for a device.
"""

import contextlib
import dataclasses
import functools
import gc
from collections.abc import Sequence
from typing import Any

import jax

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import events, taps
from stridewise._frameworks.events import Event
from stridewise._frameworks.numpy import shadows as numpy_shadows

Tracer, Array = jax.core.Tracer, jax._src.array.ArrayImpl
_NUMBERS = bool, int, float, complex
_MOST_DEPTH, _MOST_LEAVES = 12, 4096


def is_array(value: Any) -> bool:
    """Keys derive from jax.Array. A tracer may stand for what has no dtype, such as a token."""
    bases = type(value).__mro__
    return hasattr(value.aval, "dtype") if Tracer in bases else Array in bases or jax.Array in bases


def is_traced(value: object) -> bool:
    return Tracer in type(value).__mro__


def shape_of(value: Any) -> tuple[int, ...]:
    """A symbolic size is one that is not known. A number has no dims."""
    sizes = getattr(value, "shape", ())
    return tuple(size if type(size) is int else events.unknown_size() for size in sizes)


@functools.lru_cache(maxsize=256)
def _dtype(dtype: Any) -> _core.dtype:
    return _core.int64 if dtype.name.startswith("key") else numpy_shadows.dtype_of(dtype)


def dtype_of(array: Any) -> _core.dtype:
    return _dtype(array.dtype)


def making(array: Any) -> contextlib.AbstractContextManager[None]:
    """The context in which to make the array's shadow, since a tracer takes no memory."""
    return events.traced() if is_traced(array) else contextlib.nullcontext()


def file(array: Any, shadow: Shadow | None) -> Shadow | None:
    if shadow is not None:
        taps.file(array, shadow)
    return shadow


def record(
    array: Any,
    spelling: str,
    kind: Event = Event.CREATE,
    inputs: Sequence[Shadow] = (),
    dims: Sequence[int] = (),
    windows: Sequence[int] = (),
    axes: str | None = None,
) -> Shadow | None:
    layout = shape_of(array), dtype_of(array)
    with making(array):
        return file(array, events.dense(spelling, kind, *layout, inputs, dims, windows, axes))


def filed(array: Any) -> Shadow | None:
    shadow = taps.filed(array)
    return shadow if shadow is not None and shadow.shape == shape_of(array) else None


def known(value: Any) -> Shadow | None:
    """The shadow of an array of JAX or of NumPy, if it has one yet."""
    return filed(value) if is_array(value) or numpy_shadows.is_array(value) else None


def of(array: Any) -> Shadow | None:
    """The array's shadow, which is made at the site being recorded if there is none."""
    shadow = filed(array)
    return record(array, events.UNWATCHED) if shadow is None else shadow


def of_operand(value: Any) -> Shadow | None:
    return of(value) if is_array(value) else numpy_shadows.of_operand(value)


def shadow_of(value: Any) -> Shadow | None:
    """An array that no tap has seen gets a stand-in. Such a tracer is only JAX's own business."""
    if not is_array(value):
        return None
    shadow = filed(value)
    if shadow is not None or is_traced(value):
        return shadow
    return events.stand_in(shape_of(value), dtype_of(value))


def _children(value: Any) -> list[tuple[str, Any]]:
    """A registered class is not asked to flatten itself, which would run the program's code."""
    kind = type(value)
    if issubclass(kind, (list, tuple)):
        items = (list if issubclass(kind, list) else tuple).__iter__(value)
        return [(f"[{k}]", item) for k, item in enumerate(items)]
    if issubclass(kind, dict):
        pairs = [(key if type(key) in (str, int) else "", x) for key, x in dict.items(value)]
        return sorted(((f"[{key!r}]", x) for key, x in pairs), key=lambda pair: pair[0])
    is_node = getattr(jax.tree_util.default_registry, "is_node", dataclasses.is_dataclass)
    if value is None or not is_node(kind):
        return []
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        fields = None
    if not fields:
        return [("", each) for each in gc.get_referents(value) if each is not kind]
    return [(f".{name}", fields[name]) for name in sorted(fields)]


def named_leaves(tree: Any, name: str = "") -> list[tuple[str, Any]]:
    """The arrays and the numbers in a pytree, each with its path from `name`. Two trees of one
    structure give theirs in one order."""
    found, pending = [], [(name, tree, 0)]
    for _ in range(4 * _MOST_LEAVES):
        if not pending:
            break
        path, value, depth = pending.pop()
        kind = type(value)
        if (
            kind in _NUMBERS
            or is_array(value)
            or (kind.__module__ == "numpy" and hasattr(kind, "shape"))
        ):
            found.append((path, value))
        elif depth < _MOST_DEPTH:
            children = _children(value)[:_MOST_LEAVES]
            pending += [(path + key, child, depth + 1) for key, child in reversed(children)]
    return found


def leaves(tree: Any) -> list[Any]:
    return [value for _, value in named_leaves(tree)]
