"""The call of a layer or a model, and of an operation between the layers of a functional model."""

import re
import weakref
from collections.abc import Sequence
from types import FrameType
from typing import Any

import keras

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import arrays, events
from stridewise._frameworks.keras import declared, layer_rules, layers, running, tensors
from stridewise._frameworks.keras.running import Call


class LayerCall(Call):
    is_inner = False
    """Whether it is part of the work of one of Keras's own layers, as an attention's dense is."""

    def begin(self) -> None:
        given = self.frame.f_locals
        self.layer, self.args, self.kwargs = given["self"], given["args"], given["kwargs"]
        self.record = record = layers.record_of(self.layer)
        self.spelling = record.spelling
        self.values = tensors.leaves([*self.args, *self.kwargs.values()])
        outer = self.outer
        self.is_inner = record.is_leaf and isinstance(outer, LayerCall) and outer.record.is_leaf
        if self.is_inner:
            return
        if not record.is_leaf and not record.is_container:
            is_lambda = "Lambda" in record.kinds
            function = (
                layers.state_of(self.layer)["function"] if is_lambda else type(self.layer).call
            )
            running.follow(function, running.UsersCall)
        shadows = self.inherited(self.values)
        self.inputs = [x for x in map(self._or_introduced, self.values, shadows) if x is not None]
        if not layers.state_of(self.layer).get("built") and self.inputs:
            record.built_for = self.inputs[0]

    def _or_introduced(self, value: Any, shadow: Shadow | None) -> Shadow | None:
        if shadow is None:
            self.record_here()
            return tensors.introduced(value, events.UNWATCHED)
        return shadow

    def _inner_results(self, results: Sequence[Any]) -> Sequence[Shadow | None]:
        """A symbolic result has the history of what was traced for it, or of a model's output."""
        functional = layers.state_of(self.layer).get("_functional") or self.layer
        outputs = (
            layers.state_of(functional).get("_outputs", ()) if self.record.is_container else ()
        )
        found = self.inner_results or list(map(tensors.known, outputs))
        return found if len(found) == len(results) else [None] * len(results)

    def _record_composite(self, result: Any, inner: Shadow | None) -> None:
        if tensors.known(result) is not None:
            return
        shape = tensors.shape_of(result)
        if inner is None or not tensors.are_alike(inner.shape, shape):
            tensors.made(result, self.spelling, self.inputs[:1])
        else:
            tensors.made(result, self.spelling, [inner])

    def end(self, result: Any) -> None:
        if self.is_inner:
            return
        if self.frame.f_code.co_name == "stateless_call":
            result = result[0]
        layer, record, results = self.layer, self.record, tensors.leaves(result)
        inner = () if record.is_leaf else self._inner_results(results)
        for number, each in enumerate(results):
            record.record_here(layer)
            if not record.is_leaf:
                self._record_composite(each, inner[number])
            elif not any(each is value for value in self.values):
                layers.record_result(layer, record, self.inputs, each)
                trail = tensors.trail_of(self.inputs[0]) if self.inputs else ()
                step = weakref.ref(layer), tensors.shape_of(each)
                tensors.set_trail(tensors.known(each), (*trail, step))
        _core._read(self.inputs)
        if not any(type(each) is LayerCall for each in self.outwards() if each is not self):
            record.outputs = [x for x in map(tensors.known, results) if x is not None]
            running.state.latest_outputs = record.outputs
        if "Sequential" in record.kinds:
            declared.check(self, has_failed=False)

    def record_failure(self) -> None:
        """A layer that a model has called fails at the line that built it."""
        caller = self.frame.f_back and self.frame.f_back.f_back
        is_direct = caller is not None and not running.is_in_keras(caller)
        site = self.site if is_direct else self.record.site
        _core._record_at(*site[:2], layers.name_of(self.layer), True, self.spelling)

    def contradiction(self, failed: Call) -> Json | None:
        finding = declared.check(self, has_failed=True) if self.record.is_container else None
        inner = [each for each in failed.outwards() if isinstance(each, LayerCall)]
        last = next(each for each in inner if not each.is_inner)
        if finding and last is not self:
            name = layers.name_of(last.layer)
            finding["because"] += f"\nthe model does not check this, and fails later, in {name}"
        return finding

    def explain(self, error: Exception) -> Json | None:
        if self.is_inner or not self.inputs:
            return None
        return layer_rules.explain(self, error)


def note_input(frame: FrameType, _: None) -> None:
    """An InputLayer has been made. A Sequential makes one from a first layer's `input_shape`, or
    else from the first tensor that it is called on."""
    layer, maker, call = frame.f_locals["self"], frame.f_back, running.state.innermost
    record, sources = layers.record_of(layer), list[Shadow]()
    method = maker.f_code.co_qualname if maker else ""
    if maker and method == "Sequential.add":
        first = layers.record_of(maker.f_locals["layer"])
        record.site, record.spelling = first.site, first.spelling
    elif method == "Sequential.build":
        record.spelling = "build(...)"
        record.is_declared = call is None
        sources = list(call.inputs[:1]) if call else []
    _core._record_at(*record.site)
    with events.traced():
        tensors.made(layers.state_of(layer)["_input_tensor"], record.spelling, sources)


class OperationCall(Call):
    """A function of keras.ops or an operator, on a symbolic tensor. It is run again with the model,
    and then counts as called from the same line."""

    @classmethod
    def is_wanted(cls, frame: FrameType, outer: Call | None) -> bool:
        is_inner = type(outer) is cls or (isinstance(outer, LayerCall) and outer.record.is_leaf)
        return not is_inner and not isinstance(
            frame.f_locals["self"], (keras.Layer, keras.Function)
        )

    def _as_numpy(self) -> arrays.Call:
        """Also begins to record at the operation's line. It is judged only as it is written."""
        operation, args, kwargs = (self.frame.f_locals[key] for key in ("self", "args", "kwargs"))
        self.inherited(tensors.leaves(args))
        is_judged = self.frame.f_code.co_name == "symbolic_call" and not self.site.is_indirect
        _core._record_at(*layers.record_of(operation).site._replace(is_indirect=not is_judged))
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(operation).__name__).lower()
        settings = {key: value for key, value in vars(operation).items() if key[0] != "_"}
        args = (settings["subscripts"], *args) if name == "einsum" else args
        name = "getitem" if name == "get_item" else name
        return arrays.Call(name, args, settings | kwargs, tensors.of_operand)

    def end(self, result: Any) -> None:
        call = self._as_numpy()
        for each in tensors.leaves(result):
            shape = tensors.shape_of(each, call.inputs[0] if call.inputs else None)
            shadow = arrays.result(call, shape, tensors.dtype_of(each))
            tensors.assign(each, shadow, call.spelling)

    def explain(self, error: Exception) -> Json | None:
        call = self._as_numpy()
        _core._record_at(*_core._recorded_site()[:4], call.spelling)
        finding = arrays.explain(call, error)
        return finding or layer_rules.by_message(call.spelling, call.spelling, call.inputs, error)
