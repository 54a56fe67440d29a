"""The checker's command line."""

import argparse
import ast
import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from stridewise import _core
from stridewise._diagnosis import rendering
from stridewise._frameworks.base import MODELS
from stridewise._frameworks.model import Model
from stridewise._frameworks.releases import UnsupportedRelease
from stridewise.check import _building, _text
from stridewise.check._excerpt import excerpt, names_read
from stridewise.check._inputs import Inputs, parse_memory
from stridewise.check._summary import check

_FAULTY, _UNCHECKED = 1, 2
_COMMAND_LINE = "<command line>"
_NO_VALUES = """the weights have no values here: move code that runs them under
`if __name__ == "__main__":`, or pass the built model to stridewise.summary"""
_EXAMPLES = """examples:
  python -m stridewise.check model.py:Net --input B,3,224,224
  python -m stridewise.check 'model.py:UNet(depth=5)' --input 8,3,H,W --memory 8G
  python -m stridewise.check lm.models:GPT --input B,T=1..512:int64 --input mask:B,T:bool

A size is a number, or a name that is tried at several values: B, B=8, B=1/8/32 or T=1..512.
The status is 0 if the model is sound, 1 if it has an error, and 2 if it could not be checked."""


class _Refusal(Exception):
    """The command cannot be carried out, for a reason that needs no traceback."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m stridewise.check",
        description="Run a PyTorch or Stridewise model with no data and no weights. Print each\n"
        "layer's output and the peak memory, and explain each size that does not fit.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="FILE:MODEL",
        help="a file or module, and a class, function or model in it")  # fmt: skip
    add("--input", action="append", required=True, metavar="[KEYWORD:]SIZES[:DTYPE]",
        help="one argument of forward; may be repeated")  # fmt: skip
    add("--memory", metavar="LIMIT", help="fail if the peak is over this, such as 8G")
    add("--train", action="store_true", help="count what training keeps (PyTorch only)")
    add("--json", type=rendering.output_file, metavar="FILE", help="also write the report as JSON")
    return parser


def _inputs(texts: list[str]) -> Inputs:
    """In `mask:B,T` the first word is a keyword; in `B:int64` it is a size."""
    args, kwargs = [], {}
    for text in texts:
        first, _, rest = text.partition(":")
        is_option = isinstance(getattr(_core, rest, None), (_core.dtype, _core.memory_format))
        if rest and first.isidentifier() and not is_option:
            kwargs[first] = rest
        else:
            args.append(text)
    return Inputs(tuple(args), kwargs)


def _import_name(path: Path) -> str:
    """Puts the file's folder, or its package's, on the path, as running it would."""
    names, folder = [path.stem], path.parent
    sys.path.insert(0, str(folder))
    while (folder / "__init__.py").exists() and folder != folder.parent:
        names.insert(0, folder.name)
        folder = folder.parent
    sys.path.insert(1, str(folder))
    return ".".join(names)


def _loader(where: str, wanted: set[str]) -> tuple[Callable[[], ModuleType], Path | None]:
    if not where.endswith(".py") and os.sep not in where:
        try:
            found = importlib.util.find_spec(where)
        except (ImportError, ValueError):
            found = None
        if not found:
            raise _Refusal(f"there is no module {where!r}: write model.py:Net, or package.file:Net")
        return lambda: importlib.import_module(where), Path(found.origin or "")
    path = Path(where).absolute()
    spec = importlib.util.spec_from_file_location(_import_name(path), path)
    if not path.exists():
        raise _Refusal(f"there is no file {where!r}")
    if not path.is_file() or not spec:
        raise _Refusal(f"cannot read {where!r} as a Python file")
    code = excerpt(path.read_bytes(), str(path), wanted)

    def load() -> ModuleType:
        assert spec
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)
        exec(code, vars(module))
        return module

    return load, path


def _load(where: str, wanted: set[str]) -> ModuleType:
    """A file may make models as it is imported, so the import too must allocate no weights."""
    load, path = _loader(where, wanted)
    is_source = path is not None and path.suffix == ".py"
    source = path.read_text(errors="replace") if path and is_source else ""
    sys.argv = [where]
    for package in MODELS:  # Only a framework that is imported can be made to allocate nothing.
        if re.search(rf"^\s*(import|from)\s+{package}", source, re.M):
            importlib.import_module(package)
    module: ModuleType = _building.build(load)
    return module


def _models_in(module: ModuleType) -> list[str]:
    """The names of its models, and of the classes of models that it defines."""
    return [
        name
        for name, value in vars(module).items()
        if _building.adapter_for(type(value))
        or (_building.adapter_for(value) and value.__module__ == module.__name__)
    ]


def _evaluate(where: str, expression: str) -> Any:
    """Returns a model, or what makes one."""
    try:
        code = compile(expression or "None", _COMMAND_LINE, "eval")
    except SyntaxError:
        raise _Refusal(f"cannot read {expression!r}: write Net, or Net(10, width=64)") from None
    module = _load(where, names_read(code))
    models, name = _models_in(module), re.split(r"\W", expression)[0]
    if not expression and len(models) == 1:
        return vars(module)[models[0]]
    if name not in vars(module):
        known = f"; it has {_text.listed(models)}" if models else ""
        raise _Refusal(f"{where} has no {name!r}{known}" if name else f"write {where}:MODEL{known}")
    return _building.build(lambda: eval(code, vars(module)))


def _model(target: str) -> Model:
    where, _, expression = target.partition(":")
    given = _evaluate(where, expression.strip())
    hint = f"\ngive its arguments: '{where}:{expression or 'Net'}(...)'"
    try:
        model = _building.build(given) if _building.is_maker(given) else given
        hint = ""
        return _building.adapted(model)
    except TypeError as error:
        if _users_frames(error):
            raise
        raise _Refusal(f"{error}{hint}") from None


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    packages = [sys.modules[name] for name in MODELS if name in sys.modules]
    folders = [each.__path__[0] + os.sep for each in packages]
    others = *folders, ast.__file__, "<frozen", _COMMAND_LINE
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(others)]


def _complain(text: str) -> int:
    print(f"stridewise: {text}", file=sys.stderr)
    return _UNCHECKED


def _why_not_built(error: BaseException) -> str:
    lines = traceback.format_list(_users_frames(error)) + traceback.format_exception_only(error)
    if _building.needs_values(error):
        lines.append(_NO_VALUES)
    return f"the model could not be built:\n{''.join(lines).rstrip()}"


def main(argv: list[str]) -> int:
    try:
        return _check(argv)
    except UnsupportedRelease as error:
        return _complain(str(error))


def _check(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        inputs = _inputs(options.input)
        memory = None if options.memory is None else parse_memory(options.memory)
    except ValueError as error:
        parser.error(str(error))
    try:
        model = _model(options.model)
    except (_Refusal, UnsupportedRelease) as refusal:
        return _complain(str(refusal))
    except (Exception, SystemExit) as error:
        return _complain(_why_not_built(error))
    if options.train and not model.has_autograd:
        return _complain("--train is only for PyTorch's models: Stridewise has no autograd")
    result = check(model, inputs, memory, options.train)
    print(_text.render(result._report, rendering.form_for(sys.stdout)), end="")
    try:
        if options.json:
            result.save_json(options.json)
    except OSError as error:
        return _complain(f"cannot write {str(options.json)!r}: {error.strerror}")
    if any(finding["severity"] == "error" for finding in result.findings):
        return _FAULTY
    return 0 if result else _UNCHECKED
