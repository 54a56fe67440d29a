#!/bin/sh
# Prints the first Python, 3.11 or later, that can make a virtual environment and build an
# extension. If PYTHON is set, only that one is tried.
for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
    "$python" 2>/dev/null <<'END' && exit 0
import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 11)
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
print(sys.executable)
END
done
echo "No Python 3.11 or later with venv and its C headers was found. Set PYTHON to one." >&2
exit 1
