"""Telling the engine which framework's words and code to use, while an adapter reports to it."""

import functools
import sys
from types import ModuleType

from stridewise import _core

# These are the values of sw_dialect, by the names of the adapters. Any other has PyTorch's.
_DIALECTS = {"numpy": 1, "jax": 2, "tensorflow": 3, "keras": 4}
_BACKENDS = "jax", "tensorflow"


@functools.lru_cache(maxsize=64)
def _dialect_of(module: str, *_program: object) -> int:
    """A program that names Keras and not its backend has reached that through keras.ops. The
    other arguments change when the program may have imported more."""
    adapter = module.removeprefix("stridewise._frameworks.").partition(".")[0]
    modules = [each for each in list(_main_scope().values()) if type(each) is ModuleType]
    named = {str(vars(each).get("__name__")).partition(".")[0] for each in modules}
    is_keras = adapter in _BACKENDS and adapter not in named and "keras" in named
    return _DIALECTS.get("keras" if is_keras else adapter, 0)


def _main_scope() -> dict[str, object]:
    return getattr(sys.modules.get("__main__"), "__dict__", {})


class Speaking:
    """Within `with Speaking(name):`, sites are in the dialect of the adapter that has the module of
    that name."""

    def __init__(self, module: str) -> None:
        scope = _main_scope()
        self.dialect = _dialect_of(module, str(scope.get("__file__")), len(scope))

    def __enter__(self) -> None:
        self.outer = _core._speak(self.dialect)

    def __exit__(self, *_: object) -> None:
        _core._speak(self.outer)
