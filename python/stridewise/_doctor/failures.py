"""Explaining one of PyTorch's calls that raised an error."""

from __future__ import annotations

import itertools
import sys
from collections import Counter
from typing import Any

import torch

from stridewise import _core
from stridewise._doctor import calls, findings, layers, shadows, sites
from stridewise._doctor.calls import Call
from stridewise._doctor.findings import verdict
from stridewise._doctor.merging import Json
from stridewise._doctor.operations import Role


def _frame_locals(function: str) -> dict[str, Any]:
    frames = sites.outwards(sys._getframe())
    return next((dict(f.f_locals) for f in frames if f.f_code.co_qualname == function), {})


def _uneven_batch(call: Call) -> Json | None:
    """In a worker the default collation fails before it stacks, while it sizes the batch."""
    fetch = _frame_locals("_MapDatasetFetcher.fetch") or _frame_locals(
        "_IterableDatasetFetcher.fetch"
    )
    stacked = call.tensors if call.operation.name == "stack" else []
    samples = shadows.of_each(_frame_locals("collate_tensor_fn").get("batch", stacked))
    shapes = [tuple(shadow.shape) for shadow in samples]
    if "data" not in fetch or len(set(shapes)) < 2:
        return None
    usual = Counter(shapes).most_common(1)[0][0]
    odd, like = next(i for i, shape in enumerate(shapes) if shape != usual), shapes.index(usual)
    indices = fetch["possibly_batched_index"]
    known = isinstance(indices, list) and len(indices) == len(shapes) and None not in indices
    names = [f"dataset[{indices[i]}]" if known else f"sample {i} of the batch" for i in (odd, like)]
    message = f"cannot batch {names[0]}, of shape {shapes[odd]}, with samples of shape {usual}"
    sides = (samples[odd], names[0]), (samples[like], names[1])
    finding = findings.shapes_disagree("collate(...)", message, *sides)
    return finding and finding | {"kind": "uneven-batch", "fixes": []}


def _aliased_write(call: Call, text: str) -> Json | None:
    if "single memory location" not in text:
        return None
    spelling = call.operation.spelling
    if outs := shadows.of_each(shadows.tensors_in((call.kwargs.get("out"),))):
        return verdict(lambda: _core._write(spelling, outs[0], call.inputs, 0, True))
    return verdict(lambda: _core._write(spelling, *calls.written_part(call), True))


def _replayed(call: Call, error: Exception) -> Json | None:
    """The engine's own explanation. Of a bad argument it must agree with PyTorch on the class."""
    if call.operation.name == "setitem":
        index, value = shadows.translate(call.args[1:])
        finding = verdict(lambda: call.inputs[0].__setitem__(index, value))
    else:
        finding = verdict(call.replay)
    is_about_layouts = (
        call.operation.role in (Role.VIEW, Role.RELAYOUT) or type(error) is IndexError
    )
    if finding and finding["kind"] == "bad-argument":
        return finding if is_about_layouts and "meta" not in finding["because"] else None
    return finding


def _clashing_pair(call: Call, text: str) -> Json | None:
    if findings.kind_by_words(text) == "broadcast-mismatch":
        _core._record_at(*call.site, call.operation.spelling)
        for a, b in itertools.combinations(call.inputs[:4], 2):
            if finding := verdict(lambda: a == b):  # noqa: B023
                return finding if finding["kind"] == "broadcast-mismatch" else None
    return None


def _in_words(call: Call, text: str) -> Json | None:
    kind = findings.kind_by_words(text)
    if not kind or (not call.inputs and kind != "out-of-memory"):
        return None
    shapes = ", ".join(str(tuple(shadow.shape)) for shadow in call.inputs[:6])
    message = f"{call.operation.name} failed" + f" on shapes {shapes}" * bool(shapes)
    return findings.in_words(call.site, call.operation.name, kind, message, text.partition("\n")[0])


def _diagnose(call: Call, error: Exception) -> Json | None:
    text = str(error)
    if "stride in the given numpy array is negative" in text:
        strides = getattr(call.argument(0, "data"), "strides", None)
        return findings.negative_stride(call.site, call.operation.name, strides)
    if isinstance(error, TypeError):
        return None
    if finding := _uneven_batch(call):
        return finding
    if not call.sees_everything() or findings.kind_by_words(text) in (
        "out-of-memory",
        "not-resizable",
    ):
        return _in_words(call, text)
    return (
        _aliased_write(call, text)
        or layers.explain(call)
        or _replayed(call, error)
        or _clashing_pair(call, text)
        or _in_words(call, text)
    )


def _sample_being_read() -> str:
    for frame in sites.outwards(sys._getframe()):
        code = frame.f_code
        if code.co_name == "__getitem__" and code.co_argcount == 2:
            dataset, index = (frame.f_locals.get(name) for name in code.co_varnames[:2])
            if isinstance(dataset, torch.utils.data.Dataset) and isinstance(index, int):
                return f"dataset[{index}]"
    return ""


def explain(call: Call, error: Exception) -> Json | None:
    _core._record_at(*call.site)
    finding = _diagnose(call, error)
    if finding and (sample := _sample_being_read()):
        finding["site"] = finding["site"] | {"module": sample}
    return finding
