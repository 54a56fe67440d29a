"""What Keras's own layers ask of their inputs, for a call that has failed."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import citations, claims, findings, operands, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Attempts, Json
from stridewise._diagnosis.operands import Argument, Choice
from stridewise._diagnosis.sizes import Rule
from stridewise._frameworks import arrays, events, suspects
from stridewise._frameworks.keras import layers, tensors, trails

if TYPE_CHECKING:
    from stridewise._frameworks.keras.calls import LayerCall


def _subject(call: "LayerCall") -> str:
    return layers.name_of(call.layer)


def _rank(call: "LayerCall", x: Shadow, least: int, most: int | None) -> Json | None:
    wanted = max(least, x.dim() if most is None else min(most, x.dim()))
    if not (finding := sizes.check_shapes(call.spelling, [Rule(x, "the input", "_ " * wanted)])):
        return None
    bound = "" if least == most else "at least " if x.dim() < least else "at most "
    finding["message"] = f"{_subject(call)} expects {bound}{wanted} dims and gets {x.dim()}"
    # The engine's fix adds a batch, which only data that the program passes itself can lack.
    is_fed = any(each.is_trainer for each in call.outwards())
    if is_fed or tensors.trail_of(x) or any(map(events.is_unknown, x.shape)):
        finding["fixes"] = []
    return trails.with_sequences(finding, x, wanted)


def _changed(call: "LayerCall", message: str, model: Any) -> Json | None:
    """A model around the layer may have been built by an input of another shape too."""
    first, name = model.record.built_for, layers.name_of(model.layer)
    if first is None or not model.inputs or (x := model.inputs[0]).dim() != first.dim():
        return None
    for dim in range(x.dim() - 1, 0, -1):
        if not tensors.are_alike([x.size(dim)], [first.size(dim)]):
            sides = (x, dim, f"the input of {name}"), (first, dim, "the one that it was built for")
            return sizes.compare(call.spelling, message, *sides)
    return None


def _axis(call: "LayerCall", x: Shadow, dim: int, wanted: int) -> Json | None:
    """The weights were sized by the first input, so a later one that differs is blamed."""
    if not -x.dim() <= dim < x.dim() or tensors.are_alike([x.size(dim)], [wanted]):
        return None
    unit = "channels" if "filters" in layers.state_of(call.layer) else "features"
    message = f"{_subject(call)} was built for {wanted} {unit} and gets {x.size(dim)}"
    models = [each for each in call.outwards() if type(each) is type(call)][:0:-1]
    if finding := next(filter(None, (_changed(call, message, each) for each in models)), None):
        return finding
    first = call.record.built_for
    if first is None or not -first.dim() <= dim < first.dim() or first.size(dim) != wanted:
        claim = Claim(x, Property.SIZE, "the input", dim % x.dim())
        return claims.explain(call.spelling, "size-mismatch", message, [claim])
    sides = (x, dim, "the input"), (first, dim, "the input that it was built for")
    return sizes.compare(call.spelling, message, *sides)


def _spec(call: "LayerCall", _: Exception) -> Attempts:
    spec, x = call.layer.input_spec, call.inputs[0]
    if hasattr(spec, "axes") and not call.record.is_container:
        yield _rank(call, x, spec.ndim or spec.min_ndim or 0, spec.ndim or spec.max_ndim)
        wanted = dict(enumerate(spec.shape or ())) | (spec.axes or {})
        yield from (_axis(call, x, dim, size) for dim, size in wanted.items() if size)


def _window(call: "LayerCall", _: Exception) -> Attempts:
    x = call.inputs[0]
    for dim, (_stride, span) in layers.windows_of(call.layer, x.dim()).items():
        window = "pool" if "BasePooling" in call.record.kinds else "kernel"
        purpose = f"for a {window} that spans {span}"
        yield sizes.check_least(call.spelling, x, dim, span, purpose)


def _view(call: "LayerCall", error: Exception) -> Attempts:
    if view := layers.as_view(call.layer, call.record, call.inputs[0]):
        if view.name == "reshape" and call.inputs[0].dim():  # Its batch may have no size.
            view.args = [call.inputs[0][0], view.args[1][1:]]
        finding = arrays.explain(view, error)
        # The shape that it asks for is written where the layer is built.
        if finding and not finding["since"]:
            place = call.record.place(call.layer)
            is_there = findings.position_of(place) == findings.position_of(finding["site"])
            finding |= {"cause": place, "since": "" if is_there else f"asks for {view.args[1]}"}
        yield finding and finding | {"fixes": []}


def _merge(call: "LayerCall", error: Exception) -> Attempts:
    kinds, state, inputs = call.record.kinds, layers.state_of(call.layer), call.inputs
    if "Concatenate" in kinds:
        join = arrays.Call("concatenate", (inputs, state["axis"]), {}, tensors.of_operand)
        yield arrays.explain(join, error)
    elif "Dot" in kinds and len(inputs) == 2:
        axes = [state["axes"]] * 2 if isinstance(state["axes"], int) else state["axes"]
        dot = arrays.Call("tensordot", (*inputs, list(axes)), {}, tensors.of_operand)
        dot.spelling = call.spelling
        finding = arrays.explain(dot, error)
        yield finding and finding | {
            "message": finding["message"].replace("tensordot", _subject(call))
        }
    elif "Merge" in kinds:
        yield suspects.unbroadcastable(inputs)


def _named(call: "LayerCall", *names: str) -> list[Shadow | None]:
    """The arguments that come in this order, by position or by name."""
    given = dict(zip(names, call.args, strict=False)) | call.kwargs
    shadows = {id(x): shadow for x, shadow in zip(call.values, call.inputs, strict=False)}
    return [shadows.get(id(given.get(name))) for name in names]


def _attention(call: "LayerCall", _: Exception) -> Attempts:
    if not call.record.kinds.isdisjoint({"MultiHeadAttention", "GroupedQueryAttention"}):
        query, value, key, mask = _named(call, "query", "value", "key", "attention_mask")
        if query is not None and query.dim() == 3:
            masks = "batch query key | query key | batch _ query key"
            rules = [Rule(query, "query", "batch query _"), Rule(value, "value", "batch key _")]
            rules += [Rule(key, "key", "batch key _"), Rule(mask, "attention_mask", masks, True)]
            yield sizes.check_shapes(call.spelling, rules)
    elif "Attention" in call.record.kinds and len(call.inputs) > 1:
        query, value, *keys = call.inputs[:3]
        rules = [Rule(query, "query", "batch _ feature")]
        rules += [Rule(value, "value", "batch key _" if keys else "batch key feature")]
        rules += [Rule(key, "key", "batch key feature") for key in keys]
        yield sizes.check_shapes(call.spelling, rules)


def _recurrent(call: "LayerCall", _: Exception) -> Attempts:
    if call.record.kinds.isdisjoint({"RNN", "Bidirectional"}) or "ConvLSTM" in call.record.kinds:
        return
    yield _rank(call, call.inputs[0], 3, 3)
    state = layers.state_of(layers.state_of(call.layer).get("forward_layer", call.layer))
    units = layers.state_of(state["cell"]).get("units")
    given = {id(x) for x in tensors.leaves(call.kwargs.get("initial_state", call.args[1:2]))}
    states = [x for value, x in zip(call.values, call.inputs, strict=False) if id(value) in given]
    if states and type(units) is int:
        rules = [Rule(call.inputs[0], "the input", "batch _ _")]
        call.record.record_here(call.layer)
        own = events.dense(call.spelling, events.Event.CREATE, [units], states[0].dtype)
        call.record_failure()
        rules += [Rule(own, "its own state", "units")]
        rules += [Rule(x, "initial_state", "batch units") for x in states]
        yield sizes.check_shapes(call.spelling, rules)


def _lookup(call: "LayerCall", _: Exception) -> Attempts:
    variable = layers.state_of(call.layer).get("_embeddings")
    if variable is not None and (values := tensors.integers_in(call.values[0])):
        table = Argument(tensors.known(variable), "its table", is_parameter=True)
        lookup = Choice.ENTRIES, table, Argument(call.inputs[0], "the input"), values
        rows = variable.shape[0]
        yield operands.check_indices(call.spelling, *lookup, dim=0, size=rows, ignored=None)


def _as_built(call: "LayerCall", _: Exception) -> Attempts:
    """Some layers with weights, such as the recurrent ones, check nothing."""
    first = call.record.built_for
    if first is not None and first.dim() > 1 and call.layer.built and call.layer.weights:
        dim = 1 if layers.is_channels_first(call.layer) else -1
        if "Embedding" not in call.record.kinds:
            yield _axis(call, call.inputs[0], dim, first.size(dim))


def by_message(
    subject: str, spelling: str, inputs: Sequence[Shadow], error: Exception
) -> Json | None:
    """The last resort, which tells the property from Keras's words."""
    text = citations.gist(error)
    names = ["the input"] if len(inputs) == 1 else [f"input {k}" for k in range(len(inputs))]
    given = [Claim(x, Property.SHAPE, name) for x, name in zip(inputs, names, strict=True)]
    found = citations.claims_of(text, given)[:3]
    if not found or found[0].property not in (*citations.SIZES, Property.DTYPE):
        return None
    kind = "dtype-mismatch" if found[0].property is Property.DTYPE else "size-mismatch"
    message = f"{subject} fails on the {claims.noun_for(found[0])} of {found[0].name}"
    return claims.explain(spelling, kind, message, found, because=re.split(" Received: ", text)[0])


_RULES: Sequence[Callable[["LayerCall", Exception], Attempts]] = (
    _spec, _recurrent, _window, _view, _merge, _attention, _lookup, _as_built,
)  # fmt: skip


def explain(call: "LayerCall", error: Exception) -> Json | None:
    """A layer of the program's own has only its `input_spec` to be held to."""
    for rule in _RULES if call.record.is_leaf else (_spec,):
        call.record_failure()
        if finding := next(filter(None, rule(call, error)), None):
            return finding
    if not call.record.is_leaf or not findings.text_of(error):
        return None
    call.record_failure()
    return by_message(_subject(call), call.spelling, call.inputs, error)
