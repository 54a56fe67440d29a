"""One pass of a model with no data: forward, and in training backward too."""

import contextlib
import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import conditions
from stridewise._frameworks.assumptions import Assumptions, NeedsValues, Read
from stridewise._frameworks.layouts import dtype_name
from stridewise._frameworks.model import Layer, Model
from stridewise._frameworks.repairs import FailedCall, Misfit
from stridewise.check import _silent
from stridewise.check._inputs import Inputs, Shapes
from stridewise.errors import StridewiseError

Key = tuple[str, int, str]
"""The file, the line and the module of a fault, which tell it from others across runs."""

_MOST_REPAIRED_LINES = 32
_ERRORS_OF_CODE = NameError, AttributeError, ImportError  # JAX raises TypeError for sizes.


class Fault(NamedTuple):
    finding: Json
    gap: int | None = None
    """How far a size was from the right one."""
    as_if: str = ""
    """The repair with which the run went on."""
    hints: tuple[int, ...] = ()
    """Sizes that may be the right one."""
    essence: object = None
    """What is wrong, less the sizes that have no part in it. By default it is the message."""
    rows: int = 0
    """How many rows the table had before it."""
    reads: int = 0
    """How many answers the model had been given before it."""
    follows_numbers: bool = False
    """Whether a number or a size had been assumed before it."""


class Run:
    def __init__(self, assumptions: Assumptions) -> None:
        self.assumptions = assumptions
        self.layers: list[Json] = []
        self.faults: dict[Key, Fault] = {}
        self.report: Json = {}
        """The watch's report."""
        self.output: Shadow | None = None
        self.is_complete = False
        self.not_called: list[str] = []
        """The layers with parameters that a complete run passed by."""
        self.no_gradient: list[str] = []
        """The layers with parameters that the backward pass did not reach."""
        self.ended_by: Key | None = None
        """The fault that had no repair."""
        self.is_miswritten = False
        """Whether that fault is one of the code, such as a misspelt name, which no size cures."""
        self.refused: list[Read] = []
        """If the model raised that fault itself, these are the answers that its test looked at."""
        self.needs_values: Json | None = None
        """The place at which the model needed real values, if that ended the run."""
        self.doubted: Key | None = None
        """The fault at that place, if it may be owed to the values that were assumed."""


class Setup:
    """What all the passes of one check share, with what the earlier ones have learnt."""

    def __init__(self, model: Model, inputs: Inputs, train: bool) -> None:
        self.model, self.inputs, self.train = model, inputs, train
        self.dtypes = [each.dtype or model.dtype for each in inputs.tensors]
        self.repaired_lines: set[sites.Position] = set()


class Retry(BaseException):
    """The run must start again, with what has been learnt."""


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


def _placed(place: Json, path: conditions.Path) -> Json:
    """A model that is all a library's has no line of the user's, and so the library's is given."""
    if place["file"] or not path:
        return place
    file, line = path[0].position
    return place | {"file": file, "line": line}


def _essence(call: FailedCall, finding: Json, gap: int | None) -> object:
    """An expert gets any number of tokens, and its fault is the same for them all."""
    if finding["kind"] == "view-needs-copy":
        return finding["kind"]
    if finding["kind"] != "element-count":
        return None if "mismatch" in finding else gap or None
    x, *rest = call.args
    sizes = rest[0] if rest and isinstance(rest[0], (tuple, list)) else rest
    is_plain = bool(sizes) and all(type(size) is int and size for size in sizes)
    return Fraction(x.numel(), math.prod(sizes)) if is_plain else None


class Pass:
    """It makes one Run, as the model's Observer."""

    def __init__(self, setup: Setup, shapes: Shapes, assumptions: Assumptions) -> None:
        self.setup, self.model, self.shapes = setup, setup.model, shapes
        self.assumptions, self.run = assumptions, Run(assumptions)
        self.stack: list[tuple[Layer, int]] = []
        """Each layer that is running, and how many calls there had been when it began."""
        self.calls = 0
        self.has_returned = False
        self.forward_reads = 0
        self.rows: dict[tuple[str, str, str], Json] = {}
        self.counted: set[int] = set()
        """The parameters that some row has counted, by id."""
        self.last_failure: tuple[Exception, sites.Position, FailedCall] | None = None
        self.fault_in: dict[str, Key] = {}
        self.regrouping: tuple[Fault, int, str] | None = None
        """A view that may have cut up the batch, the rows that it made, and the next layer."""

    def make(self) -> Run:
        with self.model.running(self, self.setup.train) as report:
            args, kwargs = self.model.bound(*self.setup.inputs.arguments(list(self._inputs())))
            try:
                (self._train if self.setup.train else self._forward)(args, kwargs)
                self.run.is_complete = True
            except Exception as error:
                self._fail(error, args, kwargs)
        self.run.report, self.last_failure = report, None
        return self.run

    def _inputs(self) -> Iterator[Any]:
        inputs, site = self.setup.inputs.tensors, sites.at(sites.NOWHERE)
        for each, shape, dtype in zip(inputs, self.shapes, self.setup.dtypes, strict=True):
            if each.sample and each.sample.shadow.shape == shape:
                tensor = self.model.like(each.sample)
            else:
                tensor = self.model.empty(shape, each.strides(shape), dtype, site, "the caller")
            self.model.hint(tensor, each.hint(shape, self.shapes))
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
        if self.has_returned:  # The backward pass runs a checkpointed layer again.
            return
        self.stack.append((layer, self.calls))
        if not layer.own_parameters or not first_argument:
            return
        x, batch = first_argument[0], next(iter(self.shapes[0]), 1)
        if table is not None:
            self._check_embedding(layer.name, x, table)
        if not self.regrouping and (found := _silent.batch_regrouped(x, batch, layer.name)):
            self.regrouping = self._dated(Fault(*found)), x.size(0), layer.name

    def leave(self, layer: Layer, outputs: list[Shadow]) -> None:
        if self.has_returned:
            return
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

    def _forward(self, args: Any, kwargs: Any) -> Any:
        output = self.model.call(args, kwargs, self.setup.train)
        run, self.has_returned = self.run, True
        run.output = next(iter(self.model.shadows(output)), None)
        layers = (layer for layer in self.model.layers if layer.is_callable)
        run.not_called = [each.name for each in layers if each.own_parameters.keys() - self.counted]
        if self.regrouping and run.output is not None:
            fault, rows, name = self.regrouping
            if run.output.shape[:1] == (rows,):
                run.faults.setdefault(key_of(fault.finding), fault)
                row = next((row for row in run.layers if row["name"] == name), run.layers[-1])
                row.setdefault("fault", key_of(fault.finding))
        self.forward_reads = len(self.assumptions.reads)
        return output

    def _train(self, args: Any, kwargs: Any) -> None:
        self.run.no_gradient = self.model.backward(self._forward(args, kwargs))
        # The derivative of a call that read values reads them again, at no line.
        reads, first = self.assumptions.reads, self.forward_reads
        reads[first:] = [read for read in reads[first:] if read.path]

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
        dtypes, inputs = self.setup.dtypes, self.setup.inputs.tensors
        open_ones = [i for i, each in enumerate(inputs) if not each.dtype and dtypes[i] != "int64"]
        stated = (self.shapes[i] for i, each in enumerate(inputs) if "float" in (each.dtype or ""))
        if open_ones and given.shape not in stated:
            dtypes[min(open_ones, key=lambda i: self.shapes[i] != given.shape)] = "int64"
            raise Retry

    def _dated(self, fault: Fault) -> Fault:
        rows, assumed = len(self.run.layers), self.assumptions
        return fault._replace(
            rows=rows, reads=len(assumed.reads), follows_numbers=assumed.has_numbers
        )

    def _note(self, fault: Fault, result: Any = None) -> None:
        """A fault in a layer marks the layer's row. One between layers gets a row of its own."""
        key, op = key_of(fault.finding), fault.finding["site"]["op"]
        self.run.faults.setdefault(key, self._dated(fault))
        layer = self.stack[-1][0] if self.stack else self.model.layers[0]
        if self.has_returned:
            self._add_row("backward", layer.kind, [])["fault"] = key
        elif layer.is_leaf and fault.as_if:
            self.fault_in.setdefault(layer.name, key)
        else:
            kind = f"{op}()" if op and not layer.is_leaf else layer.kind
            self._add_row(layer.name, kind, self.model.shadows(result))["fault"] = key

    def rescue(self, call: FailedCall, error: Exception) -> Any:
        line = sites.find().position
        self.last_failure = error, line, call
        if line not in self.setup.repaired_lines or not (finding := self.model.explain(error)):
            return error
        if not (outcome := self.model.repair(call, finding)):
            return error
        result, repair = outcome
        self.last_failure = None
        finding = finding | {"site": _placed(finding["site"], conditions.path_here())}
        hints, essence = _hints(finding, error), _essence(call, finding, repair.gap)
        self._note(Fault(finding, repair.gap, repair.as_if, hints, essence), result)
        return result

    def _fail(self, error: Exception, args: Any, kwargs: Any) -> None:
        site = sites.of_error(error) or sites.at(sites.NOWHERE)
        name = self.stack[-1][0].name if self.stack else ""
        path = conditions.path_of(error)
        place = _placed(findings.place(site.position, module=name), path)
        if self.model.needs_values(error):
            why = str(error) if isinstance(error, NeedsValues) else ""
            self.run.needs_values = place | {"why": why}
            return
        lines = self.setup.repaired_lines
        failed, line, call = self.last_failure or (None, sites.NOWHERE, None)
        is_new = line not in lines and len(lines) < _MOST_REPAIRED_LINES
        if failed is error and is_new and not self.has_returned:
            lines.add(line)
            raise Retry
        wrong = _wrong_arguments(self.model, args, kwargs) if isinstance(error, TypeError) else ""
        if wrong or not (finding := self.model.explain(error)):
            text = str(error).partition("\n")[0]
            kind = (not wrong and findings.kind_by_words(text)) or "bad-argument"
            message = f"{name or 'the model'} raises {type(error).__name__}: {text}"
            if isinstance(error, Misfit):
                kind, message = "size-mismatch", text
            finding = findings.new(kind, message.removesuffix(": "), wrong, place)
        finding = finding | {"site": _placed(finding["site"], path)}
        self.run.ended_by, essence = key_of(finding), None
        self.run.is_miswritten = isinstance(error, _ERRORS_OF_CODE)
        gap = error.gap if isinstance(error, Misfit) else None
        if call and failed is error:
            essence = _essence(call, finding, gap)
        elif self.assumptions.reads and not isinstance(error, StridewiseError):
            tests = conditions.Conditions(error)
            reads = {read.path: read for read in self.assumptions.reads}.values()
            self.run.refused = [read for read in reads if tests.look_at(read.path)]
            essence = finding["message"], tests.shapes
        self._note(Fault(finding, gap, hints=_hints(finding, error), essence=essence))
