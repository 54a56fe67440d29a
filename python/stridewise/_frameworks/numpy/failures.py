"""Explaining a failed call from what only NumPy's arrays have: values, strides and flags."""

import math
import re
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, operands, sites
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.crashes import FailedCall
from stridewise._diagnosis.findings import Attempts, Json, raised_by
from stridewise._diagnosis.operands import Argument, Choice
from stridewise._frameworks import arrays, base, suspects, taps
from stridewise._frameworks.arrays import Call, indices, results, views
from stridewise._frameworks.events import Write
from stridewise._frameworks.numpy import estimators, shadows
from stridewise._frameworks.numpy.results import arrays_in
from stridewise._frameworks.taps import Kind, Operation

_BOUND = BuiltinMethodType, MethodType
_INDEXING = "getitem", "setitem"


def _explain(call: Call, kind: str, message: str, *claimed: Claim, **options: Any) -> Json:
    return claims.explain(call.spelling, kind, message, claimed, **options)


def _target(op: Operation) -> Any:
    """The array that the call writes to, if it writes."""
    return next(iter(arrays_in(op.keywords.get("out")) or arrays_in(op.operands[:1], 1)), None)


def _read_only(op: Operation, call: Call, text: str) -> Attempts:
    target = _target(op) if "read-only" in text else None
    if target is None or (shadow := shadows.of(target)) is None:
        return
    refused = raised_by(lambda: _core._write(call.spelling, shadow, (), Write.FILL, True))
    message = "cannot write to a read-only array"
    if refused:
        because = "several of its elements share a slot, so NumPy lets none be written"
        yield refused | {"message": message, "because": because}
    copy = findings.fix("array.copy()", "gives an array that can be written to", same_values=True)
    owner = taps.filed(shadows.owner_of(target))
    origin = Claim(shadow if owner is None else owner, Property.SHAPE, "the array that it views")
    yield _explain(call, "bad-argument", message, origin) | {"fixes": [copy]}


def _cast(op: Operation, call: Call, text: str) -> Attempts:
    cited = re.search(r"Cannot cast ufunc .* output from dtype\('(\w+)'\) to dtype\('(\w+)'", text)
    target = _target(op) if cited else None
    if cited and target is not None and (shadow := shadows.of(target)) is not None:
        message = f"cannot store a result of {cited[1]} in an array of {cited[2]}"
        because = "an operation in place keeps the dtype of its target"
        claim = Claim(shadow, Property.DTYPE, "the target")
        finding = _explain(call, "dtype-mismatch", message, claim, because=because)
        effect = "gives the target the result's dtype, before the operation"
        fix = findings.fix(f"target.astype(np.{cited[1]})", effect, same_values=True)
        yield finding | {"fixes": [fix]}


def _in_place(op: Operation, call: Call, text: str) -> Attempts:
    target = _target(op) if "non-broadcastable output" in text else None
    if target is not None and (shadow := shadows.of(target)) is not None:
        for source in call.inputs:
            finding = raised_by(lambda: shadow.add_(source))  # noqa: B023
            yield finding if finding and finding["kind"] == "broadcast-mismatch" else None


def _new_shape(op: Operation, call: Call, text: str) -> Attempts:
    if op.kind is Kind.SET_ATTRIBUTE and op.name == "shape":
        reshape = Call("reshape", call.args, {"copy": False}, shadows.of_operand)
        yield raised_by(lambda: views.replay(reshape))


def _new_dtype(op: Operation, call: Call, text: str) -> Attempts:
    if call.name not in ("view", "dtype") or not call.inputs or not call.inputs[0].dim():
        return
    x, last = call.inputs[0], call.inputs[0].dim() - 1
    if "must be contiguous" in text or "not contiguous" in text:
        message = "cannot view an array as a dtype of another size without a copy"
        because = f"its last axis has stride {x.stride(last)}, and must be contiguous"
        claim = Claim(x, Property.STRIDE, "the array", last)
        fix = findings.fix("np.ascontiguousarray(array)", "copies it in order", same_values=True)
        yield _explain(call, "view-needs-copy", message, claim, because=because) | {"fixes": [fix]}
    if "divisor" in text:
        message = f"cannot view rows of {x.size(last) * x.element_size()} bytes as that dtype"
        because = "they do not hold a whole number of its elements"
        claim = Claim(x, Property.SIZE, "the array", last)
        yield _explain(call, "element-count", message, claim, because=because)


def _float_index(op: Operation, call: Call, text: str) -> Attempts:
    if call.name in _INDEXING and re.search(r"must be of integer|only integers", text):
        for item in indices.items_of(call.args[1]):
            if isinstance(item, Shadow) and item.is_floating_point():
                message = "an array that is used as an index must hold integers or booleans"
                claim = Claim(item, Property.DTYPE, "the index")
                yield _explain(call, "dtype-mismatch", message, claim)


def _stray_index(op: Operation, call: Call, text: str) -> Attempts:
    x = call.args[0] if call.name in _INDEXING and "out of bounds" in text else None
    if not isinstance(x, Shadow):
        return
    pairs = zip(indices.items_of(call.args[1]), indices.items_of(op.operands[1]), strict=True)
    given = {id(item): real for item, real in pairs if isinstance(item, (Shadow, list))}
    for dim, item in indices.placed(x, call.args[1]):
        values = numpy.asarray(given.get(id(item), 0.0))
        if dim < x.dim() and values.dtype.kind in "iu":
            is_list = isinstance(item, list)
            index = Argument(None, "the list") if is_list else Argument(item, "the index")
            sides = Argument(x, "the array"), index, values.astype(numpy.int64).tobytes()
            yield operands.check_indices(
                call.spelling, Choice.SUBSCRIPT, *sides, dim=dim, size=0, ignored=None
            )


def _selected(op: Operation, call: Call, text: str) -> Attempts:
    """How many entries a mask selects depends on its values."""
    if call.name != "setitem" or not re.search("cannot assign|shape mismatch|value array", text):
        return
    masks, value = list(filter(indices.is_mask, indices.items_of(call.args[1]))), call.args[2]
    if masks and isinstance(value, Shadow) and value.dim():
        selected = shadows.plain(op.operands[0])[op.operands[1]].shape
        pairs = zip(reversed(value.shape), (*reversed(selected), *[1] * value.dim()), strict=False)
        back = next((k for k, (size, wanted) in enumerate(pairs, 1) if size not in (1, wanted)), 1)
        message = f"cannot write a value of shape {tuple(value.shape)} into the {selected}"
        given = Claim(value, Property.SIZE, "the value", value.dim() - back)
        claimed = given, Claim(masks[0], Property.VALUES, "the mask")
        message += " that a mask selects"
        yield _explain(call, "broadcast-mismatch", message, *claimed, blames_first=True)


def _shortage(op: Operation, call: Call, text: str) -> Attempts:
    if not isinstance(op.error, MemoryError) or "shape" not in vars(op.error):
        return
    shape, dtype = vars(op.error)["shape"], vars(op.error)["dtype"]
    given = [Argument(x, f"operand {k}") for k, x in enumerate(call.inputs[:4], 1)]
    yield operands.explain_shortage(
        call.spelling, given, min(math.prod(shape) * dtype.itemsize, 2**63 - 1), "cpu", shape=shape,
        dtype=shadows.dtype_of(dtype), broadcasts=call.name in results.BROADCASTING, is_loss=False,
    )  # fmt: skip


def _referenced(op: Operation, call: Call, text: str) -> Attempts:
    if call.name == "resize" and text.startswith("cannot resize"):
        message = "cannot resize an array in place while its memory is shared"
        claim = Claim(call.inputs[0], Property.SHAPE, "the array")
        yield _explain(call, "not-resizable", message, claim, because=text.partition("\n")[0])


_RULES = (
    _shortage, _read_only, _cast, _in_place, _new_shape, _new_dtype, _float_index, _stray_index,
    _selected, _referenced,
)  # fmt: skip


def _is_anothers(op: Operation, error: BaseException) -> bool:
    """Whether the error comes from a framework that has its own adapter, or from a function of the
    user's that a library called."""
    if op.kind is Kind.OPERATOR and any(
        type(x).__module__.startswith("keras.") for x in op.operands
    ):
        return False  # Keras's variable only passes the operator on to its array.
    frames = [frame for frame in sites.offsets_in(error) if frame.f_code is not op.site.code]
    owners = [getattr(op.function, "__self__", None) if type(op.function) in _BOUND else None]
    modules = [type(each).__module__ for each in (*owners, op.function, *op.operands)]
    modules += [op.function.__module__] if type(op.function) in _BOUND else []
    modules += [str(frame.f_globals.get("__name__")) for frame in frames]
    packages = {str(module).partition(".")[0] for module in modules} - {"numpy", "stridewise"}
    return not packages.isdisjoint(base.RECORDERS) or any(map(sites.is_users, frames))


def report(op: Operation, call: Call, error: BaseException) -> None:
    """A function that is not NumPy's leaves only its operands, for the reader of tracebacks."""
    _core._read(call.inputs)
    if _is_anothers(op, error):
        return
    finding = None
    if call.name and isinstance(error, Exception):
        is_spelt = views.is_view(call) and views.is_spelt_alike(call)
        _core._record_at(*op.site, "" if is_spelt else call.spelling)
        text = findings.text_of(error)
        attempts = (each for rule in _RULES for each in rule(op, call, text))
        finding = next(filter(None, attempts), None)
        if not finding and (isinstance(error, (ValueError, IndexError)) or call.name == "polyfit"):
            finding = arrays.explain(call, error)
    elif isinstance(error, ValueError):
        finding = estimators.explain(op, call, error) or arrays.explain(call, error)
    failed = FailedCall(call.name or op.name, op.site, call.inputs, is_users=True)
    suspects.report(error, finding, failed if call.inputs else None)
