"""The history of a dataset's element, through the stages of tf.data and the ops of each map.

A dataset's variant tensor holds its `Stage`, and passes it on to its iterators.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from tensorflow.python.data.util import nest, structure
from tensorflow.python.framework import tensor_util

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import events
from stridewise._frameworks.batches import ShortBatch
from stridewise._frameworks.events import Event
from stridewise._frameworks.tensorflow import shadows
from stridewise._frameworks.tensorflow.origins import Origin

_MOST_TIED, _MOST_SHAPES = 8, 64


@dataclasses.dataclass(eq=False)
class Stage:
    origin: Origin
    parents: list["Stage"]
    components: list[Any] = dataclasses.field(default_factory=list)
    """What is known of each tensor of the element."""
    statics: list[shadows.Static | None] = dataclasses.field(default_factory=list)
    """The shape of each, as tracing knows it."""
    graph: Any = None
    """That of the function which the stage maps."""
    stacks: bool = False
    pads: bool = False
    """These say whether it makes batches, without padding or with it."""
    has_been_full: bool = False
    """Whether an element has had the supposed shapes."""
    real: dict[tuple[int, Any], Any] = dataclasses.field(default_factory=dict)
    """The shadow for each component's number and each shape that it has really had."""

    def upstream(self) -> Iterator["Stage"]:
        """This stage, and then those before it."""
        stages = [self]
        for stage in stages:
            yield stage
            stages += [parent for parent in stage.parents if parent not in stages]


short_batches: dict[tuple[str, int], ShortBatch] = {}
"""The latest of each line that makes batches."""


def stage_held_by(values: Sequence[Any]) -> Stage | None:
    tensors = (x for x in map(shadows.carrier_of, values) if x is not None)
    return next((each for each in map(shadows.held_by, tensors) if isinstance(each, Stage)), None)


def stage_of(dataset: Any) -> Stage | None:
    return stage_held_by([getattr(dataset, "_variant_tensor_attr", None)])


def element_of(dataset: Any) -> Any:
    """The structure of `element_spec`, with a shadow or None in the place of each spec."""
    stage = stage_of(dataset)
    components, leaves = iter(stage.components if stage else ()), []
    for spec in nest.flatten(dataset.element_spec):
        found = [next(components, None) for _ in structure.get_flat_tensor_specs(spec)]
        leaves.append(found[0] if len(found) == 1 and isinstance(found[0], Shadow) else None)
    return nest.pack_sequence_as(dataset.element_spec, leaves)


def _static(spec: Any) -> shadows.Static | None:
    is_shaped = spec.shape.rank is not None and not shadows.is_opaque(spec)
    return tuple(spec.shape.as_list()) if is_shaped else None


def _made(stage: Stage, spec: Any, source: Any, batch: int | None = None) -> Any:
    """A component that has lost its source's first dim, or has gained one of size `batch`."""
    if (static := _static(spec)) is None:
        is_lost = source is None and not shadows.is_opaque(spec)
        return (
            shadows.Shapeless(stage.origin.place)
            if is_lost
            else None
            if isinstance(source, Shadow)
            else source
        )
    spelling, dtype = stage.origin.spelling, shadows.dtype_of(spec)
    if not isinstance(source, Shadow):
        return events.dense(spelling, Event.CREATE, shadows.filled(static), dtype)
    if batch is None:
        shape = shadows.filled(static, source.shape[1:])
        if source.shape[1:] == shape and source.numel():
            return source[0]
        return events.dense(spelling, Event.COMPUTE, shape, dtype, [source])
    sizes = source.shape if stage.stacks else [-1] * source.dim()
    shape = shadows.filled(static, [batch, *sizes])
    padded = [dim for dim in range(1, len(shape)) if stage.pads and static[dim] is None]
    return shadows.copied(spelling, shape, dtype, [source], [0, *padded])


def _batched(stage: Stage, specs: Sequence[Any], given: Sequence[Any], size: Any) -> list[Any]:
    size = tensor_util.constant_value(size)
    batch = -1 if size is None else int(size)
    made = [_made(stage, spec, x, batch) for spec, x in zip(specs, given, strict=False)]
    tied = [x for x in made[:_MOST_TIED] if isinstance(x, Shadow)]
    _core._axes(stage.origin.spelling, tied, ", ".join(["sample *"] * len(tied)))
    return made


def _of_either(stage: Stage) -> list[Any]:
    """The element comes from one of several datasets, of which the first stands for all. A size in
    which they differ starts here, unless a library has only added its last batch."""
    others = [each for each in stage.parents if len(each.components) == len(stage.statics)][-2:]
    pairs = (
        zip(others[0].components, others[0].statics, stage.statics, strict=False) if others else ()
    )
    is_lenient = stage.origin.site.is_indirect
    return [x if is_lenient or own == joined else None for x, own, joined in pairs]


def _components(stage: Stage, dataset: Any, specs: Sequence[Any]) -> list[Any]:
    kind, state = type(dataset).__name__, vars(dataset)
    given = [each for parent in stage.parents for each in parent.components]
    if "_tensors" in state:
        given = list(map(shadows.held_by, state["_tensors"]))
    if function := state.get("_map_func", state.get("_scan_func")):
        stage.graph = getattr(function.function, "graph", None)
        given = list(map(shadows.held_by, getattr(stage.graph, "outputs", ())))
        if "FlatMap" in kind or "Interleave" in kind:
            inner = [each for each in given if isinstance(each, Stage)]
            stage.parents += inner
            given = inner[0].components if inner else []
        given = given[-len(specs) :]
    if "Concatenate" in kind or "DirectedInterleave" in kind:
        given = _of_either(stage)
    if len(given) != len(specs):
        given = [None] * len(specs)
    if "Window" in kind and "Group" not in kind:
        statics = [each for parent in stage.parents for each in parent.statics]
        pairs = zip(given, statics, strict=False)
        return [Stage(stage.origin, stage.parents, [x], [static]) for x, static in pairs]
    if (
        "Batch" in kind
        and (size := state.get("_batch_size", state.get("_batch_size_t"))) is not None
    ):
        stage.stacks, stage.pads = "Padded" not in kind, "Padded" in kind
        return _batched(stage, specs, given, size)
    drops_dim = "TensorSlice" in kind or "Unbatch" in kind
    return [
        x
        if isinstance(x, Shadow) and not drops_dim and shadows.fits(x.shape, _static(spec))
        else _made(stage, spec, x if drops_dim or not isinstance(x, Shadow) else None)
        for spec, x in zip(specs, given, strict=True)
    ]


def note(dataset: Any, origin: Origin) -> None:
    """A dataset has been made. One that only wraps another's variant tensor is that other."""
    if stage_of(dataset) or (element := getattr(dataset, "element_spec", None)) is None:
        return
    stage = Stage(origin, list(filter(None, map(stage_of, dataset._inputs()))))
    specs = structure.get_flat_tensor_specs(element)
    stage.statics = list(map(_static, specs))
    with origin.recording(), events.traced():
        stage.components = _components(stage, dataset, specs)
    shadows.assign(dataset._variant_tensor_attr, stage)


def note_sizes(supposed: Shadow, shape: Sequence[Any]) -> None:
    """A first dim that is shorter than it was taken to be is that of a last batch."""
    size, samples = (supposed.size(0), shape[0]) if shape and supposed.dim() else (0, 0)
    if samples and samples < size and not events.is_unknown(size):
        short = ShortBatch(shadows.maker_of(supposed, 0), size, samples)
        short_batches[short.position] = short


def _real(stage: Stage, number: int, tensor: Any) -> Any:
    known, shape = stage.components[number], shadows.static_shape(tensor)
    if not isinstance(known, Shadow):
        return known
    if shadows.fits(known.shape, shape):
        stage.has_been_full |= known.dim() > 0
        return known
    if (number, shape) not in stage.real:
        if len(stage.real) >= _MOST_SHAPES:
            stage.real.clear()
        stage.real[number, shape] = shadows.fitted(known, tensor)
        if stage.has_been_full:
            note_sizes(known, shape or ())
    return stage.real[number, shape]


def next_of(stage: Any, outputs: Sequence[Any]) -> list[Any]:
    """What is known of the tensors that an iterator has given."""
    if not isinstance(stage, Stage) or len(stage.components) != len(outputs):
        return []
    return [_real(stage, number, tensor) for number, tensor in enumerate(outputs)]
