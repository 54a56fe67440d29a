"""Checks from the #include lines that each folder uses only the folders that it may.

Usage: python scripts/check_layering.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each of these may use those before it.
LIBRARY = [
    "base",
    "layout",
    "history",
    "explain",
    "report",
    "watch",
    "kernels",
    "loop",
    "tensor",
    "ops",
    "inspect",
    "io",
]

# What a folder may use besides itself and the public headers.
ALLOWED = {f"src/{name}": {f"src/{n}" for n in LIBRARY[:i]} for i, name in enumerate(LIBRARY)} | {
    "include": set(),
    "src/catalog": {"src/base"},
    "cli": {"src/base", "src/catalog"},
    "python": {"src/base", "src/catalog"},
    "examples": set(),
}

# Single headers that a folder may use all the same.
LENT = {("src/explain", "ops/view/descriptors.h"), ("cli", "io/output_file.h")}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def layer_of(path: Path, root: Path) -> str:
    parts = path.relative_to(root).parts
    return "/".join(parts[:2]) if parts[0] == "src" else parts[0]


def find_header(name: str, includer: Path, root: Path) -> Path | None:
    """The project's file that an #include names, or None for a system header."""
    for folder in (includer.parent, root / "include", root / "src", root):
        header = (folder / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header
    return None


def violations_in(path: Path, root: Path) -> Iterator[str]:
    layer, place = layer_of(path, root), path.relative_to(root)
    if layer not in ALLOWED:
        yield f"{place}: {layer} has no place among the layers in scripts/check_layering.py"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        header = (
            find_header(match[1], path, root) if match and (layer, match[1]) not in LENT else None
        )
        if header and layer_of(header, root) not in {layer, "include", *ALLOWED[layer]}:
            yield f"{place}:{number}: {layer} may not include {header.relative_to(root)}"


def violations(root: Path) -> Iterator[str]:
    for top in sorted({layer.split("/")[0] for layer in ALLOWED}):
        for path in sorted((root / top).rglob("*")):
            if path.suffix in (".c", ".h", ".def"):
                yield from violations_in(path, root)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    sys.exit("\n".join(violations(folder.resolve())) or None)
