"""Running a PyTorch model with no data, on fake tensors and under the doctor's recorder.

PyTorch's meta tensors would do for shapes, but they get strides wrong after a channels_last
convolution. Fake tensors follow the CPU's kernels.
"""

import contextlib
import functools
import logging
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.overrides import TorchFunctionMode

from stridewise import _core
from stridewise._diagnosis import findings, sites
from stridewise._diagnosis.findings import Json
from stridewise._doctor.session import Session
from stridewise._frameworks import examples, optimizers, releases, samples
from stridewise._frameworks.assumptions import NeedsValues
from stridewise._frameworks.events import Event
from stridewise._frameworks.model import ModuleTree, Observer, call_from_nowhere
from stridewise._frameworks.pytorch import fakes, modes, older, shadows, training
from stridewise._frameworks.pytorch.rescuing import Rescuing, on_device
from stridewise.errors import StridewiseError

_NEEDS_VALUES = NeedsValues, *fakes.NEEDS_VALUES, fake_tensor.UnsupportedOperatorException

# A kernel says this when it reads a fake tensor's memory.
_NO_MEMORY = "its data is not allocated|[Cc]annot access data pointer"

_SAMPLES_LOOKED_AT = 2

# The line that built each module with weights, by id, for as long as the module lives.
_built: dict[int, sites.Position] = {}


class _Building(TorchFunctionMode):
    """Puts new weights on meta, and other tensors too unless `only_layers`."""

    def __init__(self, only_layers: bool) -> None:
        super().__init__()
        self.only_layers = only_layers

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.empty:  # which is how layers make their weights
            kwargs = kwargs | {"device": "meta"}
        elif not self.only_layers or any(t.is_meta for t in shadows.tensors_in(args[:1])):
            function, args, kwargs = on_device("meta", function, args, kwargs)
        return function(*args, **kwargs)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Fake tensors log each failure with its traceback, and many runs would repeat each warning."""
    logger = logging.getLogger(fake_tensor.__name__)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled


@contextlib.contextmanager
def _saving_nothing() -> Iterator[None]:
    """A script's torch.save would write weights that have no values over its real checkpoint."""
    save, builder = torch.save, threading.current_thread()
    is_building = True

    def save_unless_building(*args: Any, **kwargs: Any) -> None:
        if not is_building or threading.current_thread() is not builder:
            save(*args, **kwargs)

    vars(torch)["save"] = save_unless_building
    try:
        yield
    finally:
        vars(torch)["save"], is_building = save, False


def _note_line(module: Any, name: str, tensor: Any) -> None:
    if id(module) not in _built:
        _built[id(module)] = sites.find().position
        weakref.finalize(module, _built.pop, id(module))


def first_loaded(dataset: Any) -> Any:
    """A Dataset's samples are batched as a loader would. The random state is left as it was."""
    data = torch.utils.data
    with torch.random.fork_rng(devices=[]):
        if isinstance(dataset, data.Dataset):
            dataset = data.DataLoader(dataset, batch_size=_SAMPLES_LOOKED_AT)
        return samples.first_of(dataset)


class PyTorchModel(ModuleTree):
    library, has_autograd = "pytorch", True
    module_type, tensor_type = torch.nn.Module, torch.Tensor

    def __init__(self, root: Any) -> None:
        releases.require("numpy")
        for path, module in root.named_modules():
            name = path or "the model"
            if isinstance(module, torch.jit.ScriptModule):
                raise TypeError(f"{name} is TorchScript: check the original module")
            if any(map(torch.nn.parameter.is_lazy, module.parameters(recurse=False))):
                raise TypeError(f"{name} is lazy: call it once, to give it its sizes")
        super().__init__(root)
        sites.remember_names(root)
        self._session = Session()
        self._optimizer = training.Optimizer(optimizers.NONE, None)

    @staticmethod
    @contextlib.contextmanager
    def building(only_layers: bool) -> Iterator[None]:
        hooks = torch.nn.modules.module
        with contextlib.ExitStack() as stack:
            stack.enter_context(hooks.register_module_parameter_registration_hook(_note_line))
            stack.enter_context(hooks.register_module_buffer_registration_hook(_note_line))
            stack.enter_context(_quietly())
            stack.enter_context(_saving_nothing())
            if not only_layers:
                stack.enter_context(torch.device("meta"))
            stack.enter_context(_Building(only_layers))
            yield

    @staticmethod
    def needs_values(error: BaseException, is_building: bool = False) -> bool:
        if is_building and not isinstance(error, StridewiseError):
            return bool(re.search("meta(?!data)", str(error), re.I))
        return isinstance(error, _NEEDS_VALUES) or bool(re.search(_NO_MEMORY, str(error)))

    def _built_at(self, module: Any, stored_at: sites.Position | None) -> sites.Position | None:
        return _built.get(id(module), stored_at)

    @contextlib.contextmanager
    def _watching(self, observer: Observer, train: bool) -> Iterator[Json]:
        report: Json = {}
        self._storages, self._progress = training.Storages(), training.Progress()
        self._step: training.Step | None = None
        self._answering = fakes.Answering(observer.assumptions, self._storages.note)
        with contextlib.ExitStack() as stack:
            stack.enter_context(_quietly())
            stack.enter_context(torch.random.fork_rng(devices=[]))
            torch.default_generator.manual_seed(0)  # A check gives the same result each time.
            stack.enter_context(older.compiler_off())
            stack.enter_context(torch.set_grad_enabled(train))
            mode = stack.enter_context(fake_tensor.FakeTensorMode(allow_non_fake_inputs=True))
            stack.enter_context(self._answering)
            stack.enter_context(self._answering.listing(mode))
            stack.enter_context(shadows.including(fake_tensor.FakeTensor))
            self._session.start()
            stack.callback(self._finish, report)
            stack.enter_context(Rescuing(observer, self._answering))
            yield report
        if train:
            step = self._step or training.Step(self._storages, [], False, self.weight_bytes)
            with _quietly(), modes.function_mode(False), torch.random.fork_rng(devices=[]):
                parts, without_output = step.peak(self._optimizer)
            report |= {"peak_bytes": sum(parts), "peak_parts": parts}
            report["peak_bytes_without_output"] = without_output

    def choose_optimizer(self, choice: optimizers.Choice) -> str:
        name, make = optimizers.maker_of(choice, vars(torch.optim), torch.optim.Optimizer)
        self._optimizer = training.Optimizer(name, make)
        return name

    def backward(self, output: Any) -> list[str]:
        """A model with no parameters is not trained, whatever its output."""
        parameters, outputs = list(self._root.parameters()), self._tensors_in(output)
        if not parameters or not outputs:
            return []
        loss = call_from_nowhere(training.loss_of, (outputs, self._progress), {})
        with torch._C.DisableTorchFunction():
            self._storages.note_output(outputs)
        del output, outputs
        call_from_nowhere(loss.backward, (), {})
        with torch._C.DisableTorchFunction():
            is_routed = self._answering.assumptions.has_numbers
            self._step = training.Step(self._storages, parameters, is_routed, self.weight_bytes)
            return [
                layer.name
                for module, layer in zip(self._modules, self.layers, strict=True)
                if any(map(training.lacks_gradient, module.parameters(recurse=False)))
            ]

    def hint(self, tensor: Any, hint: examples.Hint) -> None:
        with torch._C.DisableTorchFunction():
            self._answering.tape.give_input(tensor, hint)

    def _finish(self, report: Json) -> None:
        self._session.stop(None)
        report |= self._session.data()

    def _unwatched(self, make: Callable[[], Any], site: sites.Site, spelling: str) -> Any:
        with torch._C.DisableTorchFunction():
            tensor = make()
            with sites.recording_at(site):
                shadows.record(tensor, spelling)
        return tensor

    def empty(self, shape: Any, strides: Any, dtype: str, site: sites.Site, spelling: str) -> Any:
        options = {"dtype": getattr(torch, dtype), "device": "cpu"}
        return self._unwatched(
            lambda: torch.empty_strided(shape, strides, **options), site, spelling
        )

    def like(self, sample: samples.Sample) -> Any:
        source = sample.shadow
        with torch._C.DisableTorchFunction(), sites.recording_at(sites.at(sites.NOWHERE)):
            tensor = torch.empty(source.shape, dtype=getattr(torch, sample.dtype), device="cpu")
            shadows.record(tensor, samples.SPELLING, Event.ELEMENTWISE, [source])
        return tensor

    def _first_batch(self, dataset: Any) -> Any:
        return first_loaded(dataset)

    def _values_of(self, tensor: Any) -> Any:
        if tensor.is_meta:
            self.lacks_buffers |= not isinstance(tensor, torch.nn.Parameter)
            raise NeedsValues("it was built with no values")  # The tape then draws some.
        return tensor.detach().cpu()

    def _stand_in(self, tensor: Any, site: sites.Site, spelling: str) -> Any:
        def make() -> Any:
            shape = tensor.shape
            strides = tensor.stride() if tensor.layout is torch.strided else None
            fake = torch.empty(shape, dtype=tensor.dtype, device="cpu")
            if strides and strides != fake.stride():
                fake = torch.empty_strided(shape, strides, dtype=tensor.dtype, device="cpu")
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            values = functools.partial(self._values_of, tensor)
            self._answering.tape.give(
                fake, values, is_assumed=is_parameter, is_learned=is_parameter
            )
            return torch.nn.Parameter(fake, tensor.requires_grad) if is_parameter else fake

        return self._unwatched(make, site, spelling)

    def _shadow(self, tensor: Any) -> _core.Tensor | None:
        with torch._C.DisableTorchFunction():
            return shadows.of(tensor)

    def explain(self, error: Exception) -> Json | None:
        """An error of the backward pass that no rule explains is put at the forward call."""
        if (finding := self._session.explain(error)) or not self._progress.place:
            return finding
        site, spelling = sites.Site(*self._progress.place[:-1]), self._progress.place[-1]
        place = findings.place(site.position, spelling, site.module)
        message = f"the backward pass of {spelling} fails"
        because = f"{type(error).__name__}: {error}".partition("\n")[0]
        return findings.new("bad-argument", message, because, place)


MODEL = PyTorchModel
