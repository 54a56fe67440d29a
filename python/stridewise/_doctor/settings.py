"""The settings of a run: those of [tool.stridewise] in pyproject.toml, and the flags over them."""

import argparse
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._diagnosis.rendering import output_file
from stridewise._doctor import baseline, project
from stridewise._doctor.identity import Identity

FORMS = "json", "html", "sarif"

# The keys of the table, with their types. A flag's name is its key, with "_" for "-".
_KEYS = {
    "strict": bool,
    "baseline": str,
    "ignore": list,
    "ignore-paths": list,
    "own": list,
    "check-indices": bool,
    "keep-compiled": bool,
    **dict.fromkeys(FORMS, str),
}
_TYPE_NAMES = {bool: "true or false", str: "a file's name in quotes", list: "a list of strings"}
FLAGS = *(key.replace("-", "_") for key in _KEYS), "write_baseline", "no_baseline", "no_config"


class SettingsError(ValueError):
    """Its text is a whole message for the user."""


class Settings(NamedTuple):
    project: project.Project
    strict: bool
    ignore: list[str]
    ignore_paths: list[re.Pattern[str]]
    own: list[str]
    check_indices: bool
    keep_compiled: bool
    files: dict[str, Path]
    """Where to write the report, by its form."""
    known: list[Identity]
    """The entries of the baseline."""
    write_baseline: Path | None


def _unknown(name: str, noun: str, choices: Iterable[str]) -> str:
    import difflib

    choices = sorted(choices)
    nearest = difflib.get_close_matches(name, choices, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"there are {', '.join(choices)}"
    return f"there is no {noun} called {name!r}; {advice}"


def _check_kinds(kinds: Iterable[str]) -> None:
    for kind in kinds:
        if kind not in _core._kinds():
            raise SettingsError(_unknown(kind, "kind of finding", _core._kinds()))


def _check_table(table: Any) -> None:
    if not isinstance(table, dict):
        raise SettingsError("it must be a table")
    for key, value in table.items():
        if key not in _KEYS:
            raise SettingsError(_unknown(key, "setting", _KEYS))
        items = value if isinstance(value, list) else ()
        is_typed = isinstance(value, _KEYS[key]) and all(isinstance(each, str) for each in items)
        if not is_typed or value == "":
            raise SettingsError(f"{key} must be {_TYPE_NAMES[_KEYS[key]]}, not {value!r}")
    _check_kinds(table.get("ignore", ()))


def _read_table(path: Path) -> dict[str, Any]:
    """The settings under the names of their flags. Files are named from the table's folder."""
    try:
        table = project.table_in(path)
        _check_table(table)
    except SettingsError as error:
        raise SettingsError(f"{path}: in [tool.stridewise], {error}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"cannot read {path}: {error}") from None
    return {
        key.replace("-", "_"): path.parent / value if isinstance(value, str) else value
        for key, value in table.items()
    }


def _read_baseline(name: str | Path, flag_prefix: str) -> list[Identity]:
    try:
        return baseline.read(Path(name))
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        advice = f"{flag_prefix}write-baseline FILE writes one"
        raise SettingsError(f"cannot use the baseline {str(name)!r}: {why}; {advice}") from None


def _output(name: str | Path) -> Path:
    try:
        return output_file(str(name))
    except (argparse.ArgumentTypeError, ValueError) as error:
        raise SettingsError(str(error)) from None


def _pattern(glob: str) -> re.Pattern[str]:
    if glob.startswith("!"):  # The files that it is meant to keep would be ignored all the same.
        raise SettingsError(f"cannot read the glob {glob!r}: '!' is not supported")
    try:
        return project.glob_pattern(glob)
    except re.error as error:
        raise SettingsError(f"cannot read the glob {glob!r}: {error.msg}") from None


def resolve(
    flags: Mapping[str, Any],
    program: str | os.PathLike[str] | None,
    flag_prefix: str = "--",
    forms: Iterable[str] = FORMS,
) -> Settings:
    """`flags` has some of FLAGS, with None for one that was not given. The project is that of
    `program`, and `forms` are those that the caller writes. Every file is checked now, since the
    run may take an hour. Raises SettingsError."""
    home = project.of(program)
    values = {name: flags[name] for name in FLAGS if flags.get(name) is not None}
    if home.settings_file and not values.get("no_config"):
        values = _read_table(home.settings_file) | values
    _check_kinds(values.get("ignore", ()))
    to_write = values.get("write_baseline")
    to_read = None if to_write or values.get("no_baseline") else values.get("baseline")
    return Settings(
        project=home,
        strict=values.get("strict", "baseline" in values),
        ignore=values.get("ignore", []),
        ignore_paths=[_pattern(glob) for glob in values.get("ignore_paths", ())],
        own=values.get("own", []),
        check_indices=values.get("check_indices", False),
        keep_compiled=values.get("keep_compiled", False),
        files={form: _output(values[form]) for form in forms if form in values},
        known=[] if to_read is None else _read_baseline(to_read, flag_prefix),
        write_baseline=None if to_write is None else _output(to_write),
    )
