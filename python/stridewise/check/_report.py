"""Putting the runs of one model together as a report, in the doctor's format with more keys."""

import json

from stridewise._diagnosis import findings, rendering, sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import examples
from stridewise.check import _assumed, _labels, _search, _silent, _text
from stridewise.check._inputs import Trial, resized
from stridewise.check._pass import Fault, Key, Run, key_of
from stridewise.check._run import Runner
from stridewise.check._text import amount, assignment, listed

# The other rules are about what a whole program keeps or reads.
_WARNINGS = "scrambled-axes", "suspect-broadcast", "aliased-write", "size-mismatch"


def _rendered(finding: Json) -> list[Json]:
    """The finding with its lines of source; or nothing, if a comment there says to ignore it."""
    shown: list[Json] = json.loads(rendering.render_finding(finding, "json"))["findings"]
    return [finding | each for each in shown]


def _has_error(run: Run) -> bool:
    return any(fault.finding["severity"] == "error" for fault in run.faults.values())


def _in_all(lists: list[list[str]]) -> list[str]:
    return [name for first in lists[:1] for name in first if all(name in each for each in lists)]


class Reporter:
    def __init__(
        self, runner: Runner, memory: int | None, earlier: list[Json], corrections: list[Json]
    ) -> None:
        """`earlier` is what a watch found while the model and its dataset were made. `corrections`
        are the findings that made the runner change the dtypes of inputs."""
        self.corrections = corrections
        self.runner, self.memory, self.earlier = runner, memory, earlier
        self.trials = runner.inputs.trials()
        dtypes = None
        while dtypes != runner.dtypes:  # a run may find that an input is of indices
            dtypes = list(runner.dtypes)
            self.runs = [runner.run(trial.shapes) for trial in self.trials]
        pairs = zip(self.trials, self.runs, strict=True)
        self.pairs = [pair for pair in pairs if not self._is_too_small_to_train(*pair)]
        self.trials, self.runs = [t for t, _ in self.pairs], [run for _, run in self.pairs]

    def _is_too_small_to_train(self, trial: Trial, run: Run) -> bool:
        """Batch norm needs two samples, which is no fault unless the user asked for one."""
        inputs = self.runner.inputs
        name = inputs.batch_name() or ""
        is_unasked = trial.values.get(name) == 1 and name not in inputs.given
        if not (self.runner.train and is_unasked and run.ended_by):
            return False
        return bool(run.faults[run.ended_by].finding["site"]["op"] == "batch_norm")

    def _peak(self, run: Run) -> int:
        return int(run.report["peak_bytes"])

    def _when(self, key: Key) -> str:
        """The values with which a fault is seen, for each name whose value matters to it."""
        seen = [trial for trial, run in self.pairs if key in run.faults]
        unseen = [t for t, run in self.pairs if key not in run.faults and run.is_complete]
        phrases = []
        for name in self.runner.inputs.names:
            others = self.trials[0].values | {name: 0}
            bad, good = (
                sorted(t.values[name] for t in trials if t.values | {name: 0} == others)
                for trials in (seen, unseen)
            )
            if bad and good:
                failing, working = listed(bad, "or"), listed(good, "or")
                phrases.append(f"{name}={failing}, but not when {name}={working}")
        if unseen and not phrases:
            phrases.append(assignment(seen[0].values))
        return "; ".join(phrases)

    def _finding(self, key: Key, trial: Trial, fault: Fault) -> Json:
        more = {"sizes": trial.values, "when": self._when(key), "repair": fault.as_if}
        return fault.finding | more

    def _faults(self, first: Run) -> tuple[list[Json], dict[Key, Json]]:
        """The findings, and that of each key. One mistake that many blocks share is one finding."""
        by_key: dict[Key, Json] = {}
        by_mistake: dict[object, Json] = {}
        for trial, run in sorted(self.pairs, key=lambda pair: pair[1] is not first):
            for key, fault in run.faults.items():
                if key not in by_key:
                    finding = self._finding(key, trial, fault)
                    cause = finding["cause"]["file"], finding["cause"]["line"]
                    expected = finding.get("mismatch", {}).get("expected")
                    mistake = key[:2], cause, finding["site"]["op"], expected, fault.gap
                    by_key[key] = by_mistake.setdefault(mistake, finding)
                    if by_key[key] is not finding:
                        by_key[key]["count"] += 1
        return list(by_mistake.values()), by_key

    def _warnings(self) -> list[Json]:
        sound = [(trial, run) for trial, run in self.pairs if not run.faults]
        found: dict[Key, Json] = {}
        for trial, run in sound:
            for finding in run.report["findings"]:
                if finding["kind"] in _WARNINGS:
                    found.setdefault(key_of(finding), finding | {"sizes": trial.values})
        for finding in self.earlier:
            if finding["kind"] in _WARNINGS:
                found.setdefault(key_of(finding), finding | {"sizes": {}})
        name = self.runner.inputs.batch_name() or ""
        outputs = [(trial, run.output) for trial, run in sound if run.output is not None]
        singles = [pair for pair in outputs if pair[0].values.get(name) == 1]
        others = [output for trial, output in outputs if trial.values.get(name) != 1]
        if singles and others:
            trial, single = singles[-1]
            if squeezed := _silent.squeezed(single, others[-1], name):
                found.setdefault(key_of(squeezed), squeezed | {"sizes": trial.values})
        return [*found.values(), *self._batch_dropped(name)]

    def _batch_dropped(self, name: str) -> list[Json]:
        first, run = self.pairs[0]
        other = next(
            (r for t, r in self.pairs if t.values.get(name) != first.values.get(name)), None
        )
        if not other or run.faults or run.output is None or other.output is None:
            return []
        finding = _silent.batch_dropped(run.output, other.output, name)
        return [finding | {"sizes": first.values}] if finding else []

    def _largest_batch(self, trial: Trial, limit: int) -> int:
        places = self.runner.inputs.batch_places()

        def fits(size: int) -> bool:
            run = self.runner.run(resized(trial.shapes, places, size))
            return run.is_complete and self._peak(run) <= limit

        batch = next((trial.shapes[i][d] for i, d in places), 0)
        return _search.last_true(fits, 1, batch) if batch > 1 and fits(1) else 0

    def _over_the_limit(self, trial: Trial, run: Run) -> list[Json]:
        if self.memory is None or self._peak(run) <= self.memory:
            return []
        needed, limit = amount(self._peak(run)), amount(self.memory)
        message = f"the model needs {needed}, and the limit is {limit}"
        largest = max(run.layers, key=lambda row: row["bytes"])
        because = f"the weights take {amount(self.runner.model.weight_bytes)}, and the largest"
        because += f" tensor, {largest['name']}'s, {amount(largest['bytes'])}"
        if parts := run.report.get("peak_parts"):
            because = f"of that, {_text.parts(parts._asdict())}"
        batch = self._largest_batch(trial, self.memory)
        because += f"\nthe largest batch that fits is {batch}" if batch else "\nno batch fits"
        places = {layer.name: layer.built_at for layer in self.runner.model.layers}
        place = findings.place(places.get(largest["name"], sites.NOWHERE))
        finding = findings.new("out-of-memory", message, because, place)
        return [finding | {"sizes": trial.values, "largest_batch": batch}]

    def report(self) -> Json:
        runner, model = self.runner, self.runner.model
        shown, run = min(self.pairs, key=lambda pair: (not _has_error(pair[1]), not pair[1].faults))
        heaviest = max(self.pairs, key=lambda pair: self._peak(pair[1]))
        found, by_key = self._faults(run)
        found[:0] = [each | {"sizes": self.trials[0].values} for each in self.corrections]
        found += self._over_the_limit(*heaviest) + self._warnings()
        found.sort(key=lambda finding: finding["severity"] != "error")
        pairs = [(finding, each) for finding in found for each in _rendered(finding)]
        numbers = {id(finding): number for number, (finding, _) in enumerate(pairs)}
        for row in run.layers:
            row["finding"] = numbers.get(id(by_key.get(row.pop("fault", None))))
        _labels.name_sizes(shown, run, self.pairs)
        if run.assumptions.has_numbers:
            example = (run.assumptions.example + 1) % examples.COUNT
            _labels.mark_open_sizes(run, runner.on_example(shown.shapes, example, run))
        parts = heaviest[1].report.get("peak_parts")
        complete = [each for each in self.runs if each.is_complete]
        not_called = _in_all([each.not_called for each in complete])
        untrained = _in_all([each.no_gradient for each in complete])
        # The search may build a Keras model anew, for other sizes.
        parameters, weight_bytes = sum(model.layers[0].all_parameters.values()), model.weight_bytes
        return {
            "version": 1,
            "findings": [each for _, each in pairs],
            # A repair makes copies of its own.
            "copies": [line for line in run.report["copies"] if key_of(line) not in run.faults],
            "steps": [],
            "model": model.layers[0].kind,
            "library": model.library,
            "train": runner.train,
            "sizes": shown.values,
            "layers": run.layers,
            "trials": [self._outcome(*pair) for pair in self.pairs],
            "working_sizes": _search.sizes_that_work(runner, [t.shapes for t in self.trials]),
            "not_called": not_called,
            "no_gradient": [name for name in untrained if name not in not_called],
            "assumptions": _assumed.of_runs(
                [run, *(each for each in self.runs if each is not run)]
            ),
            "parameters": parameters,
            "weight_bytes": weight_bytes,
            "peak_bytes": self._peak(heaviest[1]),
            "peak_parts": parts and parts._asdict(),
            "peak_bytes_without_output": heaviest[1].report.get("peak_bytes_without_output"),
            "memory_limit": self.memory,
            "needs_values": next((run.needs_values for run in self.runs if run.needs_values), None),
        }

    def _outcome(self, trial: Trial, run: Run) -> Json:
        return {
            "sizes": trial.values,
            "shapes": [list(shape) for shape in trial.shapes],
            "failed": _has_error(run) or bool(self.corrections),
            "complete": run.is_complete,
            "peak_bytes": self._peak(run),
        }


def of_early_error(finding: Json, library: str, memory: int | None, train: bool) -> Json:
    """The report for an error that came before any run, in making the model or a batch."""
    more: Json = {"sizes": {}, "when": "", "repair": ""}
    trial = {"sizes": {}, "shapes": [], "failed": True, "complete": False, "peak_bytes": 0}
    report: Json = {"version": 1, "findings": _rendered(finding | more), "trials": [trial]}
    report |= {key: [] for key in ("copies", "steps", "layers", "working_sizes", "not_called")}
    report |= {key: [] for key in ("no_gradient", "assumptions", "readings")}
    report |= dict.fromkeys(["optimizer", "peak_parts", "peak_bytes_without_output"])
    report |= dict.fromkeys(["parameters", "weight_bytes", "peak_bytes"], 0)
    report |= {"model": "", "library": library, "train": train, "sizes": {}}
    return report | {"memory_limit": memory, "needs_values": None}
