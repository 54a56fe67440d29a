"""The signatures of the built catalog, for the stubs and the reference."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from stridewise import _core

# The ways to reach an operation, which are the bits of a signature's `access`.
METHOD, FUNCTION, PROPERTY, FUNCTIONAL = 1, 2, 4, 8


class Parameter(NamedTuple):
    name: str
    annotation: str  # starts with * if the parameter takes all the remaining arguments
    default: str | None
    keyword_only: bool


class Signature(NamedTuple):
    name: str
    access: int
    result: str
    summary: str
    parameters: list[Parameter]
    family: str


def catalog() -> list[Signature]:
    rows = map(Signature._make, _core._catalog())
    return [row._replace(parameters=list(map(Parameter._make, row.parameters))) for row in rows]


def parameter_list(parameters: list[Parameter], typed: Collection[str]) -> str:
    """Parameters as Python writes them. Those named in `typed` get their annotations."""
    written, is_past_star = [], False
    for name, annotation, default, keyword_only in parameters:
        is_variadic = annotation.startswith("*")
        if keyword_only and not is_past_star:
            written.append("*")
        is_past_star = is_past_star or keyword_only or is_variadic
        text = f"*{name}" if is_variadic else name
        if name in typed:
            text += f": {annotation.lstrip('*')}" + (" | None" if default == "None" else "")
        if default is not None:
            text += f" = {default}" if name in typed else f"={default}"
        written.append(text)
    return ", ".join(written)
