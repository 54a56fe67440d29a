"""Findings and reports as text, as exceptions and as files. The engine does the formatting."""

import argparse
import contextlib
import json
import linecache
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._diagnosis.findings import Json
from stridewise.errors import StridewiseError

_LONGEST_SOURCE = 1000
NO_MEMORY = {"process": "", "seconds_per_sample": 1, "samples": [0]}
"""This entry of "memory" makes a report that of a watch, and adds nothing to it."""


def _for_engine(text: str) -> str:
    """The engine takes strings of UTF-8 that hold no NUL."""
    return sites.spelt(text).replace("\0", " ")


def _source(file: str, line: int) -> str:
    """Python knows the lines of notebook cells too. The program may have changed folder."""
    for name in file, os.path.join(sites.FIRST_FOLDER, file):
        with contextlib.suppress(ValueError):  # No file has such a name.
            if file and (source := linecache.getline(name, line)):
                return source.strip()[:_LONGEST_SOURCE]
    return ""


def _shortened(file: str, folder: str) -> str:
    """The engine knows a cell by the whole of its file's name."""
    return file if _core._is_cell(_for_engine(file)) else file.removeprefix(folder)


def position(file: str, line: int) -> str:
    """A position as reports write it: "train.py:12", or "In [7], line 2" in a notebook."""
    return str(_core._position_text(_for_engine(_shortened(file, sites.FIRST_FOLDER)), line))


def _place(place: Json, folder: str) -> Json:
    file = sites.unspelt(place["file"])
    source = place.get("source") or _source(file, place["line"])
    return {"module": ""} | place | {"file": _shortened(file, folder), "source": source}


def _prepared(value: Any, folder: str) -> Any:
    """A part of a report as the engine takes it. Each place in it gets its source."""
    if isinstance(value, list):
        return [_prepared(item, folder) for item in value]
    if isinstance(value, dict):
        value = _place(value, folder) if "file" in value and "line" in value else value
        return {key: _prepared(item, folder) for key, item in value.items()}
    return _for_engine(value) if isinstance(value, str) else value


def _finding(finding: Json, folder: str) -> Json:
    return finding | {"because": sites.unspelt(finding["because"]).replace(f"\n{folder}", "\n")}


def render(reports: Iterable[Json], form: str, ignored: Sequence[str] = ()) -> str:
    """Merges the JSON reports of several watches, with errors first.

    `form` is "text", "color", "json", "html", or "error" for the text of an exception. All forms
    but JSON give paths from the folder in which the program started.
    """
    folder = "" if form == "json" else sites.FIRST_FOLDER
    reports = list(reports)

    def merged(key: str) -> list[Any]:
        return [item for report in reports for item in report.get(key, ())]

    findings = sorted(merged("findings"), key=lambda finding: finding["severity"] != "error")
    parts = {
        "findings": [_finding(finding, folder) for finding in findings],
        **{key: merged(key) for key in ("copies", "memory", "failures", "unwatched")},
        **{key: sum(report.get(key, 0) for report in reports) for key in ("ignored", "known")},
        "ran_eagerly": any(report.get("ran_eagerly") for report in reports),
    }
    return _core._render(_prepared(parts, folder), ignored, form)


def render_listed(findings: Iterable[Json], form: str, ignored: Sequence[str] = ()) -> str:
    """Findings as a watch's text lists them, with kinds and counts, but without its last line."""
    text = render([{"findings": list(findings), "memory": [NO_MEMORY]}], form, ignored)
    return text.removesuffix("\n").rpartition("\n")[0]


def render_finding(finding: Json, form: str) -> str:
    return render([{"findings": [finding]}], form)


def as_error(finding: Json, kind: type[StridewiseError]) -> StridewiseError:
    text = render_finding(finding, "error").removeprefix("error: ").rstrip("\n")
    error = kind(text or finding["message"])  # a comment may have silenced the finding
    error._json = json.dumps(finding)
    return error


def form_for(stream: TextIO) -> str:
    return "color" if stream.isatty() and not os.environ.get("NO_COLOR") else "text"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def output_file(name: str) -> Path:
    """The type of an option that names a report's file. The file is checked before the run, which
    may take an hour, and its path is made absolute, since the program may change folder."""
    try:
        path = Path(name).absolute()
        obstacle = _obstacle_to_writing(path)
    except OSError as error:
        obstacle = str(error.strerror)
    if obstacle:
        raise argparse.ArgumentTypeError(f"cannot write {name!r}: {obstacle}")
    return path


def _obstacle_to_writing(path: Path) -> str:
    if path.is_dir():
        return "it is a folder"
    # A descriptor is written as it was opened, whoever owns its file.
    if str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return "" if path.exists() else "that descriptor is not open"
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        return f"the folder {folder!r} does not exist"
    return "" if os.access(path if path.exists() else folder, os.W_OK) else "permission denied"


def write_atomically(name: str | os.PathLike[str], text: str) -> None:
    """Writes text in the way that tensors are saved, or raises OSError."""
    _core._write_file(os.fspath(name), text.encode(errors="backslashreplace"))
