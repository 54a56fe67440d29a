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

import reference_c
import reference_man
import reference_operations
import reference_python
from signatures import FUNCTION, FUNCTIONAL, METHOD, PROPERTY, Signature, catalog, parameter_list
from stridewise import _core

ROOT = Path(__file__).parent.parent
ASSIGNABLE = {"data", "requires_grad"}
REPLACED = {"load"}  # the extension has its own, whose stub is written by hand


def stub(signature: Signature, access: int, overloaded: bool) -> list[str]:
    name, result = signature.name, signature.result
    if signature.access == PROPERTY and name in ASSIGNABLE:
        return [f"{name}: {result}"]
    is_member = bool(access & METHOD)
    parameters = signature.parameters[1:] if is_member else signature.parameters
    listed = parameter_list(parameters, typed=[each.name for each in parameters])
    if is_member:
        listed = f"self, {listed}" if listed else "self"
    decorators = ["@property"] if signature.access == PROPERTY else []
    if overloaded:
        decorators.append("@overload")
    return [*decorators, f"def {name}({listed}) -> {result}: ..."]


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


def main() -> int:
    stub_paths = [ROOT / "python/stridewise" / name for name in ("_core.pyi", "nn/functional.pyi")]
    wanted = {path: filled_stubs(path.read_text()) for path in stub_paths}
    wanted[ROOT / "docs/reference/operations.md"] = reference_operations.page()
    names = {signature.name for signature in catalog()}
    wanted[ROOT / "docs/reference/python.md"] = reference_python.page(names)
    wanted[ROOT / "docs/reference/c.md"] = reference_c.page()
    wanted[ROOT / "docs/stridewise.1"] = reference_man.page(ROOT / "build/stridewise")
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    if "--check" in sys.argv:
        for path in stale:
            print(f"{path.relative_to(ROOT)} is out of date: run scripts/generate_reference.py")
        return 1 if stale else 0
    for path in stale:
        path.write_text(wanted[path])
    return 0


if __name__ == "__main__":
    sys.exit(main())
