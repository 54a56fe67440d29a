"""Explaining from their text the errors that no tap saw, as in a library's code."""

import re
from collections.abc import Callable

from stridewise import _core
from stridewise._diagnosis import findings
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sites import Site

# NumPy's messages, and the same operation on meta tensors of the shapes that they name.
_REPLAYS: list[tuple[str, Callable[..., object]]] = [
    (r"could not be broadcast together with shapes (\(.*?\)) (\(.*?\))", lambda a, b: a + b),
    (r"broadcast input array from shape (\(.*?\)) into shape (\(.*?\))", lambda a, b: b.copy_(a)),
    (r"shapes (\(.*?\)) and (\(.*?\)) not aligned", lambda a, b: a @ b),
]
_KINDS = {
    r"cannot reshape array of size": "element-count",
    r"non-broadcastable output operand|(could not|cannot) be broadcast": "broadcast-mismatch",
    r"mismatch in its core dimension|all the input array|all input arrays must have the same shape"
    r"|inhomogeneous shape|boolean index did not match": "size-mismatch",
    r"Unable to allocate .* for an array": "out-of-memory",
}


def _meta(shape: str) -> _core.Tensor:
    return _core.empty([int(size) for size in re.findall(r"\d+", shape)], device="meta")


def explain(error: BaseException, site: Site) -> Json | None:
    if not isinstance(error, (ValueError, IndexError, MemoryError)):
        return None
    text, place = str(error).partition("\n")[0], findings.place_of(site)
    for pattern, operation in _REPLAYS:
        if match := re.search(pattern, text):
            operands = map(_meta, match.groups())
            if finding := findings.raised_by(lambda: operation(*operands)):  # noqa: B023
                words = finding["kind"], f"NumPy {finding['message']}", finding["because"]
                return findings.new(*words, place, fixes=finding["fixes"])
    kind = next((kind for words, kind in _KINDS.items() if re.search(words, text)), None)
    return findings.new(kind, f"NumPy: {text}", "", place) if kind else None
