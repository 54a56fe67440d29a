#!python
"""Starts the program of a self-contained wheel, which lies in the package, beside its libraries."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("stridewise")
if package is None or package.origin is None:
    sys.exit("stridewise: the Python package of that name is not on this interpreter's path")

# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "stridewise"), sys.argv)
