"""Saying what a check assumed about values, line by line."""

from stridewise._diagnosis import findings
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sites import Position
from stridewise._frameworks.assumptions import Kind, Read
from stridewise.check._pass import Run

_MOST_VALUES, _LONGEST_VALUE = 3, 32


def _spelt(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _text(kind: Kind, reads: list[Read]) -> str:
    values = [read.value for read in reads]
    if kind is Kind.CONDITION:
        answers = " or ".join(sorted({str(value) for value in values}))
        return f"a test of values gives {answers}"
    if any(value is None or len(_spelt(value)) > _LONGEST_VALUE for value in values):
        return "a tensor holds made-up values"
    shown = list(dict.fromkeys(map(_spelt, values)))
    text = ", ".join(shown[:_MOST_VALUES]) + (", ..." if shown[_MOST_VALUES:] else "")
    if kind is Kind.SIZE:
        return f"the values give a result of shape {text}"
    return f"the values read are {text}" if shown[1:] else f"the value read is {text}"


def of_runs(runs: list[Run]) -> list[Json]:
    """One entry for each line and kind, from the first run that has it."""
    lines: dict[tuple[Position, Kind], list[Read]] = {}
    for run in runs:
        own: dict[tuple[Position, Kind], list[Read]] = {}
        for read in run.assumptions.reads:
            site = read.path[0] if read.path else read.site
            own.setdefault((site.position, read.kind), []).append(read)
        lines |= {key: reads for key, reads in own.items() if key not in lines}
    return [
        findings.place(position, module=reads[0].site.module)
        | {"kind": kind.value, "text": _text(kind, reads), "count": len(reads)}
        for (position, kind), reads in lines.items()
    ]
