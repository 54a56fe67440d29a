#!/bin/sh
# Runs every linter, and fails at the end if any did. `make lint` prepares what they need.
set -u
cd "$(dirname "$0")/.." || exit
PATH=$PWD/.venv/bin:$PATH
failures=

run() {
    echo "lint: $1"
    name=$1
    shift
    "$@" || failures="$failures $name"
}

format_c() {
    find include src cli python tests bench examples fuzz -name '*.[ch]' \
        -exec clang-format --dry-run -Werror {} +
}

# What only a cross build compiles is left to that compiler's warnings.
foreign='avx*'
[ "$(uname -m)" != x86_64 ] || foreign=neon

# tidy BUILD FOLDER...: under -Werror this also reports clang's own warnings. With its default
# budget of paths for each function, the static analyser alone would take half of CI's time.
# Assertions are turned on, since they tell the analyser what holds.
tidy() {
    build=$1
    shift
    find "$@" -name '*.c' ! -path "src/kernels/$foreign/*" ! -path 'tests/cross/*' -print0 |
        xargs -0 -n 4 -P "${JOBS:-1}" \
        clang-tidy --quiet -p "$build" --extra-arg=-Werror --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-UNDEBUG \
        --extra-arg=-Xclang --extra-arg=-analyzer-config --extra-arg=-Xclang --extra-arg=max-nodes=20000
}

run layering python scripts/check_layering.py
run clang-format format_c
run ruff-check ruff check --quiet
run ruff-format ruff format --quiet --diff
run mypy mypy --strict python/stridewise python/pytest_stridewise
run clang-tidy tidy build src cli tests bench examples
run clang-tidy-python tidy build/wheel-objects python

[ -z "$failures" ] || {
    echo "lint failed:$failures" >&2
    exit 1
}
