"""What the doctor and the checker ask of a framework's adapter, and which adapters there are.

An adapter has up to four kinds of module, listed in tables here under the framework's package:
- a `Recorder`, which tells the engine's watches what the program's tensors do;
- some with a function `explain(error, site)`, for errors that no recorder saw being raised;
- one with a function `shadow_of(value)`, which knows the framework's tensors from other objects;
- one whose `MODEL` is a subclass of `model.Model`, through which the checker runs a model.

A module is imported only once the program has imported that package, and only if releases.py does
not refuse its release.
"""

import importlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, cast

from stridewise._core import Tensor
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sites import Site
from stridewise._frameworks import releases
from stridewise._frameworks.dialects import Speaking

if TYPE_CHECKING:
    from stridewise._frameworks.model import Model

RECORDERS = {"stridewise": "native_recorder", "torch": "pytorch.recorder"}
RECORDERS |= {"numpy": "numpy.recorder", "tensorflow": "tensorflow.recorder"}
RECORDERS |= {"keras": "keras.recorder", "jax": "jax.recorder"}
RECORDERS |= {"torch._dynamo.eval_frame": "pytorch.eager"}
EXPLAINERS = {
    "tensorflow": "tensorflow.failures",
    "torch": "pytorch.compiled pytorch.files pytorch.custom_functions pytorch.tracebacks",
    "jax": "jax.failures",
    "numpy": "numpy.messages",
}
TENSORS = {"torch": "pytorch.tensors", "numpy": "numpy.shadows"}
TENSORS |= {"tensorflow": "tensorflow.shadows", "keras": "keras.tensors", "jax": "jax.shadows"}
# On PyTorch, a layer of Keras's is a module too, so Keras is asked first.
MODELS = {"keras": "keras.model", "stridewise": "native", "torch": "pytorch.model"}

_UNWATCHED = {"cupy": "CuPy", "mlx": "MLX", "paddle": "Paddle", "tinygrad": "tinygrad"}


class Recorder(Protocol):
    def start(self) -> None:
        """Begins to record this thread and those that it starts. It may be recording already."""

    def conclude(self) -> None:
        """Reports the tensors that a program which has succeeded still holds."""

    def stop(self) -> None:
        """Leaves the framework as it was found."""


class _Idle:
    """The recorder for a release that is refused."""

    def start(self) -> None:
        pass

    conclude = stop = start


def _imported(module: str) -> Any:
    return importlib.import_module(f"stridewise._frameworks.{module}")


def _in_use(table: dict[str, str]) -> Iterator[Any]:
    for package, modules in table.items():
        if sys.modules.get(package) and not releases.refusal(package):
            yield from map(_imported, modules.split())


def recorder(package: str) -> Recorder:
    """`package` may also be a part of a framework that is imported late."""
    is_refused = releases.refusal(package.partition(".")[0])
    module: Recorder = _Idle() if is_refused else _imported(RECORDERS[package])
    return module


def explain(error: BaseException, site: Site) -> Json | None:
    """The first finding that an adapter makes from the error's text and its traceback."""
    for module in _in_use(EXPLAINERS):
        with Speaking(module.__name__):
            if finding := module.explain(error, site):
                return cast(Json, finding)
    return None


def shadow_of(value: object) -> Tensor | None:
    """The shadow of any framework's tensor. One of our own is its own shadow."""
    if issubclass(type(value), Tensor):
        return cast(Tensor, value)
    shadows = (module.shadow_of(value) for module in _in_use(TENSORS))
    return next((shadow for shadow in shadows if shadow is not None), None)


def unwatched_in_use(has_taps: bool) -> list[str]:
    """The frameworks that have been imported, and have no recorder or lack the taps that it needs.
    PyTorch imports NumPy itself."""
    tapped = {"jax": "JAX"} | ({} if sys.modules.get("torch") else {"numpy": "NumPy"})
    names = _UNWATCHED if has_taps else tapped | _UNWATCHED
    imported = (package for package in names if sys.modules.get(package))
    return [names[package] for package in imported if not releases.refusal(package)]


def gaps() -> list[str]:
    """What a watch is meant to see, and cannot with the releases that the program has imported."""
    return releases.refusals()


def model_type(package: str) -> type["Model"] | None:
    return next((module.MODEL for module in _in_use({package: MODELS[package]})), None)


def model_types() -> Iterator[type["Model"]]:
    return (module.MODEL for module in _in_use(MODELS))
