"""Folding the blocks of a table that repeat an earlier one, as a transformer's layers do."""

import itertools
import re
from typing import NamedTuple

from stridewise._diagnosis.findings import Json

_NUMBER = re.compile(r"\d+")
_FEWEST_ROWS_FOLDED = 4


class Fold(NamedTuple):
    """Blocks in a row, each of which is like one that is shown."""

    names: list[str]
    like: list[str]
    """The names of those that are shown."""
    rows: list[Json]


class _Block(NamedTuple):
    name: str
    stem: str
    """The name without its last number."""
    rows: list[Json]


def _likeness(block: _Block) -> str | None:
    """What is the same for blocks that are alike. One with a finding is like no other."""

    def layout(output: Json) -> object:
        sizes = [name or size for name, size in zip(output["names"], output["shape"], strict=True)]
        return sizes, output["dtype"], output["order"]

    def described(row: Json) -> object:
        name = _NUMBER.sub("", row["name"])
        return name, row["type"], row["calls"], row["parameters"], [*map(layout, row["outputs"])]

    has_finding = any(row["finding"] is not None for row in block.rows)
    return None if has_finding else repr((block.stem, [*map(described, block.rows)]))


def _blocks(rows: list[Json], start: int) -> list[_Block]:
    """Groups rows by their names, as far as the end of the part that has the first number after
    `start`. A row with no such number is in a block with no name."""

    def key(row: Json) -> tuple[str, str]:
        if not (number := _NUMBER.search(row["name"], start)):
            return "", ""
        rest = row["name"][number.end() :].partition(".")[0]
        return row["name"][: number.end()] + rest, row["name"][: number.start()] + rest

    return [_Block(*name, list(group)) for name, group in itertools.groupby(rows, key)]


def folded(rows: list[Json], start: int = 0) -> list[Json | Fold]:
    """The rows to show. Their names are all alike in their first `start` characters."""
    shown: list[Json | Fold] = []
    firsts: dict[str, _Block] = {}
    blocks, originals = _blocks(rows, start), []
    for block in blocks:
        likeness = _likeness(block) if block.name else None
        originals.append(firsts.setdefault(likeness, block) if likeness else block)
    pairs = zip(blocks, originals, strict=True)
    for is_repeat, group in itertools.groupby(pairs, lambda pair: pair[0] is not pair[1]):
        some, like = zip(*group, strict=True)
        hidden = [row for block in some for row in block.rows]
        if is_repeat and len(hidden) >= _FEWEST_ROWS_FOLDED:
            like_names = list(dict.fromkeys(block.name for block in like))
            shown.append(Fold([block.name for block in some], like_names, hidden))
            continue
        for block in some:
            shown += folded(block.rows, len(block.name)) if block.name else block.rows
    return shown
