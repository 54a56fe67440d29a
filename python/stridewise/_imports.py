"""Acting when the program imports a library that must never be imported on its behalf."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class AfterImport:
    """Lets the usual finders find a module, and calls `action` once that has loaded."""

    def __init__(self, name: str, action: Callable[[], object]) -> None:
        self._name, self._action = name, action

    def start(self) -> None:
        """Act at once if the module is loaded, and otherwise wait for it."""
        if sys.modules.get(self._name):
            self._action()
        elif self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def cancel(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if hasattr(loader, "__dict__") and not isinstance(loader, type):
            self._act_after(loader)
        return spec

    def _act_after(self, loader: Any) -> None:
        """Another of these may be waiting for the same module, and have been here first."""
        load = loader.exec_module

        def load_and_act(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            load(module)
            if self in sys.meta_path and module.__name__ == self._name:
                self._action()

        loader.exec_module = load_and_act
