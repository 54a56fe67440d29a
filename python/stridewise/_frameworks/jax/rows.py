"""Giving histories to the rows that a loop or an unpacking takes, which no tap sees made."""

from types import FrameType
from typing import Any

import jax

from stridewise._diagnosis import sites
from stridewise._frameworks.hooks import Hook
from stridewise._frameworks.jax import arguments, shadows, transforms

_MOST_FRAMES = 5


def _note(frame: FrameType, rows: Any) -> None:
    """A long array is unstacked in chunks, which a generator with the whole array gives."""
    whole, users = shadows.known(frame.f_locals["x"]), frame
    for users, _ in zip(sites.outwards(frame), range(_MOST_FRAMES), strict=False):
        if sites.is_users(users):
            break
        chunks = users.f_locals.get(".0") if whole is None else None
        if source := getattr(chunks, "gi_frame", None):
            whole = shadows.known(source.f_locals.get("x"))
    if rows and sites.is_users(users):
        site = transforms.site_of(users)
        if arguments.follow([frame.f_locals["x"]], site):
            whole = shadows.known(frame.f_locals["x"])
        row = transforms.entry_of(whole, frame.f_locals["axis"], site, "iteration")
        for each in rows if row is not None and row.shape == shadows.shape_of(rows[0]) else ():
            shadows.file(each, row)


HOOKS = [Hook(jax.lax.unstack, end=_note)] if hasattr(jax.lax, "unstack") else []
