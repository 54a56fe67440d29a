"""The words in which any adapter tells the engine what an operation did: see watch.h."""

import contextlib
import enum
import functools
import math
import re
import threading
from collections.abc import Iterator, Sequence

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.findings import Json
from stridewise.errors import StridewiseError


class Event(enum.IntEnum):
    """The values of sw_event_kind."""

    CREATE, VIEW, COPY, GATHER, ELEMENTWISE, LOSS, REDUCE, COMPUTE = range(8)


class Write(enum.IntEnum):
    """The values of sw_write_kind."""

    FILL, ELEMENTS, SOME, DISCARDED = range(4)


class Timing(enum.IntEnum):
    """The values of sw_copy_timing."""

    BY_CALL, BY_EQUIVALENT, UNTIMED = range(3)


class Memory(enum.IntEnum):
    """The values of sw_memory_kind."""

    OTHER, PARAMETERS, GRADIENTS, OPTIMIZER_STATE, ACTIVATIONS, BUFFERS = range(6)


UNWATCHED = "an earlier call that was not watched"
"""The spelling of the event that introduces a tensor with no history."""
ASKED_FOR = "a copy was asked for"
"""The ledger's reason for a copy that is not hidden."""

# These are patterns of sw_watch_axes.
ELEMENTWISE = "..., ..., ..., ... -> ..."
PRODUCT = "... i k, ... k j -> ... i j | k, ... k j -> ... j | ... i k, k -> ... i"

DTYPES = {name: each for name, each in vars(_core).items() if isinstance(each, _core.dtype)}
"""The engine's dtypes, by names such as "float32"."""


@functools.lru_cache(maxsize=1024)
def einsum_pattern(equation: str) -> str:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(letter for letter in terms if letter.isalpha() and terms.count(letter) == 1)
        result = ("..." if "." in terms else "") + "".join(once)
    return " -> ".join(" ".join(part).replace(". . .", "...") for part in (terms, result))


class _ThreadState(threading.local):
    is_tracing = False


_state = _ThreadState()
_unknown: list[int] = []


def unknown_size() -> int:
    """The size for a dim whose real size is not known. Reports have None for it."""
    _unknown[:] = [_core._unknown_size()]
    return _unknown[0]


def is_unknown(size: int) -> bool:
    """Whether it is the unknown size, or a product with that in it."""
    return bool(_unknown) and size > 0 and size % _unknown[0] == 0


def with_nones(finding: Json) -> Json:
    """The finding, with None for each unknown size that Python has written into its text."""

    def written(number: re.Match[str]) -> str:
        return "None" if is_unknown(int(number[0])) else number[0]

    keys = (key for key in ("message", "because", "operands") if finding.get(key))
    return finding | {key: re.sub(r"\b\d{5,19}\b", written, finding[key]) for key in keys}


@contextlib.contextmanager
def traced() -> Iterator[None]:
    """The results that `dense` is told of meanwhile are symbolic, and take no memory."""
    was_tracing, _state.is_tracing = _state.is_tracing, True
    try:
        yield
    finally:
        _state.is_tracing = was_tracing


def dense(
    spelling: str,
    kind: Event,
    shape: Sequence[int],
    dtype: _core.dtype,
    inputs: Sequence[Shadow] = (),
    dims: Sequence[int] = (),
    windows: Sequence[int] = (),
    axes: str | None = None,
) -> Shadow | None:
    """The shadow of a result with a row-major storage of its own, made at the site that is being
    recorded. It is None if the engine refuses the shape."""
    strides = [math.prod(max(size, 1) for size in shape[dim + 1 :]) for dim in range(len(shape))]
    layout = tuple(shape), strides, 0, dtype, math.prod(shape) * dtype.itemsize
    device = "meta" if _state.is_tracing or is_unknown(math.prod(shape)) else "cpu"
    try:
        return _core._event(spelling, kind, inputs, dims, *layout, device, windows, axes)
    except StridewiseError:
        return None


def stand_in(shape: Sequence[int], dtype: _core.dtype) -> Shadow:
    """A shadow with no history, of which the watches know nothing."""
    return _core._from_layout(tuple(shape), [0] * len(shape), 0, dtype.itemsize, dtype)


def with_dtype(shadow: Shadow, dtype: _core.dtype) -> Shadow:
    """A shadow with the same history of sizes. Unlike `to`, this enters no copy in the ledger."""
    if shadow.dtype is dtype:
        return shadow
    zeros = [0] * shadow.dim()
    layout = shadow.shape, zeros, 0, dtype
    return _core._event("to(...)", Event.ELEMENTWISE, [shadow], (), *layout, dtype.itemsize)
