"""The checker's command line."""

import argparse
import ast
import builtins
import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from stridewise._diagnosis import rendering
from stridewise._doctor import command, project, sarif
from stridewise._frameworks.base import MODELS
from stridewise._frameworks.model import Model
from stridewise._frameworks.optimizers import UnusableOptimizer
from stridewise._frameworks.releases import UnsupportedRelease
from stridewise._frameworks.samples import UnusableDataset
from stridewise.check import _arguments, _building, _recording, _text
from stridewise.check._excerpt import excerpt, names_read
from stridewise.check._inputs import NoInputs, parse_memory
from stridewise.check._summary import Request, Summary

_FAULTY, _UNCHECKED = 1, 2
_COMMAND_LINE = "<command line>"
# Only a framework that is imported can be made to allocate nothing.
_IMPORTED_FIRST = "stridewise", "torch"
_ELSEWHERE = re.compile(r"([^:()\[\]{},]+):(.*)", re.S)
_NO_VALUES = """the weights have no values here: move code that runs them under
`if __name__ == "__main__":`, or pass the built model to stridewise.summary"""
_EXAMPLES = """examples:
  %(prog)s model.py:Net --input B,3,224,224
  %(prog)s 'model.py:UNet(depth=5)' --input 8,3,H,W --memory 8G
  %(prog)s lm.models:GPT --input B,T=1..512:int64 --input mask:B,T:bool
  %(prog)s model.py:Net --input B,64 --input steps=3 --input mode=fast --train
  %(prog)s train.py:model --dataset train_ds

A size is a number, or a name that is tried at several values: B, B=8, B=1/8/32 or T=1..512.
The status is 0 if the model is sound, 1 if it has an error, and 2 if it could not be checked."""


class _Refusal(Exception):
    """The command cannot be carried out, for a reason that needs no traceback."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=command.name_as_typed("check"),
        description="Run a PyTorch, Keras or Stridewise model with no data and no weights. Print\n"
        "each layer's output and the peak memory, and explain each size that does not fit.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="FILE:MODEL",
        help="a file or module and a class, function or model in it, or a .keras file")  # fmt: skip
    add("--input", action="append", default=[], metavar="[KEYWORD:]SIZES[:DTYPE]",
        help="one argument of forward, or NAME=VALUE for a plain one; may be repeated")  # fmt: skip
    add("--dataset", metavar="[FILE:]DATASET",
        help="take the inputs and the labels from a dataset, a loader or arrays")  # fmt: skip
    add("--memory", metavar="LIMIT", help="fail if the peak is over this, such as 8G")
    add("--train", action="store_true", help="check a step of training (PyTorch and Keras)")
    add("--optimizer", metavar="NAME",
        help="train with this, such as 'SGD(momentum=0.9)' or none, in place of AdamW")  # fmt: skip
    add("--no-fold", action="store_true", help="show each block of layers, even if it repeats")
    add("--json", type=rendering.output_file, metavar="FILE", help="also write the report as JSON")
    add("--sarif", type=rendering.output_file, metavar="FILE", help="and the findings as SARIF")
    return parser


def _given(texts: list[str], has_dataset: bool) -> _arguments.Arguments:
    """A mistake is told before the model is loaded."""
    given = _arguments.of_command(texts)
    _arguments.validate(given)
    if has_dataset and _arguments.has_positional_tensors(given):
        raise ValueError("give --input or --dataset, and not both")
    return given


def _import_name(path: Path) -> str:
    """Puts the file's folder, or its package's, on the path, as running it would."""
    names, folder = [path.stem], path.parent
    sys.path.insert(0, str(folder))
    while (folder / "__init__.py").exists() and folder != folder.parent:
        names.insert(0, folder.name)
        folder = folder.parent
    sys.path.insert(1, str(folder))
    return ".".join(names)


def _loader(where: str, *wanted: set[str]) -> tuple[Callable[[], ModuleType], Path | None]:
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
    code = excerpt(path.read_bytes(), str(path), spec.name, *wanted)

    def load() -> ModuleType:
        assert spec
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)
        try:
            exec(code, vars(module))
        except ImportError as error:
            if error.name != spec.name or not spec.parent:
                raise
            # The file imports its package, which imports the file: the package must come first.
            del sys.modules[spec.name]
            return importlib.import_module(spec.name)
        return module

    return load, path


def _imports(path: Path | None, packages: str) -> bool:
    is_source = path is not None and path.suffix == ".py" and path.is_file()
    source = path.read_text(errors="replace") if path and is_source else ""
    return bool(re.search(rf"^\s*(import|from)\s+({packages})", source, re.M))


def _load(where: str, *wanted: set[str]) -> ModuleType:
    """A file may make models as it is imported, so the import too must allocate no weights."""
    load, path = _loader(where, *wanted)
    sys.argv = [where]
    for package in _IMPORTED_FIRST:
        if _imports(path, package):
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


def _compiled(expression: str, examples: str) -> CodeType:
    try:
        return compile(expression.strip() or "None", _COMMAND_LINE, "eval")
    except SyntaxError:
        raise _Refusal(f"cannot read {expression!r}: write {examples}") from None


def _evaluate(module: ModuleType, where: str, expression: str, code: CodeType) -> Any:
    """Returns a model, or what makes one."""
    models, name = _models_in(module), re.split(r"\W", expression)[0]
    if not expression and len(models) == 1:
        return vars(module)[models[0]]
    if name not in vars(module):
        known = f"; it has {_text.listed(models)}" if models else ""
        raise _Refusal(f"{where} has no {name!r}{known}" if name else f"write {where}:MODEL{known}")
    return _building.build(lambda: eval(code, vars(module)))


def _adapted(given: Any, where: str, expression: str) -> Model:
    hint = f"\ngive its arguments: '{where}:{expression or 'Net'}(...)'"
    try:
        model = _building.build(given) if _building.is_maker(given) else given
        hint = ""
        return _building.adapted(model)
    except TypeError as error:
        if _users_frames(error):
            raise
        raise _Refusal(f"{error}{hint}") from None


def _dataset(module: ModuleType, where: str, code: CodeType) -> Any:
    if missing := sorted(names_read(code) - vars(module).keys() - vars(builtins).keys()):
        raise _Refusal(f"{where} has no {missing[0]!r}")
    if (dataset := _building.build(lambda: eval(code, vars(module)))) is None:
        raise _Refusal("the dataset is None")
    return dataset


def _model_and_dataset(target: str, data: str | None) -> tuple[Model, Any]:
    """A file that has both is run once."""
    where, _, expression = (each.strip() for each in target.partition(":"))
    code = _compiled(expression, "Net, or Net(10, width=64)")
    match = _ELSEWHERE.fullmatch(data or "")
    data_where, data_expression = match.groups() if match else (where, data or "")
    data_code = _compiled(data_expression, "train_ds, data.py:train_ds or '(x, y)'")
    is_together = data_where == where
    if _building.is_saved(where):
        if data and is_together:
            raise _Refusal("say which file has the dataset, as in --dataset data.py:train_ds")
        if not os.path.exists(where):
            raise _Refusal(f"there is no file {where!r}")
        module = _load(data_where, names_read(data_code)) if data else None
        model = _building.adapted(_building.load(where, is_compiled=bool(data)))
    else:
        also = [names_read(data_code)] if data and is_together else []
        module = _load(where, names_read(code), *also)
        model = _adapted(_evaluate(module, where, expression, code), where, expression)
        module = module if is_together else _load(data_where, names_read(data_code))
    return model, _dataset(module, data_where, data_code) if module and data else None


def _may_be_kerass(target: str) -> bool:
    where = target.partition(":")[0]
    if _building.is_saved(where):
        return True
    try:
        path = Path(where) if where.endswith(".py") else _loader(where, set())[1]
        return where.startswith("keras") or _imports(path, "keras|tensorflow")
    except (_Refusal, OSError):
        return False


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    packages = [sys.modules[name] for name in MODELS if name in sys.modules]
    folders = [each.__path__[0] + os.sep for each in packages]
    others = *folders, ast.__file__, "<frozen", _COMMAND_LINE
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if frame.filename and not frame.filename.startswith(others)]


def _complain(text: str) -> int:
    print(f"stridewise: {text}", file=sys.stderr)
    return _UNCHECKED


def _why(error: BaseException) -> str:
    lines = traceback.format_list(_users_frames(error)) + traceback.format_exception_only(error)
    if _building.needs_values(error):
        lines.append(_NO_VALUES)
    return "".join(lines).rstrip()


def main(argv: list[str]) -> int:
    try:
        return _check(argv)
    except (_Refusal, UnsupportedRelease, UnusableDataset, UnusableOptimizer) as error:
        return _complain(str(error))


def _result(
    parser: argparse.ArgumentParser, options: argparse.Namespace, request: Request
) -> Summary:
    subject = "the model could not be built"
    try:
        model, dataset = _model_and_dataset(options.model, options.dataset)
        subject = "the dataset could not give a batch"
        inputs, readings = request.inputs_for(model, dataset)
    except NoInputs:
        if options.dataset:
            raise _Refusal("the dataset's batch has no tensor for the model") from None
        parser.error("the model declares no input, so --input or --dataset is required")
    except (_Refusal, UnsupportedRelease, UnusableDataset):
        raise
    except (Exception, SystemExit) as error:
        if (result := request.of_error(error)) is not None:
            return result
        subject = subject.replace("model", "model or its dataset") if options.dataset else subject
        raise _Refusal(f"{subject}:\n{_why(error)}") from None
    if request.train and not model.has_autograd:
        raise _Refusal(
            "--train is only for PyTorch's and Keras's models: Stridewise has no autograd"
        )
    return request.check(
        model, inputs, readings, lambda: _model_and_dataset(options.model, options.dataset)[0]
    )


def _check(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        given = _given(options.input, bool(options.dataset))
        memory = None if options.memory is None else parse_memory(options.memory)
    except ValueError as error:
        parser.error(str(error))
    train = options.train or options.optimizer is not None
    is_recorded = bool(options.dataset) or _may_be_kerass(options.model)
    with _recording.recording(is_recorded, with_taps=True):
        result = _result(parser, options, Request(given, memory, train, options.optimizer, True))
    print(_text.render(result._report, rendering.form_for(sys.stdout), not options.no_fold), end="")
    try:
        if path := options.json:
            result.save_json(path)
        if path := options.sarif:
            home = project.of(options.model.partition(":")[0])
            rendering.write_atomically(path, sarif.render([{"findings": result.findings}], home))
    except OSError as error:
        return _complain(f"cannot write {str(path)!r}: {error.strerror}")
    if any(finding["severity"] == "error" for finding in result.findings):
        return _FAULTY
    return 0 if result else _UNCHECKED
