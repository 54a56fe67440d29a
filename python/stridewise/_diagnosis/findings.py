"""Findings, as dicts with the keys of the engine's JSON."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stridewise._diagnosis.sites import Position, Site, called, unspelt
from stridewise.errors import StridewiseError

Json = dict[str, Any]
Attempts = Iterator[Json | None]
"""The outcomes of a rule's checks, in order. None is made after one has given a finding."""

_KINDS_BY_WORDS = {
    "out-of-memory": r"can't allocate memory|out of memory|unable to allocate",
    "not-resizable": r"not resizable",
    "broadcast-mismatch": r"broadcast|must match the size of tensor|expanded size",
    "size-mismatch": r"shape|size|dimension|\b\d-?D\b|channels|features|of samples|same length",
}


def new(
    kind: str,
    message: str,
    because: str,
    site: Json,
    *,
    cause: Json | None = None,
    since: str = "",
    fixes: Sequence[Json] = (),
) -> Json:
    """An error that the engine did not find. `site` and `cause` are made by `place`."""
    texts = {"kind": kind, "severity": "error", "message": message, "because": because}
    blame = {"since": since, "site": site, "cause": cause or site}
    return texts | blame | {"fixes": list(fixes), "count": 1}


def place(position: Position, code: str = "", module: str = "") -> Json:
    """A line of the program, and the call that it makes, such as "resize(224)"."""
    file, line = position
    op = code.partition("(")[0]
    return {"op": op, "code": code, "file": file, "line": line, "module": module}


Key = tuple[str, int, str]
"""A finding's file, line and kind, by which a report counts it."""


def position_of(place: Json) -> Position:
    return unspelt(place["file"]), place["line"]


def key_of(finding: Json) -> Key:
    return *position_of(finding["site"]), finding["kind"]


def place_of(site: Site, op: str = "") -> Json:
    """The place of a call whose arguments are not known."""
    spelt = place(site.position, f"{op}(...)" if op else "", site.module)
    return spelt | {"code": called(site) or spelt["code"]}


def fix(code: str, effect: str, *, same_values: bool) -> Json:
    return {"code": code, "effect": effect, "bytes_copied": 0, "same_values": same_values}


def raised_by(attempt: Callable[[], object]) -> Json | None:
    """The finding of the error that `attempt` raises, unless the call itself was not understood."""
    try:
        attempt()
    except StridewiseError as error:
        return None if isinstance(error, TypeError) else error.finding
    return None


def text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def kind_by_words(text: str) -> str | None:
    """What another library's message is about, if that is shapes or memory."""
    return next((k for k, words in _KINDS_BY_WORDS.items() if re.search(words, text, re.I)), None)
