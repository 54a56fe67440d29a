"""Layers as functions, under the names and signatures of torch.nn.functional.

They are written in C, and functional.pyi lists them.
"""

import sys as _sys

from stridewise import _core

_core._add_functional(_sys.modules[__name__])
