"""Holding the data that a model is given to the Inputs that it was declared with."""

from typing import TYPE_CHECKING, Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.findings import Json, raised_by
from stridewise._diagnosis.source import is_a, items
from stridewise._frameworks.keras import layers, tensors

if TYPE_CHECKING:
    from stridewise._frameworks.keras.calls import LayerCall

# A model that starts with one of these gives its other layers the same for any image.
_RESIZERS = {"Resizing", "CenterCrop", "RandomCrop"}


def _pairs(model: Any, data: Any) -> list[tuple[Any, Any]]:
    """Each Input, with the tensor that it is given."""
    functional = layers.state_of(model).get("_functional") or model
    inputs, structure = (
        layers.state_of(functional).get("_inputs", ()),
        layers.state_of(functional).get("_inputs_struct"),
    )
    if is_a(data, dict):
        named = items(structure) if is_a(structure, dict) else {x.name: x for x in inputs}
        pairs = [(x, items(data).get(name)) for name, x in named.items()]
        return [pair for pair in pairs if all(map(tensors.is_tensor, pair))]
    given = tensors.leaves(data)
    return list(zip(inputs, given, strict=True)) if len(given) == len(inputs) else []


def _is_declared(symbol: Any) -> bool:
    maker = vars(symbol).get("_keras_history")
    return bool(maker and maker.operation and layers.record_of(maker.operation).is_declared)


def _starts_by_resizing(model: Any) -> bool:
    first = next(iter(layers.state_of(model).get("_layers", ())[1:]), None)
    return first is not None and not layers.record_of(first).kinds.isdisjoint(_RESIZERS)


def compare(spelling: str, data: Shadow, symbol: Any, has_failed: bool) -> Json | None:
    """Keras itself adds or drops a last dim of size 1. The site must be being recorded."""
    if (own := tensors.known(symbol)) is None:
        return None
    longer, shorter = sorted((data, own), key=Shadow.dim, reverse=True)
    is_adjusted = longer.dim() == shorter.dim() + 1 and longer.size(-1) == 1
    if is_adjusted and tensors.are_alike(longer.shape[1:-1], shorter.shape[1:]):
        return None
    return raised_by(lambda: _core._declared(spelling, data, own, has_failed))


def check(call: "LayerCall", has_failed: bool) -> Json | None:
    """After a call that has not failed, the engine warns instead."""
    model = call.layer
    data = next(iter((*call.args, *call.kwargs.values())), None)
    shadows = {id(x): shadow for x, shadow in zip(call.values, call.inputs, strict=False)}
    spelling = [
        each.spelling for each in call.outwards() if each.site == call.site and each.spelling
    ][-1]
    for symbol, value in _pairs(model, data):
        is_excused = not has_failed and (not _is_declared(symbol) or _starts_by_resizing(model))
        if not is_excused and id(value) in shadows:
            call.record_here(layers.name_of(model))
            if finding := compare(spelling, shadows[id(value)], symbol, has_failed):
                return finding
    return None
