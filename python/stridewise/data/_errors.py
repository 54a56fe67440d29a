"""The errors of a pipeline, as findings that name the sample and the stage to blame."""

from collections.abc import Sequence

from stridewise import errors
from stridewise._diagnosis import findings
from stridewise._diagnosis.rendering import as_error
from stridewise.data._samples import Field, Sample
from stridewise.data._stages import Stage


def provenance(sample: Sample, field: Field, dim: int | None) -> tuple[Stage, str]:
    """The stage that is to blame for a size, or for the rank, and what it did."""
    stage, before, after = sample.origin(field, dim)
    if before is None:
        return stage, f"gave it shape {after}"
    return stage, f"turned shape {before} into {after}"


def refusal(
    stage: Stage,
    kind: str,
    message: str,
    because: str,
    cause: tuple[Stage, str] | None = None,
    fixes: Sequence[tuple[str, str]] = (),
) -> errors.StridewiseError:
    """`cause` is as `provenance` gives it. A fix is its code and its effect."""
    culprit, since = cause or (stage, "")
    site, blamed = (findings.place(each.place, each.code) for each in (stage, culprit))
    offered = [findings.fix(code, effect, same_values=False) for code, effect in fixes]
    finding = findings.new(kind, message, because, site, cause=blamed, since=since, fixes=offered)
    return as_error(finding, errors.RuntimeError)
