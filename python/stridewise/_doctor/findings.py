"""Making the finding for an error, from the engine's verdict on the same shapes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from stridewise import _core
from stridewise._doctor import merging
from stridewise._doctor.merging import Json
from stridewise._doctor.sites import Site, position
from stridewise.errors import StridewiseError

Claim = tuple[_core.Tensor, int | None, str]
"""A shadow, one of its dims or None for its rank, and what to call it."""


def verdict(attempt: Callable[[], object]) -> Json | None:
    """The finding of the error that `attempt` raises, unless the call itself was not understood."""
    try:
        attempt()
    except StridewiseError as error:
        return None if isinstance(error, TypeError) else error.finding
    return None


def disagreement(
    spelling: str, message: str, blamed: Claim, other: Claim, kind: str = "size-mismatch"
) -> Json | None:
    finding = verdict(lambda: _core._check_sizes(spelling, kind, message, blamed, other))
    return finding if finding and finding["kind"] == kind else None


def shapes_disagree(
    spelling: str, message: str, blamed: tuple[_core.Tensor, str], other: tuple[_core.Tensor, str]
) -> Json | None:
    """The first difference between two shapes that should be the same."""
    for dim in (None, *range(blamed[0].dim())):
        claims = (blamed[0], dim, blamed[1]), (other[0], dim, other[1])
        if finding := disagreement(spelling, message, *claims):
            return finding
    return None


def in_words(site: Site, op: str, kind: str, message: str, because: str) -> Json:
    """A finding that has no tensor to follow back."""
    file, line = position(site)
    place = {"op": op, "code": f"{op}(...)" if op else "", "file": file, "line": line}
    place["module"] = site[2]
    finding = {"kind": kind, "severity": "error", "message": message, "because": because}
    return finding | {"since": "", "site": place, "cause": place, "fixes": [], "count": 1}


def as_error(finding: Json, kind: type[StridewiseError]) -> StridewiseError:
    text = merging.render([{"findings": [finding], "copies": [], "memory": []}], [], "error")
    error = kind(text.removeprefix("error: ").rstrip("\n") or finding["message"])
    error._json = json.dumps(finding)
    return error


def negative_stride(site: Site, op: str, strides: object = None) -> Json:
    message = "PyTorch cannot take a NumPy array with a negative stride"
    because = f"its strides in bytes are {strides}: " * bool(strides)
    finding = in_words(
        site, op, "negative-stride", message, because + "[::-1] or flip reversed a dim"
    )
    effect = "copies the array, and puts its elements in order"
    finding["fixes"] = [
        {"code": "array.copy()", "effect": effect, "bytes_copied": 0, "same_values": True}
    ]
    return finding


def kind_by_words(text: str) -> str | None:
    """What another library's message is about, if that is shapes or memory."""
    patterns = {
        "out-of-memory": r"can't allocate memory|out of memory|unable to allocate",
        "not-resizable": r"not resizable",
        "broadcast-mismatch": r"broadcast|must match the size of tensor|expanded size",
        "size-mismatch": r"shape|size|dimension|\b\d-?D\b|channels|features",
    }
    return next((kind for kind, words in patterns.items() if re.search(words, text, re.I)), None)
