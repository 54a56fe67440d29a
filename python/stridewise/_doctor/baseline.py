"""A file that lists the findings which a project has accepted, so that only new ones fail."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from stridewise._doctor.identity import Identity

_FORMAT, _VERSION = "stridewise-baseline", 1
_Key = TypeVar("_Key")


def text_of(entries: Iterable[Identity]) -> str:
    """The same findings give the same bytes, in whatever order they were met."""
    findings = [entry._asdict() for entry in sorted(entries)]
    content = {"format": _FORMAT, "version": _VERSION, "findings": findings}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def _entry(number: int, item: Any) -> Identity:
    for key in Identity._fields:
        if not isinstance(item, dict) or not isinstance(item.get(key), str):
            raise ValueError(f'its finding number {number} has no string called "{key}"')
    return Identity(*(item[key] for key in Identity._fields))


def read(path: Path) -> list[Identity]:
    """Raises OSError, or a ValueError that says what is wrong with the file."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise ValueError(f'it is not a baseline, which has "format": "{_FORMAT}"')
    if content.get("version") != _VERSION:
        version = json.dumps(content.get("version"))
        raise ValueError(f"it has version {version}, and this Stridewise reads version {_VERSION}")
    if not isinstance(content.get("findings"), list):
        raise ValueError('it has no list called "findings"')
    return [_entry(number, item) for number, item in enumerate(content["findings"], 1)]


def known_among(found: Mapping[_Key, Identity], entries: Iterable[Identity]) -> set[_Key]:
    """Each entry excuses one finding, so a faulty line that is pasted again is new.

    A finding takes an entry of its own function if there is one. The entries that are left then
    serve any function of their file, since code moves and functions are renamed.
    """
    unused = Counter(entry.unformatted() for entry in entries)
    known, unmatched = set(), {}
    for key, identity in found.items():
        if unused[identity.unformatted()] > 0:
            unused[identity.unformatted()] -= 1
            known.add(key)
        else:
            unmatched[key] = identity.unformatted()._replace(function="")
    unused = Counter(entry._replace(function="") for entry in unused.elements())
    for key, identity in unmatched.items():
        if unused[identity] > 0:
            unused[identity] -= 1
            known.add(key)
    return known
