"""Running a Keras model with no data, on the backend's abstract tensors and under the recorders.

Keras's symbolic tensors would not do: many layers check less of them than of what `fit` traces.
"""

import contextlib
import inspect
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

import keras
from keras.src import backend
from keras.src.backend.common.stateless_scope import get_stateless_scope
from keras.src.trainers.compile_utils import CompileLoss

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import citations, findings, operands, sites
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.operands import Argument, Choice
from stridewise._doctor.session import Session
from stridewise._frameworks import base, events, hooks, optimizers, samples, suspects
from stridewise._frameworks.dialects import Speaking
from stridewise._frameworks.hooks import Hook
from stridewise._frameworks.keras import (
    batches,
    building,
    layers,
    optimizer_state,
    running,
    tensors,
)
from stridewise._frameworks.layouts import dtype_name
from stridewise._frameworks.model import Layer, Model, Observer, assignment, call_from_nowhere
from stridewise._frameworks.releases import UnsupportedRelease
from stridewise._frameworks.samples import Batch, Sample

_ABOUT_VALUES = re.compile(
    r"symbolic `?tf\.Tensor|SymbolicTensor' object has no attribute 'numpy'|on meta tensors"
    r"|meta tensor|meta device type tensor|Concretization|Tracer\w+ConversionError",
)
_CONTEXT = "training", "mask"
_OWN_STEPS = "train_step", "compute_loss"
_SPATIAL_NAMES, _OTHER_NAMES = "DHW", "TUVXYZ"


def _sizes(variables: Sequence[Any]) -> dict[int, int]:
    return {id(each): math.prod(each.shape) for each in variables}


def _nbytes(x: Any) -> int:
    return int(math.prod(size or 1 for size in x.shape)) * tensors.dtype_of(x).itemsize


def _children(layer: Any) -> list[Any]:
    found = layer._flatten_layers(include_self=False, recursive=False)
    return [each for each in found if not isinstance(each, keras.layers.InputLayer)]


def _described(layer: Any, name: str) -> Layer:
    """One of Keras's own layers counts as a whole, as it does for the doctor."""
    record = layers.record_of(layer)
    is_leaf = record.is_leaf or not _children(layer)
    described = Layer(name, type(layer).__name__, record.site.position, is_leaf, True, {}, {})
    _count_parameters(described, layer)
    return described


def _count_parameters(described: Layer, layer: Any) -> None:
    """They are counted as Keras does, with those that are not trained."""
    everything = _sizes(layer.weights)
    children = () if described.is_leaf else _children(layer)
    inner = {id(x) for child in children for x in child.weights}
    described.all_parameters.update(everything)
    described.own_parameters.update({k: n for k, n in everything.items() if k not in inner})


def _packed(signature: inspect.Signature, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """A model whose `call` has one argument takes several inputs as a list or as a dict."""
    named = [each for name, each in signature.parameters.items() if name not in _CONTEXT]
    is_single = len([each for each in named if each.kind is not each.VAR_KEYWORD]) == 1
    if is_single and named[0].kind is not named[0].VAR_POSITIONAL:
        if len(args) > 1:
            return [list(args)], kwargs
        if not args and named[0].name not in kwargs:
            return [dict(kwargs)], {}
    return args, kwargs


def _text_of(shape: Sequence[int | None], dtype: str, others: Iterator[str]) -> str:
    """An Input as the checker's user would write it."""
    spatial = dict(zip(range(len(shape) - 2, 0, -1), _SPATIAL_NAMES[::-1], strict=False))
    if keras.config.image_data_format() == "channels_first":
        spatial = {dim + 1: name for dim, name in spatial.items()}
    names = {0: "B"} | (spatial if len(shape) >= 4 else {})
    dims = (names.get(dim) or next(others) if n is None else n for dim, n in enumerate(shape))
    return ",".join(map(str, dims)) + (f":{dtype}" if dtype in events.DTYPES else "")


class _Lifetimes:
    """The memory of the tensors that pass between layers, each until its last reader."""

    def __init__(self) -> None:
        self.step = 0
        self.spans: dict[int, tuple[Any, int, int]] = {}
        """The tensor, which so keeps its id, and the first and the last step that had it."""

    def note(self, values: Sequence[Any]) -> None:
        self.step += 1
        for x in values:
            self.spans[id(x)] = x, self.spans.get(id(x), (x, self.step))[1], self.step

    def peak(self, keeps_all: bool) -> int:
        changes = [0] * (self.step + 2)
        for x, first, last in self.spans.values():
            changes[first] += _nbytes(x)
            changes[last + 1] -= 0 if keeps_all else _nbytes(x)
        return max(itertools.accumulate(changes))


class _Telling:
    """Tells an observer of the layers' calls. Keras may first build a layer by calling those in it,
    and these calls are told only if the building fails."""

    def __init__(self, model: "KerasModel", observer: Observer) -> None:
        self.model, self.observer, self.lifetimes = model, observer, _Lifetimes()
        self.stack: list[tuple[FrameType, Layer]] = []
        self.builds = 0
        self.untold: list[tuple[Layer, Any, list[Shadow] | None]] = []
        self.hooks = [
            Hook(keras.Layer.__call__, self._enter, self._leave, lambda frame, _: self._pop(frame)),
            Hook(keras.Layer._maybe_build, self._begin_build, self._end_build, self._fail_build),
        ]

    def _tell(self) -> None:
        for layer, source, outputs in () if self.builds else self.untold:
            if outputs is None:
                self.observer.enter(layer, [], None)
            else:
                _count_parameters(layer, source)
                self.observer.leave(layer, outputs)
        self.untold = self.untold if self.builds else []

    def _begin_build(self, _: FrameType) -> None:
        self.builds += 1

    def _end_build(self, *_: object) -> None:
        self.builds -= 1
        running_now = [layer for _, layer in self.stack]
        is_open = (any(each[0] is layer for layer in running_now) for each in self.untold)
        self.untold = list(itertools.compress(self.untold, is_open))

    def _fail_build(self, *_: object) -> None:
        self.builds -= 1
        self._tell()

    def _enter(self, frame: FrameType) -> None:
        layer = frame.f_locals["self"]
        if not self.stack or not layers.record_of(self.stack[-1][0].f_locals["self"]).is_leaf:
            prefix = f"{self.stack[-1][1].name}." if self.stack[1:] else ""
            self.stack.append((frame, _described(layer, self.model.name_of(layer, prefix))))
            self.untold.append((self.stack[-1][1], layer, None))
            self._tell()

    def _pop(self, frame: FrameType) -> Layer | None:
        return self.stack.pop()[1] if self.stack and self.stack[-1][0] is frame else None

    def _leave(self, frame: FrameType, result: Any) -> None:
        if described := self._pop(frame):
            given, results = frame.f_locals, tensors.leaves(result)
            if described.is_leaf and not self.builds:
                arguments = [given.get("original_args", given["args"]), given["kwargs"]]
                self.lifetimes.note([*tensors.leaves(arguments), *results])
            self.untold.append((described, given["self"], list(map(_dense, results))))
            self._tell()


def _dense(x: Any) -> Shadow:
    """Keras has no strides to show. A size that only the values decide is shown as 0."""
    shape = [0 if events.is_unknown(size) else size for size in tensors.shape_of(x)]
    return _core.empty(shape, dtype=tensors.dtype_of(x), device="meta")


def _symbol(shadow: Shadow, dtype: str) -> Any:
    symbol = keras.KerasTensor(tuple(shadow.shape), dtype)
    tensors.assign(symbol, shadow, samples.SPELLING)
    return symbol


def _symbols(value: Any) -> Any:
    is_sample = isinstance(value, Sample)
    return _symbol(value.shadow, value.dtype) if is_sample else samples.map_items(value, _symbols)


class KerasModel(Model):
    library, has_autograd, method = "keras", True, "call"
    module_type, tensor_type = keras.Layer, keras.KerasTensor

    def __init__(self, root: Any) -> None:
        if reason := hooks.refusal():
            raise UnsupportedRelease(f"cannot check a Keras model, because {reason}")
        self._root, self._session = root, Session()
        self.is_channels_last = keras.config.image_data_format() == "channels_last"
        self.dtype = keras.config.floatx()
        self._targets: tuple[Any, ...] = ()
        self._labels: Any = None
        self._is_unbatched = False
        self._make_optimizer: Callable[[], Any] | None = None
        self._recall(root, sites.NOWHERE)
        self._survey()
        shapes = [x.shape for x in tensors.leaves(self._inputs())]
        self.has_fixed_inputs = bool(shapes) and all(None not in each[1:] for each in shapes)

    # The layers

    def _recall(self, layer: Any, place: sites.Position) -> None:
        """Gives a place to each layer that was built before the watch began."""
        sites.call_at(sites.at(place), layers.record_of, (layer,), {})
        owner: Any = type(layer)
        held = {id(value): name for name, value in layers.state_of(layer).items()}
        for child in layer._flatten_layers(include_self=False, recursive=False):
            self._recall(child, assignment(owner, held.get(id(child), "")) or place)
        own = [layer.output] if isinstance(layer, keras.layers.InputLayer) else []
        for x in *own, *layer._trainable_variables, *layer._non_trainable_variables:
            if tensors.known(x) is None:
                record = layers.record_of(layer)
                record.record_here(layer)
                with events.traced():
                    tensors.made(x, record.spelling)
        _core._record_at(None)

    def _walk(self, layer: Any, prefix: str) -> Iterator[tuple[Any, str]]:
        for child in () if layers.record_of(layer).is_leaf else _children(layer):
            yield child, prefix + child.name
            yield from self._walk(child, f"{prefix}{child.name}.")

    def _survey(self) -> None:
        """A call may have given the model its layers and its weights."""
        root = self._root
        found = {id(root): (root, root.name)}
        for layer, name in self._walk(root, ""):
            found.setdefault(id(layer), (layer, name))
        self._names: dict[int, tuple[Any, str]] = found
        self.layers = [_described(*each) for each in found.values()]
        self.weight_bytes = sum(map(_nbytes, root.weights))

    def name_of(self, layer: Any, prefix: str) -> str:
        """`prefix` is for a layer that is new in this run."""
        return self._names.get(id(layer), (layer, prefix + layers.name_of(layer)))[1]

    def _inputs(self) -> Any:
        """The symbolic tensors that the model was declared with, in their structure."""
        functional = layers.state_of(self._root).get("_functional") or self._root
        first = next(iter(layers.state_of(self._root).get("_layers", ())), None)
        own = first.output if isinstance(first, keras.layers.InputLayer) else None
        return layers.state_of(functional).get("_inputs_struct", own)

    # What the checker asks

    @staticmethod
    def building(only_layers: bool) -> contextlib.AbstractContextManager[None]:
        return building.without_values()

    @staticmethod
    def load(path: str, is_compiled: bool) -> Any:
        return call_from_nowhere(keras.saving.load_model, (path,), {"compile": is_compiled})

    @staticmethod
    def needs_values(error: BaseException, is_building: bool = False) -> bool:
        return not is_building and bool(_ABOUT_VALUES.search(f"{type(error).__name__}: {error}"))

    def declared_inputs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Those of its Inputs, or else the shapes that it was built for."""
        names = itertools.chain(_OTHER_NAMES, map("T{}".format, itertools.count(2)))
        if (inputs := self._inputs()) is not None:
            texts = keras.tree.map_structure(lambda x: _text_of(x.shape, x.dtype, names), inputs)
            return ((), texts) if isinstance(texts, dict) else ((texts,), {})
        shapes = (vars(self._root).get("_build_shapes_dict") or {}).values()
        return keras.tree.map_shape_structure(
            lambda shape: _text_of((None, *shape[1:]), "", names), tuple(filter(None, shapes))
        ) if any(shapes) else (), {}

    def batch_of(self, dataset: Any) -> Batch:
        batch: Batch
        batch, self._labels = call_from_nowhere(batches.first_batch, (self._root, dataset), {})
        self._targets = batch.targets
        pairs = zip(keras.tree.flatten(batch.args), tensors.leaves(self._inputs()), strict=False)
        self._is_unbatched = hasattr(type(dataset), "element_spec") and any(
            isinstance(x, Sample) and tensors.are_alike(x.shadow.shape, tensors.shape_of(own)[1:])
            for x, own in pairs
        )
        return batch

    def signature(self) -> inspect.Signature:
        return inspect.signature(self._root.call)

    def bound(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        return _packed(self.signature(), args, kwargs)

    def explain(self, error: Exception) -> Json | None:
        finding = self._session.diagnose(error)
        if finding and finding["because"].startswith("Exception encountered when calling"):
            finding["because"] = citations.gist(error)
        if finding and self._is_unbatched:
            fix = findings.fix(
                "batch(32)", "on the dataset, whose elements are samples", same_values=True
            )
            return finding | {"fixes": [fix]}
        return finding

    def empty(self, shape: Any, strides: Any, dtype: str, site: sites.Site, spelling: str) -> Any:
        symbol = keras.KerasTensor(shape, dtype)
        with sites.recording_at(site), events.traced():
            tensors.made(symbol, spelling)
        return symbol

    def like(self, sample: Sample) -> Any:
        return _symbols(sample)

    def shadows(self, value: Any) -> list[Shadow]:
        return list(map(_dense, tensors.leaves(value)))

    # Running

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """A model that the first run builds stays built for the others, as in a program."""
        self._stays_built: bool | None = None
        self._snapshot = building.Snapshot(self._root)
        try:
            yield
        finally:
            self._snapshot.restore()

    @contextlib.contextmanager
    def running(self, observer: Observer, train: bool) -> Iterator[Json]:
        report: Json = {}
        telling = _Telling(self, observer)
        self._trained: list[Any] = []
        self._session.start()
        hooks.set_applied(telling.hooks, True)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield report
        finally:
            hooks.set_applied(telling.hooks, False)
            self._session.stop(None)
            if self._stays_built is None:
                self._stays_built = self._root.built
            if not self._stays_built:
                self._snapshot.restore()
        report |= self._session.data() | {"copies": []}
        activations = telling.lifetimes.peak(keeps_all=train)
        report["peak_bytes"] = self.weight_bytes + activations
        if train:
            gradients = sum(map(_nbytes, self._trained))
            make = self._make_optimizer
            state = optimizer_state.state_bytes(make, self._trained) if make else 0
            parts = optimizers.Parts(self.weight_bytes, gradients, state, activations)
            report |= {"peak_bytes": sum(parts), "peak_parts": parts}

    def choose_optimizer(self, choice: optimizers.Choice) -> str:
        """The default is the one that the model was compiled with. That one is left unbuilt."""
        if choice is None and (own := getattr(self._root, "optimizer", None)):
            self._make_optimizer = lambda: type(own).from_config(own.get_config())
            return type(own).__name__
        module, kind = vars(keras.optimizers), keras.optimizers.Optimizer
        name, self._make_optimizer = optimizers.maker_of(choice, module, kind)
        return name

    def call(self, args: Any, kwargs: Any, train: bool) -> Any:
        """An error is carried past the backend, since PyTorch's would try again with real data."""
        variables = self._root.weights if tensors.BACKEND != "torch" else []
        weights = [keras.KerasTensor(each.shape, each.dtype) for each in variables]
        given = list(args), kwargs, _symbols(self._targets), weights
        flat = keras.tree.flatten(given)
        symbols = [x for x in flat if tensors.is_symbolic(x)]
        outcome: list[Any] = []

        def trace(*abstract: Any) -> None:
            if tensors.BACKEND == "numpy":  # These are real, and hold whatever was in memory.
                for x in abstract:
                    x.fill(0)
            pairs = {id(symbol): x for symbol, x in zip(symbols, abstract, strict=True)}
            filled = keras.tree.pack_sequence_as(given, [pairs.get(id(x), x) for x in flat])
            sources = [*symbols[: len(symbols) - len(variables)], *variables]
            with sites.recording_at(sites.at(sites.NOWHERE)):
                for source, x in zip(sources, abstract, strict=True):
                    tensors.assign(x, tensors.known(source), samples.SPELLING)
            mapping = get_stateless_scope().state_mapping
            mapping.update(zip(map(id, variables), filled[3], strict=True))
            try:
                outcome.append(self.shadows(self._step(train, *filled[:3])))
            except Exception as error:
                outcome.append(error)

        with keras.StatelessScope(initialize_variables=False), building.with_meta_mended():
            backend.compute_output_spec(trace, *symbols)
        self._survey()
        self._trained = self._root.trainable_weights
        if isinstance(outcome[-1], Exception):
            raise outcome.pop()
        return [keras.KerasTensor(x.shape, dtype_name(x.dtype)) for x in outcome[-1]]

    def _step(self, train: bool, args: Any, kwargs: Any, targets: Any) -> Any:
        root = self._root
        mode = {"training": train} if "training" in self.signature().parameters else {}
        output = call_from_nowhere(root, tuple(args), mode | kwargs)
        is_usual = all(running.is_kerass(getattr(root, name, keras.Model)) for name in _OWN_STEPS)
        if targets and is_usual and (compiled := vars(root).get("_compile_loss")):
            loss = CompileLoss(root.loss, output_names=compiled.output_names)
            call_from_nowhere(loss, (targets[0], output, *targets[1:]), {})
            self._check_classes(output)
        return output

    def _check_classes(self, output: Any) -> None:
        """Only some backends refuse a label that names no class, and only once they have it."""
        loss = self._root.loss
        name = loss if isinstance(loss, str) else getattr(loss, "name", None) or str(loss)
        ignored = getattr(loss, "_fn_kwargs", {}).get("ignore_class")
        is_single = tensors.is_tensor(self._labels) and tensors.is_tensor(output)
        if not is_single or "sparse_categorical" not in name:
            return
        table, index = (
            Argument(tensors.known(output), "y_pred"),
            Argument(base.shadow_of(self._labels), "y_true"),
        )
        values = tensors.integers_in(self._labels)
        with Speaking(__name__), sites.recording_at(sites.at(sites.NOWHERE)):
            finding = values and operands.check_indices(
                "sparse_categorical_crossentropy(...)", Choice.CLASSES, table, index, values,
                dim=len(output.shape) - 1, size=0, ignored=ignored,
            )  # fmt: skip
        if finding:
            suspects.report(error := ValueError(finding["message"]), finding)
            raise error


MODEL = KerasModel
