#!/bin/sh
# Starts the program of a self-contained wheel, which lies in the package, beside its libraries.
#
# Only Python can find the package. This is not itself in Python, because pip would write the
# interpreter's path into its first line unquoted, and that path may hold a space.
self=$(command -p readlink -f -- "$0") && exec "${self%/*}/stridewise-python" --bundled "$@"
