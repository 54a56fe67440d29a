"""What code scanning needs of a report beyond its findings. The engine writes the SARIF."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stridewise._diagnosis import rendering
from stridewise._diagnosis.findings import Json
from stridewise._doctor import identity, project

_DIGITS = 32


def _with_paths_from(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_with_paths_from(folder, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "file" in value and "line" in value:
        return value | {"file": project.relative(value["file"], folder)}
    return {key: _with_paths_from(folder, item) for key, item in value.items()}


def _add_fingerprints(findings: list[Json], root: Path) -> None:
    """An alert keeps its fingerprint when its line moves. Lines that read alike are numbered."""
    seen: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda each: (each["site"]["line"], each["cause"]["line"])):
        text = json.dumps(identity.of(finding, root).unformatted())
        digest = hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]
        seen[digest] += 1
        finding["fingerprint"] = f"{digest}:{seen[digest]}"


def render(reports: list[Json], home: project.Project, ignored: Sequence[str] = ()) -> str:
    """Merges the reports into a SARIF log, whose paths start from the project's repository."""
    report = json.loads(rendering.render(reports, "json", ignored))
    _add_fingerprints(report["findings"], home.root)
    report["findings"] = _with_paths_from(home.repository, report["findings"])
    return rendering.render([report], "sarif")
