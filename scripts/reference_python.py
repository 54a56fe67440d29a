"""docs/reference/python.md: what only Python has, from its signatures and docstrings."""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Collection, Iterator
from typing import Any

MODULES = ["", ".nn", ".nn.init", ".data", ".check", ".dask", ".errors", ".cuda"]

INTRODUCTION = """# Python reference

The classes and functions that only Python has. [The operations](operations.md) on tensors, and
those of `nn.functional`, are shared with the command line.
"""


def is_documented(builtin: Any) -> bool:
    """Whether it has a signature of its own, and not just one that newer Pythons make up."""
    text = getattr(builtin, "__text_signature__", None) or "($self"
    return not text.startswith("($self")


def call_of(name: str, member: Any) -> str:
    """How it is called. The extension's docstrings start with that."""
    first_line = (member.__doc__ or "").partition("\n")[0]
    if first_line.startswith(f"{name}("):
        return first_line
    function = member.__init__ if inspect.isclass(member) else inspect.unwrap(member)
    if not inspect.isfunction(function) and not is_documented(function):
        return f"{name}(...)" if inspect.isroutine(member) else name
    parameters = inspect.signature(member).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return name + re.sub(r"<[^>]*>", "...", str(inspect.Signature(bare)))


def summary_of(name: str, member: Any) -> str:
    text = re.sub(rf"^{name}\(.*\n", "", member.__doc__ or "", flags=re.MULTILINE)
    return " ".join(text.strip().split("\n\n")[0].split()).replace("|", "\\|")


def members_of(owner: Any, operations: Collection[str]) -> Iterator[tuple[str, Any]]:
    for name in sorted(getattr(owner, "__all__", vars(owner)), key=str.swapcase):
        member = getattr(owner, name)
        is_ours = (getattr(member, "__module__", None) or "stridewise").startswith("stridewise")
        is_listed = callable(member) or inspect.isdatadescriptor(member)
        if is_ours and is_listed and not name.startswith("_") and name not in operations:
            yield name, member


def rows_of(owner: Any, prefix: str, operations: Collection[str], seen: list[Any]) -> Iterator[str]:
    for name, member in members_of(owner, operations):
        if not prefix and member in seen:
            continue
        seen.append(member)
        if summary := summary_of(name, member):
            yield f"| `{prefix}{call_of(name, member)}` | {summary} |\n"
        if inspect.isclass(member) and not prefix:
            yield from rows_of(member, f"{name}.", operations if name == "Tensor" else (), seen)


def page(operations: Collection[str]) -> str:
    """`operations` are the catalog's names, which are left out."""
    parts = [INTRODUCTION]
    seen: list[Any] = []
    for suffix in MODULES:
        module = importlib.import_module(f"stridewise{suffix}")
        parts.append(f"\n## {module.__name__}\n\n| Name | What it is |\n|---|---|\n")
        parts += rows_of(module, "", () if suffix else operations, seen)
    return "".join(parts)
