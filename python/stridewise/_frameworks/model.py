"""A user's model as the checker sees it: its layers, and a way to run it with no data.

An adapter supplies a `Model`. `ModuleTree` walks and hooks a tree of modules, as PyTorch and
Stridewise both have.
"""

import contextlib
import copy
import dis
import functools
import inspect
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites, trampoline
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sites import NOWHERE, Position, Site
from stridewise._frameworks import optimizers, repairs, samples
from stridewise._frameworks.assumptions import Assumptions
from stridewise._frameworks.examples import Hint
from stridewise._frameworks.layouts import dtype_name
from stridewise._frameworks.repairs import FailedCall
from stridewise._frameworks.samples import Batch, Sample

_CONTAINERS = dict, OrderedDict, list, set
_LIBRARY_MODULES = "torch.", "stridewise."
# A layer that no line of the user's calls, as in a Sequential, must not blame the checker's caller.
call_from_nowhere = trampoline.at(*NOWHERE, {"__name__": "model"})


class Layer(NamedTuple):
    name: str
    kind: str
    built_at: Position
    is_leaf: bool
    is_callable: bool
    """False for a mere list or dict of parameters."""
    own_parameters: dict[int, int]
    """The number of elements of each, by id."""
    all_parameters: dict[int, int]
    """The same, with those of the layers in this one."""


class Observer(Protocol):
    """What a model tells of its run."""

    assumptions: Assumptions

    def enter(self, layer: Layer, first_argument: list[Shadow], table: Shadow | None) -> None:
        """A layer begins. `table` is its weight, if it is an embedding."""

    def leave(self, layer: Layer, outputs: list[Shadow]) -> None:
        """A layer has returned."""

    def rescue(self, call: FailedCall, error: Exception) -> Any:
        """A call has failed. This returns a result with which to go on, or else the error."""


@functools.lru_cache(maxsize=1024)
def assignment(owner: type, name: str) -> Position | None:
    """The line of the user's constructor that says `self.name = ...`."""
    for kind in owner.__mro__:
        code = getattr(vars(kind).get("__init__"), "__code__", None)
        if code and name in code.co_names and not kind.__module__.startswith(_LIBRARY_MODULES):
            for step in dis.get_instructions(code):
                if step.opname == "STORE_ATTR" and step.argval == name:
                    return Site(code, step.offset).position
    return None


class Model(ABC):
    """Its constructor takes the user's model, and raises TypeError if that cannot be run."""

    library: ClassVar[str]
    has_autograd: ClassVar[bool]
    module_type: ClassVar[type]
    tensor_type: ClassVar[type]
    method: ClassVar[str] = "forward"
    repair = staticmethod(repairs.attempt)

    layers: list[Layer]
    """The model itself comes first."""
    weight_bytes: int
    dtype: str
    is_channels_last = False
    lacks_buffers = False
    """Whether a run has needed the values of a buffer that was built with none."""
    has_fixed_inputs = False
    """Whether it was declared with all the sizes of a sample, so that none need be sought."""

    @abstractmethod
    def __init__(self, root: Any) -> None: ...

    @staticmethod
    @abstractmethod
    def building(only_layers: bool) -> contextlib.AbstractContextManager[None]:
        """Leaves new tensors without values: all of them, or only the weights of layers."""

    @staticmethod
    @abstractmethod
    def needs_values(error: BaseException, is_building: bool = False) -> bool:
        """Whether the error was raised only because tensors have no values."""

    @abstractmethod
    def explain(self, error: Exception) -> Json | None:
        """The finding of an error that the current run raised."""

    @abstractmethod
    def empty(self, shape: Any, strides: Any, dtype: str, site: Site, spelling: str) -> Any:
        """A tensor with no values, whose history starts at `site`."""

    @abstractmethod
    def like(self, sample: Sample) -> Any:
        """The same, with the shape and the history of a tensor in a dataset's batch."""

    @abstractmethod
    def running(self, observer: Observer, train: bool) -> contextlib.AbstractContextManager[Json]:
        """Readies the model for `call`. The dict that it gives ends up with the watch's report;
        and in training with "peak_parts", the `optimizers.Parts` that add up to "peak_bytes"."""

    @abstractmethod
    def call(self, args: Any, kwargs: Any, train: bool) -> Any: ...

    @abstractmethod
    def signature(self) -> inspect.Signature: ...

    @abstractmethod
    def shadows(self, value: Any) -> list[Shadow]:
        """The shadows of the tensors in a value, which may nest lists, dicts and dataclasses."""

    @abstractmethod
    def batch_of(self, dataset: Any) -> Batch:
        """Takes at most one batch from the dataset. A watch must be open."""

    def hint(self, tensor: Any, hint: Hint) -> None:  # noqa: B027
        """Says what is known of the values of an input, in case the model asks for them."""

    def choose_optimizer(self, choice: optimizers.Choice) -> str:
        """Returns the name of the one that training will count. It needs `has_autograd`."""
        raise NotImplementedError

    def backward(self, output: Any) -> list[str]:
        """Ends a step of training. Returns the layers whose parameters got no gradient.
        The caller keeps no reference to the output, so that its memory can be told apart."""
        return []

    def checking(self) -> contextlib.AbstractContextManager[None]:
        """All the runs are made in this. After it, the model is as it was found."""
        return contextlib.nullcontext()

    def declared_inputs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The args and the kwargs that the model says it takes, with a text for each tensor."""
        return (), {}

    def bound(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """The arguments with which the model is called for these inputs."""
        return args, kwargs

    @staticmethod
    def load(path: str, is_compiled: bool) -> Any:
        """The model that a file holds, for a framework that saves whole models."""
        raise NotImplementedError


class ModuleTree(Model):
    def __init__(self, root: Any) -> None:
        self._root, self._modules = root, list(root.modules())
        names, places = sites.name_modules(root), self._places_built()
        self.layers = [
            Layer(
                name=names[id(module)],
                kind=type(module).__name__,
                built_at=places[id(module)],
                is_leaf=not module._modules,
                is_callable=not type(module).__name__.startswith("Parameter"),
                own_parameters={id(p): p.numel() for p in module.parameters(recurse=False)},
                all_parameters={id(p): p.numel() for p in module.parameters()},
            )
            for module in self._modules
        ]
        parameters = list(root.parameters())
        self.weight_bytes = sum(each.nbytes for each in (*parameters, *root.buffers()))
        floats = (each.dtype for each in parameters if each.dtype.is_floating_point)
        self.dtype = dtype_name(next(floats, "float32"))

    # What each framework does in its own way

    @abstractmethod
    def _stand_in(self, tensor: Any, site: Site, spelling: str) -> Any:
        """The same, with the layout and the class of `tensor`."""

    @abstractmethod
    def _shadow(self, tensor: Any) -> Shadow | None:
        """The meta tensor that has the layout and the history of one of the framework's."""

    @abstractmethod
    def _built_at(self, module: Any, stored_at: Position | None) -> Position | None:
        """The line that built a module. `stored_at` is the one that stored it in its parent."""

    @abstractmethod
    def _watching(self, observer: Observer, train: bool) -> contextlib.AbstractContextManager[Json]:
        """Watches a run with no data. The dict that it gives ends up with the watch's report."""

    # Running

    @contextlib.contextmanager
    def running(self, observer: Observer, train: bool) -> Iterator[Json]:
        with self._restoring(), self._watching(observer, train) as report:
            self._swap_tensors()
            for module, layer in zip(self._modules, self.layers, strict=True):
                self._hook(module, layer, observer)
            yield report

    def call(self, args: Any, kwargs: Any, train: bool) -> Any:
        self._root.train(train)
        return call_from_nowhere(self._root, args, kwargs)

    def signature(self) -> inspect.Signature:
        return inspect.signature(self._root.forward)

    def _tensors_in(self, value: Any) -> list[Any]:
        if isinstance(value, self.tensor_type):
            return [value]
        if isinstance(value, Mapping):
            value = list(value.values())
        elif hasattr(type(value), "__dataclass_fields__"):
            value = [getattr(value, name, None) for name in value.__dataclass_fields__]
        is_nested = isinstance(value, (tuple, list))
        return [tensor for item in value for tensor in self._tensors_in(item)] if is_nested else []

    def shadows(self, value: Any) -> list[Shadow]:
        return [each for each in map(self._shadow, self._tensors_in(value)) if each is not None]

    def like(self, sample: Sample) -> Any:
        strides = _core.empty(sample.shadow.shape, device="meta").stride()
        site = sites.at(NOWHERE)
        return self.empty(sample.shadow.shape, strides, sample.dtype, site, samples.SPELLING)

    def _first_batch(self, dataset: Any) -> Any:
        return samples.first_of(dataset)

    def batch_of(self, dataset: Any) -> Batch:
        """A tuple's first items are the arguments that `forward` needs, and a dict's are those
        that it names. The rest are labels, which no loss is known for."""
        if samples.are_arrays(dataset):
            batch = samples.described(dataset, samples.BATCH_SIZE)
        else:
            batch = samples.described(call_from_nowhere(self._first_batch, (dataset,), {}))
        wanted = self.signature().parameters
        if isinstance(batch, dict) and (named := batch.keys() & wanted.keys()):
            return Batch((), {key: value for key, value in batch.items() if key in named})
        needed = [each for each in wanted.values() if each.default is each.empty]
        count = max(len([each for each in needed if each.kind < each.VAR_POSITIONAL]), 1)
        if isinstance(batch, dict) and len(batch) > count:
            batch = list(batch.values())
        return Batch(tuple(batch[:count]) if isinstance(batch, (tuple, list)) else (batch,), {})

    def _places_built(self) -> dict[int, Position]:
        """The line that built each module, by id. If that is not known, it is the parent's."""
        places = {id(self._root): self._built_at(self._root, None) or NOWHERE}
        for parent in self._modules:
            for name, child in parent.named_children():
                place = self._built_at(child, assignment(parent.__class__, name))
                places.setdefault(id(child), place or places[id(parent)])
        return places

    @contextlib.contextmanager
    def _restoring(self) -> Iterator[None]:
        """Undoes changes to each module's attributes, and to the lists and dicts among them."""
        tables: list[Any] = [vars(module) for module in self._modules]
        tables += [each for table in tables for each in table.values() if type(each) in _CONTAINERS]
        saved = [copy.copy(table) if table else () for table in tables]
        try:
            yield
        finally:
            for table, before in zip(tables, saved, strict=True):
                table.clear()
                (table.extend if isinstance(table, list) else table.update)(before)

    def _swap_tensors(self) -> None:
        """Puts a stand-in in place of each tensor that a module holds. Tied ones stay tied."""
        made: dict[int, Any] = {}
        for module, layer in zip(self._modules, self.layers, strict=True):
            for table in module._parameters, module._buffers, vars(module):
                for name, value in table.items():
                    if not isinstance(value, self.tensor_type):
                        continue
                    if id(value) not in made:
                        assigned = assignment(module.__class__, name)
                        spelling = f"self.{name}" if assigned else f"{layer.kind}(...)"
                        site = sites.at(assigned or layer.built_at)
                        made[id(value)] = self._stand_in(value, site, spelling)
                    table[name] = made[id(value)]

    def _hook(self, module: Any, layer: Layer, observer: Observer) -> None:
        def enter(_: Any, args: tuple[Any, ...]) -> None:
            is_embedding = hasattr(module, "num_embeddings") and "weight" in module._parameters
            table = self._shadow(module.weight) if is_embedding else None
            observer.enter(layer, self.shadows(args[:1]), table)

        module.register_forward_pre_hook(enter)
        module.register_forward_hook(lambda _, args, y: observer.leave(layer, self.shadows(y)))
        if "weight_ih_l0" in module._parameters:
            vars(module)["forward"] = _rescued_whole(module.forward, observer)


def _rescued_whole(forward: Callable[..., Any], observer: Observer) -> Callable[..., Any]:
    """A recurrent layer may refuse its arguments before it calls any operation."""

    @functools.wraps(forward)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return forward(*args, **kwargs)
        except Exception as error:
            outcome = observer.rescue(FailedCall("recurrent", forward, args, kwargs), error)
            if outcome is error:
                raise
            return outcome

    return run
