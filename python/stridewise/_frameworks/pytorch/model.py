"""Running a PyTorch model with no data, on fake tensors and under the doctor's recorder.

PyTorch's meta tensors would do for shapes, but they get strides wrong after a channels_last
convolution. Fake tensors follow the CPU's kernels.
"""

import contextlib
import logging
import re
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.overrides import TorchFunctionMode

from stridewise import _core
from stridewise._diagnosis import sites, trampoline
from stridewise._diagnosis.findings import Json
from stridewise._doctor.session import Session
from stridewise._frameworks import releases, samples
from stridewise._frameworks.events import Event
from stridewise._frameworks.model import ModuleTree, Observer
from stridewise._frameworks.pytorch import older, shadows
from stridewise._frameworks.repairs import FailedCall
from stridewise.errors import StridewiseError

_NEEDS_VALUES = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedOperatorException,
)

_SAMPLES_LOOKED_AT = 2

# The line that built each module with weights, by id, for as long as the module lives.
_built: dict[int, sites.Position] = {}


def _on_device(device: str, function: Any, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """The same call, with any device that it names replaced: there may be no GPU here."""
    name = getattr(function, "__name__", "")
    if name in ("cuda", "cpu") and args:
        return torch.Tensor.to, (args[0], device), {}
    if name == "to" and len(args) > 1 and isinstance(args[1], (str, int, torch.device)):
        args = args[0], device, *args[2:]
    return function, args, kwargs | {"device": device} if kwargs.get("device") else kwargs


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
            function, args, kwargs = _on_device("meta", function, args, kwargs)
        return function(*args, **kwargs)


def _made_fake(value: Any) -> Any:
    """A tensor that the model holds somewhere unusual was built on meta, like its weights."""
    if type(value) in (tuple, list):
        return type(value)(map(_made_fake, value))
    if type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_meta:
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype)
    return value


def _check_dtypes(name: str, args: Any) -> None:
    """Fake products promote dtypes, which real ones refuse to."""
    if name.strip("_") in ("linear", "matmul", "mm", "bmm"):
        dtypes = [x.dtype for x in shadows.tensors_in(args[:2])]
        if len(set(dtypes)) == 2 and not torch._C._is_any_autocast_enabled():
            raise RuntimeError(f"{name} needs one dtype, and gets {dtypes[0]} and {dtypes[1]}")


class _Rescuing(TorchFunctionMode):
    """Gives the observer its turn at each call that fails."""

    def __init__(self, observer: Observer) -> None:
        super().__init__()
        self.observer = observer

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return function(*args)
        function, args, kwargs = _on_device("cpu", function, _made_fake(args), kwargs or {})
        caller = trampoline.for_caller_of(sys._getframe())
        try:
            _check_dtypes(name, args)
            return caller(function, args, kwargs)
        except Exception as error:
            # A real view raises RuntimeError, which the model may be ready to catch.
            is_view = name in ("view", "view_as") and type(error) is ValueError
            real = RuntimeError(str(error)) if is_view else error
        outcome = self.observer.rescue(FailedCall(name, function, args, kwargs), real)
        if outcome is real:
            raise real
        return outcome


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
        return isinstance(error, _NEEDS_VALUES) or ".numpy() is not supported" in str(error)

    def _built_at(self, module: Any, stored_at: sites.Position | None) -> sites.Position | None:
        return _built.get(id(module), stored_at)

    @contextlib.contextmanager
    def _watching(self, observer: Observer, train: bool) -> Iterator[Json]:
        report: Json = {}
        with contextlib.ExitStack() as stack:
            stack.enter_context(_quietly())
            stack.enter_context(older.compiler_off())
            stack.enter_context(torch.set_grad_enabled(train))
            stack.enter_context(fake_tensor.FakeTensorMode(allow_non_fake_inputs=True))
            stack.enter_context(shadows.including(fake_tensor.FakeTensor))
            self._session.start()
            stack.callback(self._finish, report)
            stack.enter_context(_Rescuing(observer))
            yield report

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

    def _stand_in(self, tensor: Any, site: sites.Site, spelling: str) -> Any:
        def make() -> Any:
            shape = tensor.shape
            strides = tensor.stride() if tensor.layout is torch.strided else None
            fake = torch.empty(shape, dtype=tensor.dtype, device="cpu")
            if strides and strides != fake.stride():
                fake = torch.empty_strided(shape, strides, dtype=tensor.dtype, device="cpu")
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            return torch.nn.Parameter(fake, tensor.requires_grad) if is_parameter else fake

        return self._unwatched(make, site, spelling)

    def _shadow(self, tensor: Any) -> _core.Tensor | None:
        with torch._C.DisableTorchFunction():
            return shadows.of(tensor)

    def explain(self, error: Exception) -> Json | None:
        return self._session.explain(error)


MODEL = PyTorchModel
