"""Listening to the taps."""

import operator
import sys
from collections.abc import Callable, Hashable
from typing import Any

import jax

from stridewise import _core
from stridewise._doctor import activation
from stridewise._frameworks import hooks, taps
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.jax import (
    arguments,
    failures,
    operations,
    results,
    returns,
    rows,
    shadows,
    transforms,
)
from stridewise._frameworks.numpy import recorder as numpy_recorder
from stridewise._frameworks.numpy import shadows as numpy_shadows
from stridewise._frameworks.taps import Kind, Operation

# The later of two rows holds. A key makes its abstract value anew each time that it is asked.
TYPES: dict[type, Callable[[Any], Hashable] | None] = {
    jax.Array: operator.attrgetter("shape"),
    shadows.Array: operator.attrgetter("aval"),
    shadows.Tracer: operator.attrgetter("aval"),
}
shadow_of = shadows.of

_GIVE_NO_ARRAY = names("shape ndim size dtype at")


def observe(op: Operation) -> bool:
    if op.kind is Kind.SET_ITEM and numpy_shadows.is_array(op.operands[0]):
        return numpy_recorder.observe(op)
    part = operations.indexed(op)
    given = shadows.leaves([op.operands, op.keywords, part and part.array])
    made = shadows.leaves(op.result)
    is_new_trace = arguments.follow([*given, *made], op.site)
    if op.error is not None or op.kind is not Kind.GET_ATTRIBUTE or op.name not in _GIVE_NO_ARRAY:
        _core._record_at(*op.site)
        call = operations.call_of(op)
        _core._read([shadow for shadow in map(shadows.known, given) if shadow is not None])
        if op.error is not None:
            failures.report(op, call, op.error)
        else:
            results.record(op, call, given, made)
    # A staged operation runs once, so skipping its like would save nothing and blur histories.
    return not is_new_trace and not any(map(arguments.is_staged, [*given[:2], *made[:1]]))


def owns(function: Any) -> bool:
    """Whether it is a function of JAX or a transform, which may be given only NumPy's arrays."""
    is_transform = transforms.Transform(function, (), {}).name == transforms.BOUNDARY
    is_ours = type(function).__module__.startswith(("jax.", "jaxlib."))
    return is_transform or is_ours or operations.origin_of(function)[0].startswith("jax")


def start() -> None:
    if reason := hooks.refusal():
        activation.note_unwatched(f"what JAX's transforms return, because {reason}")
    hooks.set_applied(rows.HOOKS, True)
    taps.start(sys.modules[__name__])


def conclude() -> None:
    pass


def stop() -> None:
    hooks.set_applied(rows.HOOKS, False)
    arguments.forget_all()
    returns.forget_all()
    taps.stop(sys.modules[__name__])
