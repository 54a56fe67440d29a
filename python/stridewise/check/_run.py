"""Running one model at many sizes, so that no fault is owed to a value that was only assumed."""

import contextlib
import io
from typing import Any

from stridewise._frameworks import examples
from stridewise._frameworks.assumptions import Assumptions, Kind
from stridewise._frameworks.conditions import Path
from stridewise._frameworks.model import Model
from stridewise.check._inputs import Inputs, Shapes
from stridewise.check._pass import Fault, Key, Pass, Retry, Run, Setup


def _essence(fault: Fault) -> object:
    return fault.finding["message"] if fault.essence is None else fault.essence


def _is_suspect(run: Run, key: Key) -> bool:
    return run.faults[key].follows_numbers or (key == run.ended_by and bool(run.refused))


def _passes_by(other: Run, run: Run, key: Key) -> bool:
    """Whether the other run never calls the layer with the fault, or the one just before it, as
    when an expert gets no token. It then says nothing of the fault."""
    _, _, module = key
    latest = (row["name"] for row in run.layers[: run.faults[key].rows][-1:])
    return any(name in other.not_called for name in (module, *latest))


def _is_certain(run: Run, key: Key, others: list[Run]) -> bool:
    """Whether other data meets the same fault."""
    if key == run.ended_by and run.refused:
        return False
    fault = run.faults[key]
    callers = [each for each in others if not _passes_by(each, run, key)]
    again = [
        key in each.faults and _essence(each.faults[key]) == _essence(fault) for each in callers
    ]
    return (bool(again) and all(again)) or not fault.follows_numbers


def _first_doubt(run: Run, runs: list[Run]) -> Key | None:
    others = [each for each in runs if each is not run]
    return next((key for key in run.faults if not _is_certain(run, key, others)), None)


def _stop_at(run: Run, key: Key) -> None:
    """Makes the run one that stopped for want of values, just before this fault."""
    fault, keys = run.faults[key], list(run.faults)
    run.faults = {each: run.faults[each] for each in keys[: keys.index(key)]}
    del run.layers[fault.rows :], run.assumptions.reads[fault.reads :]
    why = f"with those assumed, {fault.finding['message']}"
    run.needs_values = fault.finding["site"] | {"why": why}
    run.is_complete, run.output, run.ended_by, run.doubted = False, None, None, key


class Runner(Setup):
    """A model may catch an error itself. So a line's failures are repaired only after one of them
    has ended a run, which is then made again.

    A model that asks for values gets those of made-up data. If its own test of them then raises an
    error, the test is a guard, and the run is made again with the other answer. A fault that
    follows an assumed number counts only if other data, on the same branches, meets it too.
    """

    def __init__(self, model: Model, inputs: Inputs, train: bool) -> None:
        super().__init__(model, inputs, train)
        self._has_run = False
        self._guards: dict[Path, bool] = {}
        self._runs: dict[tuple[Shapes, tuple[str, ...]], Run] = {}

    def _printing_once(self) -> contextlib.AbstractContextManager[Any]:
        """What the model prints in its first pass is shown. A search would repeat it many times."""
        has_run, self._has_run = self._has_run, True
        return contextlib.redirect_stdout(io.StringIO()) if has_run else contextlib.nullcontext()

    def _pass(
        self, shapes: Shapes, example: int, guards: dict[Path, bool], earlier: Run | None
    ) -> Run:
        while True:
            assumptions = Assumptions(example, guards, earlier.assumptions if earlier else None)
            with contextlib.suppress(Retry), self._printing_once():
                return Pass(self, shapes, assumptions).make()

    def on_example(self, shapes: Shapes, example: int, earlier: Run | None = None) -> Run:
        """A run on one example of data, which passes each guard that it can."""
        guards = dict(self._guards)
        first = run = self._pass(shapes, example, guards, earlier)
        while run.refused:
            tests = (read for read in reversed(run.refused) if read.kind is Kind.CONDITION)
            if not (test := next((read for read in tests if read.path not in guards), None)):
                return max(first, run, key=lambda each: len(each.assumptions.reads))
            guards = guards | {test.path: not test.value}
            run = self._pass(shapes, example, guards, earlier)
        self._guards = guards
        return run

    def _settled(self, shapes: Shapes) -> Run:
        first = self.on_example(shapes, 0)
        is_stuck = first.needs_values and first.assumptions.has_numbers
        if not is_stuck and not any(_is_suspect(first, key) for key in first.faults):
            return first
        runs = [first, *(self.on_example(shapes, n, first) for n in range(1, examples.COUNT))]
        if (doubt := _first_doubt(first, runs)) is None and not is_stuck:
            return first
        telling = (run for run in runs if not doubt or not _passes_by(run, first, doubt))
        sure = (run for run in telling if not run.needs_values and not _first_doubt(run, runs))
        if other := next(sure, None):
            return other
        if doubt:
            _stop_at(first, doubt)
        return first

    def run(self, shapes: Shapes) -> Run:
        if (run := self._runs.get((shapes, tuple(self.dtypes)))) is None:
            run = self._settled(shapes)  # It may find that an input is of indices.
            self._runs[shapes, tuple(self.dtypes)] = run
        return run
