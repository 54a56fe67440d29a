"""The layering check and the set-up script, on made-up trees and machines."""

import shutil
import subprocess
import sys

import pytest

from .manual import ROOT

HEADERS = ["include/stridewise.h", "src/base/text.h", "src/tensor/tensor.h", "src/catalog/bind.h"]


def check_layering(root, source, line):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{line}\n" if name == source else "")
    command = [sys.executable, ROOT / "scripts/check_layering.py", root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "included", "allowed"),
    [
        ("src/io/a.c", '"tensor/tensor.h"', True),
        ("src/base/a.c", "<sys/mman.h>", True),
        ("src/catalog/a.def", "<stridewise.h>", True),
        ("cli/a.c", '"catalog/bind.h"', True),
        ("python/native/a.c", '"base/text.h"', True),
        ("src/layout/a.c", '"tensor/tensor.h"', False),
        ("src/kernels/avx2/a.h", "<tensor/tensor.h>", False),
        ("src/base/a.c", '"../tensor/tensor.h"', False),
        ("src/io/a.c", '"catalog/bind.h"', False),
        ("src/catalog/a.c", '"tensor/tensor.h"', False),
        ("cli/a.c", '"tensor/tensor.h"', False),
        ("examples/a.c", '"base/text.h"', False),
        ("include/stridewise/a.h", '"base/text.h"', False),
        ("src/unlisted/a.c", "<stdio.h>", False),
    ],
)
def test_layering(tmp_path, source, included, allowed):
    done = check_layering(tmp_path, source, f"#include {included}")
    assert (done.returncode == 0) == allowed
    assert (source in done.stderr) != allowed


@pytest.mark.parametrize(
    ("module", "statement", "allowed"),
    [
        ("_doctor/a.py", "import json, os.path", True),
        ("_doctor/a.py", "from stridewise._frameworks import base", True),
        ("_doctor/a.py", "from .._diagnosis import sites", True),
        ("_frameworks/pytorch/a.py", "import torch.nn", True),
        ("_frameworks/pytorch/a.py", "from stridewise._doctor.session import Session", True),
        ("nn/a.py", "from stridewise import _core, errors", True),
        ("nn/a.py", "from . import functional", True),
        ("_doctor/a.py", "import torch", False),
        ("_doctor/a.py", "def f():\n    from numpy import ndarray", False),
        ("_doctor/a.py", "from stridewise._frameworks import pytorch", False),
        ("_diagnosis/a.py", "import jax", False),
        ("_diagnosis/a.py", "from stridewise import nn", False),
        ("_frameworks/a.py", "from .pytorch import shadows", False),
        ("_frameworks/pytorch/a.py", "import numpy", False),
        ("nn/a.py", "from .._doctor import session", False),
        ("check/a.py", "import stridewise._frameworks.native", False),
        ("check/a.py", "from stridewise.nn import Module", False),
        ("check/a.py", "import stridewise", False),
        ("unlisted.py", "import os", False),
    ],
)
def test_python_layering(tmp_path, module, statement, allowed):
    source = f"python/stridewise/{module}"
    done = check_layering(tmp_path, source, statement)
    assert (done.returncode == 0) == allowed
    assert (source in done.stderr) != allowed


def add_program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def machine(tmp_path):
    """A folder to be the whole of PATH. It has a compiler, but neither CMake nor Ninja."""
    for name in ["dirname", "env", "ln", "mktemp", "rm", "uname"]:
        (tmp_path / name).symlink_to(shutil.which(name))
    add_program(tmp_path, "cc", "true")
    add_program(tmp_path, "id", "echo 0")
    return tmp_path


def set_up(machine):
    command = [ROOT / "scripts/setup.sh", "build"]
    environment = {"PATH": str(machine)}
    return subprocess.run(
        command, env=environment, cwd=machine, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("user", [0, 1000])
def test_setup_installs_what_is_missing_once(machine, user):
    add_program(machine, "id", f"echo {user}")
    add_program(machine, "sudo", 'echo by sudo; "$@"')
    add_program(machine, "apt-get", 'echo "$@"; [ $1 = update ] || { ln cc cmake; ln cc ninja; }')
    first, second = set_up(machine), set_up(machine)
    assert first.returncode == second.returncode == 0
    assert first.stdout.endswith("--no-install-recommends cmake ninja-build\n")
    assert ("by sudo" in first.stdout) == (user != 0)
    assert second.stdout == second.stderr == ""


def test_setup_lists_what_it_cannot_install(machine):
    done = set_up(machine)
    assert done.returncode == 1
    assert "cmake ninja-build\nInstall your system's" in done.stderr


def test_setup_stops_when_installing_does_not_help(machine):
    add_program(machine, "apt-get", "true")
    done = set_up(machine)
    assert done.returncode == 1
    assert "do not work here" in done.stderr
