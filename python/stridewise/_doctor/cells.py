"""Giving tapped code to the cells of IPython and Jupyter, and to the scripts of %run.

A magic such as %%time compiles its code apart from the cell, under a name that has no source. Here
that code is *grafted* on the cell: it gets the cell's file, and its own lines in that.
"""

import ast
import functools
import linecache
import re
from types import FrameType
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._doctor import loading, rewriting
from stridewise._doctor.replacements import Function, Replacements

_FILES_OF_TIME = "<timed exec>", "<timed eval>"
_TIMED = "  # %time"  # This ends a line on which the magic's statement has been grafted.
# IPython turns magics into these calls.
_CELL_MAGIC = re.compile(r"get_ipython\(\)\.run_cell_magic\('(time|capture)', ")
_LINE_MAGIC = re.compile(rf"get_ipython\(\)\.run_line_magic\('time', |{_TIMED}$")


class _Magic(NamedTuple):
    """The call of a magic that is running."""

    file: str
    line: int
    text: str


def _is_cell(file: str) -> bool:
    return bool(_core._is_cell(sites.spelt(file)))


def running() -> FrameType | None:
    """The innermost frame that runs a cell's code."""
    return next((frame for frame in sites.outwards() if _is_cell(frame.f_code.co_filename)), None)


def _running_magic() -> _Magic | None:
    if not (frame := running()):
        return None
    file = frame.f_code.co_filename
    text = linecache.getline(file, frame.f_lineno)
    is_grafted = _CELL_MAGIC.match(text) or _LINE_MAGIC.search(text)
    return _Magic(file, frame.f_lineno, text) if is_grafted else None


def _set_lines(file: str, start: int, stop: int | None, new: list[str]) -> None:
    lines = linecache.getlines(file)[:]
    lines[start:stop] = new
    linecache.cache[file] = sum(map(len, lines)), None, lines, file


def _graft_body(magic: _Magic, source: str) -> str:
    """Puts a cell magic's body below its call. Returns the source, with those line numbers."""
    call: Any = ast.parse(magic.text, mode="eval").body
    written: str = call.args[-1].value
    # IPython drops the empty lines with which a body starts.
    source = "\n" * written.count("\n", 0, len(written) - len(written.lstrip())) + source
    _set_lines(magic.file, magic.line, None, source.splitlines(keepends=True))
    return "\n" * magic.line + source


def _graft_statement(magic: _Magic, source: str, tree: ast.AST) -> None:
    """Puts a line magic's statement in the place of its call, and moves its tree there."""
    indent = magic.text.removesuffix(magic.text.lstrip())
    _set_lines(magic.file, magic.line - 1, magic.line, [f"{indent}{source.strip()}{_TIMED}\n"])
    ast.increment_lineno(tree, magic.line - 1)
    for fields in map(vars, ast.walk(tree)):
        for name in fields.keys() & {"col_offset", "end_col_offset"}:
            fields[name] += len(indent)


def _parse(original: Function, compiler: Any, source: str, *args: Any, **kwargs: Any) -> Any:
    magic = _running_magic()
    if magic and _CELL_MAGIC.match(magic.text):
        return original(compiler, _graft_body(magic, source), *args, **kwargs)
    tree = original(compiler, source, *args, **kwargs)
    if magic:
        _graft_statement(magic, source, tree)
    return tree


def _name_cell(original: Function, *args: Any, **kwargs: Any) -> Any:
    """%%capture runs its body as a cell of its own."""
    magic = _running_magic()
    return magic.file if magic else original(*args, **kwargs)


def _compile(
    original: Function, compiler: Any, source: Any, file: str, *args: Any, **kwargs: Any
) -> Any:
    if isinstance(source, bytes):  # Only a script's source comes so. It has its own futures.
        plain = compile(source, file, "exec", dont_inherit=True)
        return (
            loading.tapped(plain, "__main__", source) if sites.is_users_file(str(file)) else plain
        )
    if file in _FILES_OF_TIME and (magic := _running_magic()):
        file = magic.file
    plain = original(compiler, source, file, *args, **kwargs)
    if not isinstance(source, rewriting.Tree) or not _is_cell(file):
        return plain
    return loading.tapped_tree(plain, "__main__", source, compiler.flags)


def tap(shell: Any, replacements: Replacements) -> None:
    """From the shell's next statement on, and until the replacements are undone."""
    compiler = type(shell.compile)
    replacements.wrap(compiler, "ast_parse", _parse)
    replacements.wrap(compiler, "cache", _name_cell)
    replacements.wrap(compiler, "__call__", _compile)
    # This has %run give its script to the shell's compiler.
    run_script = functools.partial(shell.safe_execfile, shell_futures=True)
    replacements.set(shell, "safe_execfile", run_script)
