"""Merging the JSON reports of several watches into one."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterable, Sequence
from typing import Any

from stridewise import _core

Json = dict[str, Any]

_FIRST_FOLDER = os.path.join(os.getcwd(), "")
_SEVERITIES = ["error", "warning", "note"]
_NO_LAYOUT = {"shape": [], "strides": [], "offset": 0}


def _text(text: str) -> str:
    return text.replace("\0", " ").encode(errors="replace").decode()


def _shortened(text: str, folder: str) -> str:
    return text.replace(f"\n{folder}", "\n") if folder else text


def _place(place: Json, folder: str) -> tuple[object, ...]:
    """Python knows the lines of notebook cells too, which are in no file."""
    file, line = place["file"], place["line"]
    source = place.get("source") or linecache.getline(file, line).strip()[:1000]
    texts = place["op"], place["code"], file.removeprefix(folder), place.get("module", ""), source
    op, code, file, module, source = map(_text, texts)
    return op, code, file, line, module, source


def _finding(finding: Json, folder: str) -> tuple[object, ...]:
    fixes = [
        (f["code"], f["effect"], f["bytes_copied"], f["same_values"]) for f in finding["fixes"]
    ]
    layout = finding.get("layout", _NO_LAYOUT)
    return (
        finding["kind"],
        _SEVERITIES.index(finding["severity"]),
        *(_text(_shortened(finding[key], folder)) for key in ("message", "because", "since")),
        _place(finding["site"], folder),
        _place(finding["cause"], folder),
        tuple(fixes),
        finding["count"],
        finding.get("history", ""),
        *(layout[key] for key in ("shape", "strides", "offset")),
    )


def render(reports: Iterable[Json], ignored: Sequence[str], form: str) -> str:
    """`form` is "text", "color", "json", "html", or "error" for the text of an exception.

    People are shown paths from where they are.
    """
    findings, copies, memory = [], [], []
    folder = "" if form == "json" else _FIRST_FOLDER
    for report in reports:
        findings += [_finding(finding, folder) for finding in report["findings"]]
        for line in report["copies"]:
            copies.append(
                (
                    _place(line["site"], folder),
                    line["calls"],
                    line["bytes"],
                    line["reason"],
                    line["hidden"],
                )
            )
        for use in report["memory"]:
            memory.append((_text(use["process"]), use["seconds_per_sample"], use["samples"]))
    findings.sort(key=lambda finding: finding[1] != 0)  # errors first
    return _core._render(findings, copies, memory, ignored, form)
