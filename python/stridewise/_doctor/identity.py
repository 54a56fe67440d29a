"""What tells one finding from another across edits, checkouts and machines."""

import ast
import contextlib
import functools
import io
import linecache
import os
import re
import tokenize
from pathlib import Path
from typing import NamedTuple

from stridewise._diagnosis import sites
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.silence import no_warnings
from stridewise._doctor import project

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


class Identity(NamedTuple):
    """It has no line number and no size. Nor has it the cause, since a line that several callers
    reach blames whichever came first."""

    file: str
    function: str
    kind: str
    code: str

    def unformatted(self) -> "Identity":
        """The same, without what a formatter may change."""
        return self._replace(code=re.sub(r"\s", "", self.code).replace("'", '"'))


def _without_comment(line: str) -> str:
    with contextlib.suppress(tokenize.TokenError, SyntaxError), no_warnings():
        for token in tokenize.generate_tokens(io.StringIO(line).readline):
            if token.type == tokenize.COMMENT:
                return line[: token.start[1]].rstrip()
    return line


@functools.lru_cache(maxsize=256)
def _definitions_in(source: str) -> list[tuple[range, str]]:
    """The lines and the name of each function and class, the outer ones first."""
    try:
        with no_warnings():
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [
        (range(node.lineno, (node.end_lineno or node.lineno) + 1), node.name)
        for node in nodes
        if isinstance(node, _DEFINITIONS)
    ]


def _function_at(file: str, line: int) -> str:
    source = "".join(linecache.getlines(os.path.join(sites.FIRST_FOLDER, sites.unspelt(file))))
    return ".".join(name for lines, name in _definitions_in(source) if line in lines)


def _portable_name(file: str, root: Path) -> str:
    """An installed file is named from its site-packages, which differs between machines."""
    name = project.relative(file, root)
    if installed := re.search(r"(?:^|/)(?:site|dist)-packages/(.*)", name):
        return f"site-packages/{installed[1]}"
    return os.path.relpath(name, root) if os.path.isabs(name) else name


def of(finding: Json, root: Path) -> Identity:
    """The finding must come from a rendered report, whose places have their source."""
    site = finding["site"]
    return Identity(
        file=sites.spelt(_portable_name(site["file"], root)),
        function=_function_at(site["file"], site["line"]) if site["file"] else "",
        kind=finding["kind"],
        code=_without_comment(site.get("source", "")) or site["op"],
    )
