"""Strided tensors that behave as PyTorch's do, and say why when a view or a shape fails.

import stridewise as torch

PYTEST_DONT_REWRITE: pytest would otherwise warn if it starts after this package is imported.
"""

import sys as _sys

# Such a Python would load the extension, although its objects have another layout.
if "t" in _sys.abiflags:
    raise ImportError("stridewise cannot be imported in free-threaded Python: use an ordinary one")

from stridewise import cuda as cuda
from stridewise import errors as errors
from stridewise._core import *
from stridewise._core import __version__ as __version__
from stridewise._explain import Explanation as Explanation
from stridewise._explain import Outcome as Outcome
from stridewise._explain import explain as explain
from stridewise._explain import why as why
from stridewise._imports import AfterImport as _AfterImport
from stridewise._limits import finfo as finfo
from stridewise._limits import iinfo as iinfo
from stridewise._placeholder import Placeholder as Placeholder
from stridewise._shorthands import *
from stridewise._watch import Report as Report
from stridewise._watch import no_copies as no_copies
from stridewise._watch import watch as watch
from stridewise.errors import OutOfMemoryError as OutOfMemoryError
from stridewise.errors import StridewiseError as StridewiseError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stridewise import data as data
    from stridewise import nn as nn
    from stridewise.check import summary as summary
else:

    def __getattr__(name: str) -> object:
        """Import the larger parts on first use, which keeps `import stridewise` quick."""
        if name not in ("nn", "data", "summary"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = f"{__name__}.{'check' if name == 'summary' else name}"
        __import__(home)
        return _sys.modules[home].summary if name == "summary" else _sys.modules[home]


del TYPE_CHECKING


def load_ipython_extension(shell: object) -> None:
    """Watch every cell from now on. IPython calls this for `%load_ext stridewise`."""
    from stridewise import _notebook

    _notebook.load(shell)


def unload_ipython_extension(shell: object) -> None:
    """Undo all of that. IPython calls this for `%unload_ext stridewise`."""
    from stridewise import _notebook

    _notebook.unload(shell)


def _join_einops() -> None:
    """A program may have a module of its own with that name."""
    if hasattr(_sys.modules.get("einops._backends"), "AbstractBackend"):
        __import__("stridewise._einops")


_AfterImport("einops", _join_einops).start()
