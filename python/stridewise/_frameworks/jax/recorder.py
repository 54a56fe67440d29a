"""Listening to the taps."""

import operator
import sys
from collections.abc import Callable, Hashable
from typing import Any

import jax

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._doctor import activation
from stridewise._frameworks import hooks, taps
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.jax import failures, operations, results, shadows, transforms
from stridewise._frameworks.numpy import recorder as numpy_recorder
from stridewise._frameworks.numpy import shadows as numpy_shadows
from stridewise._frameworks.taps import Kind, Operation

# The later of two rows holds. A key makes its abstract value anew each time that it is asked.
TYPES: dict[type, Callable[[Any], Hashable] | None] = {
    jax.Array: operator.attrgetter("shape"),
    jax._src.array.ArrayImpl: operator.attrgetter("aval"),
    shadows.Tracer: None,
}
shadow_of = shadows.of

_GIVE_NO_ARRAY = names("shape ndim size dtype at")


def observe(op: Operation) -> bool:
    if op.kind is Kind.SET_ITEM and numpy_shadows.is_array(op.operands[0]):
        return numpy_recorder.observe(op)
    part = operations.indexed(op)
    given = shadows.leaves([op.operands, op.keywords, part and part.array])
    frame = next(each for each in sites.outwards() if each.f_code is op.site.code)
    transforms.follow([*given, *shadows.leaves(op.result)], frame)
    if op.error is None and op.kind is Kind.GET_ATTRIBUTE and op.name in _GIVE_NO_ARRAY:
        return True
    _core._record_at(*op.site)
    call = operations.call_of(op)
    _core._read([shadow for shadow in map(shadows.known, given) if shadow is not None])
    if op.error is not None:
        failures.report(op, call, op.error)
    else:
        results.record(op, call, given)
    return True


def start() -> None:
    if reason := hooks.refusal():
        activation.note_unwatched(f"what JAX's transforms return, because {reason}")
    taps.start(sys.modules[__name__])


def conclude() -> None:
    pass


def stop() -> None:
    transforms.forget_all()
    taps.stop(sys.modules[__name__])
