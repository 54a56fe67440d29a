"""One forward pass with no data."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks.layouts import dtype_name
from stridewise._frameworks.model import Layer, Model
from stridewise._frameworks.repairs import FailedCall
from stridewise.check import _silent
from stridewise.check._inputs import Inputs, Shapes
from stridewise.errors import StridewiseError

Key = tuple[str, int, str]
"""The file, the line and the module of a fault, which tell it from others across runs."""

_MOST_REPAIRED_LINES = 32


class Fault(NamedTuple):
    finding: Json
    gap: int | None = None
    """How far a size was from the right one."""
    as_if: str = ""
    """The repair with which the run went on."""
    hints: tuple[int, ...] = ()
    """Sizes that may be the right one."""


class Run:
    def __init__(self) -> None:
        self.layers: list[Json] = []
        self.faults: dict[Key, Fault] = {}
        self.report: Json = {}
        """The watch's report."""
        self.output: Shadow | None = None
        self.is_complete = False
        self.not_called: list[str] = []
        """The layers with parameters that a complete run passed by."""
        self.ended_by: Key | None = None
        """The fault that had no repair."""
        self.needs_values: Json | None = None
        """The place at which the model asked for values, if that ended the run."""


def key_of(finding: Json) -> Key:
    site = finding["site"]
    return site["file"], site["line"], site.get("module", "")


def _memory_order(x: Shadow) -> str:
    if x.is_contiguous():
        return "contiguous"
    if x.dim() == 4 and x.is_contiguous(memory_format=_core.channels_last):
        return "channels_last"
    order = x.dim_order()
    is_dense = _core._meta_twin(x).permute(order).is_contiguous()
    return f"dims {', '.join(map(str, order))}" if is_dense else "strided"


def _layout(x: Shadow) -> Json:
    dtype, order = dtype_name(x.dtype), _memory_order(x)
    return {"shape": list(x.shape), "strides": list(x.stride()), "dtype": dtype, "order": order}


def _wrong_arguments(model: Model, args: Any, kwargs: Any) -> str:
    """Why the model cannot be called with these; or nothing, if it can."""
    signature = model.signature()
    with contextlib.suppress(TypeError):
        signature.bind(*args, **kwargs)
        return ""
    names = ", ".join(signature.parameters)
    return f"it is called as {model.method}({names}), and each argument needs an input of its own"


def _hints(finding: Json, error: Exception) -> tuple[int, ...]:
    """The size that a layer expects, or the numbers that another's message quotes."""
    if "mismatch" in finding:
        return (finding["mismatch"]["expected"],)
    text = "" if isinstance(error, StridewiseError) else str(error).partition("\n")[0]
    return tuple(map(int, re.findall(r"\b\d{1,5}\b", text)))


class _Retry(BaseException):
    """The run must start again, with what has been learnt."""


class Runner:
    """Runs one model at many sizes.

    A model may catch an error itself. So a line's failures are repaired only after one of them has
    ended a run, which is then made again.
    """

    def __init__(self, model: Model, inputs: Inputs, train: bool) -> None:
        self.model, self.inputs, self.train = model, inputs, train
        self.dtypes = [each.dtype or model.dtype for each in inputs.tensors]
        self.repaired_lines: set[sites.Position] = set()
        self._has_run = False
        self._runs: dict[Shapes, Run] = {}

    def _printing_once(self) -> contextlib.AbstractContextManager[Any]:
        """What the model prints in its first pass is shown. A search would repeat it many times."""
        has_run, self._has_run = self._has_run, True
        return contextlib.redirect_stdout(io.StringIO()) if has_run else contextlib.nullcontext()

    def run(self, shapes: Shapes) -> Run:
        while shapes not in self._runs:
            with contextlib.suppress(_Retry), self._printing_once():
                self._runs[shapes] = _Pass(self, shapes).make()
        return self._runs[shapes]


class _Pass:
    """It makes one Run, as the model's Observer."""

    def __init__(self, runner: Runner, shapes: Shapes) -> None:
        self.runner, self.model, self.shapes, self.run = runner, runner.model, shapes, Run()
        self.stack: list[tuple[Layer, int]] = []
        """Each layer that is running, and how many calls there had been when it began."""
        self.calls = 0
        self.rows: dict[tuple[str, str, str], Json] = {}
        self.counted: set[int] = set()
        """The parameters that some row has counted, by id."""
        self.last_failure: tuple[Exception, sites.Position] | None = None
        self.fault_in: dict[str, Key] = {}
        self.regrouping: tuple[Fault, int, str] | None = None
        """A view that may have cut up the batch, the rows that it made, and the next layer."""

    def make(self) -> Run:
        with self.model.running(self, self.runner.train) as report:
            args, kwargs = self.model.bound(*self.runner.inputs.arguments(list(self._inputs())))
            try:
                self._finish(self.model.call(args, kwargs, self.runner.train))
            except Exception as error:
                self._fail(error, args, kwargs)
        self.run.report, self.last_failure = report, None
        return self.run

    def _inputs(self) -> Iterator[Any]:
        inputs, site = self.runner.inputs.tensors, sites.at(sites.NOWHERE)
        for each, shape, dtype in zip(inputs, self.shapes, self.runner.dtypes, strict=True):
            if each.sample and each.sample.shadow.shape == shape:
                tensor = self.model.like(each.sample)
            else:
                tensor = self.model.empty(shape, each.strides(shape), dtype, site, "the caller")
            self._add_row(each.label, "", self.model.shadows(tensor))
            yield tensor

    # The table

    def _add_row(self, name: str, kind: str, outputs: list[Shadow], parameters: int = 0) -> Json:
        """A layer that gives the same layouts again, as in a loop, is counted in its first row."""
        layouts = [_layout(x) for x in outputs]
        row: Json = {"name": name, "type": kind, "outputs": layouts, "calls": 0}
        row |= {"parameters": parameters, "bytes": sum(x.nbytes for x in outputs)}
        first = self.rows.setdefault((name, kind, repr(layouts)), row) if kind else row
        if first is row:
            self.run.layers.append(row)
        first["calls"] += 1
        self.calls += 1
        return first

    def enter(self, layer: Layer, first_argument: list[Shadow], table: Shadow | None) -> None:
        self.stack.append((layer, self.calls))
        if not layer.own_parameters or not first_argument:
            return
        x, batch = first_argument[0], next(iter(self.shapes[0]), 1)
        if table is not None:
            self._check_embedding(layer.name, x, table)
        if not self.regrouping and (found := _silent.batch_regrouped(x, batch, layer.name)):
            self.regrouping = Fault(*found), x.size(0), layer.name

    def leave(self, layer: Layer, outputs: list[Shadow]) -> None:
        while (entry := self.stack.pop())[0] is not layer:  # A child failed, and that was caught.
            pass
        called_none = entry[1] == self.calls
        parameters = layer.all_parameters if called_none else layer.own_parameters
        count = sum(size for key, size in parameters.items() if key not in self.counted)
        self.counted.update(parameters)
        if called_none or count or not self.stack:
            row = self._add_row(layer.name if self.stack else "output", layer.kind, outputs, count)
            if layer.name in self.fault_in:
                row["fault"] = self.fault_in.pop(layer.name)

    def _finish(self, output: Any) -> None:
        run = self.run
        run.is_complete, run.output = True, next(iter(self.model.shadows(output)), None)
        layers = (layer for layer in self.model.layers if layer.is_callable)
        run.not_called = [each.name for each in layers if each.own_parameters.keys() - self.counted]
        if self.regrouping and run.output is not None:
            fault, rows, name = self.regrouping
            if run.output.shape[:1] == (rows,):
                run.faults.setdefault(key_of(fault.finding), fault)
                row = next((row for row in run.layers if row["name"] == name), run.layers[-1])
                row.setdefault("fault", key_of(fault.finding))

    # Failures

    def _check_embedding(self, name: str, x: Shadow, table: Shadow) -> None:
        if x.is_floating_point():
            self._retry_with_indices(x)
        with sites.recording_at(sites.find()._replace(module=name, is_indirect=False)):
            found = _silent.too_many_positions(x, table, name)
        if found:
            self._note(Fault(*found, f"{name} had enough", (table.size(0),)))

    def _retry_with_indices(self, given: Shadow) -> None:
        """An input whose dtype was not stated has reached an embedding, so it is of integers."""
        dtypes, inputs = self.runner.dtypes, self.runner.inputs.tensors
        open_ones = [i for i, each in enumerate(inputs) if not each.dtype and dtypes[i] != "int64"]
        if open_ones:
            dtypes[min(open_ones, key=lambda i: self.shapes[i] != given.shape)] = "int64"
            raise _Retry

    def _note(self, fault: Fault, result: Any = None) -> None:
        """A fault in a layer marks the layer's row. One between layers gets a row of its own."""
        key, op = key_of(fault.finding), fault.finding["site"]["op"]
        self.run.faults.setdefault(key, fault)
        layer = self.stack[-1][0] if self.stack else self.model.layers[0]
        if layer.is_leaf and fault.as_if:
            self.fault_in.setdefault(layer.name, key)
        else:
            kind = f"{op}()" if op and not layer.is_leaf else layer.kind
            self._add_row(layer.name, kind, self.model.shadows(result))["fault"] = key

    def rescue(self, call: FailedCall, error: Exception) -> Any:
        line = sites.find().position
        self.last_failure = error, line
        if line not in self.runner.repaired_lines or not (finding := self.model.explain(error)):
            return error
        if not (outcome := self.model.repair(call, finding)):
            return error
        result, repair = outcome
        self.last_failure = None
        self._note(Fault(finding, repair.gap, repair.as_if, _hints(finding, error)), result)
        return result

    def _fail(self, error: Exception, args: Any, kwargs: Any) -> None:
        site = sites.of_error(error) or sites.at(sites.NOWHERE)
        name = self.stack[-1][0].name if self.stack else ""
        place = findings.place(site.position, module=name)
        if self.model.needs_values(error):
            self.run.needs_values = place
            return
        lines = self.runner.repaired_lines
        failed, line = self.last_failure or (None, sites.NOWHERE)
        if failed is error and line not in lines and len(lines) < _MOST_REPAIRED_LINES:
            lines.add(line)
            raise _Retry
        wrong = _wrong_arguments(self.model, args, kwargs) if isinstance(error, TypeError) else ""
        if wrong or not (finding := self.model.explain(error)):
            text = str(error).partition("\n")[0]
            kind = (not wrong and findings.kind_by_words(text)) or "bad-argument"
            message = f"{name or 'the model'} raises {type(error).__name__}: {text}"
            finding = findings.new(kind, message.removesuffix(": "), wrong, place)
        self.run.ended_by = key_of(finding)
        self._note(Fault(finding, hints=_hints(finding, error)))
