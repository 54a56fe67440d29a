"""Giving the user's own files tapped code as they are loaded.

Python gets the plain code first, as it would have, with its warnings, its errors and its cache. The
tapped code is never stored. It is compiled before anyone can know whether arrays will come, so it
is made for every program that imports anything from outside the standard library.
"""

import ast
import contextlib
import importlib.util
import io
import linecache
import os
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._diagnosis.silence import no_warnings
from stridewise._doctor import compilers, rewriting
from stridewise._doctor.guard import guarded
from stridewise._doctor.replacements import Function, Replacements

_WITHOUT_ARRAYS = {*sys.stdlib_module_names, "stridewise"}
_MAIN_MODULES = "__main__", "__mp_main__"

is_on = False
_expects_arrays = False
_hooks = Replacements()


def _may_import_arrays(tree: ast.Module) -> bool:
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            is_from = isinstance(node, ast.ImportFrom)
            names = [getattr(node, "module", "")] if is_from else [x.name for x in node.names]
            if any(str(name).partition(".")[0] not in _WITHOUT_ARRAYS for name in names):
                return True
    return False


def tapped(
    plain: CodeType,
    module: str,
    source: bytes | None = None,
    prepare: Callable[[ast.Module, bytes], object] | None = None,
) -> CodeType:
    """The code to run for a file of the user's. It is `plain` if there is no call for taps.

    `prepare` repeats the changes that another tool made to the tree of `plain`.
    """
    global _expects_arrays
    if not is_on or (source is None and not os.path.isfile(plain.co_filename)):
        return plain
    with guarded, no_warnings():
        try:
            source = Path(plain.co_filename).read_bytes() if source is None else source
            tree = ast.parse(source)
            _expects_arrays = _expects_arrays or "numpy" in sys.modules or _may_import_arrays(tree)
            if not _expects_arrays:
                return plain
            if prepare:
                prepare(tree, source)
        except (OSError, SyntaxError, ValueError, RecursionError):
            return plain  # The file has changed since.
        return tapped_tree(plain, module, tree)
    return plain


def tapped_tree(plain: CodeType, module: str, tree: rewriting.Tree, flags: int = 0) -> CodeType:
    """The same for code that was compiled from this tree, with these flags. It changes the tree."""
    with guarded, no_warnings():
        try:
            code = rewriting.tapped(tree, plain, flags)
        except (SyntaxError, ValueError, RecursionError):
            return plain  # It is nested too deeply.
        _core._tapped_modules.update(_MAIN_MODULES, [module])
        compilers.note_tapped(plain)
        return code
    return plain


def script(path: str) -> CodeType:
    """The code to run for a program. Its source is kept for the report, since the file may be gone
    by then, or be a pipe."""
    source = Path(path).read_bytes()
    code = compile(source, path, "exec", dont_inherit=True)
    with contextlib.suppress(ValueError, SyntaxError):  # A comment may be in another encoding.
        lines = io.StringIO(importlib.util.decode_source(source)).readlines()
        linecache.cache[path] = len(source), None, lines, path
    return tapped(code, "__main__", source)


def _load_module(original: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
    """A subclass of the loader may have rewritten the code in a way of its own."""
    code = original(loader, *args, **kwargs)
    is_users = type(loader) is SourceFileLoader and sites.is_users_module(loader.path, loader.name)
    return tapped(code, loader.name) if is_users else code


def _load_script(original: Function, *args: Any, **kwargs: Any) -> Any:
    """A spawned worker runs the program so. Before Python 3.12.5 the file's name comes too."""
    loaded = original(*args, **kwargs)
    code, *rest = loaded if isinstance(loaded, tuple) else [loaded]
    code = tapped(code, "<run_path>") if sites.is_users_file(code.co_filename) else code
    return (code, *rest) if rest else code


def missed_file() -> str | None:
    """The name of the user's file that is running, if a tool such as cProfile compiled it plain."""
    frame = next(filter(sites.is_users, sites.outwards()), None) if is_on else None
    if frame is None or compilers.is_tapped(frame.f_code.co_filename):
        return None
    return os.path.basename(frame.f_code.co_filename)


def start() -> None:
    global is_on
    is_on = True
    _hooks.wrap(SourceFileLoader, "get_code", _load_module)
    _hooks.wrap(runpy, "_get_code_from_file", _load_script)


def stop() -> None:
    global is_on
    is_on = False
    _hooks.undo()
