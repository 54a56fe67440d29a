"""A report about a library that has no strides shows none."""

import json
import os
import subprocess
import sys

PROGRAM = """
import jax.numpy as jnp, numpy as np
x = jnp.asarray(np.ones((5, 3)).T)
for _ in range(30):
    x = x.T.T
x @ jnp.ones((4, 2))
"""


def test_neither_the_json_nor_the_page_of_a_jax_program_has_strides(tmp_path):
    (tmp_path / "main.py").write_text(PROGRAM)
    command = [
        sys.executable,
        "-m",
        "stridewise",
        "--json",
        "r.json",
        "--html",
        "r.html",
        "main.py",
    ]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=300)
    (finding,) = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert [3, 5] in [flow["steps"][-1]["shape"] for flow in finding["flows"]]
    assert list(finding["layout"]) == ["shape"]
    for text in json.dumps(finding), (tmp_path / "r.html").read_text():
        assert "shape" in text and "strides" not in text and "offset" not in text
