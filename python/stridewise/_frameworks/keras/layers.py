"""What is known of each layer, and what its results owe to its inputs.

A layer of Keras's own is one event, at the line that built the layer.
"""

import itertools
import weakref
from collections.abc import Sequence
from types import FrameType
from typing import Any

import keras

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import arrays
from stridewise._frameworks.keras import running, tensors

_WIDTHS = "units", "filters", "output_dim", "depth_multiplier"
_SPELLINGS = {"InputLayer": "Input", "Concatenate": "concatenate"}
# These are Keras's, and only run other layers or the user's code.
_CONTAINERS = {"Functional", "Sequential", "Pipeline"}
_WRAPPERS = {"Lambda", "TorchModuleWrapper"}


class Record:
    """What is kept of a layer, or of an operation in a functional model, while that lives."""

    def __init__(self, layer: Any, site: sites.Site) -> None:
        kind = type(layer).__name__
        self.site = site._replace(module="", is_indirect=True)
        self.spelling = f"{_SPELLINGS.get(kind, kind)}(...)"
        self.kinds = {each.__name__ for each in type(layer).__mro__ if running.is_kerass(each)}
        is_kerass = running.is_kerass(type(layer).call)
        self.is_container = is_kerass and not self.kinds.isdisjoint(_CONTAINERS)
        self.is_leaf = is_kerass and self.kinds.isdisjoint(_CONTAINERS | _WRAPPERS)
        self.built_for: Shadow | None = None
        """The input that sized its weights."""
        self.is_declared = True
        """Whether an Input's shape was given by the program, rather than taken from data."""
        self.outputs: Sequence[Shadow] = ()
        """A model's latest results."""

    def record_here(self, layer: Any) -> None:
        _core._record_at(*self.site._replace(module=name_of(layer)))

    def place(self, layer: Any) -> Json:
        return findings.place(self.site.position, self.spelling, name_of(layer))


_records: dict[int, tuple["weakref.ref[Any]", Record]] = {}


def state_of(layer: Any) -> dict[str, Any]:
    """The attributes, among which PyTorch does not keep other layers."""
    state: dict[str, Any] = vars(layer)
    return state | state["_modules"] if state.get("_modules") else state


def name_of(layer: Any) -> str:
    return str(vars(layer).get("name", "")) if isinstance(layer, keras.Layer) else ""


def note(layer: Any, site: sites.Site) -> Record:
    key, records = id(layer), _records
    records[key] = weakref.ref(layer, lambda _: records.pop(key, None)), Record(layer, site)
    return records[key][1]


def record_of(layer: Any) -> Record:
    """A layer that was built before the watch began is put on the line that uses it."""
    return _records[id(layer)][1] if id(layer) in _records else note(layer, sites.find())


def forget_all() -> None:
    _records.clear()


def note_construction(frame: FrameType) -> None:
    """The line that built a layer lies outside the constructors of its own classes."""
    layer = frame.f_locals["self"]

    def is_own(each: FrameType) -> bool:
        return each.f_code.co_name == "__init__" and each.f_locals.get("self") is layer

    own = [each for each in itertools.islice(sites.outwards(frame), 16) if is_own(each)]
    note(layer, sites.find(own[-1].f_back or frame))


def owner_of_ops(frame: FrameType) -> tuple[sites.Site, str] | None:
    """The site and the spelling for the ops that run under a layer's __call__."""
    record = record_of(layer := frame.f_locals["self"])
    site = record.site._replace(module=name_of(layer))
    return (site, record.spelling) if record.is_leaf else None


def is_channels_first(layer: Any) -> bool:
    return state_of(layer).get("data_format") == "channels_first"


def windows_of(layer: Any, rank: int) -> dict[int, tuple[int, int]]:
    """The stride and the span of a convolution or a pooling, for each dim that it slides along."""
    state = state_of(layer)
    kernel, strides = state.get("kernel_size", state.get("pool_size")), state.get("strides")
    if "Transpose" in type(layer).__name__ or not isinstance(kernel, tuple) or not strides:
        return {}
    rates = state.get("dilation_rate") or (1,) * len(kernel)
    first = rank - len(kernel) - (not is_channels_first(layer))
    is_padded = state.get("padding") != "valid"
    return {
        dim: (stride, 1 if is_padded else (size - 1) * rate + 1)
        for dim, size, stride, rate in zip(itertools.count(first), kernel, strides, rates)
        if first > 0
    }


def as_view(layer: Any, record: Record, x: Shadow) -> arrays.Call | None:
    """What a layer that only rearranges its input does, in NumPy's terms."""
    kinds, state = record.kinds, state_of(layer)
    if "Permute" in kinds:
        name, argument = "transpose", (0, *state["dims"])
    elif "Reshape" in kinds:
        name, argument = "reshape", (*x.shape[:1], *state["target_shape"])
    elif "Flatten" in kinds and not is_channels_first(layer):
        name, argument = "reshape", (*x.shape[:1], -1)
    else:
        return None
    call = arrays.Call(name, (x, argument), {}, tensors.of_operand)
    call.spelling = record.spelling
    return call


def has_width(layer: Any) -> bool:
    """Whether the layer chooses the number of its result's features."""
    state = state_of(layer)
    wrapped = (state.get(key) for key in ("layer", "cell", "forward_layer"))
    inner = next((each for each in wrapped if isinstance(each, keras.Layer)), None)
    is_depthwise = state.get("depth_multiplier") == 1 and not state.get("filters")
    is_own = any(state.get(key) for key in _WIDTHS) and not is_depthwise
    return is_own or (inner is not None and has_width(inner))


def _reduced_dims(layer: Any, record: Record, rank: int) -> Sequence[int]:
    if "BaseGlobalPooling" not in record.kinds:
        return ()
    return range(2, rank) if is_channels_first(layer) else range(1, rank - 1)


def record_result(layer: Any, record: Record, inputs: Sequence[Shadow], result: Any) -> None:
    """The site of the layer must be being recorded."""
    x, spelling = inputs[0] if inputs else None, record.spelling
    shape, dtype = tensors.shape_of(result, x), tensors.dtype_of(result)
    if x is None:
        tensors.made(result, spelling)
    elif view := as_view(layer, record, x):
        # The order of a Reshape's axes is the program's choice, and so it is judged.
        is_indirect = "Flatten" in record.kinds
        _core._record_at(*record.site[:2], name_of(layer), is_indirect, spelling)
        tensors.assign(result, arrays.result(view, shape, dtype), spelling)
    elif dims := _reduced_dims(layer, record, x.dim()):
        mean = arrays.Call("mean", (x, tuple(dims)), {}, tensors.of_operand)
        mean.spelling = spelling
        tensors.assign(result, arrays.result(mean, shape, dtype), spelling)
    elif "Merge" in record.kinds:
        alike = [each for each in inputs if each.shape == shape][:1]
        tensors.made(result, spelling, inputs if "Concatenate" in record.kinds else alike or inputs)
    else:
        fresh = [1 if is_channels_first(layer) else -1] if has_width(layer) and shape[1:] else []
        spans = windows_of(layer, x.dim()) if len(shape) == x.dim() else {}
        windows = [n for dim in range(1, len(shape)) for n in spans.get(dim, (0, 0)) if spans]
        tensors.made(result, spelling, [x], fresh, windows)
