"""Lists what programs may depend on: C declarations, Python names, flags, and JSON keys."""

import importlib
import inspect
import json
import pkgutil
import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import stridewise
from stridewise import _core

from .manual import BUILD, CC, ROOT, run

PROGRAM = BUILD / "stridewise"
MADE_BY_THE_PACKAGE = {"Explanation", "Outcome", "Report", "Summary"}
COMMANDS = ["explain", "eval", "inspect", "convert", "operations"]

# It gets a warning with a fix, a hidden copy, and an error with a picture.
FAULTY_PROGRAM = """
import stridewise as torch
x = torch.rand(48, 64, 3)
wrong = x.reshape(3, 48, 64)
x.T.reshape(-1)
x.T.view(-1)
"""

FAULTY_MODEL = """
from stridewise import nn
class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(3, 8, 3), nn.Flatten(), nn.Linear(288, 2))
class Skip(nn.Module):
    def forward(self, x):
        return x + nn.functional.interpolate(x[..., ::2, ::2], scale_factor=2)
"""


def header_text():
    """The headers as a C compiler sees them, but for their macros."""
    paths = sorted(ROOT.glob("include/stridewise/*.h"))
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in paths), flags=re.DOTALL)
    return re.sub(r"[ \t]*\\\n[ \t]*", " ", text)


def without_names(parameters):
    return re.sub(r"(?<=[\w*]) ?(?<=[ *])\w+(?=\)\(|[,)]|\[)", "", parameters)


def c_functions(text):
    for declaration in re.findall(r"^SW_API ([^;]*);", text, re.MULTILINE):
        start, parameters = " ".join(declaration.replace("SW_MUST_USE", "").split()).split("(", 1)
        yield f"{start}({without_names(parameters)}"


def c_members(text):
    """Each member of a struct, with its position: a struct may grow only at its end."""
    for name, body in re.findall(r"^typedef struct (sw_\w+) \{(.*?)^\}", text, re.M | re.S):
        for position, member in enumerate(body.split(";")[:-1]):
            yield f"struct {name} {position}: {' '.join(member.split())}"


def c_constants(folder):
    source = "#include <stridewise.h>\n"
    expanded = run(*CC, "-E", "-P", f"-I{ROOT / 'include'}", "-xc", "-", input=source)
    lines = [
        f'printf("{name} = %d\\n", {name});' for name in set(re.findall(r"\bSW_\w+", expanded))
    ]
    source += f"#include <stdio.h>\nint main(void) {{ {''.join(lines)} }}"
    run(*CC, f"-I{ROOT / 'include'}", "-xc", "-", "-o", folder / "constants", input=source)
    return run(folder / "constants").splitlines()


def c_names(folder):
    text = header_text()
    yield from c_functions(text)
    yield from c_members(text)
    yield from c_constants(folder)
    yield from re.findall(r"^#define (SW_MAX_DIMS .*|SW_OMITTED .*)", text, re.MULTILINE)
    inline = re.findall(r"^(?:static inline|typedef) [^{;]*\)", text, re.MULTILINE)
    yield from (without_names(" ".join(declaration.split())) for declaration in inline)
    yield from (f"macro {name}" for name in re.findall(r"^#define (SW_\w+)", text, re.MULTILINE))


def public_modules():
    found = [each.name for each in pkgutil.walk_packages(stridewise.__path__, "stridewise.")]
    return ["stridewise", *[name for name in found if "._" not in name]]


def is_ours(member):
    home = member.__name__ if inspect.ismodule(member) else getattr(member, "__module__", None)
    return (home or type(member).__module__).startswith("stridewise")


def is_listed(module, name):
    return name in getattr(module, "__all__", [name])


def keywords_of(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return [each.name for each in parameters if each.kind in named and each.name != "self"]


def names_in(owner, prefix):
    for name, member in vars(owner).items():
        if name.startswith("_") or inspect.ismodule(member):
            continue
        if inspect.ismodule(owner) and not (is_ours(member) and is_listed(owner, name)):
            continue
        yield f"{prefix}.{name}"
        if name not in MADE_BY_THE_PACKAGE:
            yield from (f"{prefix}.{name}({keyword}=)" for keyword in keywords_of(member))
        if inspect.isclass(member) and inspect.ismodule(owner):
            yield from names_in(member, f"{prefix}.{name}")


def python_names(_):
    for name in public_modules():
        yield name
        yield from names_in(importlib.import_module(name), name)
    yield from names_in(SimpleNamespace(summary=stridewise.summary), "stridewise")
    outcome = stridewise.why(stridewise.ones(1), "view", 1)
    for result in outcome, stridewise.summary(stridewise.nn.ReLU(), (1,)):
        kind = type(result).__name__
        yield from (f"{kind}().{name}" for name in vars(result) if not name.startswith("_"))
    for name, _access, _result, _summary, parameters, _family in _core._catalog():
        yield from (f"operation {name}({parameter[0]}=)" for parameter in parameters)


def flags(_):
    """Also the environment variables."""
    yield from re.findall(r"stridewise --\w+", run(PROGRAM, "--help"))
    yield from re.findall(r"\bSTRIDEWISE_(?!\w+_H\b)\w+", run("strings", PROGRAM))
    helps = {f"stridewise {name}": [PROGRAM, name] for name in COMMANDS}
    helps |= {
        f"python -m {m}": [sys.executable, "-m", m] for m in ["stridewise", "stridewise.check"]
    }
    for title, command in helps.items():
        yield title
        for option in re.findall(r"^  (-.*?)(?:  |$)", run(*command, "--help"), re.MULTILINE):
            yield from (f"{title} {flag}" for flag in re.findall(r"--?[a-z-]+", option))
    plugin = (ROOT / "python/pytest_stridewise/__init__.py").read_text()
    yield from (f"pytest {flag}" for flag in re.findall(r'"(--[\w-]+)"', plugin))


def keys_of(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_of(item, f"{path}.{key}")


def write_reports(folder):
    """One JSON report of each kind, as KIND.json."""
    (folder / "faulty.py").write_text(FAULTY_PROGRAM)
    (folder / "model.py").write_text(FAULTY_MODEL)
    weights = stridewise.ones(2, 3)
    stridewise.save({"weights": weights, "tied": weights.T}, folder / "tied.pt")
    script = """
        "$0" explain --json 'empty(2, 3).T.view(6)' >explain.json
        "$0" explain --json 'empty(2, 3).T.reshape(6).shape' >explain-value.json
        "$0" inspect --json tied.pt >inspect.json
        "$1" -m stridewise --json doctor.json faulty.py
        "$1" -m stridewise --write-baseline baseline.json faulty.py
        "$1" -m stridewise.check model.py:Net --input B,3,H,9 --memory 1G --json check.json
        "$1" -m stridewise.check model.py:Net --input B=999,3,8,8 --memory 1M --json check-peak.json
        "$1" -m stridewise.check model.py:Skip --input 1,3,9,9 --json check-period.json
        true
    """
    run("sh", "-c", script, PROGRAM, sys.executable, cwd=folder)
    return sorted(folder.glob("*.json"))


def kinds_of_finding():
    table = (ROOT / "src/explain/kinds.c").read_text()
    return re.findall(r'\.name = "([a-z-]+)"', table)


def json_keys(folder):
    yield from (f"kind {name}" for name in kinds_of_finding())
    for path in write_reports(folder):
        yield from keys_of(json.loads(path.read_text()), path.stem)


LISTS = {lister.__name__: lister for lister in [c_names, python_names, flags, json_keys]}


def current(name):
    with tempfile.TemporaryDirectory() as folder:
        return set(LISTS[name](Path(folder)))
