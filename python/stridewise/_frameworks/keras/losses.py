"""The call of a loss or a metric, which compares labels with predictions."""

from collections.abc import Sequence
from types import FrameType
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, operands, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.operands import Argument, Choice
from stridewise._frameworks import events
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.keras import running, tensors, trails
from stridewise._frameworks.keras.running import Call

ELEMENTWISE = names(
    """mean_squared_error mean_absolute_error mean_absolute_percentage_error huber log_cosh poisson
    mean_squared_logarithmic_error"""
)
"""These losses broadcast their operands, and the others need one shape."""
BY_CLASS = names("categorical_crossentropy sparse_categorical_crossentropy binary_crossentropy")


def _aligned(a: Shadow, b: Shadow) -> tuple[Shadow, Shadow]:
    """Keras's squeeze_or_expand_to_same_rank."""
    if a.dim() < b.dim():
        return _aligned(b, a)[::-1]
    if a.dim() != b.dim() + 1 or a.size(-1) != 1:
        return a, b
    return (a, b.unsqueeze(-1)) if b.dim() == 1 else (a.squeeze(-1), b)


class LossCall(Call):
    """Its function has the parameters `y_true` and `y_pred`."""

    @classmethod
    def is_wanted(cls, frame: FrameType, outer: Call | None) -> bool:
        return type(outer) is not cls

    def begin(self) -> None:
        given = self.frame.f_locals
        owner = given.get("self")
        function = vars(owner).get("fn", vars(owner).get("_fn")) if owner is not None else None
        self.name = getattr(function, "__name__", "") or self.frame.f_code.co_name
        self.name = self.name if function is not None or owner is None else type(owner).__name__
        self.spelling = f"{self.name}(...)"
        own = getattr(type(owner), "call", None) if function is None else function
        self.is_kerass = own is None or running.is_kerass(own)
        if not self.is_kerass:
            running.follow(own, running.UsersCall)
        self.labels = given.get("y_true")
        trainer = next((each for each in self.outwards() if each.targets), None)
        outputs = running.state.latest_outputs if trainer else ()
        targets = trainer.targets if trainer else ()
        self.true = self._shadow(self.labels, targets, trainer)
        self.predicted = self._shadow(given.get("y_pred"), outputs, trainer)
        self.weights = self._shadow(given.get("sample_weight"), targets[::-1], trainer)
        self.inputs = [x for x in (self.true, self.predicted) if x is not None]

    def _shadow(self, value: Any, sources: Sequence[Shadow], lender: Call | None) -> Shadow | None:
        if not tensors.is_tensor(value) or not tensors.leaves(value):
            return None
        (lender or self).record_here()
        shadow = tensors.inherit([value], sources, (lender or self).spelling)[0]
        return tensors.introduced(value, events.UNWATCHED) if shadow is None else shadow

    def end(self, result: Any) -> None:
        self.record_here()
        _core._read([*self.inputs, *([] if self.weights is None else [self.weights])])
        if self.name in ELEMENTWISE and len(self.inputs) == 2:
            pair = _aligned(*self.inputs[::-1])
            if pair[0].shape != pair[1].shape:
                events.dense(self.spelling, events.Event.LOSS, (), pair[0].dtype, pair)
        for each in tensors.leaves(result):
            if len(each.shape) and self.predicted is not None:
                tensors.made(each, self.spelling, [self.predicted])

    def _claimed(self, message: str, *claimed: Claim, blames_first: bool = True) -> Json:
        message = f"{self.name} {message}"
        kind = "broadcast-mismatch" if self.name in ELEMENTWISE else "size-mismatch"
        return claims.explain(self.spelling, kind, message, claimed, blames_first=blames_first)

    def _with_other_loss(self, finding: Json, name: str, effect: str) -> Json:
        fixes = [findings.fix(f'loss="{name}"', effect, same_values=False)]
        return finding | {"fixes": fixes if self.name in BY_CLASS else []}

    def _by_rank(self, true: Shadow, predicted: Shadow, wanted: int) -> Json:
        """The prediction would fit the labels if it had `wanted` dims."""
        message = (
            f"needs predictions with {wanted} dims for these labels, and gets {predicted.dim()}"
        )
        sides = Claim(predicted, Property.RANK, "y_pred"), Claim(true, Property.RANK, "y_true")
        finding = self._claimed(message, *sides, blames_first=False)
        explain = trails.with_unpooled if predicted.dim() > wanted else trails.with_sequences
        return explain(finding, predicted, wanted)

    def _by_size(self, true: Shadow, predicted: Shadow) -> Json | None:
        for dim, (label, guess) in enumerate(zip(true.shape, predicted.shape, strict=False)):
            stretches = self.name in ELEMENTWISE and 1 in (label, guess)
            if not stretches and not tensors.are_alike([label], [guess]):
                sides = (
                    Claim(predicted, Property.SIZE, "y_pred", dim),
                    Claim(true, Property.SIZE, "y_true", dim),
                )
                message = f"cannot compare predictions of size {guess} with labels of size {label}"
                return self._claimed(message, *sides, blames_first=False)
        return None

    def _of_sparse(self, true: Shadow, predicted: Shadow) -> Json | None:
        if true.dim() > 1 and true.size(-1) > 1 and tensors.are_alike(true.shape, predicted.shape):
            sides = Claim(true, Property.RANK, "y_true"), Claim(predicted, Property.SHAPE, "y_pred")
            finding = self._claimed(
                "takes the number of a class for each label, and gets a row", *sides
            )
            return self._with_other_loss(
                finding, "categorical_crossentropy", "takes one-hot labels"
            )
        rank = true.dim() - (true.dim() > 1 and true.size(-1) == 1)
        if predicted.dim() != rank + 1:
            return self._by_rank(true, predicted, rank + 1)
        misfit = self._by_size(true.squeeze(-1) if rank < true.dim() else true, predicted)
        if misfit or not (values := tensors.integers_in(self.labels)):
            return misfit
        table, index = Argument(predicted, "y_pred"), Argument(true, "y_true")
        return operands.check_indices(
            self.spelling, Choice.CLASSES, table, index, values, dim=rank, size=0, ignored=None
        )

    def _of_dense(self, true: Shadow, predicted: Shadow) -> Json | None:
        has_rows = true.dim() > 1 and true.size(-1) > 1
        rank = max(true.dim(), 2)
        classes = predicted.size(-1)
        is_flat = not has_rows or tensors.are_alike(true.shape, predicted.shape[:-1])
        if is_flat and classes > 1 and predicted.dim() == rank + has_rows:
            sides = (
                Claim(true, Property.SHAPE, "y_true"),
                Claim(predicted, Property.SIZE, "y_pred", predicted.dim() - 1),
            )
            message = f"needs {classes} numbers for each label, as in a prediction, and gets 1"
            finding = self._claimed(
                message, *sides[:: 1 if "categorical" in self.name.lower() else -1]
            )
            effect = "takes the number of a class for each label"
            return self._with_other_loss(finding, "sparse_categorical_crossentropy", effect)
        true, predicted = _aligned(true, predicted) if predicted.dim() <= 2 else (true, predicted)
        if true.dim() != predicted.dim():
            return self._by_rank(true, predicted, rank)
        return self._by_size(true, predicted)

    def explain(self, error: Exception) -> Json | None:
        true, predicted = self.true, self.predicted
        is_about_operands = findings.kind_by_words(findings.text_of(error)) or "sparse" in self.name
        if true is None or predicted is None or not self.is_kerass or not is_about_operands:
            return None
        if not true.dim() or not predicted.dim():
            return None
        self.record_here()
        rule = self._of_sparse if "sparse" in self.name.lower() else self._of_dense
        if (finding := rule(true, predicted)) or self.weights is None:
            return finding
        pairs = enumerate(zip(self.weights.shape, predicted.shape[:-1], strict=False))
        dim = next((dim for dim, (given, own) in pairs if given not in (1, own)), None)
        if dim is None:
            return None
        message = (
            f"{self.name} gets {self.weights.size(dim)} weights for {predicted.size(dim)} values"
        )
        sides = (self.weights, dim, "sample_weight"), (predicted, dim, "y_pred")
        return sizes.compare(self.spelling, message, *sides)
