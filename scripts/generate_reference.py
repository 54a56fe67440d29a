#!/usr/bin/env python3
"""Write the Python stubs, the reference pages and the man page.

Run it after `make test`, with .venv's Python: it reads the installed package and build/stridewise.
With --check, change nothing, and exit with 1 if any is out of date.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import reference_c
import reference_man
import reference_python
from stridewise import _core

ROOT = Path(__file__).parent.parent
METHOD, FUNCTION, PROPERTY, FUNCTIONAL = 1, 2, 4, 8
PREFIXES = {METHOD: "x", PROPERTY: "x", FUNCTION: "torch", FUNCTIONAL: "F"}
ASSIGNABLE = {"data", "requires_grad"}
REPLACED = {"load"}  # the extension has its own, whose stub is written by hand

INTRODUCTION = """# Operations

Every operation that Python and the command line share. `x` is a tensor, a name that starts with
`torch.` is a function, and `F` is `torch.nn.functional`. Where a name is listed as both a method
and a function, the function takes the tensor first.
`**options` stands for `dtype=None, device=None`, and for `layout`, `requires_grad` and
`pin_memory`, which are accepted so that PyTorch code runs. `*size` takes integers or one tuple of
them. [Python](python.md) has more names, and [C](c.md) its own.

| Operation | What it does |
|---|---|
"""


class Parameter(NamedTuple):
    name: str
    annotation: str
    default: str | None
    keyword_only: bool


class Signature(NamedTuple):
    name: str
    access: int
    result: str
    summary: str
    parameters: list[Parameter]


def catalog() -> list[Signature]:
    return [Signature(*row[:4], [Parameter(*p) for p in row[4]]) for row in _core._catalog()]


def parameter_list(parameters: list[Parameter], typed: bool) -> list[str]:
    written, starred = [], False
    for name, annotation, default, keyword_only in parameters:
        if keyword_only and not starred:
            written.append("*")
        starred |= keyword_only or annotation.startswith("*")
        text = "*" * annotation.startswith("*") + name
        if typed:
            text += f": {annotation.lstrip('*')}" + " | None" * (default == "None")
        written.append(text if default is None else f"{text}{' = ' if typed else '='}{default}")
    return written


def stub(signature: Signature, access: int, overloaded: bool) -> list[str]:
    name, result = signature.name, signature.result
    if signature.access == PROPERTY and name in ASSIGNABLE:
        return [f"{name}: {result}"]
    skipped = bool(access & METHOD)
    parameters = ["self"] * skipped + parameter_list(signature.parameters[skipped:], typed=True)
    decorators = ["@property"] * (signature.access == PROPERTY) + ["@overload"] * overloaded
    return [*decorators, f"def {name}({', '.join(parameters)}) -> {result}: ..."]


def stubs(access: int) -> list[str]:
    chosen = [each for each in catalog() if each.access & access and each.name not in REPLACED]
    counts = Counter(signature.name for signature in chosen)
    return [line for each in chosen for line in stub(each, access, counts[each.name] > 1)]


def constants() -> list[str]:
    kinds = _core.dtype, _core.memory_format, _core.layout
    members = sorted(vars(_core).items())
    return [f"{name}: _{type(value).__name__}" for name, value in members if type(value) in kinds]


def filled_stubs(text: str) -> str:
    parts = {"members": stubs(METHOD | PROPERTY), "functions": stubs(FUNCTION)}
    parts |= {"constants": constants(), "functional": stubs(FUNCTIONAL)}

    def fill(match: re.Match[str]) -> str:
        indent, part = match.groups()
        lines = [f"# generated: {part}", *parts[part], "# generated: end"]
        return "\n".join(indent + line for line in lines)

    return re.sub(r"^( *)# generated: (\w+)\n.*?# generated: end", fill, text, flags=re.M | re.S)


def reference_row(signature: Signature) -> str:
    name, (first, *others) = signature.name, (way for way in PREFIXES if way & signature.access)
    parameters = signature.parameters[first in (METHOD, PROPERTY) :]
    arguments = ", ".join(parameter_list(parameters, typed=False))
    arguments = re.sub(r"(\*, )?dtype=None, device=None, layout=.*", "**options", arguments)
    code = f"`{PREFIXES[first]}.{name}" + ("`" if first == PROPERTY else f"({arguments})`")
    code += "".join(f", `{PREFIXES[way]}.{name}`" for way in others)
    return f"| {code} | {signature.summary} |\n"


def main() -> int:
    stub_paths = [ROOT / "python/stridewise" / name for name in ("_core.pyi", "nn/functional.pyi")]
    rows = map(reference_row, sorted(catalog(), key=lambda signature: signature.name.lower()))
    wanted = {path: filled_stubs(path.read_text()) for path in stub_paths}
    wanted[ROOT / "docs/reference/operations.md"] = INTRODUCTION + "".join(rows)
    names = {signature.name for signature in catalog()}
    wanted[ROOT / "docs/reference/python.md"] = reference_python.page(names)
    wanted[ROOT / "docs/reference/c.md"] = reference_c.page()
    wanted[ROOT / "docs/stridewise.1"] = reference_man.page(ROOT / "build/stridewise")
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        if "--check" in sys.argv:
            print(f"{path.relative_to(ROOT)} is out of date: run scripts/generate_reference.py")
        else:
            path.write_text(wanted[path])
    return int(bool(stale) and "--check" in sys.argv)


if __name__ == "__main__":
    sys.exit(main())
