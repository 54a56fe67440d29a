"""summary() and its result."""

import inspect
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stridewise._diagnosis.rendering import write_atomically
from stridewise._frameworks import base
from stridewise._frameworks.model import Model
from stridewise.check import _building, _recording, _report, _text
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


class Request(NamedTuple):
    """What a check is asked for."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    memory: int | None
    train: bool

    def of_error(self, error: BaseException) -> Summary | None:
        """The result, if an error in making the model or a batch can be explained."""
        if not (finding := _recording.explain(error)):
            return None
        library = "keras" if base.model_type("keras") else "pytorch"
        return Summary(_report.of_early_error(finding, library, self.memory, self.train))

    def inputs_for(self, model: Model, dataset: Any) -> Inputs:
        if dataset is not None:
            args, kwargs, _ = model.batch_of(dataset() if inspect.isroutine(dataset) else dataset)
            kwargs = {**kwargs, **self.kwargs}
        elif self.args or self.kwargs:
            args, kwargs = self.args, dict(self.kwargs)
        else:
            args, kwargs = model.declared_inputs()
        return Inputs(args, kwargs, model.is_channels_last)

    def check(self, model: Model, inputs: Inputs) -> Summary:
        if self.train and not model.has_autograd:
            raise ValueError(
                "training can be checked only for PyTorch and Keras: Stridewise has no autograd"
            )
        earlier = _recording.findings()
        with model.checking():
            runner = Runner(model, inputs, self.train)
            return Summary(_report.Reporter(runner, self.memory, earlier).report())


def _made(model: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None) -> Any:
    if _building.is_maker(model):
        return _building.build(model, *args, **kwargs or {})
    if args or kwargs:
        raise TypeError("args and kwargs are for a constructor, and the model is built already")
    return _building.load(os.fspath(model), True) if _building.is_saved(model) else model


def _may_be_kerass(model: Any) -> bool:
    adapter = _building.adapter_for(model) or _building.adapter_for(type(model))
    is_in_use = base.model_type("keras") is not None or _building.is_saved(model)
    return adapter.library == "keras" if adapter else is_in_use


def summary(
    model: Any,
    /,
    *inputs: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    memory: int | str | None = None,
    train: bool = False,
    dataset: Any = None,
    **keyword_inputs: Any,
) -> Summary:
    """Run a model with no data, and report its layers, its memory and its faults.

    `model` is a module of Stridewise's or of PyTorch's or a Keras model, and is left as it is. It
    may also be a class or a function, which is called with `args` and `kwargs` and then allocates
    no weights, or the path of a .keras file.

    An input is an example tensor, a shape, or a text such as "B,3,224,224" or "B,T=1..512:int64",
    whose named sizes are tried at several values. Other values are passed on as they are. A
    Keras model that has an Input needs none. In their place, `dataset` is a tf.data.Dataset, a
    PyDataset, a PyTorch Dataset or DataLoader, or arrays as in (x, y). At most one batch is taken
    from it, and its labels are held to a Keras model's compiled loss.

    `memory` is a limit, in bytes or as in "8G". With `train`, the model runs in training
    mode, and the peak counts its gradients and what autograd saves.
    """
    request = Request(
        inputs, keyword_inputs, None if memory is None else parse_memory(memory), train
    )
    if inputs and dataset is not None:
        raise TypeError("give inputs or a dataset, and not both")
    with _recording.recording(dataset is not None or _may_be_kerass(model)):
        try:
            adapted = _building.adapted(_made(model, args, kwargs))
            given = request.inputs_for(adapted, dataset)
        except Exception as error:
            if (result := request.of_error(error)) is None:
                raise
            return result
        return request.check(adapted, given)
