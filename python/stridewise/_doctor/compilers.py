"""Keeping the taps from the compilers that translate bytecode: Numba, and that of torch.compile.

Tools that only ship bytecode need nothing, since a switch is pickled and marshalled as one that is
off. Compilers that read the source, such as TorchScript and AutoGraph, never meet a tap.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from stridewise import _core
from stridewise._imports import AfterImport

_DYNAMO = "torch._dynamo.eval_frame"
_plain_modules: dict[str, list[CodeType]] = {}


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if type(each) is CodeType:
            yield from _within(each)


def _mark(code: CodeType) -> object:
    """What a function's tapped code has in common with its plain code, and with no other."""
    ends = [(line or 0, column or 0) for _, line, _, column in code.co_positions()]
    return code.co_qualname, code.co_firstlineno, max(ends)


def plain_of(code: Any) -> Any:
    """The code as Python compiled it. Anything that has no taps is returned as it is."""
    constants = (x for each in _within(code) for x in each.co_consts) if code else ()
    if not any(type(each) is _core._Switch for each in constants):
        return code
    mark, modules = _mark(code), reversed(_plain_modules.get(code.co_filename, []))
    plain = (each for module in modules for each in _within(module))
    return next((x for x in plain if x.co_name == code.co_name and _mark(x) == mark), code)


def _turned_off(instruction: Any) -> Any:
    if type(instruction.argval) in (_core._Switch, _core._Tap):
        instruction.argval = b""
    return instruction


_READERS = [
    ("numba.core.bytecode", "get_code_object", plain_of),
    ("numba.cuda.core.bytecode", "get_code_object", plain_of),
    ("torch._dynamo.bytecode_transformation", "convert_instruction", _turned_off),
]


def _amend(module: str, name: str, change: Callable[[Any], Any]) -> None:
    if original := getattr(sys.modules[module], name, None):
        setattr(sys.modules[module], name, lambda given: change(original(given)))


def _avoid_dynamo() -> None:
    """Between its graphs it runs tapped code, and would compile the adapters that this calls."""
    if setter := getattr(sys.modules[_DYNAMO], "set_eval_frame", None):
        _core._avoid_evaluator(inspect.unwrap(setter))  # PyTorch's adapter may have patched it.


def is_tapped(file: str) -> bool:
    return file in _plain_modules


def note_tapped(plain: CodeType) -> None:
    """A file has been tapped. Its code may outlive every watch, so nothing here is undone."""
    if not _plain_modules:
        AfterImport(_DYNAMO, _avoid_dynamo).start()
        for module, name, change in _READERS:
            AfterImport(module, functools.partial(_amend, module, name, change)).start()
    known = _plain_modules.setdefault(plain.co_filename, [])
    if plain not in known:
        known.append(plain)
