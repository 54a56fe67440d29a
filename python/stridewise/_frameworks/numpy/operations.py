"""What the taps report, as a call of NumPy's interface."""

from types import BuiltinMethodType, MethodType
from typing import Any

import numpy

from stridewise._frameworks import arrays
from stridewise._frameworks.numpy import shadows
from stridewise._frameworks.taps import Kind, Operation

# Other libraries use NumPy's names with its meanings only in these modules.
_LIKE_NUMPY = "numpy", "scipy.linalg", "scipy.special", "scipy.spatial.distance", "keras.src.ops"
_JOINERS = {type(numpy.c_): "c_", type(numpy.r_): "r_"}


def _called(op: Operation) -> tuple[str, tuple[Any, ...]]:
    """The name of a function that may be anyone's, and its arguments."""
    function, module = op.function, None
    receiver = function.__self__ if type(function) in (BuiltinMethodType, MethodType) else None
    if numpy.ufunc in (type(function), type(receiver)) or function is abs:
        return op.name, op.operands
    if receiver is not None and hasattr(type(receiver), "__array__"):
        return op.name, (receiver, *op.operands)
    if type(receiver).__module__.startswith("numpy.random"):
        module = "numpy"
    elif type(function).__module__.partition(".")[0] in ("builtins", "numpy"):
        module = getattr(function, "__module__", None)
    return op.name if str(module).startswith(_LIKE_NUMPY) else "", op.operands


def call_of(op: Operation) -> arrays.Call:
    """A function that only shares a name with one of NumPy's gets no name, but keeps its spelling.
    The same goes for an item or an attribute of what is no array."""
    name, args = op.name, op.operands
    if op.kind in (Kind.OPERATOR, Kind.AUGMENTED):
        name = arrays.operator_name(op.name, len(args))
        if name == "multiply" and any(issubclass(type(each), numpy.matrix) for each in args):
            name = "dot"
    elif op.kind is Kind.GET_ITEM and type(args[0]) in _JOINERS:
        name, args = _JOINERS[type(args[0])], args[1:]
    elif op.kind in (Kind.GET_ITEM, Kind.SET_ITEM):
        name = "getitem" if op.kind is Kind.GET_ITEM else "setitem"
    elif op.kind is Kind.CALL:
        name, args = _called(op)
    if op.kind is Kind.GET_ITEM and issubclass(type(args[0]), (list, tuple)) and name == "getitem":
        args = (None, *args[1:])
    call = arrays.Call(name, args, op.keywords, shadows.of_operand)
    if op.kind in (Kind.GET_ATTRIBUTE, Kind.SET_ATTRIBUTE):
        call.spelling = op.name if op.kind is Kind.GET_ATTRIBUTE else f"{op.name} = ..."
    elif not name:
        call.spelling = f"{op.name}(...)"
    return call
