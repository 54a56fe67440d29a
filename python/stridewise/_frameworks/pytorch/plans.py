"""How each of PyTorch's functions and operators is recorded.

The extension handles every call, by a plan that is made here once for each name. It comes back to
Python only where a plan names a function, or for what few calls do.
"""

import enum
import functools
import re
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._diagnosis import instructions
from stridewise._frameworks.events import ELEMENTWISE, Event, Write
from stridewise._frameworks.pytorch import (
    aliases,
    copies,
    cuts,
    dropped,
    failures,
    following,
    growth,
    inner_copies,
    lookups,
    operands,
    operations,
    results,
    retained,
    returned_copies,
    signatures,
    unwatched,
    windows,
    writes,
)
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.operations import Operation, Role

_MOST_PLANS = 4096
# A function of another type may be made for one call, and may hold the program's tensors.
_LASTING_TYPES = {
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.MethodWrapperType,
    torch._ops.OpOverload,
    torch._ops.OpOverloadPacket,
}


class Treatment(enum.IntEnum):
    """The values of py_treatment. A call that is followed goes to following.py."""

    IGNORE, FOLLOW, VIEW, RELAYOUT, INDEX, CONVERSION, WRITE, COMPUTE = range(8)


class Hiding(enum.IntEnum):
    """The values of py_hiding, which say when a call or an operator may hide copies. Each
    includes the cases of those before it."""

    NEVER, IF_AUTOCAST, IF_STRIDED, ANYWAY = range(4)


class Plan(NamedTuple):
    """The fields of py_torch_plan. `kind`, `dims`, `windows` and `signature` give the sw_event for
    a result. Each is a value, or a function of the call, the result's number and the result."""

    operation: Operation
    spelling: str
    """For a call that is followed, this is its key among the followers."""
    treatment: Treatment
    hiding: Hiding = Hiding.NEVER
    kind: Any = Event.COMPUTE
    dims: Any = ()
    windows: Any = ()
    signature: Any = None
    write: Write | None = None
    """How the call writes, if it does, and the pattern for that. For None, writes.py says."""
    write_axes: str = "*"
    is_foreach: bool = False
    """Whether it has a result for each tensor of its first list."""
    may_be_pointwise: bool = False
    """Whether a result with the shape of the first input counts as elementwise."""
    reads_inputs: bool = False
    """Whether it reads them even if its result is a view."""
    may_copy: bool = False
    """Whether it gives a view if it can, and otherwise a copy."""
    is_telling: bool = False
    """Whether a view that changes nothing may yet belong in the history."""
    before: Callable[[Call], None] | None = None
    after: Callable[[Call, Any], None] | None = None


_TREATMENTS = {
    Role.IGNORED: Treatment.IGNORE,
    Role.VIEW: Treatment.VIEW,
    Role.RELAYOUT: Treatment.RELAYOUT,
    Role.INDEX: Treatment.INDEX,
    Role.CONVERSION: Treatment.CONVERSION,
    Role.WRITE: Treatment.WRITE,
}
_KINDS = {
    Role.ELEMENTWISE: Event.ELEMENTWISE,
    Role.REDUCTION: Event.REDUCE,
    Role.LOSS: Event.LOSS,
    Role.INDEX: Event.GATHER,
}
_DIMS = {
    **operations.SIZED_AFRESH,
    **dict.fromkeys(signatures.SOFTMAXES, results.softmax_dims),
    **dict.fromkeys(["repeat", "tile"], results.prepended_dims),
    "stack": results.stacked_dims,
}


def _after_borrower(call: Call, result: Any) -> None:
    retained.note_array(call.argument(0, "data"), result)
    aliases.note_borrower(call, result)
    cuts.note_from_numbers(call, result)


def _after_export(call: Call, array: Any) -> None:
    aliases.note_export(call, array)
    cuts.note_to_numbers(call, array)


_AFTER: dict[str, Callable[[Call, Any], None]] = {
    **dict.fromkeys(cuts.TO_NUMBERS, cuts.note_to_numbers),
    **dict.fromkeys(cuts.FROM_NUMBERS, cuts.note_from_numbers),
    **dict.fromkeys(operations.BORROWERS, _after_borrower),
    **dict.fromkeys(instructions.SPLITS, failures.note_split),
    "frombuffer": aliases.note_borrower,
    "numpy": _after_export,
    "data_ptr": aliases.note_address,
}


def _kind(name: str, role: Role) -> Any:
    if name.startswith("new_"):
        return Event.CREATE
    if name in operations.EXTREMES:
        return results.kind_of_extreme
    return Event.ELEMENTWISE if name in signatures.SOFTMAXES else _KINDS.get(role, Event.COMPUTE)


def _hiding(name: str, role: Role) -> Hiding:
    if role not in (Role.OTHER, Role.LOSS):
        return Hiding.NEVER
    if name in operations.COPY_UNPROVOKED:
        return Hiding.ANYWAY
    return Hiding.IF_AUTOCAST if name in operations.TAKE_ANY_STRIDES else Hiding.IF_STRIDED


def _before(name: str, role: Role) -> Callable[[Call], None] | None:
    if role is Role.CONVERSION:
        return dropped.note
    return operands.check_indices if lookups.takes_indices(name) else None


def _plan(operation: Operation) -> Plan:
    name, spelling, role, _ = operation
    write = None if name in operations.ASSIGNMENTS else writes.kind_of(name)
    is_resizing = name in operations.SIZED_AFRESH or name in windows.SLIDING
    return Plan(
        operation,
        spelling,
        _TREATMENTS.get(role, Treatment.COMPUTE),
        _hiding(name, role),
        kind=_kind(name, role),
        dims=results.reduced_dims if role is Role.REDUCTION else _DIMS.get(name, ()),
        windows=windows.of if name in windows.SLIDING else (),
        signature=signatures.of(name),
        write=write,
        write_axes=ELEMENTWISE if write is Write.ELEMENTS else "*",
        is_foreach=name.startswith("_foreach_"),
        may_be_pointwise=not is_resizing and name not in operations.NOT_POINTWISE,
        reads_inputs=role is Role.OTHER,
        may_copy=role is Role.INDEX or name in operations.MAY_COPY,
        is_telling=name in ("view", "reshape"),
        before=_before(name, role),
        after=aliases.note_borrower if name.endswith("Tensor") else _AFTER.get(name),
    )


@functools.lru_cache(maxsize=_MOST_PLANS)
def named(name: str, followed: str | None = None) -> object:
    """The plan as the extension reads it. `followed` is the call's key among the followers."""
    operation = operations.classify(name)
    plan = Plan(operation, followed, Treatment.FOLLOW) if followed else _plan(operation)
    return _core._torch_plan(plan)


def _plan_function(function: Any) -> object:
    name = getattr(function, "__name__", "")
    attribute = getattr(getattr(function, "__self__", None), "__name__", "")
    if name == "__get__":
        plan = named(attribute, attribute if attribute == "data" else None)
    elif name == "__set__":
        plan = named(name, f"{attribute}=")
    else:
        plan = named(name, name if name in following.FOLLOWERS else None)
    is_lasting = type(function) in _LASTING_TYPES and "<locals>" not in getattr(
        function, "__qualname__", ""
    )
    if is_lasting and len(_function_plans) < _MOST_PLANS:
        _function_plans[function] = plan
    return plan


class OperatorPlan(NamedTuple):
    operator: Any
    function: Any
    """This runs the operator, and passes over the wrapper that PyTorch has for it in Python."""
    is_composite: bool
    hiding: Hiding


def _plan_operator(operator: Any) -> OperatorPlan:
    name = operator.__name__.partition(".")[0]
    hiding = Hiding.IF_STRIDED if name in copies.OPERATORS else Hiding.NEVER
    plan = _operator_plans[id(operator)] = OperatorPlan(
        operator,
        operator._op if type(operator) is torch._ops.OpOverload else operator,
        inner_copies.is_composite(operator),
        Hiding.ANYWAY if name in ("clone", "_to_copy") else hiding,
    )
    return plan


class NodeSort(enum.IntEnum):
    """The values of node_sort, which say what a node of the backward pass may do."""

    NEVER_COPIES = 0
    COPIES_GRADIENT = enum.auto()
    """It may copy its gradient, if that is strided."""
    COPIES_OPERANDS = enum.auto()
    """It may also copy the strided operands of its call."""
    ALWAYS_COPIES = enum.auto()
    PASSES_ON = enum.auto()
    """It gives its gradient to the nodes behind it, or a sum of that."""
    RESHAPES = enum.auto()
    """It gives a view of a contiguous gradient, and may copy any other."""
    TRANSPOSES = enum.auto()
    LEAF = enum.auto()


_NODE_SORTS = {
    **dict.fromkeys(operations.NEVER_COPY_GRADIENTS, NodeSort.NEVER_COPIES),
    **dict.fromkeys(operations.COPY_SAVED_OPERANDS, NodeSort.COPIES_OPERANDS),
    **dict.fromkeys(["Add", "Clone", "Alias", "Squeeze", "Unsqueeze"], NodeSort.PASSES_ON),
    **dict.fromkeys(["View", "UnsafeView", "ReshapeAlias"], NodeSort.RESHAPES),
    **dict.fromkeys(["ToCopy", "CopyBackwards", "CopySlices", "AsStrided"], NodeSort.ALWAYS_COPIES),
    "T": NodeSort.TRANSPOSES,
    "AccumulateGrad": NodeSort.LEAF,
}


class _NodeSorts(dict[type, NodeSort]):
    def __missing__(self, kind: type) -> NodeSort:
        name = re.sub(r"Backward\d$", "", kind.__name__)
        sort = _NODE_SORTS.get(name, NodeSort.COPIES_GRADIENT)
        if not issubclass(kind, torch._C._FunctionBase):  # A program may make those without end.
            self[kind] = sort
        return sort


_function_plans: dict[Any, object] = {}
_operator_plans: dict[int, OperatorPlan] = {}

_core._lend(
    plans=_function_plans,
    plan_function=_plan_function,
    operator_plans=_operator_plans,
    plan_operator=_plan_operator,
    node_sorts=_NodeSorts(),
    note_operator=copies.note_operator,
    aliases=aliases.filed,
    note_use=aliases.note_use,
    record_write=writes.record,
    record_side_writes=writes.record_side_writes,
    record_creation=results.record_creation,
    record_conversion=results.record_conversion,
    note_edit=returned_copies.note_write,
    note_copy=returned_copies.note_copy,
    note_graphless=cuts.note_graphless,
    note_graph=growth.note_graph,
    note_unwatched=unwatched.note_among,
)
