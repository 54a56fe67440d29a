"""Checks from the #include lines and the imports that each layer uses only those that it may.

Usage: python scripts/check_layering.py [ROOT]
"""

import ast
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
LENT = {("src/explain", "ops/view/descriptors.h")}

# Every layer of the Python package may import these modules, which import no other layer.
BASICS = {"_core", "errors", "_imports", "_limits", "_placeholder", "_shorthands", "_subclasses"}

# What the adapters share, besides their interface. These report to the doctor's sessions.
RECORDING = [f"_frameworks.{name}" for name in ("arrays", "hooks", "patches", "suspects", "taps")]
ADAPTER = {"_diagnosis", "_frameworks", "_doctor", *RECORDING}

# What else each layer may import. A module is in the layer with the longest name that fits it, so
# "_frameworks" is the adapters' interface without the adapters.
PACKAGE = {name: set() for name in [*BASICS, "cuda", "_einops"]} | {
    "_diagnosis": set(),
    "nn": {"_diagnosis"},
    "_frameworks": {"_diagnosis"},
    "_doctor": {"_diagnosis", "_frameworks"},
    "_doctor.pytest_plugin": {"_diagnosis", "_doctor"},
    "_frameworks.native": {"_diagnosis", "_frameworks", "nn"},
    **{name: ADAPTER for name in RECORDING},
    "_frameworks.jax": ADAPTER | {"_frameworks.numpy"},
    "_frameworks.keras": ADAPTER,
    "_frameworks.numpy": ADAPTER,
    "_frameworks.pytorch": ADAPTER | {"nn"},
    "_frameworks.tensorflow": ADAPTER,
    "check": {"_diagnosis", "_doctor", "_frameworks"},
    "data": {"_diagnosis", "nn", "check"},
    "dask": {"nn"},
    "_explain": {"_frameworks", "nn"},
    "_watch": {"_doctor"},
    "_notebook": {"_diagnosis", "_doctor", "_watch"},
    "__main__": {"_doctor"},
    "__init__": {"cuda", "nn", "check", "data", "_explain", "_notebook", "_watch"},
}

# Only these layers import anything from outside the standard library.
FOREIGN = {
    "_frameworks.jax": {"jax"},
    "_frameworks.keras": {"keras", "numpy"},
    "_frameworks.numpy": {"numpy"},
    "_frameworks.pytorch": {"torch"},
    "_frameworks.tensorflow": {"numpy", "tensorflow"},
    "dask": {"dask", "numpy"},
    "_einops": {"einops"},
    "_doctor.pytest_plugin": {"pytest"},
}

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


def python_layer_of(parts: list[str]) -> str | None:
    """The layer of a module or of a name in one, given by its path from the package."""
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((prefix for prefix in prefixes if prefix in PACKAGE), None)


def imports_in(path: Path, package: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The line and the absolute path of each name that a module of `package` imports anywhere."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            module = start + (node.module.split(".") if node.module else [])
            yield from ((node.lineno, [*module, alias.name]) for alias in node.names)


def python_violations_in(path: Path, root: Path) -> Iterator[str]:
    parts = list(path.relative_to(root / "python").with_suffix("").parts)
    layer, place = python_layer_of(parts[1:]), path.relative_to(root)
    if layer is None:
        yield f"{place}: it has no place among the layers in scripts/check_layering.py"
        return
    for number, name in imports_in(path, parts[:-1]):
        if name[0] == "stridewise":
            is_allowed = python_layer_of(name[1:]) in {layer, *BASICS, *PACKAGE[layer]}
        else:
            is_allowed = name[0] in sys.stdlib_module_names or name[0] in FOREIGN.get(layer, ())
        if not is_allowed:
            yield f"{place}:{number}: {layer} may not import {'.'.join(name)}"


def violations(root: Path) -> Iterator[str]:
    for top in sorted({layer.split("/")[0] for layer in ALLOWED}):
        for path in sorted((root / top).rglob("*")):
            if path.suffix in (".c", ".h", ".def"):
                yield from violations_in(path, root)
    for path in sorted((root / "python/stridewise").rglob("*.py")):
        yield from python_violations_in(path, root)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    sys.exit("\n".join(violations(folder.resolve())) or None)
