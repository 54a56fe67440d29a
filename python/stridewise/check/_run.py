"""One forward pass with no data."""

from __future__ import annotations

import contextlib
import io
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._doctor import findings, layers, relay, sites, tracebacks
from stridewise._doctor.merging import Json
from stridewise.check import _repairs, _silent, _standins
from stridewise.check._inputs import Inputs, Shapes
from stridewise.check._library import Library

Key = tuple[str, int, str]
"""The file, the line and the module of a fault, which tell it from others across runs."""

_MOST_REPAIRED_LINES = 32


class Fault(NamedTuple):
    finding: Json
    gap: int | None = None
    as_if: str = ""
    """The repair with which the run went on."""


class Run:
    def __init__(self) -> None:
        self.layers: list[Json] = []
        self.faults: dict[Key, Fault] = {}
        self.report: Json = {}
        """The watch's."""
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
    dtype, order = str(x.dtype).removeprefix("torch."), _memory_order(x)
    return {"shape": list(x.shape), "strides": list(x.stride()), "dtype": dtype, "order": order}


def _misfit_of_arguments(model: Any, args: Any, kwargs: Any) -> str:
    """Why forward cannot be called with these; or nothing, if it can."""
    import inspect

    signature = inspect.signature(model.forward)
    with contextlib.suppress(TypeError):
        signature.bind(*args, **kwargs)
        return ""
    names = ", ".join(signature.parameters)
    return f"it is called as forward({names}), and each argument needs an input of its own"


# A layer that no line of the user's calls, as in a Sequential, must not blame the checker's caller.
_call_from_nowhere = relay.stand_in_at(*_standins.NOWHERE, {"__name__": "model"})


class _Retry(BaseException):
    """The run must start again, with what has been learnt."""


class Runner:
    """Runs one model at many sizes.

    A model may catch an error itself. So a line's failures are repaired only after one of them has
    ended a run, which is then made again.
    """

    def __init__(self, model: Any, library: Library, inputs: Inputs, train: bool) -> None:
        self.model, self.library, self.inputs, self.train = model, library, inputs, train
        self.names = sites.name_modules(model)
        self.places = _standins.places_built(model, library)
        floats = (p.dtype for p in model.parameters() if p.dtype.is_floating_point)
        usual = str(next(floats, "float32")).removeprefix("torch.")
        self.dtypes = [each.dtype or usual for each in inputs.tensors]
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
    def __init__(self, runner: Runner, shapes: Shapes) -> None:
        self.runner, self.library, self.shapes, self.run = runner, runner.library, shapes, Run()
        self.stack: list[tuple[Any, int]] = []
        """Each module that is running, and how many calls there had been when it began."""
        self.calls = 0
        self.rows: dict[tuple[str, str, str], Json] = {}
        self.counted: set[int] = set()
        self.last_failure: tuple[Exception, sites.Position] | None = None
        self.fault_in: dict[int, Key] = {}
        self.swallowed: tuple[Fault, int, str] | None = None
        """A suspect view, the rows that it made, and the layer that took them."""

    def make(self) -> Run:
        runner, model = self.runner, self.runner.model
        with _standins.restoring(model), self.library.running(self._rescue, runner.train) as report:
            _standins.swap_tensors(model, self.library, runner.places)
            for module in model.modules():
                module.register_forward_pre_hook(self._before)
                module.register_forward_hook(self._after)
            args, kwargs = runner.inputs.arguments(list(self._inputs()))
            try:
                model.train(runner.train)
                self._finish(_call_from_nowhere(model, args, kwargs))
            except Exception as error:
                self._fail(error, args, kwargs)
        self.run.report, self.last_failure = report, None
        return self.run

    def _inputs(self) -> Iterator[Any]:
        inputs, site = self.runner.inputs.tensors, sites.at(_standins.NOWHERE)
        for each, shape, dtype in zip(inputs, self.shapes, self.runner.dtypes, strict=True):
            tensor = self.library.empty(shape, each.strides(shape), dtype, site, "the caller")
            self._add_row(each.label, "", self._shadows(tensor))
            yield tensor

    def _shadows(self, value: Any) -> list[Shadow]:
        if isinstance(value, self.library.module.Tensor):
            return [shadow for shadow in [self.library.shadow(value)] if shadow is not None]
        if hasattr(type(value), "__dataclass_fields__") and not isinstance(value, Mapping):
            value = [getattr(value, name, None) for name in value.__dataclass_fields__]
        items = list(value.values()) if isinstance(value, Mapping) else value
        is_nested = isinstance(items, (tuple, list))
        return [shadow for item in items for shadow in self._shadows(item)] if is_nested else []

    def _name(self, module: Any) -> str:
        return self.runner.names.get(id(module)) or type(module).__name__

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

    def _count_new(self, parameters: Any) -> int:
        new = [each for each in parameters if id(each) not in self.counted]
        self.counted.update(map(id, new))
        return sum(x.numel() for x in self._shadows(new))

    def _before(self, module: Any, args: tuple[Any, ...]) -> Any:
        self.stack.append((module, self.calls))
        if not module._parameters or not (given := self._shadows(args[:1])):
            return None
        if hasattr(module, "num_embeddings") and "weight" in module._parameters:
            self._check_embedding(module, given[0])
        batch, name = next(iter(self.shapes[0]), 1), self._name(module)
        if not self.swallowed and (found := _silent.swallowed(given[0], batch, name)):
            self.swallowed = Fault(*found), given[0].size(0), name
        is_plain = isinstance(args[0], self.library.module.Tensor) and given[0].dim() in (2, 3)
        if is_plain and "weight_ih_l0" in module._parameters:
            return self._fit_recurrent(module, given[0], args)
        return None

    def _after(self, module: Any, args: tuple[Any, ...], output: Any) -> None:
        while (entry := self.stack.pop())[0] is not module:  # a child failed, and it was caught
            pass
        is_leaf = entry[1] == self.calls
        parameters = self._count_new(module.parameters(recurse=is_leaf))
        if is_leaf or parameters or not self.stack:
            kind, outputs = type(module).__name__, self._shadows(output)
            name = self._name(module) if self.stack else "output"
            row = self._add_row(name, kind, outputs, parameters)
            if id(module) in self.fault_in:
                row["fault"] = self.fault_in.pop(id(module))

    def _was_passed_by(self, module: Any) -> bool:
        is_callable = not type(module).__name__.startswith("Parameter")
        own = module.parameters(recurse=False)
        return is_callable and any(id(each) not in self.counted for each in own)

    def _finish(self, output: Any) -> None:
        run = self.run
        run.is_complete, run.output = True, next(iter(self._shadows(output)), None)
        run.not_called = [
            self._name(each) for each in self.runner.model.modules() if self._was_passed_by(each)
        ]
        if self.swallowed and run.output is not None:
            fault, rows, name = self.swallowed
            if run.output.shape[:1] == (rows,):
                run.faults.setdefault(key_of(fault.finding), fault)
                row = next((row for row in run.layers if row["name"] == name), run.layers[-1])
                row.setdefault("fault", key_of(fault.finding))

    # Failures

    def _site_in(self, module: Any) -> sites.Site:
        return *sites.find(sys._getframe())[:2], self._name(module), False

    def _check_embedding(self, module: Any, x: Shadow) -> None:
        if x.is_floating_point():
            self._retry_with_indices(x)
        table = self._shadows(module.weight)[0]
        with sites.recording_at(*self._site_in(module)):
            found = _silent.too_many_positions(x, table, self._name(module))
        if found:
            self._note(Fault(*found, f"{self._name(module)} had enough"))

    def _retry_with_indices(self, given: Shadow) -> None:
        """An input whose dtype was not stated has reached an embedding, so it is of integers."""
        dtypes, inputs = self.runner.dtypes, self.runner.inputs.tensors
        open_ones = [i for i, each in enumerate(inputs) if not each.dtype and dtypes[i] != "int64"]
        if open_ones:
            dtypes[min(open_ones, key=lambda i: self.shapes[i] != given.shape)] = "int64"
            raise _Retry

    def _fit_recurrent(self, module: Any, x: Shadow, args: tuple[Any, ...]) -> Any:
        """These layers check their arguments in Python, so there is no operation to repair."""
        name, width = self._name(module), module.input_size
        spelling, site = f"{type(module).__name__}(...)", self._site_in(module)
        if x.size(-1) != width:
            origin = sites.at(self.runner.places[id(module)]), spelling
            weight = self.library.empty(module.weight_ih_l0.shape, (0, 0), "bool", *origin)
            claims = (x, -1), (self._shadows(weight)[0], 1)
            with sites.recording_at(*site):
                finding = layers.expect(spelling, name, "features", *claims)
            assert finding
            as_if = f"{name} took {layers.counted(x.size(-1), 'features')}"
            self._note(Fault(finding, x.size(-1) - width, as_if))
            args = _repairs.resized(args[0], -1, width), *args[1:]
        for state, shape in zip(
            self._shadows(args[1:2]), layers.state_shapes(module, x), strict=False
        ):
            with sites.recording_at(*site):
                finding = layers.expect_state(spelling, name, state, shape)
            if finding:
                self._note(Fault(finding, None, f"{name} were given no state"))
                return args[:1]
        return args

    def _note(self, fault: Fault, result: Any = None) -> None:
        """A fault in a layer marks the layer's row. One between layers gets a row of its own."""
        key, site = key_of(fault.finding), fault.finding["site"]
        self.run.faults.setdefault(key, fault)
        module = self.stack[-1][0] if self.stack else self.runner.model
        if not module._modules and fault.as_if:
            self.fault_in.setdefault(id(module), key)
        else:
            kind = f"{site['op']}()" if module._modules and site["op"] else type(module).__name__
            self._add_row(self._name(module), kind, self._shadows(result))["fault"] = key

    def _rescue(
        self, name: str, function: Callable[..., Any], args: Any, kwargs: Any, error: Exception
    ) -> Any:
        line = sites.position(sites.find(sys._getframe()))
        self.last_failure = error, line
        if line not in self.runner.repaired_lines or not (finding := self.library.explain(error)):
            return error
        failure = _repairs.Failure(
            function, args, kwargs, name, key_of(finding)[2] or name, finding
        )
        if not (outcome := _repairs.attempt(failure)):
            return error
        result, repair = outcome
        self.last_failure = None
        self._note(Fault(finding, repair.gap, repair.as_if), result)
        return result

    def _fail(self, error: Exception, args: Any, kwargs: Any) -> None:
        site = tracebacks.site_of(error) or sites.at(_standins.NOWHERE)
        site = *site[:2], self._name(self.stack[-1][0]) if self.stack else "", False
        text = str(error).partition("\n")[0]
        if self.library.needs_values(error):
            self.run.needs_values = findings.in_words(site, "", "bad-argument", "", "")["site"]
            return
        lines = self.runner.repaired_lines
        failed, line = self.last_failure or (None, _standins.NOWHERE)
        is_new = failed is error and line not in lines
        if is_new and len(lines) < _MOST_REPAIRED_LINES:
            lines.add(line)
            raise _Retry
        is_call = isinstance(error, TypeError)
        misfit = _misfit_of_arguments(self.runner.model, args, kwargs) if is_call else ""
        kind = (not misfit and findings.kind_by_words(text)) or "bad-argument"
        raised = f"{site[2] or 'the model'} raises {type(error).__name__}: {text}"
        message = text if text.startswith(f"{site[2]} ") else raised.removesuffix(": ")
        explained = None if misfit else self.library.explain(error)
        finding = explained or findings.in_words(site, "", kind, message, misfit)
        self.run.ended_by = key_of(finding)
        self._note(Fault(finding))
