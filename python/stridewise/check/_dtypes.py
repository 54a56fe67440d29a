"""Finding the inputs that were taken for floats, and must be integers or masks."""

import itertools
from collections.abc import Iterator

from stridewise._diagnosis import findings
from stridewise._diagnosis.findings import Json
from stridewise.check._inputs import Shapes
from stridewise.check._pass import Fault, Run
from stridewise.check._run import Runner
from stridewise.check._text import listed

_MOST_CHANGED, _MOST_TRIED = 3, 24
_WORDS = "dtype", "integer", "int64", "int32", "long", "bool", "'float'", "scalar type"


def _dtype_fault(run: Run) -> Fault | None:
    """The model's own test of a dtype is known only by its words. A run decides, in any case."""
    if not (fault := run.ended_by and run.faults[run.ended_by]):
        return None
    message = fault.finding["message"].lower()
    is_one = fault.finding["kind"] == "dtype-mismatch" or any(word in message for word in _WORDS)
    return fault if is_one else None


def _changes(runner: Runner) -> Iterator[dict[int, str]]:
    """Other dtypes for some inputs, the fewest first. A later input is the likelier index."""
    inputs = runner.inputs.tensors
    floats = [i for i, x in enumerate(inputs) if x.sizes and "float" in runner.dtypes[i]][::-1]
    for count in range(1, _MOST_CHANGED + 1):
        for chosen in itertools.combinations(floats, count):
            orders = [("int64", "bool")[:: -1 if "mask" in inputs[i].label else 1] for i in chosen]
            yield from (dict(zip(chosen, each, strict=True)) for each in itertools.product(*orders))


def _cure(runner: Runner, shapes: Shapes, fault: Fault) -> dict[int, str] | None:
    """A change with which the run gets further. The runner is left with it."""
    before, known = runner.dtypes, runner.run(shapes).faults.keys()
    for change in itertools.islice(_changes(runner), _MOST_TRIED):
        runner.dtypes = [change.get(i, dtype) for i, dtype in enumerate(before)]
        run = runner.run(shapes)
        next_one = _dtype_fault(run)
        is_past = next_one is None or next_one.rows > fault.rows
        new = [each for key, each in run.faults.items() if key not in known]
        if is_past and run.ended_by not in known and all(x.rows >= fault.rows for x in new):
            return change
    runner.dtypes = before
    return None


def correct(runner: Runner, shapes: Shapes, is_command: bool) -> Iterator[Json]:
    """Gives the runner the dtypes that work, and yields the finding that each one cures."""
    while (fault := _dtype_fault(runner.run(shapes))) and (cure := _cure(runner, shapes, fault)):
        changed = [(runner.inputs.tensors[i], dtype) for i, dtype in sorted(cure.items())]
        code = (" " if is_command else ", ").join(x.spelt(to, is_command) for x, to in changed)
        fix = findings.fix(code, "the call then works", same_values=True)
        as_if = listed(f"{x.title} were {dtype}" for x, dtype in changed)
        yield fault.finding | {"fixes": [fix], "repair": as_if, "when": ""}
