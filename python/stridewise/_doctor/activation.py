"""The open sessions, and switching the recorder on while there are any and PyTorch is imported.

PyTorch is never imported for the program, which may have to set environment variables first.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from stridewise._doctor.faults import contained

if TYPE_CHECKING:
    from stridewise._doctor.session import Session

sessions: list[Session] = []


class _ImportWatcher:
    """Lets the usual finders find torch, and starts the recorder once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch":
            return None
        place = sys.meta_path.index(self)
        del sys.meta_path[place]
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(place, self)
        loader: Any = spec and spec.loader
        if hasattr(loader, "__dict__") and not isinstance(loader, type):

            def load_and_record(module: ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                if sessions and module.__name__ == name:
                    _start_recorder()

            loader.exec_module = load_and_record
        return spec


_watcher = _ImportWatcher()


def _recorder() -> Any:
    return sys.modules.get("stridewise._doctor.recorder")


def _start_recorder() -> None:
    with contained:
        from stridewise._doctor import recorder

        recorder.start()


def add(session: Session) -> None:
    sessions.append(session)
    if sys.modules.get("torch"):
        _start_recorder()
    elif _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def conclude() -> None:
    if _recorder():
        with contained:
            _recorder().conclude()


def remove(session: Session) -> None:
    sessions.remove(session)
    if not sessions and _watcher in sys.meta_path:
        sys.meta_path.remove(_watcher)
    if not sessions and _recorder():
        with contained:
            _recorder().stop()
