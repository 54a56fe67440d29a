#!/bin/sh
# scripts/environment.sh .venv|.peers
#
# Makes a Python environment afresh, with all that its tests need but Stridewise itself.
#   .venv   builds the package and tests it, and has no PyTorch
#   .peers  has the PyTorch that Stridewise is compared with
set -eu
cd "$(dirname "$0")/.."

# install_listed KEY...: installs the requirements that pyproject.toml lists under these keys.
install_listed() {
    "$folder/bin/python" - "$@" >"$folder/requirements.txt" <<'END'
import functools, sys, tomllib
with open("pyproject.toml", "rb") as file:
    print(*functools.reduce(dict.__getitem__, sys.argv[1:], tomllib.load(file)), sep="\n")
END
    "$folder/bin/python" -m pip install -q -r "$folder/requirements.txt"
}

folder=${1:-}
case $folder in
.venv)
    python=$(scripts/find_python.sh)
    # The base interpreter, since the first on PATH may be that of the .venv being replaced.
    "$(realpath "$python")" -m venv --clear .venv
    .venv/bin/python -m pip install -q 'pip>=23.1'
    install_listed build-system requires
    ;;
.peers)
    # PyPI's torch is a CUDA build of several gigabytes, and conda-forge's is for the CPU.
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "Comparing with PyTorch needs micromamba, mamba or conda, and none is on PATH." >&2
        exit 1
    }
    rm -rf .peers
    "$conda" create -qy -p "$PWD/.peers" --override-channels -c conda-forge \
        python=3.13 pytorch-cpu=2.14.1 numpy safetensors einops pip
    ;;
*)
    echo "usage: scripts/environment.sh .venv|.peers" >&2
    exit 2
    ;;
esac
install_listed project optional-dependencies test
