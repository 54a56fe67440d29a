"""Conversions whose result the program drops, as if `x.to(device)` or `x.float()` changed `x`.

Such a line is harmless until a call fails on the dtype or the device that it was meant to change.
"""

import dis
import weakref
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._diagnosis import claims, findings, operands
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json, position_of
from stridewise._diagnosis.sites import Position, Site
from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded
from stridewise._frameworks.pytorch.calls import Call

_PROPERTIES = {"dtype-mismatch": Property.DTYPE, "device-mismatch": Property.DEVICE}


class _Dropped(NamedTuple):
    place: Json
    origins: dict[str, Position]
    """For each kind of failure that it was meant to avoid, where the tensor got that property."""


# The first conversion that each site dropped, for as long as the session lives.
_dropped: weakref.WeakKeyDictionary[Any, dict[Site, _Dropped]] = weakref.WeakKeyDictionary()


def _is_statement(site: Site) -> bool:
    """Whether the instruction after the site's call discards the result."""
    code, offset = site.code.co_code, site.offset + 2
    while offset < len(code) and code[offset] == dis.opmap["CACHE"]:
        offset += 2
    return not site.is_indirect and offset < len(code) and code[offset] == dis.opmap["POP_TOP"]


def _kinds_avoided(call: Call) -> list[str]:
    name, options = call.operation.name, (*call.args[1:], *call.kwargs.values())
    if name != "to":
        return ["device-mismatch" if name in ("cpu", "cuda") else "dtype-mismatch"]
    sorts = {"dtype-mismatch": (torch.dtype,), "device-mismatch": (str, torch.device)}
    return [kind for kind, sort in sorts.items() if any(isinstance(x, sort) for x in options)]


def _remember(call: Call) -> None:
    known = _dropped.setdefault(sessions[-1], {})
    if call.site in known or not call.inputs:
        return
    origins = {}
    for kind in _kinds_avoided(call):
        claim = Claim(call.inputs[0], _PROPERTIES[kind], "")
        origins[kind] = position_of(
            claims.explain("", kind, "", [claim], blames_first=True)["cause"]
        )
    known[call.site] = _Dropped(findings.place_of(call.site, call.operation.name), origins)


def note(call: Call) -> None:
    """Runs before a conversion, and remembers one that is a statement by itself."""
    if _is_statement(call.site):
        with guarded:
            _core._record_at(*call.site)
            _remember(call)


def amended(finding: Json) -> Json:
    """The finding, with the blame on a dropped conversion of what it blames, if there was one."""
    for place, origins in _dropped.get(sessions[-1], {}).values() if finding["since"] else ():
        if origins.get(finding["kind"]) == position_of(finding["cause"]):
            since = "made a copy, which the program drops: it does not change the tensor itself"
            fix = findings.fix(f"x = x.{place['code']}", "keeps the copy", same_values=True)
            fixes = [fix][: len(finding["fixes"])]
            return operands.with_cause(finding, place, since) | {"fixes": fixes}
    return finding
