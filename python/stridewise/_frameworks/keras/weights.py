"""The variables of layers and optimisers: what sized them, and what they are given."""

import itertools
from types import FrameType
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites, sizes
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import events
from stridewise._frameworks.keras import layers, running, tensors
from stridewise._frameworks.keras.running import Call


def _file(variable: Any, shadow: Shadow | None, spelling: str, kind: events.Memory) -> None:
    _core._holds([shadow], kind)
    for holder in tensors.leaves([variable, vars(variable).get("_value")]):
        tensors.assign(holder, shadow, spelling)


class Addition(Call):
    """Layer.add_weight. A dim before the last that has the size of the input's features has that
    size from the input, as does the only dim of a layer with no width of its own."""

    def end(self, result: Any) -> None:
        layer, shape = self.frame.f_locals["self"], tensors.shape_of(result)
        record = layers.record_of(layer)
        is_own = sites.is_users(self.frame.f_back or self.frame)
        spelling = "add_weight(...)" if is_own else record.spelling
        _core._record_at(*(self.site if is_own else record.site)[:2], layers.name_of(layer))
        x, dim = record.built_for, len(shape) - 2 if len(shape) > 1 else 0
        is_lent = len(shape) > 1 or (len(shape) == 1 and not layers.has_width(layer))
        is_lent &= "recurrent" not in str(result.name) and "Embedding" not in record.kinds
        lenders = (
            [x] if x is not None and is_lent and x.shape[1:][-1:] == shape[dim : dim + 1] else []
        )
        axes = "* lent -> " + " ".join("lent" if d == dim else "_" for d in range(len(shape)))
        dtype, pattern = tensors.dtype_of(result), axes if lenders else None
        shadow = events.dense(spelling, events.Event.CREATE, shape, dtype, lenders, axes=pattern)
        kind = events.Memory.PARAMETERS if result.trainable else events.Memory.BUFFERS
        _file(result, shadow, spelling, kind)


class StateAddition(Call):
    """Optimizer.add_variable."""

    def end(self, result: Any) -> None:
        self.record_here()
        spelling = f"{type(self.frame.f_locals['self']).__name__}(...)"
        shape, dtype = tensors.shape_of(result), tensors.dtype_of(result)
        shadow = events.dense(spelling, events.Event.CREATE, shape, dtype)
        _file(result, shadow, spelling, events.Memory.OPTIMIZER_STATE)


class Assignment(Call):
    """Layer.set_weights or Variable.assign, which are read only if they fail."""

    def explain(self, error: Exception) -> Json | None:
        given = self.frame.f_locals
        variable, value = given.get("variable", given["self"]), given.get("value")
        if not tensors.is_tensor(variable) or not tensors.is_tensor(value):
            return None
        spelling = sites.called(self.site) or f"{self.frame.f_code.co_name}(...)"
        # What a file holds cannot be changed, and so then the model is blamed.
        callers = itertools.takewhile(running.is_in_keras, sites.outwards(self.frame))
        passed = not any("saving" in each.f_globals["__name__"] for each in callers)
        self.record_here()
        own, new = tensors.introduced(variable, spelling), tensors.introduced(value, spelling)
        if not passed:
            shape, dtype = tensors.shape_of(value), tensors.dtype_of(value)
            new = events.dense(spelling, events.Event.CREATE, shape, dtype)
        if own is None or new is None or own.shape == new.shape:
            return None
        name, dim = str(variable.path), sizes.first_difference(new, own)
        message = f"{name} has shape {tuple(own.shape)}, and is given {tuple(new.shape)}"
        sides = (new, dim, "the value"), (own, dim, "the variable")
        return sizes.compare(spelling, message, *sides[:: 1 if passed else -1])


def note_refusal(frame: FrameType, error: BaseException) -> None:
    """An assignment is too frequent to be followed while it runs."""
    if isinstance(error, ValueError):
        running.state.is_unwinding = False
        running.explain_as(Assignment, frame, error)
