"""What the taps report, as a call of NumPy's interface."""

import functools
import operator
import sys
from types import FunctionType, MethodType
from typing import Any

import jax

from stridewise._frameworks import arrays
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.jax import shadows, transforms
from stridewise._frameworks.taps import Kind, Operation

# The functions of these modules are known by their names. The first of two for one function counts.
_MODULES = (
    "jax.numpy", "jax.numpy.linalg", "jax.nn", "jax.lax", "jax.random", "jax.image", "jax.ops",
    "jax.scipy.special", "jax.scipy.linalg", "jax.scipy.signal", "jax.scipy.stats.norm",
    "keras.ops", "optax", "optax.losses", "numpy",
)  # fmt: skip
# These are NumPy's names for what the others call otherwise.
_SYNONYMS = {
    "jax.lax": {
        "sub": "subtract", "mul": "multiply", "div": "divide", "rem": "remainder",
        "max": "maximum", "min": "minimum", "eq": "equal", "ne": "not_equal", "lt": "less",
        "le": "less_equal", "gt": "greater", "ge": "greater_equal", "select": "where",
        "clamp": "clip", "batch_matmul": "matmul", "convert_element_type": "astype",
        "reduce": "lax.reduce", "split": "lax.split", "neg": "negative",
    },
    "jax.scipy.stats.norm": dict.fromkeys(names("pdf logpdf cdf logcdf sf logsf ppf"), "xlogy"),
}  # fmt: skip
_JOINERS = {type(jax.numpy.c_): "c_", type(jax.numpy.r_): "r_"}
_BUILT_IN = {id(abs): "abs", id(operator.matmul): "matmul"}


@functools.lru_cache(maxsize=4)
def _functions(modules: tuple[str, ...]) -> dict[int, tuple[str, str]]:
    """A function is known by its identity, since a transform of it has its name and its module."""
    table: dict[int, tuple[str, str]] = {}
    for module in reversed(modules):
        for name, function in reversed(list(vars(sys.modules[module]).items())):
            own = getattr(function, "__name__", name) if type(function) is FunctionType else name
            if callable(function) and (own == name or id(function) not in table):
                table[id(function)] = module, name
    return table


def origin_of(function: Any) -> tuple[str, str]:
    """The module and the name of a function that is known, or else empty strings."""
    modules = tuple(module for module in _MODULES if sys.modules.get(module))
    return _functions(modules).get(id(function), ("", _BUILT_IN.get(id(function), "")))


def indexed(op: Operation) -> Any:
    """The `x.at[i]` whose method is called, or None."""
    receiver = op.function.__self__ if type(op.function) is MethodType else None
    return receiver if type(receiver).__name__ == "_IndexUpdateRef" else None


def _method_name(op: Operation) -> str:
    """A tracer's methods all share one function."""
    inner = transforms.closure_of(getattr(op.function, "__func__", None))
    return str(inner.get("name", op.name) if op.name == "meth" else op.name).strip("_")


def _name_of(op: Operation) -> str:
    """What to call a function that is not known, which may be a layer or a transform of one."""
    if op.name.isidentifier():
        return op.name
    inner = transforms.under(op.function)
    kind = type(op.function if inner is None else inner)
    return kind.__name__


def _as_numpy(module: str, name: str, call: arrays.Call) -> None:
    """Gives a call the arguments that NumPy's function would take."""
    if name in ("softmax", "log_softmax") and len(call.args) < 2:
        call.kwargs.setdefault("axis", -1)
    elif module == "jax.lax":
        for own, usual in {"dimension": "axis", "dimensions": "axis", "new_sizes": "shape"}.items():
            if own in call.kwargs:
                call.kwargs[usual] = call.kwargs.pop(own)
        if name == "transpose" and "permutation" in call.kwargs:
            call.kwargs["axes"] = call.kwargs.pop("permutation")
        if name == "reshape" and (call.args[2:] or "axis" in call.kwargs):
            call.name = ""  # It transposes first.
    elif module == "keras.ops" and name == "transpose" and len(call.args) > 1 and not call.args[1]:
        del call.args[1:]


def call_of(op: Operation) -> arrays.Call:
    """A function that only shares a name with a known one gets no name, but keeps its spelling."""
    module, name, args, spelling = "", op.name, op.operands, ""
    if op.kind in (Kind.OPERATOR, Kind.AUGMENTED):
        name = arrays.operator_name(op.name, len(args))
    elif op.kind is Kind.GET_ITEM and type(args[0]) in _JOINERS:
        name, args = _JOINERS[type(args[0])], args[1:]
    elif op.kind in (Kind.GET_ITEM, Kind.SET_ITEM):
        name = "getitem" if op.kind is Kind.GET_ITEM else "setitem"
        args = (None, *args[1:]) if issubclass(type(args[0]), (list, tuple)) else args
    elif op.kind in (Kind.GET_ATTRIBUTE, Kind.SET_ATTRIBUTE):
        spelling = name
    elif op.kind is Kind.METHOD:
        name = _method_name(op)
    elif (part := indexed(op)) is not None:
        name, spelling = "getitem" if name == "get" else "setitem", f"at[...].{name}(...)"
        args = (part.array, part.index, *args[:1], *[None][len(args) :])
        args = (*args[:2], op.keywords.get("values", args[2]))
    else:
        module, name = origin_of(op.function)
        spelling = f"{name or _name_of(op)}(...)"
        name = _SYNONYMS.get(module, {}).get(name, name)
    call = arrays.Call(name, args, op.keywords, shadows.of_operand)
    call.spelling = spelling or call.spelling
    _as_numpy(module, name, call)
    return call
