"""Which argument of a call holds indices, and which is the table that they choose in.

The engine checks the values, words the finding and chooses whom to blame.
"""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from stridewise._diagnosis import operands
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.operands import Argument, Choice
from stridewise._frameworks.pytorch import arguments, trials
from stridewise._frameworks.pytorch.calls import Call

_INDEX_DTYPES = torch.int64, torch.int32


class Lookup(NamedTuple):
    index: Any
    """A tensor, or a list or an array of numbers."""
    table: Any
    dim: int | None
    """None if all the table's elements are numbered."""
    kind: Choice = Choice.ENTRIES
    size: int = 0
    """This stands in for a table that is None."""
    ignored: int | None = None


def _embedding(call: Call) -> Iterator[Lookup]:
    """The functions of torch take the weight first, and those of torch.nn.functional second."""
    first, second = call.argument(0, "input"), call.argument(1, "weight")
    yield Lookup(second, first, 0) if first.is_floating_point() else Lookup(first, second, 0)


def _class_loss(call: Call) -> Iterator[Lookup]:
    scores, target = call.argument(0, "input"), call.argument(1, "target")
    dim, name = min(scores.dim() - 1, 1), call.operation.name
    ignored = None if name == "multi_margin_loss" else call.argument(4, "ignore_index", -100)
    if dim >= 0 and target.shape == scores.shape[:dim] + scores.shape[dim + 1 :]:
        yield Lookup(target, scores, dim, Choice.CLASSES, ignored=ignored)


def _one_hot(call: Call) -> Iterator[Lookup]:
    labels, classes = call.tensors[0], int(call.argument(1, "num_classes", -1))
    size = classes if classes != -1 or not labels.numel() else max(int(labels.max()) + 1, 0)
    yield Lookup(labels, None, None, Choice.CLASSES, size)


def _along_dim(call: Call) -> Iterator[Lookup]:
    table, dim = call.argument(0, "input"), call.argument(1, "dim")
    kind = Choice.SUBSCRIPT if call.operation.name.startswith("index_fill") else Choice.ENTRIES
    if type(dim) is int and -table.dim() <= dim < table.dim():
        yield Lookup(call.argument(2, "index"), table, dim, kind)


def _take(call: Call) -> Iterator[Lookup]:
    yield Lookup(call.argument(1, "index"), call.argument(0, "input"), None, Choice.SUBSCRIPT)


def _take_along_dim(call: Call) -> Iterator[Lookup]:
    table, dim = call.argument(0, "input"), call.argument(2, "dim")
    if dim is None or -table.dim() <= dim < table.dim():
        yield Lookup(call.argument(1, "indices"), table, dim, Choice.SUBSCRIPT)


def _as_tensor(index: Any) -> Any:
    """None for what is no list or array of numbers."""
    if not trials.is_plain(index):
        return None
    if isinstance(index, torch.Tensor):
        return index
    try:
        return torch.tensor(index, device="cpu") if hasattr(index, "__len__") else None
    except (TypeError, ValueError, RuntimeError):
        return None


def _width(item: Any) -> int:
    """How many dims a subscript chooses in."""
    tensor = _as_tensor(item)
    if tensor is not None and tensor.dtype in (torch.bool, torch.uint8):
        return int(tensor.dim())
    return 0 if item is None or item is Ellipsis or isinstance(item, bool) else 1


def _subscripts(call: Call) -> Iterator[Lookup]:
    """A plain integer is left to the engine, which sees it when the call is replayed."""
    table, index = call.argument(0, "input"), call.argument(1, "indices")
    is_several = isinstance(index, tuple) or call.operation.name.startswith("index_put")
    items, dim = index if is_several else [index], 0
    unnamed = table.dim() - sum(map(_width, items))
    for item in items if unnamed >= 0 else ():
        if dim < table.dim():
            yield Lookup(item, table, dim, Choice.SUBSCRIPT)
        dim += unnamed if item is Ellipsis else _width(item)


_ALONG_DIM = """gather index_select scatter scatter_add scatter_reduce index_add index_copy
    index_fill index_reduce"""
_RULES: dict[str, Callable[[Call], Iterator[Lookup]]] = {
    **dict.fromkeys(["embedding", "embedding_bag"], _embedding),
    **dict.fromkeys(["cross_entropy", "nll_loss", "multi_margin_loss"], _class_loss),
    "one_hot": _one_hot,
    **dict.fromkeys(_ALONG_DIM.split(), _along_dim),
    **dict.fromkeys(["take", "put"], _take),
    "take_along_dim": _take_along_dim,
    **dict.fromkeys(["getitem", "setitem", "index_put"], _subscripts),
}


def takes_indices(name: str) -> bool:
    return name.removesuffix("_") in _RULES


def _check(call: Call, lookup: Lookup) -> Json | None:
    index = _as_tensor(lookup.index)
    is_byte_class = lookup.kind is Choice.CLASSES and getattr(index, "dtype", None) is torch.uint8
    if index is None or not (index.dtype in _INDEX_DTYPES or is_byte_class):
        return None
    values = index.to("cpu", torch.int64).contiguous()
    is_listed = index is not lookup.index
    return operands.check_indices(
        call.operation.spelling,
        lookup.kind,
        Argument(None, "") if lookup.table is None else arguments.named(call, lookup.table),
        Argument(None, "the list") if is_listed else arguments.named(call, index),
        ctypes.string_at(values.data_ptr(), values.nbytes),
        dim=lookup.dim,
        size=lookup.size,
        ignored=lookup.ignored,
    )


def find_stray(call: Call) -> Json | None:
    """The finding for an index that is out of range. This reads the values, if there are any."""
    has_values = all(type(x.data) is torch.Tensor and not x.is_meta for x in call.tensors)
    if not (takes_indices(call.operation.name) and call.sees_everything() and has_values):
        return None
    lookups = _RULES[call.operation.name.removesuffix("_")](call)
    return next(filter(None, (_check(call, lookup) for lookup in lookups)), None)
