"""docs/reference/operations.md, from the catalog."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from signatures import FUNCTION, FUNCTIONAL, METHOD, PROPERTY, Signature, catalog, parameter_list

PREFIXES = {METHOD: "x", PROPERTY: "x", FUNCTION: "torch", FUNCTIONAL: "F"}
# These families lead, in this order. The others follow in the order of their titles.
FIRST_FAMILIES = ["Making tensors", "Queries", "Views", "Copying and converting", "Elementwise"]

INTRODUCTION = """# Operations

Every operation that Python and the command line share. [Semantics](semantics.md) has their common
rules. [Python](python.md) has more names, and [C](c.md) its own.

- `x` is a tensor, and `F` is `torch.nn.functional`. A bare name after a signature takes the same
  arguments, with the tensor first. Python's operators work as in PyTorch.
- *Also* lists the other names of an operation, and its in-place methods, which end in `_`.
  `stridewise operations` prints their signatures too.
- `**options` stands for `dtype=None, device=None`, and for `layout`, `requires_grad` and
  `pin_memory`, which are accepted so that PyTorch code runs.
- `*size` takes integers, or one tuple of them.

"""


def main_names(signatures: list[Signature]) -> dict[str, str]:
    """For each alias and each in-place form, the name of the operation that it is listed under."""
    methods = {each.name for each in signatures if each.access & METHOD}
    stands_for = {name: name[:-1] for name in methods if name[-1] == "_" and name[:-1] in methods}
    for each in signatures:
        if alias := re.fullmatch(r"Another name for (\w+)\(\)\.", each.summary):
            stands_for[each.name] = alias[1]
    return {name: stands_for.get(other, other) for name, other in stands_for.items()}


def call_of(signature: Signature, typed: Collection[str] = ()) -> str:
    """A signature in its first way of access, and then its bare name in the others."""
    first, *others = (way for way in PREFIXES if way & signature.access)
    parameters = signature.parameters[1:] if first == METHOD else signature.parameters
    arguments = parameter_list(parameters, typed)
    arguments = re.sub(r"(\*, )?dtype=None, device=None, layout=.*", "**options", arguments)
    call = f"{PREFIXES[first]}.{signature.name}" + ("" if first == PROPERTY else f"({arguments})")
    names = [call, *(f"{PREFIXES[way]}.{signature.name}" for way in others)]
    return ", ".join(f"`{name}`" for name in names)


def distinct_call_of(signature: Signature, overloads: list[Signature]) -> str:
    """Overloads that would read the same show the types in which they differ."""
    twins = [each for each in overloads if call_of(each) == call_of(signature)]
    typed = [p.name for p in signature.parameters if any(p not in t.parameters for t in twins)]
    return call_of(signature, typed).replace(": _", ": ").replace("|", "\\|")


def rows_of(overloads: list[Signature], other_names: list[str]) -> Iterator[str]:
    """One row for each thing that an operation does. The first row has its other names."""
    calls = defaultdict(list)
    for each in overloads:
        calls[each.summary].append(distinct_call_of(each, overloads))
    also = ", ".join(f"`{name}`" for name in other_names)
    for summary, spellings in calls.items():
        yield f"| {'<br>'.join(spellings)} | {summary} | {also} |\n"
        also = ""


def rank_of(family: str) -> tuple[int, str]:
    return FIRST_FAMILIES.index(family) if family in FIRST_FAMILIES else len(FIRST_FAMILIES), family


def anchor_of(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def page() -> str:
    signatures = sorted(catalog(), key=lambda each: rank_of(each.family))
    listed_under = main_names(signatures)
    operations = defaultdict(list)
    for each in signatures:
        if each.name not in listed_under:
            operations[each.name].append(each)
    families = defaultdict(list)
    for name, overloads in operations.items():
        other_names = sorted(other for other, main in listed_under.items() if main == name)
        families[overloads[0].family] += rows_of(overloads, other_names)
    parts = [INTRODUCTION, " ·\n".join(f"[{title}](#{anchor_of(title)})" for title in families)]
    parts.append("\n")
    for title, rows in families.items():
        parts += [f"\n## {title}\n\n| Operation | What it does | Also |\n|---|---|---|\n", *rows]
    return "".join(parts)
