#!/bin/sh
# scripts/setup.sh build|test|check
#
# Looks for the tools that a stage needs, each stage including those before it. Installs the missing
# ones on Debian and Ubuntu, and lists them elsewhere.
set -eu
stage=${1:?usage: scripts/setup.sh build|test|check}

has() { command -v "$1" >/dev/null 2>&1; }

# need PACKAGES COMMAND...: names the packages unless the command succeeds.
need() {
    packages=$1
    shift
    "$@" >/dev/null 2>&1 || printf ' %s' "$packages"
}

# compiles COMPILER LANGUAGE HEADER [FLAG...]
compiles() {
    compiler=$1 language=$2 header=$3
    shift 3
    printf '#include <%s>\nint main(void) { return 0; }\n' "$header" |
        $compiler -x "$language" "$@" -o "$scratch/probe" -
}

python_packages() {
    if has python3 && python3 -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
        echo python3.11-venv python3.11-dev
    else
        echo python3-venv python3-dev
    fi
}

find_missing() {
    need "gcc libc6-dev" compiles "${CC:-cc}" c stdio.h
    need cmake has cmake
    need ninja-build has ninja
    need zlib1g-dev compiles "${CC:-cc}" c zlib.h
    need libjansson-dev compiles "${CC:-cc}" c jansson.h
    [ "$stage" != build ] || return 0
    need g++ compiles "${CXX:-c++}" c++ cstdio
    need pkg-config has pkg-config
    need libcmocka-dev pkg-config --exists cmocka
    need "$(python_packages)" "$(dirname "$0")/find_python.sh"
    [ "$stage" != test ] || return 0
    need gcc has gcc
    need ccache has ccache
    need chromium has chromium
    need clang has clang
    need clang-format has clang-format
    need clang-tidy has clang-tidy
    [ "$(uname -s)" != Linux ] || need musl-tools has musl-gcc
    if [ "$(uname -sm)" = "Linux x86_64" ]; then
        need qemu-user has qemu-aarch64
        need "gcc-aarch64-linux-gnu libc6-dev-arm64-cross" compiles aarch64-linux-gnu-gcc c stdio.h
    fi
    if has clang; then
        need libclang-rt-dev compiles clang c stdio.h -fsanitize=address,undefined
    fi
}

fail() {
    echo "$1" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "Install them as root, and run make again: apt-get install$missing"
    fi
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Some needs show only once another package is there, so look again after installing.
installed=
while missing=$(find_missing) && [ -n "$missing" ]; do
    echo "Missing packages, by their Debian names:$missing" >&2
    has apt-get || fail "Install your system's equivalents, and run make again."
    [ "$missing" != "$installed" ] ||
        fail "They are installed but do not work here. Check PATH, CC, CXX and PYTHON."
    echo "Installing them with apt-get." >&2
    [ -n "$installed" ] || as_root apt-get update -q
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
    installed=$missing
done
