"""Tables that read well in a terminal and are Markdown too, for docs/performance.md."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text: int = 1) -> None:
    """The first `text` columns are aligned to the left, and the figures after them to the right."""
    body = list(rows)
    widths = [max(4, *map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (width - 1) + ("-" if i < text else ":") for i, width in enumerate(widths)]
    for row in header, rule, *body:
        cells = [(str.ljust if i < text else str.rjust)(c, widths[i]) for i, c in enumerate(row)]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def figure(value: float) -> str:
    """Three significant digits or more, without an exponent."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def size_text(nbytes: float) -> str:
    for unit in "KiB", "MiB":
        if (nbytes := nbytes / 1024) < 1000:
            return f"{nbytes:.3g} {unit}"
    return f"{nbytes / 1024:.3g} GiB"
