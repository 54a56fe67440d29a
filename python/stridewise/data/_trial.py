"""Checking a pipeline against a model before any batch is made."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stridewise import _core, errors
from stridewise._diagnosis.rendering import as_error, position
from stridewise.data._errors import provenance
from stridewise.data._samples import Field, Key, Sample
from stridewise.data._stages import Stage

if TYPE_CHECKING:
    from stridewise.check import Summary


def _origins(sample: Sample, field: Field) -> list[str]:
    """A line for each stage that gave the tensor some of its sizes."""
    shape, sizes = sample.shapes[field], dict[Stage, list[int]]()
    for dim, size in enumerate(shape):
        sizes.setdefault(provenance(sample, field, dim)[0], []).append(size)
    lines = [f"the model gets {sample.name_of(field)}, of shape {shape}:"]
    for stage, own in sizes.items():
        lines.append(f"{position(*stage.place)}  {stage.code} gave it {' x '.join(map(str, own))}")
    return lines


def check(
    stage: Stage, model: Any, keys: tuple[Key, ...] | None, options: dict[str, Any]
) -> Summary:
    from stridewise.check import summary

    if stage.length == 0:
        raise ValueError("the pipeline is empty, so there is nothing to check")
    read, summaries = stage.open(is_trial=True), {}
    for index in sorted({0, stage.length - 1}):
        sample = read(index)
        fields = sample.fields(keys)
        shapes = tuple(sample.shapes[field] for field in fields)
        if shapes in summaries:
            continue
        inputs = [_core._meta_twin(sample.tensor(field)) for field in fields]
        summaries[shapes] = found = summary(model, *inputs, **options)
        for finding in found.findings:
            if finding["severity"] == "error":
                lines = [line for field in fields for line in _origins(sample, field)]
                lines += [sizes["text"] for sizes in found.working_sizes]
                because = "\n".join(filter(None, [finding["because"], *lines]))
                raise as_error(finding | {"because": because}, errors.RuntimeError)
    return next(iter(summaries.values()))
