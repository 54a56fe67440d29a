"""The chart of docs/performance.md: what each layout costs each library, in plain copies."""

from __future__ import annotations

import math
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 205, 30, 86, 24
COLOURS = {"Stridewise": "#0b62c4", "PyTorch": "#d9541e", "NumPy": "#6b7280"}


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1}" x2="{x2:.1f}" y2="{y2}" stroke="{colour}"/>'


def mark(library: str, x: float, y: float) -> str:
    """Each library has a shape as well as a colour."""
    fill = f'fill="{COLOURS[library]}"'
    if library == "Stridewise":
        return f'<circle cx="{x:.1f}" cy="{y}" r="5.5" {fill}/>'
    if library == "PyTorch":
        return f'<rect x="{x - 4:.1f}" y="{y - 4}" width="8" height="8" {fill}/>'
    return f'<path d="M{x:.1f} {y - 5}l5 9h-10z" {fill}/>'


def draw(costs: dict[str, dict[str, float]]) -> str:
    """`costs` holds, for each layout, each library's time over that of a plain copy."""
    values = [math.log2(cost) for row in costs.values() for cost in row.values()]
    least, most = math.floor(min(0, *values)), math.ceil(max(1, *values))
    bottom = TOP + ROW * len(costs)

    def place(cost: float) -> float:
        return LEFT + (math.log2(cost) - least) / (most - least) * (WIDTH - LEFT - RIGHT)

    title = "Time of a strided copy, over that of a plain copy of as many bytes"
    parts = [f"<title>{title}</title>", '<rect width="100%" height="100%" fill="#fff"/>']
    parts.append(text(16, 28, title, style=' font-size="16" font-weight="bold"'))
    for i, library in enumerate(COLOURS):
        parts += [mark(library, LEFT + 6 + 110 * i, 54), text(LEFT + 18 + 110 * i, 58, library)]
    for tick in (2.0**power for power in range(least, most + 1)):
        x = place(tick)
        parts.append(line(x, TOP - ROW / 2, x, bottom - 8, "#111" if tick == 1 else "#e5e7eb"))
        parts.append(text(x, bottom + 8, f"{tick:g}", "middle"))
    for i, (name, row) in enumerate(costs.items()):
        y = TOP + ROW * i
        parts.append(text(LEFT - 12, y + 4, name, "end"))
        parts.append(line(place(min(row.values())), y, place(max(row.values())), y, "#c4c9d1"))
        parts += [mark(library, place(row[library]), y) for library in reversed(COLOURS)]
    middle = (LEFT + WIDTH - RIGHT) / 2
    parts.append(text(middle, bottom + 30, "plain copies (log scale; less is faster)", "middle"))
    size = f'width="{WIDTH}" height="{bottom + 44}" viewBox="0 0 {WIDTH} {bottom + 44}"'
    font = 'font-family="sans-serif" font-size="12" fill="#111"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} role="img">'
    return "\n".join([head, *parts, "</svg>\n"])
