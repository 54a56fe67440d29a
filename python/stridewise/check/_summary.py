"""summary() and its result."""

import contextlib
import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from stridewise._diagnosis.rendering import write_atomically
from stridewise._frameworks import base, optimizers
from stridewise._frameworks.model import Model
from stridewise.check import _arguments, _building, _dtypes, _recording, _report, _text
from stridewise.check._arguments import Arguments
from stridewise.check._inputs import Inputs, NoInputs, parse_memory
from stridewise.check._run import Runner

_MOST_BYTES_REBUILT = 2**30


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
        self.peak_parts: dict[str, int] | None = report["peak_parts"]
        """In training, the peak in parts: parameters, gradients, optimizer_state, activations."""
        self.assumptions: list[dict[str, Any]] = report["assumptions"]
        """Each line at which the model was given made-up values: place, kind, text and count."""

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON."""
        write_atomically(path, json.dumps(self._report, indent=1) + "\n")

    def text(self, fold: bool = True) -> str:
        """The report as it prints. Without `fold`, blocks that repeat are all shown."""
        return _text.render(self._report, fold=fold).rstrip("\n")

    def __bool__(self) -> bool:
        has_error = any(finding["severity"] == "error" for finding in self.findings)
        return not has_error and all(trial["complete"] for trial in self.trials)

    def __repr__(self) -> str:
        return self.text()


class Request(NamedTuple):
    """What a check is asked for."""

    given: Arguments
    memory: int | None
    train: bool
    optimizer: optimizers.Choice = None
    is_command: bool = False

    def of_error(self, error: BaseException) -> Summary | None:
        """The result, if an error in making the model or a batch can be explained."""
        if not (finding := _recording.explain(error)):
            return None
        library = "keras" if base.model_type("keras") else "pytorch"
        return Summary(_report.of_early_error(finding, library, self.memory, self.train))

    def inputs_for(self, model: Model, dataset: Any) -> tuple[Inputs, list[str]]:
        """Also returns a note on each argument that could have been read in two ways."""
        others = model.declared_inputs()
        if dataset is not None:
            others = model.batch_of(dataset() if inspect.isroutine(dataset) else dataset)[:2]
        signature = model.signature()
        given, readings = _arguments.resolved(self.given, signature, model.method, any(others))
        if dataset is None:
            with contextlib.suppress(NoInputs):
                return Inputs(*given, model.is_channels_last), readings
        args, kwargs = (*others[0], *given.args), others[1] | given.kwargs
        return Inputs(args, kwargs, model.is_channels_last), readings

    def check(
        self, model: Model, inputs: Inputs, readings: list[str], rebuild: Callable[[], Model] | None
    ) -> Summary:
        """A model that needs the values of its buffers is built again with them.
        That may also give values to some of its weights, and so a large one is not."""
        result = self._check(model, inputs, readings)
        is_small = model.weight_bytes < _MOST_BYTES_REBUILT
        if not (model.lacks_buffers and is_small and rebuild):
            return result
        with _building.with_buffers():
            model = rebuild()
        return self._check(model, inputs, readings)

    def _check(self, model: Model, inputs: Inputs, readings: list[str]) -> Summary:
        if self.train and not model.has_autograd:
            raise ValueError(
                "training can be checked only for PyTorch and Keras: Stridewise has no autograd"
            )
        optimizer = model.choose_optimizer(self.optimizer) if self.train else None
        earlier = _recording.findings()
        with model.checking():
            runner = Runner(model, inputs, self.train)
            corrections = [*_dtypes.correct(runner, inputs.trials()[0].shapes, self.is_command)]
            report = _report.Reporter(runner, self.memory, earlier, corrections).report()
        return Summary(report | {"optimizer": optimizer, "readings": readings})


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
    optimizer: str | Callable[..., Any] | None = None,
    dataset: Any = None,
    **keyword_inputs: Any,
) -> Summary:
    """Run a model with no data, and report its layers, its memory and its faults.

    `model` is a module of Stridewise's or of PyTorch's or a Keras model, and is left as it is. It
    may also be a class or a function, which is called with `args` and `kwargs` and then allocates
    no weights, or the path of a .keras file.

    An input is an example tensor, a shape, or a text such as "B,3,224,224" or "B,T=1..512:int64",
    whose named sizes are tried at several values. Numbers, None, bools and words are passed on as
    they are, as is whatever is wrapped in a `Value`, and all may be nested in dicts and lists. A
    Keras model that has an Input needs none. In their place, `dataset` is a tf.data.Dataset, a
    PyDataset, a PyTorch Dataset or DataLoader, or arrays as in (x, y). At most one batch is taken
    from it, and its labels are held to a Keras model's compiled loss.

    `memory` is a limit, in bytes or as in "8G". With `train`, a whole step of training is
    checked, with its backward pass. `optimizer` implies that, and replaces AdamW: it is a text such
    as "SGD(momentum=0.9)" or "none", a class, or a function that makes one.
    """
    limit = None if memory is None else parse_memory(memory)
    train = train or optimizer is not None
    request = Request(Arguments(inputs, keyword_inputs), limit, train, optimizer)
    if inputs and dataset is not None:
        raise TypeError("give inputs or a dataset, and not both")

    def build() -> Model:
        return _building.adapted(_made(model, args, kwargs))

    with _recording.recording(dataset is not None or _may_be_kerass(model)):
        try:
            adapted = build()
            given, readings = request.inputs_for(adapted, dataset)
        except Exception as error:
            if (result := request.of_error(error)) is None:
                raise
            return result
        return request.check(adapted, given, readings, build if _building.is_maker(model) else None)
