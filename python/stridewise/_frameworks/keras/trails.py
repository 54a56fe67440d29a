"""Naming the layer that a wrong rank is due to, where that layer did not change the rank.

The engine follows a rank back to the step that made it. A recurrent layer that returns sequences,
or a Dense on a map of features, only passes on a rank that its author expected to drop there.
"""

from collections.abc import Sequence
from typing import Any

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, operands
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import events
from stridewise._frameworks.keras import layers, tensors

# These work on the last dim alone.
_BY_FEATURE = {"Dense", "Activation", "Softmax", "Dropout", "ReLU", "LeakyReLU", "TimeDistributed"}
_BY_FEATURE |= {"BatchNormalization", "LayerNormalization"}


def _spelt(shape: Sequence[int]) -> str:
    return str(tuple(None if events.is_unknown(size) else size for size in shape))


def _split(trail: tensors.Trail) -> tuple[Any, tuple[int, ...], list[Any]]:
    """The last layer that looked at more than features, its result's shape, and those after it."""
    later: list[Any] = []
    for reference, shape in reversed(trail):
        if (layer := reference()) is None or len(shape) != len(trail[-1][1]):
            break
        if layers.record_of(layer).kinds.isdisjoint(_BY_FEATURE):
            return layer, shape, later
        later.insert(0, layer)
    return None, (), later


def _blamed(finding: Json, layer: Any, since: str, fix: Json) -> Json:
    place = layers.record_of(layer).place(layer)
    return operands.with_cause(finding, place, since) | {"fixes": [fix]}


def with_sequences(finding: Json, x: Shadow, wanted: int) -> Json:
    """The finding for a tensor that should have `wanted` dims."""
    layer, shape, _ = _split(tensors.trail_of(x))
    returns_sequences = None if layer is None else layers.state_of(layer).get("return_sequences")
    if returns_sequences is None or len(shape) != wanted + (1 if returns_sequences else -1):
        return finding
    if returns_sequences:
        since, effect = "returns every step", "gives only the last step"
    else:
        since, effect = "returns only the last step", "gives every step"
    fix = findings.fix(f"return_sequences={not returns_sequences}", effect, same_values=False)
    return _blamed(finding, layer, f"{since}, in shape {_spelt(shape)}", fix)


def with_unpooled(finding: Json, x: Shadow, wanted: int) -> Json:
    """The same for a model's prediction, which has too many dims."""
    if (found := with_sequences(finding, x, wanted)) is not finding:
        return found
    layer, shape, later = _split(tensors.trail_of(x))
    dense = next((each for each in later if "Dense" in layers.record_of(each).kinds), None)
    if dense is None or wanted != 2:
        return finding
    since = f"works on the last dim alone, and so kept {x.dim()} dims"
    effect = f"before {layers.name_of(dense)}, it leaves one row for each sample"
    finding = _blamed(
        finding, dense, since, findings.fix("layers.Flatten()", effect, same_values=False)
    )
    if layer is None:
        return finding
    place = layers.record_of(layer).place(layer)
    return finding | {"related": [{"place": place, "text": f"gave it shape {_spelt(shape)}"}]}
