"""What is known of each of TensorFlow's tensors, which is kept in an attribute of the tensor.

That is a shadow, or for a dataset or its iterator a `datasets.Stage`. A variable's is on its
handle. Most traced tensors are never asked about, so the attribute may be a function that finds it
when it is needed.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorflow.python.framework import ops
from tensorflow.python.framework.tensor import Tensor
from tensorflow.python.ops.resource_variable_ops import BaseResourceVariable

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, sites, sizes
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import base, events
from stridewise._frameworks.events import Event

KEY = "_stridewise"
Static = tuple[int | None, ...]
"""A shape as tracing knows it."""
Later = Callable[[Any], Any]
"""It is given the tensor, and returns what is known of it."""

_OPAQUE = "resource", "variant"


class Shapeless(NamedTuple):
    """A traced tensor whose rank is not known can have no shadow."""

    place: Json
    """That of the call which lost the rank."""

    def blame(self) -> Json:
        return {"cause": self.place, "since": "gave a tensor whose shape tracing does not know"}


def is_eager(tensor: Any) -> bool:
    return type(tensor) is ops.EagerTensor


def static_shape(tensor: Any) -> Static | None:
    """None if not even the rank is known."""
    shape: Static | None = tensor._shape_tuple()
    return shape


def static_of(shadow: Shadow) -> Static:
    return tuple(None if events.is_unknown(size) else size for size in shadow.shape)


def is_opaque(tensor: Any) -> bool:
    return tensor.dtype.name in _OPAQUE


def dtype_of(tensor: Any) -> _core.dtype:
    """Bytes stand in for the dtypes that the engine lacks, such as strings."""
    return events.DTYPES.get(tensor.dtype.name, _core.uint8)


def carrier_of(value: Any) -> Any:
    """The tensor that holds what is known of a tensor or a variable; None for any other object."""
    if issubclass(type(value), BaseResourceVariable):
        value = vars(value).get("_handle")
    return value if issubclass(type(value), Tensor) else None


def assign(value: Any, known: Any) -> None:
    """Gives a tensor or a variable its shadow, or a `Later`."""
    if (tensor := carrier_of(value)) is not None:
        tensor.__dict__[KEY] = known


def link(tensor: Any, source: Any) -> None:
    """The tensor stands for another, in a function's graph or outside it."""
    vars(tensor)[KEY] = lambda _: fitted(held_by(source), _)
    if is_eager(source):  # Its memory is not to be kept.
        held_by(tensor)


def held_by(tensor: Any) -> Any:
    known = tensor.__dict__.get(KEY)
    if callable(known):
        tensor.__dict__[KEY] = None
        with _aside():
            known = tensor.__dict__[KEY] = known(tensor)
    return known


@contextlib.contextmanager
def _aside() -> Iterator[None]:
    """Keeps the site that is being recorded, while an earlier call's result is worked out."""
    site = _core._recorded_site()
    try:
        yield
    finally:
        _core._record_at(*site)


def fits(shape: Sequence[int], static: Static | None) -> bool:
    if static is None:
        return True
    pairs = zip(shape, static, strict=False)
    return len(shape) == len(static) and all(fixed in (None, size) for size, fixed in pairs)


def filled(static: Static, guess: Sequence[int] | None = None) -> tuple[int, ...]:
    """The shape, with the sizes of `guess` for those that tracing does not know."""
    if guess is None or len(guess) != len(static):
        guess = [-1] * len(static)
    pairs = zip(static, guess, strict=True)
    sizes = (guessed if size is None else size for size, guessed in pairs)
    return tuple(events.unknown_size() if size < 0 else size for size in sizes)


def shape_of(tensor: Any, like: Shadow | None = None) -> tuple[int, ...] | None:
    """The shape for a shadow of the tensor. If its batch has no static size, it has `like`'s."""
    if (static := static_shape(tensor)) is None:
        return None
    batch = like.shape[:1] if like is not None else ()
    return filled(static, [*batch, *[-1] * (len(static) - 1)])


def copied(
    spelling: str,
    shape: Sequence[int],
    dtype: _core.dtype,
    inputs: Sequence[Shadow],
    dims: Sequence[int] = (),
    axes: str | None = None,
) -> Shadow | None:
    """The shadow of a result that has its first input's values. Both count as read, since no copy
    of a tensor could have been a view."""
    _core._read(inputs)
    kind = Event.COPY if inputs[0].shape == tuple(shape) and not dims else Event.GATHER
    result = events.dense(spelling, kind, shape, dtype, inputs, list(dims), (), axes)
    _core._read([] if result is None else [result])
    return result


def maker_of(shadow: Shadow, dim: int | None) -> Json:
    """The place of the call that gave a dim its size, or the shadow its rank."""
    place: Json = sizes.blame_for(shadow, dim)["cause"]
    return place


def resized(shadow: Shadow, shape: Sequence[int]) -> Shadow | None:
    """A shadow with the real sizes, which it owes to the call that gave it the supposed ones."""
    if shadow.shape == tuple(shape):
        return shadow
    if shadow.dim() != len(shape):
        return None
    dims = [dim for dim, size in enumerate(shape) if shadow.size(dim) != size]
    result: Shadow | None = shadow
    with _aside():
        maker = maker_of(shadow, dims[0])
        _core._record_at(
            *sites.at(findings.position_of(maker))._replace(module=maker.get("module", ""))
        )
        # The second step is the one that is blamed, and it shows nothing of the supposed sizes.
        for _ in range(2):
            inputs = [result] if result is not None else []
            result = events.dense(maker["code"], Event.COMPUTE, shape, shadow.dtype, inputs, dims)
    return result


def fitted(known: Any, tensor: Any) -> Any:
    """What is known of another tensor, made to agree with the shape of this one."""
    if type(known) is not Shadow or is_opaque(tensor):
        return known
    static = static_shape(tensor)
    if static is None or fits(known.shape, static):
        return known
    return resized(known, filled(static, known.shape))


def of(tensor: Any) -> Shadow | None:
    """The shadow of a tensor or of a variable's handle, if it has a history."""
    return known if type(known := held_by(tensor)) is Shadow else None


def stand_in(tensor: Any) -> Shadow | None:
    shape = None if is_opaque(tensor) else shape_of(tensor)
    return None if shape is None else events.stand_in(shape, dtype_of(tensor))


def has_history(shadow: Shadow) -> bool:
    """Whether another adapter's shadow is more than a stand-in."""
    return any(shadow.stride())


def known_or_stand_in(value: Any) -> Any:
    """What is known of an argument of a function, which may be another framework's array."""
    if (tensor := carrier_of(value)) is None:
        return base.shadow_of(value)
    known = held_by(tensor)
    return stand_in(tensor) if known is None else known


def shadow_of(value: object) -> Shadow | None:
    if (tensor := carrier_of(value)) is None:
        return None
    return stand_in(tensor) if (shadow := of(tensor)) is None else shadow
