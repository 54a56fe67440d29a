"""Explaining errors that came from no watched call, from their text and their traceback."""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Callable

from stridewise import _core
from stridewise._doctor import findings, sites
from stridewise._doctor.faults import contained
from stridewise._doctor.merging import Json

_Maker = Callable[..., object]

# NumPy's messages, and the same operation on meta tensors of the shapes that they name.
_NUMPY: list[tuple[str, _Maker]] = [
    (r"could not be broadcast together with shapes (\(.*?\)) (\(.*?\))", lambda a, b: a + b),
    (r"broadcast input array from shape (\(.*?\)) into shape (\(.*?\))", lambda a, b: b.copy_(a)),
    (r"shapes (\(.*?\)) and (\(.*?\)) not aligned", lambda a, b: a @ b),
]
_NUMPY_KINDS = {
    r"cannot reshape array of size": "element-count",
    r"non-broadcastable output operand|(could not|cannot) be broadcast": "broadcast-mismatch",
    r"mismatch in its core dimension|all the input array|all input arrays must have the same shape"
    r"|inhomogeneous shape|boolean index did not match": "size-mismatch",
    r"Unable to allocate .* for an array": "out-of-memory",
}


def _meta(shape: str) -> _core.Tensor:
    return _core.empty([int(size) for size in re.findall(r"\d+", shape)], device="meta")


def _in_numpy_terms(finding: Json) -> list[Json]:
    fixes = []
    for fix in finding["fixes"]:
        if match := re.search(r"(\w+)\.unsqueeze\((\d+)\)", fix["code"]):
            fixes.append(fix | {"code": "np.expand_dims({}, {})".format(*match.groups())})
        elif match := re.search(r"\w+\.m?T\b", fix["code"]):
            fixes.append(fix | {"code": match[0]})
    return fixes


def _of_numpy(site: sites.Site, text: str) -> Json | None:
    """NumPy's arrays have no history, so only the failing line is known."""
    for pattern, operation in _NUMPY:
        if match := re.search(pattern, text):
            operands = map(_meta, match.groups())
            if finding := findings.verdict(lambda: operation(*operands)):  # noqa: B023
                words = finding["kind"], f"NumPy {finding['message']}", finding["because"]
                return findings.in_words(site, "", *words) | {"fixes": _in_numpy_terms(finding)}
    kind = next((kind for words, kind in _NUMPY_KINDS.items() if re.search(words, text)), None)
    return findings.in_words(site, "", kind, f"NumPy: {text}", "") if kind else None


def site_of(error: BaseException) -> sites.Site | None:
    """A traceback's frames have run on since, so their offsets are read from the traceback."""
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    if not entries:
        return None
    code, offset, module, is_indirect = sites.find(entries[-1].tb_frame)
    offset = next((e.tb_lasti for e in reversed(entries) if e.tb_frame.f_code is code), offset)
    return code, offset, module, is_indirect


def explain(error: BaseException) -> Json | None:
    with contained:
        if not (site := site_of(error)):
            return None
        _core._record_at(*site)
        text = str(error).partition("\n")[0]
        if "stride in the given numpy array is negative" in text:
            return findings.negative_stride(site, "from_numpy")
        if "stridewise._doctor.recorder" in sys.modules:
            from stridewise._doctor import module_checks

            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            if finding := module_checks.explain(frames, site, text):
                return finding
        if isinstance(error, (ValueError, IndexError, MemoryError)):
            return _of_numpy(site, text)
    return None
