"""Failures that come from a dtype, a device, an index or a lack of memory.

Trials and the operands' values decide what was at fault. PyTorch's message only says which of them
are worth making, since a program may catch many errors of other sorts.
"""

import contextlib
import re
from types import FrameType
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import claims, findings, operands, sites
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.silence import no_warnings
from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded
from stridewise._frameworks.pytorch import (
    arguments,
    dropped,
    lookups,
    operations,
    shortages,
    trials,
    unmoved,
)
from stridewise._frameworks.pytorch.calls import Call

_MOST_SEEN = 1000
_INDEX_WORDS = r"(?<!Dimension )out of (range|bounds)|valid range|Class values|[Ii]nvalid index"
_DTYPE_WORDS = r"(?i)type|bool|float|long\b|integ|complex|index tensor"
_DTYPE_WORDS += r"|(implemented|supported) (for|on)"
_PLAIN_DTYPE_WORDS = r"dtype|scalar type|not implemented for '|(Input|result) type"
_TWO_DEVICES_WORDS = r"[Dd]evice|Input type|but got (CPU|CUDA)"
_ONE_DEVICE_WORDS = r"device type tensor|[Mm]eta tensor|'Meta' backend|CPU (\w+ )?tensor"


def _operands_of(call: Call) -> list[Any]:
    """Each tensor once, but for the gradient that an operator of the backward pass is given."""
    tensors = call.tensors[1:] if call.operation.name.endswith("_backward") else call.tensors
    return list({id(tensor): tensor for tensor in tensors}.values())


def _dtypes(call: Call, error: BaseException) -> Json | None:
    tensors = _operands_of(call)
    trial, named = trials.Conversions(call, tensors), arguments.each_named(call, tensors)
    if not trial.is_fair():
        return None
    if finding := operands.explain_dtypes(call.operation.spelling, named, trial):
        return dropped.amended(finding)
    # No conversion is a cure if the call has another fault too, or is too large to repeat.
    text = str(error).partition("\n")[0]
    if isinstance(error, TypeError) or not re.search(_PLAIN_DTYPE_WORDS, text):
        return None
    firsts = {
        x.dtype: Claim(x, Property.DTYPE, name) for x, name, _ in named[::-1] if x is not None
    }
    odd_first = sorted(firsts.values(), key=lambda claim: claim.tensor.dtype is _core.float32)
    message = f"{call.operation.name} fails on the dtypes of its operands"
    return claims.explain(
        call.operation.spelling,
        "dtype-mismatch",
        message,
        odd_first,
        because=text,
        blames_first=True,
    )


def _overflow(finding: Json, call: Call) -> Json:
    """A number that does not fit a half type is changed, and the type is kept."""
    dtype = next((x.dtype for x in call.tensors if x.is_floating_point()), None)
    if dtype is None or not finding["since"]:
        return finding
    message = f"{call.operation.name} gets a number that {dtype} cannot hold".replace("torch.", "")
    effect = f"is {torch.finfo(dtype).min:g}, the least that it can; max is the greatest"
    fixes = [findings.fix(f"torch.finfo({dtype}).min", effect, same_values=False)]
    return operands.with_cause(finding, finding["site"], "") | {"message": message, "fixes": fixes}


def _array_dtype(call: Call) -> Json | None:
    """An array of objects or of strings has no tensor's dtype."""
    array: Any = call.args[0] if call.args else None
    dtype = getattr(array, "dtype", None)
    if getattr(dtype, "kind", "f") not in "OSUM":
        return None
    message = f"{call.operation.name} cannot make a tensor of an array of {dtype}"
    kinds = sorted({type(each).__name__ for each in array.flat[:_MOST_SEEN]})
    because = f"the array, of shape {array.shape}, holds elements of type {', '.join(kinds)}"
    fixes = []
    if all(map(trials.is_plain, array.flat)):
        with contextlib.suppress(TypeError, ValueError), no_warnings():
            array.astype("float32")
            fixes = [findings.fix('array.astype("float32")', "copies the array", same_values=True)]
    site = findings.place_of(call.site, call.operation.name)
    return findings.new("dtype-mismatch", message, because, site, fixes=fixes)


def _integers_with_gradients(call: Call) -> Json | None:
    """The call makes a tensor from Python's numbers, and asks for its gradient."""
    options = call.kwargs | {"dtype": torch.float32}
    with_floats = Call(call.function, call.operation, call.site, call.args, options)
    if isinstance(trials.repeat(with_floats, torch.detach), Exception):
        return None
    name = call.operation.name
    message = f"{name} makes whole numbers here, which cannot have gradients"
    fixes = [findings.fix("dtype=torch.float32", "the call then works", same_values=True)]
    site = findings.place_of(call.site, name)
    return findings.new("dtype-mismatch", message, "requires_grad is set", site, fixes=fixes)


def _failed_earlier(call: Call, text: str) -> Json:
    """The GPU can no longer be read, and this call's operands may have had no part."""
    message = "a kernel on the GPU failed an assertion, in this call or an earlier one"
    because = text.partition("\n")[0]
    because += "\na GPU reports that late, and its usual cause is an index out of range"
    effect = "the doctor then checks each index before it is used"
    fixes = [findings.fix("--check-indices", effect, same_values=True)]
    site = findings.place_of(call.site, call.operation.name)
    return findings.new("bad-argument", message, because, site, fixes=fixes)


def _devices(call: Call) -> Json | None:
    tensors = _operands_of(call)
    trial, named = trials.Conversions(call, tensors), arguments.each_named(call, tensors)
    finding = operands.explain_devices(call.operation.spelling, named, trial)
    return finding and dropped.amended(unmoved.amended(finding, tensors))


def explain(call: Call, error: Exception) -> Json | None:
    text = str(error)
    if shortages.is_shortage(error):
        return shortages.explain(call, error)
    if "can't convert np.ndarray" in text:
        return _array_dtype(call)
    if "device-side assert" in text:
        return _failed_earlier(call, text)
    if not call.tensors and call.kwargs.get("requires_grad") and "require gradients" in text:
        return _integers_with_gradients(call)
    if not call.sees_everything():
        return None
    # For a stray index, the words of embedding_bag vary from run to run.
    is_about_indices = call.operation.name == "embedding_bag" or re.search(_INDEX_WORDS, text)
    if is_about_indices and (finding := lookups.find_stray(call)):
        return finding
    if len({tensor.device for tensor in call.tensors}) > 1 and re.search(_TWO_DEVICES_WORDS, text):
        return _devices(call)
    if re.search(_ONE_DEVICE_WORDS, text) and (finding := _devices(call)):
        return finding
    if re.search(_DTYPE_WORDS, text) and (finding := _dtypes(call, error)):
        return _overflow(finding, call) if "without overflow" in text else finding
    return None


def _recurrent_input(scope: dict[str, Any]) -> tuple[str, Any, tuple[Any, ...]]:
    layer = scope["self"]

    def check_input(input: Any, weight: Any) -> None:
        layer.check_input(input, scope["batch_sizes"])

    return type(layer).__name__, check_input, (scope["input"], layer._flat_weights[0])


def _attention_mask(scope: dict[str, Any]) -> tuple[str, Any, tuple[Any, ...]]:
    def check_mask(mask: Any) -> None:
        torch.nn.functional._canonical_mask(mask, "", None, "", torch.float32, check_other=False)

    return "attention", check_mask, (scope["mask"],)


# PyTorch checks some dtypes in Python, before any recorded call. Each of these reads the local
# variables of such a check, and gives a name, a function that repeats the check, and its tensors.
_CHECKS = {"RNNBase.check_input": _recurrent_input, "_canonical_mask": _attention_mask}


def explain_check(error: BaseException, frame: FrameType, site: sites.Site) -> Json | None:
    """Explains an error about a dtype that PyTorch's Python code raised in `frame`."""
    if frame.f_code.co_qualname not in _CHECKS or not re.search(_DTYPE_WORDS, str(error)):
        return None
    name, function, tensors = _CHECKS[frame.f_code.co_qualname](dict(frame.f_locals))
    with torch._C.DisableTorchFunction():
        return _dtypes(Call(function, operations.classify(name), site, tensors, {}), error)


def _is_checked_at_once(call: Call) -> bool:
    return all(tensor.is_cpu for tensor in call.tensors)


def check_indices(call: Call) -> None:
    """Runs before a lookup. On request it raises IndexError, if a device would fail only later."""
    if not any(each.checks_indices for each in sessions):
        return
    finding = None
    with guarded, torch._C.DisableTorchFunction():
        _core._record_at(*call.site)
        finding = None if _is_checked_at_once(call) else lookups.find_stray(call)
    if finding:
        raise IndexError(finding["message"])
