#!python
"""Starts the program of a self-contained wheel, which lies in the package, beside its libraries."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("stridewise")
folder = os.path.dirname(package.origin) if package and package.origin else "stridewise"
program = os.path.join(folder, "bin", "stridewise")
if not os.path.exists(program):
    sys.exit(f"stridewise: {program} is missing: install the wheel again, or check PYTHONPATH")

# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(program, sys.argv)
