"""Watching while a model and its dataset are made, so that their sizes have histories."""

import contextlib
from collections.abc import Iterator

from stridewise._diagnosis.findings import Json
from stridewise._doctor import loading
from stridewise._doctor.session import Session

_sessions: list[Session] = []


@contextlib.contextmanager
def recording(is_wanted: bool, with_taps: bool = False) -> Iterator[None]:
    """`with_taps` is for the files that are loaded meanwhile, whose arrays are then followed."""
    if not is_wanted:
        yield
        return
    session = Session()
    session.start()
    _sessions.append(session)
    if with_taps:
        loading.start()
    try:
        yield
    finally:
        _sessions.remove(session)
        session.stop(None)


def is_open() -> bool:
    return bool(_sessions)


def findings() -> list[Json]:
    return [each for session in _sessions[-1:] for each in session.data()["findings"]]


def explain(error: BaseException) -> Json | None:
    """The finding of a rule. An error that none explains is left to speak for itself."""
    is_explained = bool(_sessions) and _sessions[-1].explain(error) is not None
    return _sessions[-1].diagnose(error) if is_explained else None
