"""explain() on the arrays of a framework that has no strides."""

import os
import subprocess
import sys

PROGRAM = """import jax.numpy as jnp, stridewise
turned = jnp.ones((4, 3)).T
print(stridewise.explain(turned))
"""


def test_an_array_of_jaxs_has_its_history_and_no_layout(tmp_path):
    (tmp_path / "main.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "stridewise", "main.py"]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    text = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert text.startswith("float32, shape (3, 4)\n") and "main.py:2  T " in text
    assert "strides" not in text and "slot" not in text
