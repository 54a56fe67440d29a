"""The project that a program belongs to: its settings, and the folders that paths start from."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from stridewise._diagnosis import sites

_PYPROJECT = "pyproject.toml"


class Project(NamedTuple):
    root: Path
    """Ignored paths and the paths in a baseline start here."""
    repository: Path
    """The paths in SARIF start here."""
    settings_file: Path | None


def table_in(path: Path) -> Any:
    """What a pyproject.toml has as tool.stridewise, or None. Raises OSError or ValueError."""
    import tomllib  # Most runs have no settings, and need not pay for this.

    tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool")
    return tools.get("stridewise") if isinstance(tools, dict) else None


def _has_settings(path: Path) -> bool:
    """A broken file matters only if it was meant to have some."""
    text = b""
    try:
        text = path.read_bytes()
        return b"stridewise" in text and table_in(path) is not None
    except (OSError, ValueError, RecursionError):
        return b"tool.stridewise" in text


def of(program: str | os.PathLike[str] | None) -> Project:
    """Searches upwards from a file or a folder, or else from the folder in which the process
    started, as far as the root of its repository."""
    working = Path(sites.FIRST_FOLDER or os.sep)
    start = Path(os.path.realpath(working / (program or "")))
    if not os.path.isdir(start):
        start = start.parent if os.path.isfile(start) else working  # A program may be a pipe.
    folders = [start, *start.parents]
    repository = next((each for each in folders if os.path.exists(each / ".git")), None)
    if repository:
        del folders[folders.index(repository) + 1 :]
    files = [each / _PYPROJECT for each in folders if os.path.isfile(each / _PYPROJECT)]
    settings_file = next(filter(_has_settings, files), None)
    if files:
        root = (settings_file or files[0]).parent
    else:
        root = repository or (working if start.is_relative_to(working) else start)
    return Project(root, repository or root, settings_file)


def relative(file: str, folder: Path) -> str:
    """A finding's file, from `folder` if it lies there, and else in full. A name that is no path,
    such as "<string>", stays as it is."""
    file = sites.unspelt(file)
    path = os.path.normpath(os.path.join(sites.FIRST_FOLDER, file))
    if not file or not (os.path.isabs(file) or os.path.isfile(path)):
        return file
    for form in Path(path), Path(os.path.realpath(path)):
        if form.is_relative_to(folder):
            return str(form.relative_to(folder))
    return path


def glob_pattern(glob: str) -> re.Pattern[str]:
    """A pattern that matches a whole relative path if the glob does as in .gitignore.

    "*" and "?" stay within a name, and "**" spans folders. A folder stands for all that it holds.
    A glob with no slash before its end matches at any depth.
    """
    glob = glob.rstrip("/")
    pattern = "" if "/" in glob else "(.*/)?"
    meanings = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    for part in re.findall(r"\*\*/?|\[!?[\w.-]+\]|.", re.sub(r"^\.?/", "", glob), re.S):
        is_class = part.startswith("[") and len(part) > 1
        pattern += part.replace("[!", "[^/") if is_class else meanings.get(part, re.escape(part))
    return re.compile(f"{pattern}(/.*)?", re.S)
