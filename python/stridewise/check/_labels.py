"""Labelling the sizes in a table by what they follow from: the named sizes, or the values."""

import math
import re
from collections import Counter
from itertools import combinations
from typing import NamedTuple

from stridewise._diagnosis.findings import Json
from stridewise.check._inputs import Trial
from stridewise.check._pass import Run

OPEN = "?"


class _Key(NamedTuple):
    name: str
    type: str
    row: int
    """Its number among the layer's rows."""
    place: int
    """Its number among the row's outputs."""


def _outputs(table: list[Json]) -> dict[_Key, Json]:
    """The outputs, by keys that match between runs, though one has extra rows for its faults."""
    seen: Counter[tuple[str, str]] = Counter()
    outputs: dict[_Key, Json] = {}
    for row in table:
        layer = row["name"], row["type"]
        seen[layer] += 1
        outputs |= {_Key(*layer, seen[layer], i): each for i, each in enumerate(row["outputs"])}
    return outputs


def _label(shown: Trial, sizes: list[tuple[Trial, int]]) -> str | None:
    """A formula that gives the size in every trial, such as B, 4*B or B*T."""
    for names in *combinations(shown.values, 1), *combinations(shown.values, 2):
        points = {(math.prod(trial.values[name] for name in names), size) for trial, size in sizes}
        value, size = max(points)
        factor = size // value if value else 0
        if len(points) > 1 and factor and all(s == factor * v for v, s in points):
            return "*".join([str(factor), *names] if factor > 1 else names)
    return None


def name_sizes(shown: Trial, run: Run, pairs: list[tuple[Trial, Run]]) -> None:
    """Labels each size that, in every run that got so far, follows from the named sizes."""
    others = [(trial, _outputs(each.layers)) for trial, each in pairs]
    for key, output in _outputs(run.layers).items():
        shapes = [(trial, each[key]["shape"]) for trial, each in others if key in each]
        alike = [(t, shape) for t, shape in shapes if len(shape) == len(output["shape"])]
        output["names"] = [
            _label(shown, [(trial, shape[dim]) for trial, shape in alike])
            for dim in range(len(output["shape"]))
        ]


def mark_open_sizes(run: Run, other: Run) -> None:
    """Labels the sizes that differ in a run on other values. One expert may get as many tokens in
    both by chance, so layers whose names differ only in their numbers are labelled together."""
    ours, theirs = _outputs(run.layers), _outputs(other.layers)
    groups = {key: (re.sub(r"\d+", "", key.name), key.type, key.place) for key in ours}
    changed = {
        (groups[key], dim)
        for key in ours.keys() & theirs.keys()
        for dim, (a, b) in enumerate(zip(ours[key]["shape"], theirs[key]["shape"], strict=False))
        if a != b
    }
    for key, output in ours.items():
        names = enumerate(output["names"])
        output["names"] = [OPEN if (groups[key], dim) in changed else name for dim, name in names]
