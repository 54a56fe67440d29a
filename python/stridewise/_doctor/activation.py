"""The open sessions, and switching the recorder on while there are any and PyTorch is imported.

PyTorch is never imported for the program, which may have to set environment variables first.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from stridewise._doctor.faults import contained
from stridewise._imports import AfterImport

if TYPE_CHECKING:
    from stridewise._doctor.session import Session

sessions: list[Session] = []


def _recorder() -> Any:
    return sys.modules.get("stridewise._doctor.recorder")


def _start_recorder() -> None:
    with contained:
        from stridewise._doctor import recorder

        recorder.start()


_after_torch = AfterImport("torch", _start_recorder)


def add(session: Session) -> None:
    sessions.append(session)
    _after_torch.start()


def conclude() -> None:
    if _recorder():
        with contained:
            _recorder().conclude()


def remove(session: Session) -> None:
    sessions.remove(session)
    if not sessions:
        _after_torch.cancel()
    if not sessions and _recorder():
        with contained:
            _recorder().stop()
