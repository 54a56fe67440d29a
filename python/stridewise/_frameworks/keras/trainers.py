"""fit, evaluate and predict: the data that they are given, and the steps that they take."""

import weakref
from collections.abc import Hashable, Sequence
from types import FrameType
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, operands, sites
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.operands import Argument, Choice
from stridewise._diagnosis.source import is_a
from stridewise._frameworks import events
from stridewise._frameworks.events import Event
from stridewise._frameworks.keras import layers, running, tensors
from stridewise._frameworks.keras.running import Call

_DEFAULT_BATCH, _MOST_SHAPES, _MOST_STEPS = 32, 8, 64
_STEPS = "train_step", "test_step", "predict_step"
Batch = tuple[list[Shadow], list[Shadow]]
"""The inputs, and the labels with their weights."""

# For a PyDataset, a generator or a DataLoader, this has a batch of each shape that it has given.
_batches: weakref.WeakKeyDictionary[Any, dict[object, Batch]] = weakref.WeakKeyDictionary()


def _parts(batch: Any) -> tuple[Any, Any]:
    is_packed = is_a(batch, (tuple, list)) and 0 < len(batch) <= 3
    return (batch[0], batch[1:]) if is_packed else (batch, ())


def _can_be_filed(source: Any) -> bool:
    return bool(type(source).__weakrefoffset__) and isinstance(source, Hashable)


def _note_batch(source: Any, batch: Any) -> None:
    if not _can_be_filed(source):
        return
    shapes = tuple(tuple(x.shape[1:]) for x in tensors.leaves(batch))
    seen = _batches.setdefault(source, {})
    if shapes not in seen and len(seen) < _MOST_SHAPES:
        found = (map(tensors.known, tensors.leaves(part)) for part in _parts(batch))
        inputs, targets = ([x for x in part if x is not None] for part in found)
        seen[shapes] = inputs, targets


def note_item(frame: FrameType) -> None:
    _note_batch(frame.f_locals["self"].py_dataset, frame.f_locals["batch"])


def note_peeked(frame: FrameType, result: Any) -> None:
    for batch in result[0]:
        _note_batch(frame.f_locals["generator"], batch)


def note_symbolized(frame: FrameType) -> None:
    """Keras is making symbols of a first batch, which may be a DataLoader's, to build the model."""
    if isinstance(trainer := running.state.innermost, TrainerCall) and trainer.is_users:
        builder = next(each for each in sites.outwards(frame) if "data_batch" in each.f_locals)
        _note_batch(trainer.data, builder.f_locals["data_batch"])


def forget_all() -> None:
    _batches.clear()


class TrainerCall(Call):
    """fit, evaluate, predict, or one of those for a single batch."""

    is_trainer = True

    def begin(self) -> None:
        given = self.frame.f_locals
        self.model, self.data = given["self"], given.get("x")
        self.spelling = f"{self.frame.f_code.co_name}(...)"
        self.named = {key: tensors.leaves(given.get(key)) for key in ("x", "y", "sample_weight")}
        self.steps_seen: set[object] = set()
        self.wholes: dict[str, list[Shadow]] = {}
        self.is_dataset = hasattr(type(self.data), "element_spec")
        # Data that is not yet made comes from the program's own code, which is watched.
        self.is_users = not self.named["x"] and not self.is_dataset
        for name in _STEPS:
            running.follow(getattr(type(self.model), name, None), StepCall)
        if torch := tensors.adapter("torch", "pytorch.shadows"):
            torch.read_all()
        self.record_here()
        if self.is_dataset and (datasets := tensors.adapter("tensorflow", "tensorflow.datasets")):
            parts = _parts(datasets.element_of(self.data))
            self.inputs, self.targets = map(tensors.leaves, parts)
        else:
            size = given.get("batch_size", 0)
            self._cut(_DEFAULT_BATCH if size is None else size)

    def _cut(self, batch_size: Any) -> None:
        """Finds the shadows of arrays, and of a batch of each."""
        batches: dict[str, list[Shadow]] = {}
        for key, values in self.named.items():
            found = (tensors.introduced(value, self.spelling) for value in values)
            wholes = self.wholes[key] = [x for x in found if x is not None and x.dim()]
            size = batch_size if type(batch_size) is int and batch_size > 0 else None
            cut = (
                events.dense(
                    self.spelling,
                    Event.COMPUTE,
                    (min(size or len(x), len(x)), *x.shape[1:]),
                    x.dtype,
                    [x],
                )
                for x in wholes
            )
            batches[key] = [x for x in cut if x is not None]
        self.inputs, self.targets = batches["x"], batches["y"] + batches["sample_weight"]

    def refresh(self) -> None:
        """Takes in the batches that the program's code has given so far."""
        if self.is_users and _can_be_filed(self.data):
            seen = list(_batches.get(self.data, {}).values())
            self.inputs = [x for inputs, _ in seen for x in inputs]
            self.targets = [x for _, targets in seen for x in targets]

    def end(self, result: Any) -> None:
        results, outputs = tensors.leaves(result), layers.record_of(self.model).outputs
        if "predict" in self.spelling and len(results) == len(outputs):
            self.record_here()
            for array, output in zip(results, outputs, strict=True):
                if tensors.are_alike(array.shape[1:], output.shape[1:]):
                    tensors.made(array, self.spelling, [output])

    def _stray_label(self) -> Json | None:
        """A compiled step has kept its batch to itself, but all the labels are at hand."""
        labels, outputs = self.wholes.get("y", []), layers.record_of(self.model).outputs
        if len(labels) != 1 or len(outputs) != 1:
            return None
        table, index = Argument(outputs[0], "the prediction"), Argument(labels[0], "y")
        lookup = Choice.CLASSES, table, index, tensors.integers_in(self.named["y"][0]) or b""
        self.record_here()
        return operands.check_indices(self.spelling, *lookup, dim=-1, size=0, ignored=None)

    def explain(self, error: Exception) -> Json | None:
        text = findings.text_of(error)
        if "label value" in text:
            return self._stray_label()
        return self._uneven_counts() if "cardinality" in text else None

    def _uneven_counts(self) -> Json | None:
        """All the arrays must have one number of samples."""
        named = [(key, x) for key, wholes in self.wholes.items() for x in wholes]
        odd = [(key, x) for key, x in named if x.size(0) != named[0][1].size(0)]
        if not odd:
            return None
        (key, x), first = odd[0], named[0][1]
        other = "another of its arrays" if key == "x" else key
        message = f"x has {first.size(0)} samples, and {other} has {x.size(0)}"
        sides = Claim(x, Property.SIZE, key), Claim(first, Property.SIZE, "x")
        self.record_here()
        return claims.explain(self.spelling, "size-mismatch", message, sides)


class QuietCall(Call):
    """Work of Keras's own, such as an optimizer's, in which nothing is the program's choice."""

    def begin(self) -> None:
        if isinstance(self.outer, TrainerCall):
            self.outer.refresh()


class StepCall(Call):
    """A model's train_step, test_step or predict_step. Where steps are not compiled, only the first
    with each set of shapes is recorded, as it would be if they were."""

    may_repeat = True

    @classmethod
    def is_wanted(cls, frame: FrameType, outer: Call | None) -> bool:
        return isinstance(outer, TrainerCall) or type(outer) is cls

    def begin(self) -> None:
        data = running.arguments_of(self.frame)[-1]
        self.is_users = not running.is_in_keras(self.frame)
        self.parts: Sequence[list[Any]] = [tensors.leaves(part) for part in _parts(data)]
        trainer = self.outer
        if not isinstance(trainer, TrainerCall):
            return
        key = self.frame.f_code.co_name, *(tensors.shape_of(x) for part in self.parts for x in part)
        self.is_repeat = key in trainer.steps_seen
        if len(trainer.steps_seen) < _MOST_STEPS:
            trainer.steps_seen.add(key)
        if self.is_repeat:
            return
        trainer.refresh()
        trainer.record_here()
        # TensorFlow's adapter has followed a dataset's batch, and knows more of it.
        overrides = not (trainer.is_dataset and tensors.BACKEND == "tensorflow")
        found = [
            [
                x
                for x in tensors.inherit(part, sources, trainer.spelling, overrides)
                if x is not None
            ]
            for part, sources in zip(self.parts, (trainer.inputs, trainer.targets), strict=True)
        ]
        if tied := [x for part in found for x in part if x.dim()][:_MOST_SHAPES]:
            _core._axes(trainer.spelling, tied, ", ".join(["sample *"] * len(tied)))
