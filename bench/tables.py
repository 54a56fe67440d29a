"""Tables that read well in a terminal and are Markdown too, for docs/performance.md."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def column(self, title: str, occurrence: int = 0) -> dict[str, float]:
        """The figures under a title, by their row's name. `occurrence` picks among equal titles."""
        at = [i for i, each in enumerate(self.header) if each == title][occurrence]
        return {row[0]: float(row[at].replace(",", "")) for row in self.rows if row[at]}


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], text: Collection[int] = (0,)
) -> None:
    """The columns numbered in `text` are aligned to the left, and the figures to the right."""
    body = list(rows)
    widths = [max(4, *map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (width - 1) + ("-" if i in text else ":") for i, width in enumerate(widths)]
    for row in header, rule, *body:
        cells = [(str.ljust if i in text else str.rjust)(c, widths[i]) for i, c in enumerate(row)]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def read_tables(output: str) -> dict[str, Table]:
    """The tables that print_table wrote, each under its first title."""
    tables = {}
    for paragraph in output.strip().split("\n\n"):
        if paragraph.startswith("|"):
            lines = (line[1:-1].split(" | ") for line in paragraph.splitlines())
            header, _rule, *rows = ([cell.strip() for cell in line] for line in lines)
            tables[header[0]] = Table(header, rows)
    return tables


def figure(value: float) -> str:
    """Three significant digits or more, without an exponent."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def size_text(nbytes: float) -> str:
    for unit in "KiB", "MiB":
        if (nbytes := nbytes / 1024) < 1000:
            return f"{nbytes:.3g} {unit}"
    return f"{nbytes / 1024:.3g} GiB"
