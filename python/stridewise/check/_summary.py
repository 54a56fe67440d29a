"""summary() and its result."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from stridewise._diagnosis.rendering import write_atomically
from stridewise._frameworks.model import Model
from stridewise.check import _building, _report, _text
from stridewise.check._inputs import Inputs, parse_memory
from stridewise.check._run import Runner


class Summary:
    """What a check found. It prints as a report, and is true if the model ran with no error."""

    def __init__(self, report: dict[str, Any]) -> None:
        self._report = report
        self.findings: list[dict[str, Any]] = report["findings"]
        """Errors, then warnings, with the keys of an exception's `finding`."""
        self.layers: list[dict[str, Any]] = report["layers"]
        """The rows of the table: name, type, calls, outputs, parameters, bytes and finding."""
        self.trials: list[dict[str, Any]] = report["trials"]
        """Each run that was asked for: sizes, shapes, failed, complete and peak_bytes."""
        self.working_sizes: list[dict[str, Any]] = report["working_sizes"]
        """The input sizes that would avoid the faults: names, text and examples."""
        self.parameters: int = report["parameters"]
        self.peak_bytes: int = report["peak_bytes"]
        """The most memory that weights and other tensors take at once, in any of the runs."""

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON."""
        write_atomically(path, json.dumps(self._report, indent=1) + "\n")

    def __bool__(self) -> bool:
        has_error = any(finding["severity"] == "error" for finding in self.findings)
        return not has_error and all(trial["complete"] for trial in self.trials)

    def __repr__(self) -> str:
        return _text.render(self._report).rstrip("\n")


def check(model: Model, inputs: Inputs, memory: int | None, train: bool) -> Summary:
    if train and not model.has_autograd:
        raise ValueError("training can be checked only for PyTorch: Stridewise has no autograd")
    return Summary(_report.Reporter(Runner(model, inputs, train), memory).report())


def summary(
    model: Any,
    /,
    *inputs: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    memory: int | str | None = None,
    train: bool = False,
    **keyword_inputs: Any,
) -> Summary:
    """Run a model with no data, and report its layers, its memory and its faults.

    `model` is a module of Stridewise's or of PyTorch's, and is left as it is. It may also be a
    class or a function, which is called with `args` and `kwargs` and then allocates no weights.

    An input is an example tensor, a shape, or a text such as "B,3,224,224" or "B,T=1..512:int64",
    whose named sizes are tried at several values. Other values are passed on as they are.

    `memory` is a limit, in bytes or as in "8G". With `train`, a PyTorch model runs in training
    mode, and the peak counts its gradients and what autograd saves.
    """
    given = Inputs(inputs, keyword_inputs)
    limit = None if memory is None else parse_memory(memory)
    if _building.is_maker(model):
        model = _building.build(model, *args, **kwargs or {})
    elif args or kwargs:
        raise TypeError("args and kwargs are for a constructor, and the model is built already")
    return check(_building.adapted(model), given, limit, train)
