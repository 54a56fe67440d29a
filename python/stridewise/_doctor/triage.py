"""Leaving out the findings that a project has asked not to hear of.

An error explains a failure, so no path and no baseline leaves one out.
"""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from stridewise._diagnosis import rendering
from stridewise._diagnosis.findings import Json, Key, key_of
from stridewise._doctor import baseline, identity, project
from stridewise._doctor.identity import Identity
from stridewise._doctor.settings import Settings


def merged_findings(reports: Iterable[Json], ignored: Sequence[str]) -> list[Json]:
    """The findings that a report of all these would list."""
    parts = [{"findings": report.get("findings", [])} for report in reports]
    merged: list[Json] = json.loads(rendering.render(parts, "json", ignored))["findings"]
    return merged


def _is_on_ignored_path(finding: Json, settings: Settings) -> bool:
    """Where its cause lies does not count: a line that misuses a tensor from an ignored file is
    still at fault. Nor does a file outside the project match, whatever its folders are called."""
    path = project.relative(finding["site"]["file"], settings.project.root)
    is_inside = bool(path) and not os.path.isabs(path)
    return is_inside and any(pattern.fullmatch(path) for pattern in settings.ignore_paths)


def _identities(found: Iterable[Json], root: Path) -> dict[Key, Identity]:
    return {key_of(finding): identity.of(finding, root) for finding in sorted(found, key=key_of)}


def _divide(reports: list[Json], settings: Settings) -> tuple[dict[Key, Identity], set[Key]]:
    """The warnings and notes that a baseline could list, and those on ignored paths."""
    found = [f for f in merged_findings(reports, settings.ignore) if f["severity"] != "error"]
    kept = [finding for finding in found if not _is_on_ignored_path(finding, settings)]
    identities = _identities(kept, settings.project.root)
    return identities, set(map(key_of, found)) - identities.keys()


def new_baseline(reports: list[Json], settings: Settings) -> list[Identity]:
    return list(_divide(reports, settings)[0].values())


def apply(reports: list[Json], settings: Settings) -> list[Json]:
    """The reports without those findings, and one more that counts them."""
    if not (settings.ignore_paths or settings.known):
        return reports
    identities, ignored = _divide(reports, settings)
    known = baseline.known_among(identities, settings.known)
    left_out = ignored | known

    def stays(finding: Json) -> bool:
        return finding["severity"] == "error" or key_of(finding) not in left_out

    remaining = [each | {"findings": list(filter(stays, each["findings"]))} for each in reports]
    return [*remaining, {"ignored": len(ignored), "known": len(known)}]
