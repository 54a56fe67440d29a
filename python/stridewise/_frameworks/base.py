"""What the doctor and the checker ask of a framework's adapter, and which adapters there are.

An adapter has up to three modules, each listed in a table here under the framework's package:
- a `Recorder`, which tells the engine's watches what the program's tensors do;
- one with a function `explain(error, site)`, for errors that no recorder saw being raised;
- one whose `MODEL` is a subclass of `model.Model`, through which the checker runs a model.

A module is imported only once the program has imported that package.
"""

import importlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.sites import Site

if TYPE_CHECKING:
    from stridewise._frameworks.model import Model

RECORDERS = {"torch": "pytorch.recorder"}
EXPLAINERS = {"torch": "pytorch.tracebacks", "numpy": "numpy"}
MODELS = {"stridewise": "native", "torch": "pytorch.model"}


class Recorder(Protocol):
    def start(self) -> None:
        """Begins to record this thread and those that it starts. It may be recording already."""

    def conclude(self) -> None:
        """Reports the tensors that a program which has succeeded still holds."""

    def stop(self) -> None:
        """Leaves the framework as it was found."""


def _imported(module: str) -> Any:
    return importlib.import_module(f"stridewise._frameworks.{module}")


def _in_use(table: dict[str, str]) -> Iterator[Any]:
    return (_imported(module) for package, module in table.items() if sys.modules.get(package))


def recorder(package: str) -> Recorder:
    module: Recorder = _imported(RECORDERS[package])
    return module


def explain(error: BaseException, site: Site) -> Json | None:
    """The first finding that an adapter makes from the error's text and its traceback."""
    return next(filter(None, (module.explain(error, site) for module in _in_use(EXPLAINERS))), None)


def model_types() -> Iterator[type["Model"]]:
    return (module.MODEL for module in _in_use(MODELS))
