"""The errors of a pipeline, as findings that name the sample and the stage to blame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stridewise import errors
from stridewise.data._samples import Field, Sample
from stridewise.data._stages import Stage


def _place(stage: Stage) -> dict[str, Any]:
    file, line = stage.place
    op = stage.code.partition("(")[0]
    return {"op": op, "code": stage.code, "file": file, "line": line, "module": ""}


def provenance(sample: Sample, field: Field, dim: int | None) -> tuple[Stage, str]:
    """The stage that is to blame for a size, or for the rank, and what it did."""
    stage, before, after = sample.origin(field, dim)
    if before is None:
        return stage, f"gave it shape {after}"
    return stage, f"turned shape {before} into {after}"


def as_error(finding: dict[str, Any]) -> errors.StridewiseError:
    from stridewise._doctor import findings

    return findings.as_error(finding, errors.RuntimeError)


def fault(
    stage: Stage,
    kind: str,
    message: str,
    because: str,
    cause: tuple[Stage, str] | None = None,
    fixes: Sequence[tuple[str, str]] = (),
) -> errors.StridewiseError:
    """A fix is its code and its effect."""
    culprit, since = cause or (stage, "")
    finding = {"kind": kind, "severity": "error", "message": message, "because": because}
    offered = [{"code": c, "effect": e, "bytes_copied": 0, "same_values": False} for c, e in fixes]
    places = {"site": _place(stage), "cause": _place(culprit)}
    return as_error(finding | places | {"since": since, "fixes": offered, "count": 1})
