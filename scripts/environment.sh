#!/bin/sh
# scripts/environment.sh FOLDER
#
# Makes a Python environment afresh, with all that its tests need but Stridewise itself.
#   .venv              builds the package and tests it, and has no PyTorch
#   .peers             has the PyTorch that Stridewise is compared with
#   .frameworks        adds Keras, TensorFlow and JAX to what .peers has
#   .oldest            has the oldest Python, PyTorch and NumPy that Stridewise supports
#   build/python3.12   has only that Python, whose headers a wheel is built with
#   build/python3.14   has the newest Python, with NumPy and pytest
#   build/python3.14t  has only a free-threaded Python, which Stridewise refuses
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

# create_with_conda PACKAGE...: PyPI's torch is a CUDA build of several gigabytes, and conda-forge's
# is for the CPU.
create_with_conda() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "Making $folder needs micromamba, mamba or conda, and none is on PATH." >&2
        exit 1
    }
    rm -rf "$folder"
    "$conda" create -qy -p "$PWD/$folder" --override-channels -c conda-forge pip "$@"
}

folder=${1:-}
case $folder in
.venv)
    python=$(scripts/find_python.sh)
    # The base interpreter, since the first on PATH may be that of the .venv being replaced.
    "$(realpath "$python")" -m venv --clear .venv
    .venv/bin/python -m pip install -q 'pip>=23.1'
    install_listed build-system requires
    install_listed project optional-dependencies test
    ;;
.peers)
    create_with_conda python=3.13 pytorch-cpu=2.14.1 numpy safetensors einops
    install_listed project optional-dependencies test
    ;;
.frameworks)
    .peers/bin/python -m venv --clear --system-site-packages .frameworks
    # TensorFlow 2.22 cannot be imported with NumPy 2.6. Bytecode is made for what is imported.
    .frameworks/bin/python -m pip install -q --no-compile \
        tensorflow-cpu==2.22.1 keras==3.16.0 jax==0.12.2 numpy==2.5.5 scikit-learn==1.10.0
    ;;
.oldest)
    create_with_conda python=3.11 pytorch-cpu=2.4 numpy=1.26 safetensors einops \
        pytest pytest-xdist hypothesis
    ;;
build/python3.12)
    create_with_conda python=3.12
    ;;
build/python3.14)
    create_with_conda python=3.14 python-gil numpy pytest
    ;;
build/python3.14t)
    create_with_conda python=3.14 python-freethreading
    ;;
*)
    echo "usage: scripts/environment.sh FOLDER, where the script's heading lists the folders" >&2
    exit 2
    ;;
esac
