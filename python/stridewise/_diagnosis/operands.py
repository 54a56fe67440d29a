"""Asking the engine about a dtype, a device, an index or a lack of memory: see operands.h."""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stridewise import _core
from stridewise._diagnosis.findings import Json, position_of, raised_by


class Argument(NamedTuple):
    """An sw_argument."""

    tensor: _core.Tensor | None
    name: str
    is_parameter: bool = False


class Outcome(enum.IntEnum):
    """The values of sw_trial_result."""

    FAILS, CHANGES_VALUES, WORKS = range(3)


class Choice(enum.IntEnum):
    """The values of sw_lookup_kind."""

    ENTRIES, SUBSCRIPT, CLASSES = range(3)


Trial = Callable[[int, int, str, str | None], Outcome]
"""An sw_trial, which is given the fields of an sw_conversion, with the dtype's name."""


def explain_dtypes(spelling: str, arguments: list[Argument], trial: Trial) -> Json | None:
    return raised_by(lambda: _core._explain_by_trial(spelling, False, arguments, trial))


def explain_devices(spelling: str, arguments: list[Argument], trial: Trial) -> Json | None:
    return raised_by(lambda: _core._explain_by_trial(spelling, True, arguments, trial))


def check_indices(
    spelling: str,
    kind: Choice,
    table: Argument,
    index: Argument,
    values: bytes,
    *,
    dim: int | None,
    size: int,
    ignored: int | None,
) -> Json | None:
    """`values` holds the indices as int64s, in row-major order."""
    arguments = spelling, kind, table, dim, size, index, values, ignored
    return raised_by(lambda: _core._check_indices(*arguments))


def explain_shortage(
    spelling: str,
    arguments: list[Argument],
    nbytes: int,
    device: str,
    *,
    shape: Sequence[int],
    dtype: _core.dtype,
    broadcasts: bool,
    is_loss: bool,
) -> Json | None:
    facts = nbytes, device, shape, dtype, arguments, broadcasts, is_loss
    return raised_by(lambda: _core._explain_shortage(spelling, *facts))


def with_cause(finding: Json, place: Json, since: str) -> Json:
    """The finding with another cause. The engine's becomes the first of two related places."""
    old, line = finding["cause"], position_of(place)
    is_named = not finding["since"] or (since and position_of(old) == line)
    origins = [] if is_named else [{"place": old, "text": finding["since"]}]
    related = [*origins, *finding.get("related", ())][:2]
    return finding | {"cause": place, "since": since, "related": related}
