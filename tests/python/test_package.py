"""The package as it is installed: its stubs, its docstrings, its program and what it imports."""

import ast
import subprocess
import sys
from pathlib import Path

import stridewise as torch
from stridewise import _core
from stridewise._imports import AfterImport

ROOT = Path(__file__).parents[2]


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(body):
    targets = [node.target.id for node in body if isinstance(node, ast.AnnAssign)]
    return public(targets + [node.name for node in body if hasattr(node, "name")])


def test_the_generated_files_are_current():
    subprocess.run([sys.executable, ROOT / "scripts/generate_reference.py", "--check"], check=True)


def test_the_stubs_declare_what_the_extension_has():
    stubs = ast.parse(Path(torch.__file__).with_name("_core.pyi").read_text()).body
    tensor = next(node for node in stubs if getattr(node, "name", "") == "Tensor")
    assert declared(stubs) == public(vars(_core))
    assert declared(tensor.body) == public(vars(torch.Tensor))


def test_everything_public_has_a_docstring():
    members = [getattr(owner, n) for owner in (torch, torch.Tensor) for n in public(vars(owner))]
    assert [member for member in members if not member.__doc__] == []
    assert torch.Tensor.narrow.__doc__.startswith("narrow(dim, start, length)\n")


def test_it_works_without_numpy_or_pytorch():
    code = """
import sys
sys.modules["numpy"] = sys.modules["torch"] = None
import stridewise as torch
x = torch.arange(6).view(2, 3).T
assert not {"json", "html", "pickle"} & set(sys.modules)
print(x.tolist(), bool(torch.why(x, "view", 6)))
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output == "[[0, 3], [1, 4], [2, 5]] False\n"


def test_the_program_is_installed_beside_python():
    program = Path(sys.executable).with_name("stridewise")
    assert subprocess.check_output([program, "eval", "arange(2)"], text=True) == "tensor([0, 1])\n"


def test_two_actions_can_wait_for_one_module(tmp_path, monkeypatch):
    (tmp_path / "awaited.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    done = []
    for number in range(2):
        AfterImport("awaited", lambda number=number: done.append(number)).start()
    loader = __import__("awaited").__loader__
    del sys.modules["awaited"]
    assert done == [0, 1] and "exec_module" not in vars(loader)
