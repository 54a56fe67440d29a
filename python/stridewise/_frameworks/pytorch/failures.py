"""Explaining one of PyTorch's calls that raised an error, mostly by replaying it on the shadows."""

from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import claims, findings, sites
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.crashes import FailedCall
from stridewise._diagnosis.findings import Json, raised_by
from stridewise._diagnosis.sites import Site
from stridewise._doctor import crashes
from stridewise._frameworks import events, suspects, taps
from stridewise._frameworks.events import Write
from stridewise._frameworks.pytorch import (
    graphs,
    loaders,
    operands,
    shadows,
    size_rules,
    trials,
    writes,
)
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.operations import Role
from stridewise.nn import functional

NEGATIVE_STRIDE = "stride in the given numpy array is negative"


def _frame_locals(function: str) -> dict[str, Any]:
    frames = sites.outwards()
    return next((dict(f.f_locals) for f in frames if f.f_code.co_qualname == function), {})


def _uneven_batch(call: Call) -> Json | None:
    """In a worker the default collation fails before it stacks, while it sizes the batch."""
    fetch = _frame_locals("_MapDatasetFetcher.fetch") or _frame_locals(
        "_IterableDatasetFetcher.fetch"
    )
    stacked = call.tensors if call.operation.name == "stack" else []
    samples = shadows.of_each(_frame_locals("collate_tensor_fn").get("batch", stacked))
    if "data" not in fetch:
        return None
    indices = fetch.get("possibly_batched_index")
    known = isinstance(indices, list) and len(indices) == len(samples) and None not in indices
    return suspects.uneven_batch(
        "collate(...)",
        samples,
        lambda i: f"dataset[{indices[i]}]" if indices and known else f"sample {i} of the batch",
    )


def _aliased_write(call: Call, text: str) -> Json | None:
    if "single memory location" not in text:
        return None
    spelling = call.operation.spelling
    if outs := shadows.of_each(shadows.tensors_in((call.kwargs.get("out"),))):
        return raised_by(lambda: _core._write(spelling, outs[0], call.inputs, Write.FILL, True))
    return raised_by(lambda: _core._write(spelling, *writes.written_part(call), True))


def _replay_layer(call: Call) -> None:
    """Runs a function of torch.nn.functional through the engine's rule for it.

    The shadows all get one floating-point dtype, as under autocast, so that the rule looks at their
    sizes. PyTorch passes on each option that was left out as None, even one that the engine lacks.
    """
    floats = [shadow for shadow in call.inputs if shadow.is_floating_point()]

    def translate(value: Any) -> Any:
        value = shadows.translate(value)
        is_float = isinstance(value, _core.Tensor) and value.is_floating_point()
        return events.with_dtype(value, floats[0].dtype) if is_float else value

    kwargs = {key: translate(value) for key, value in call.kwargs.items() if value is not None}
    getattr(functional, call.operation.name)(*map(translate, call.args), **kwargs)


def _replayed(call: Call, error: Exception) -> Json | None:
    """The engine's own explanation.

    The engine refuses some arguments that PyTorch takes, so it is believed about a bad argument
    only in views and indices.
    """
    name = call.operation.name
    if not trials.is_plain([*call.args, *call.kwargs.values()]):
        return None
    if name == "setitem":
        index, value = shadows.translate(call.args[1:])
        finding = raised_by(lambda: call.inputs[0].__setitem__(index, value))
    elif hasattr(functional, name) and getattr(torch.nn.functional, name, None) is call.function:
        finding = raised_by(lambda: _replay_layer(call))
        # A mask or a bias is meant to broadcast, unlike the target of a loss.
        is_broadcast = findings.kind_by_words(str(error)) == "broadcast-mismatch"
        is_broadcast &= call.operation.role is not Role.LOSS
        if finding and finding["kind"] == "size-mismatch" and is_broadcast:
            finding["kind"] = "broadcast-mismatch"
    else:
        finding = raised_by(call.replay)
    if finding and finding["kind"] in ("dtype-mismatch", "device-mismatch"):
        return None  # Shadows are all on meta, and know nothing of autocast.
    if finding and finding["kind"] == "bad-argument":
        is_believed = call.operation.role in (Role.VIEW, Role.RELAYOUT) or type(error) is IndexError
        return finding if is_believed and "needs_values" not in finding else None
    return finding


def _unbroadcastable_pair(call: Call, text: str) -> Json | None:
    if findings.kind_by_words(text) == "broadcast-mismatch":
        _core._record_at(*call.site, call.operation.spelling)
        return suspects.unbroadcastable(call.inputs)
    return None


def negative_stride(site: Site, op: str, strides: object = None) -> Json:
    message = "PyTorch cannot take a NumPy array with a negative stride"
    because = "[::-1] or flip reversed a dim"
    if strides:
        because = f"its strides in bytes are {strides}: {because}"
    effect = "copies the array, and puts its elements in order"
    fixes = [findings.fix("array.copy()", effect, same_values=True)]
    return findings.new(
        "negative-stride", message, because, findings.place_of(site, op), fixes=fixes
    )


def _reversed_array(call: Call) -> Json:
    array = call.argument(0, "data")
    finding = negative_stride(call.site, call.operation.name, getattr(array, "strides", None))
    if (shadow := taps.filed(array)) is None or min(shadow.stride(), default=0) >= 0:
        return finding
    claim = Claim(shadow, Property.STRIDE, "", shadow.stride().index(min(shadow.stride())))
    origin = claims.explain("", "negative-stride", "", [claim])
    return finding | {"cause": origin["cause"], "since": origin["since"]}


def _not_resizable(call: Call) -> Json | None:
    """The failed call has changed the tensor's shape all the same, so operands are not listed."""
    targets = shadows.tensors_in((call.kwargs.get("out"),)) or call.tensors
    if not targets or not (family := shadows.family_of(targets[0])):
        return None
    message = f"{call.operation.name} must grow a storage that cannot move"
    because = "its memory is shared with a NumPy array, a buffer or a mapped file"
    first = Claim(family.first, Property.SHAPE, "the first tensor over it")
    finding = claims.explain(
        call.operation.spelling, "not-resizable", message, [first], because=because
    )
    return finding | {"operands": ""}


def _diagnose(call: Call, error: Exception) -> Json | None:
    text = str(error)
    if NEGATIVE_STRIDE in text:
        return _reversed_array(call)
    if finding := graphs.explain(call, error) or operands.explain(call, error):
        return finding
    if isinstance(error, TypeError):
        return None
    if finding := _uneven_batch(call):
        return finding
    if findings.kind_by_words(text) == "not-resizable":
        return _not_resizable(call)
    if findings.kind_by_words(text) == "out-of-memory" or not call.sees_everything():
        return None
    return (
        _aliased_write(call, text)
        or size_rules.explain(call)
        or _replayed(call, error)
        or _unbroadcastable_pair(call, text)
    )


def _sample_being_read() -> str:
    for frame in sites.outwards():
        code = frame.f_code
        if code.co_name == "__getitem__" and code.co_argcount == 2:
            dataset, index = (frame.f_locals.get(name) for name in code.co_varnames[:2])
            if isinstance(dataset, torch.utils.data.Dataset) and isinstance(index, int):
                return f"dataset[{index}]"
    return ""


def note_split(call: Call, _: Any) -> None:
    """Keeps the history of a tensor that was cut up, in case its pieces cannot be unpacked."""
    if call.inputs:
        twin = _core._meta_twin(call.inputs[0])
        crashes.note_split(FailedCall(call.operation.name, call.site, [twin]))


def explain(call: Call, error: Exception) -> Json | None:
    crashes.note_failed_call(error, FailedCall(call.operation.name, call.site, call.inputs))
    _core._record_at(*call.site)
    finding = _diagnose(call, error)
    finding = finding and loaders.add_short_batch(finding, call.tensors)
    if finding and (sample := _sample_being_read()):
        finding["site"] = finding["site"] | {"module": sample}
    return finding
