"""The checker on Keras models. A backend is chosen as Keras is imported, so each has a process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch", "numpy"])
def test_the_cases_pass_on(backend):
    chosen = [] if backend == "tensorflow" else ["-k", "OnEachBackend"]
    cases = Path(__file__).with_name("checker_cases.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases, *chosen]
    environment = os.environ | {"KERAS_BACKEND": backend}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
