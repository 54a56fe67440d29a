"""The shadows of the tensors that Keras passes around, whichever backend made them.

Keras's own operations are not recorded one by one. A result gets its shadow here, in the place
where the adapter of its backend looks for it.
"""

import importlib
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.source import is_a, items
from stridewise._frameworks import base, events, releases, taps
from stridewise._frameworks.events import Event

BACKEND: str = keras.backend.backend()
_DEEPEST, _MOST_LEAVES = 4, 64
_MOST_TRAILS, _LONGEST_TRAIL = 4096, 12

Trail = tuple[tuple["weakref.ref[Any]", tuple[int, ...]], ...]
"""The last of Keras's layers that a tensor went through, each with the shape that it gave."""
_trails: dict[int, tuple[Sequence[int], Trail]] = {}


def adapter(package: str, module: str) -> Any:
    """A module of another framework's adapter, if that framework is in use."""
    if not sys.modules.get(package) or releases.refusal(package):
        return None
    name = f"stridewise._frameworks.{module}"
    return sys.modules.get(name) or importlib.import_module(name)


def is_tensor(value: object) -> bool:
    if is_a(value, (numpy.ndarray, keras.KerasTensor, keras.Variable)):
        return True
    return hasattr(type(value), "shape") and not is_a(value, numpy.generic)


def is_symbolic(value: object) -> bool:
    return is_a(value, keras.KerasTensor)


def _leaves(value: Any, depth: int) -> Iterator[Any]:
    if is_a(value, dict) and depth:
        entries = items(value)
        for key in sorted(entries, key=str)[:_MOST_LEAVES]:
            yield from _leaves(entries[key], depth - 1)
    elif is_a(value, (list, tuple)) and depth:
        kind: Any = list if is_a(value, list) else tuple
        for item in kind.__getitem__(value, slice(_MOST_LEAVES)):
            yield from _leaves(item, depth - 1)
    elif is_tensor(value):
        yield value


def leaves(structure: Any) -> list[Any]:
    """The tensors in a structure whose ranks are known, in Keras's order."""
    found = _leaves(structure, _DEEPEST)
    return [x for x in found if getattr(x.shape, "rank", 0) is not None]


def shape_of(value: Any, like: Shadow | None = None) -> tuple[int, ...]:
    """Where the tensor's batch has no static size, it has that of `like`."""
    sizes = [int(n) if isinstance(n, (int, numpy.integer)) else -1 for n in value.shape]
    if sizes[:1] == [-1] and like is not None and like.dim():
        sizes[0] = like.size(0)
    return tuple(events.unknown_size() if size < 0 else size for size in sizes)


def dtype_of(value: Any) -> _core.dtype:
    dtype = getattr(value, "dtype", "float32")
    name = getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]
    return events.DTYPES.get(name, _core.uint8)


def are_alike(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two shapes may be equal."""
    return len(a) == len(b) and all(
        m == n or events.is_unknown(m) or events.is_unknown(n) for m, n in zip(a, b, strict=True)
    )


def integers_in(value: Any) -> bytes | None:
    """The values as int64s, unless the tensor is symbolic or traced."""
    try:
        return bytes(numpy.asarray(keras.ops.convert_to_numpy(value), numpy.int64).tobytes())
    except Exception:  # Each backend has its own error for this.
        return None


def known(value: Any) -> Shadow | None:
    """The tensor's shadow, if it has a history."""
    shadow: Shadow | None = taps.filed(value)
    package = "" if shadow is not None else type(value).__module__.partition(".")[0]
    if package == "tensorflow" and (tf := adapter(package, "tensorflow.shadows")):
        shadow = None if (carrier := tf.carrier_of(value)) is None else tf.of(carrier)
    elif package == "torch" and (torch := adapter(package, "pytorch.shadows")):
        shadow = torch.of(value) if torch.is_known(value) else None
    return shadow if shadow is not None and are_alike(shadow.shape, shape_of(value)) else None


def assign(value: Any, shadow: Shadow | None, spelling: str) -> None:
    """The site of the call that gave the tensor must be being recorded."""
    if shadow is None:
        return
    package = type(value).__module__.partition(".")[0]
    if package == "tensorflow":
        if tf := adapter(package, "tensorflow.shadows"):
            tf.assign(value, shadow)
        return
    if package == "torch" and (torch := adapter(package, "pytorch.shadows")):
        # The two shadows share a storage, so that the peak has the tensor's memory once.
        torch.record(value, spelling, Event.VIEW, [shadow])
    elif package == "numpy" and not value.flags.owndata:
        adapter(package, "numpy.shadows").record(value, spelling, Event.ELEMENTWISE, [shadow])
        return
    taps.file(value, shadow)


def trail_of(shadow: Shadow) -> Trail:
    shape, trail = _trails.get(id(shadow), (None, ()))
    return trail if shape == shadow.shape else ()


def set_trail(shadow: Shadow | None, trail: Trail) -> None:
    if len(_trails) >= _MOST_TRAILS:
        _trails.clear()
    if shadow is not None:
        _trails[id(shadow)] = shadow.shape, trail[-_LONGEST_TRAIL:]


def made(
    value: Any,
    spelling: str,
    inputs: Sequence[Shadow] = (),
    dims: Sequence[int] = (),
    windows: Sequence[int] = (),
) -> Shadow | None:
    """Gives a result its shadow. `dims` are those that owe nothing to the first input's."""
    shape = shape_of(value, inputs[0] if inputs else None)
    is_kept = len(inputs) == 1 and inputs[0].shape == shape and not dims and not windows
    kind = Event.ELEMENTWISE if is_kept else Event.COMPUTE
    shadow = events.dense(spelling, kind, shape, dtype_of(value), inputs, dims, windows)
    set_trail(shadow, trail_of(inputs[0]) if inputs else ())
    assign(value, shadow, spelling)
    return shadow


def _may_stand_for(shape: Sequence[int], source: Sequence[int]) -> bool:
    """Keras cuts batches, and adds or drops a last dim of size 1."""
    longer, shorter = (shape, source) if len(shape) > len(source) else (source, shape)
    if len(longer) == len(shorter) + 1 and longer[-1] == 1:
        longer = longer[:-1]
    return len(longer) == len(shorter) and are_alike(longer[1:], shorter[1:])


def inherit(
    values: Sequence[Any], sources: Sequence[Shadow], spelling: str, overrides: bool = False
) -> list[Shadow | None]:
    """The shadows of tensors that Keras may have converted, batched or traced from `sources`.
    One with no history continues that of a source which fits, and best of all its counterpart."""
    found: list[Shadow | None] = []
    for position, value in enumerate(values):
        shadow = None if overrides else known(value)
        if shadow is None:
            shape, ordered = shape_of(value), [*sources[position:], *sources[:position]]
            source = next((x for x in ordered if _may_stand_for(shape, x.shape)), None)
            shadow = known(value) if source is None else made(value, spelling, [source])
        found.append(shadow)
    return found


def introduced(value: Any, spelling: str) -> Shadow | None:
    """The shadow of a tensor. If it has no history, that begins at the site being recorded."""
    shadow = known(value)
    if shadow is None and is_a(value, numpy.ndarray):
        return adapter("numpy", "numpy.shadows").adopt(value, spelling)  # type: ignore[no-any-return]
    if shadow is None:
        return events.dense(spelling, Event.CREATE, shape_of(value), dtype_of(value))
    return shadow


def shadow_of(value: object) -> Shadow | None:
    """Knows symbolic tensors and variables."""
    if not is_a(value, (keras.KerasTensor, keras.Variable)):
        return None
    shadow = known(value)
    return events.stand_in(shape_of(value), dtype_of(value)) if shadow is None else shadow


def of_operand(value: object) -> Shadow | None:
    shadow = known(value) if is_tensor(value) else None
    return base.shadow_of(value) if shadow is None else shadow
