"""docs/reference/c.md, from the contracts in the public headers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent

INTRODUCTION = """# C reference

Every function that the library exports, from the contracts in its headers, which also hold the
types and macros. [The guide](../guide/c.md) has examples. A function marked * is a macro over its
`_at` form, which takes a site first.

## Conventions

| Topic | Rule |
|---|---|
"""

COMMENT = r"/\*(?:[^*]|\*(?!/))*\*/"
GROUP = re.compile(rf"^(?:({COMMENT})\n)?((?:SW_API [^;]*;.*\n?)*)", re.MULTILINE)


def prose(comment: str) -> str:
    """A comment as a line of Markdown, with none of its characters taken for markup."""
    words = " ".join(re.sub(r"^ ?/?\*+(?: |$)|\*/$", "", comment, flags=re.MULTILINE).split())
    parts = re.split("(`[^`]*`)", words)
    parts[::2] = [re.sub(r"([*<\[]|_\b|\b_)", r"\\\1", part) for part in parts[::2]]
    return "".join(parts).replace("|", "\\|")


def prototype(declaration: str) -> str:
    text = " ".join(declaration.replace("SW_MUST_USE", "").split())
    text, has_site = re.subn(r"_at\(const sw_site \*site,? ?", "(", text)
    return f"`{text}` \\*" if has_site else f"`{text}`"


def functions_of(code: str) -> list[str]:
    return re.findall(r"^SW_API ([^;]*);", code, re.MULTILINE)


def lines_of(header: Path) -> Iterator[str]:
    """The header's opening comment, its section comments, and a table under each."""
    yield f"\n## [{header.name}](../../include/stridewise/{header.name})"
    is_in_table = False
    for group in GROUP.finditer(header.read_text()):
        contract, functions = prose(group[1] or ""), functions_of(group[2])
        if section := re.fullmatch("---- (.*?) ---- ?(.*)", contract):
            yield f"\n**{section[1]}.** {section[2]}".rstrip()
            is_in_table = False
        elif group.start() == 0:
            yield f"\n{contract}"
        elif functions:
            if not is_in_table:
                yield "\n| Function | Contract |\n|---|---|"
            yield f"| {'<br>'.join(map(prototype, functions))} | {contract} |"
            is_in_table = True


def conventions() -> str:
    """The rules in the opening comment of stridewise.h: a word, then an indented paragraph."""
    opening = (ROOT / "include/stridewise.h").read_text().partition("*/")[0]
    rules = re.findall(r"^ \* (\w+) {2,}(.*\n(?: \*  .*\n)*)", opening, re.MULTILINE)
    return "".join(f"| {topic} | {prose(rule)} |\n" for topic, rule in rules)


def page() -> str:
    headers = sorted(ROOT.glob("include/stridewise/*.h"))
    chosen = [header for header in headers if functions_of(header.read_text())]
    sections = "".join(f"{line}\n" for header in chosen for line in lines_of(header))
    return INTRODUCTION + conventions() + sections
