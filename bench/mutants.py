"""How often the doctor names the line at fault, in programs that were spoilt automatically.

The sound programs are in programs/. The doctor's rules were developed against mutants of those in
tuned/, and never against those in held_out/. Each mutant runs under the doctor, in a fork of this
process, which has imported PyTorch once.
"""

from __future__ import annotations

import argparse
import atexit
import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from mutations import MUTATIONS, Mutant, draw, mutants_of
from tables import print_table

PROGRAMS = Path(__file__).resolve().parent / "programs"
MUTANTS_DRAWN = {"tuned": 600, "held_out": 250}
MOST_LINES = 4
LIMIT_SECONDS = 120
SUCCEEDED, CRASHED, ILL_FORMED = range(3)

Finding = dict[str, Any]


class Run(NamedTuple):
    status: int
    output: str
    findings: list[Finding]
    report: str


class Verdict(NamedTuple):
    """Of the error that explains a crash, or of the warnings about a silent mutant."""

    is_found: bool
    is_named: bool
    is_cause: bool


def run_doctor() -> int:
    """Runs main.py. A tensor's method that was planted on a number makes no fault of tensors."""
    from stridewise._doctor import runner

    sys.argv = ["stridewise", "--json", "report.json", "main.py"]
    try:
        runner.main()
    except SystemExit:
        pass
    except AttributeError as error:
        return ILL_FORMED if isinstance(error.obj, int | float) else CRASHED
    except Exception:
        return CRASHED
    return SUCCEEDED


def run(source: str) -> Run:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "main.py").write_text(source)
        sys.stdout.flush()
        if not (child := os.fork()):
            status = CRASHED
            try:
                atexit._clear()  # The doctor runs these, and one would remove the folder.
                os.chdir(folder)
                signal.alarm(LIMIT_SECONDS)
                for stream, file in (1, "output"), (2, "report"):
                    os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), stream)
                status = run_doctor()
                sys.stdout.flush()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        saved = folder / "report.json"
        findings = json.loads(saved.read_text())["findings"] if saved.exists() else []
        return Run(
            status if status >= 0 else CRASHED,
            (folder / "output").read_text(),
            [each for each in findings if each["severity"] != "note"],
            (folder / "report").read_text().replace(f"{folder}{os.sep}", ""),
        )


def position_of(place: Finding) -> tuple[str, int]:
    return Path(place["file"]).name, place["line"]


def judge(line: int, findings: list[Finding]) -> Verdict:
    """Findings that name more than MOST_LINES lines between them name none."""
    places = [each[key] for each in findings for key in ("site", "cause")]
    places += [related["place"] for each in findings for related in each.get("related", ())]
    named = {position_of(place) for place in places if place["line"]}
    is_named = ("main.py", line) in named and len(named) <= MOST_LINES
    is_cause = any(position_of(each["cause"]) == ("main.py", line) for each in findings)
    return Verdict(bool(findings), is_named, is_named and is_cause)


class Outcome(NamedTuple):
    mutant: Mutant
    effect: str  # "crash", "silent" if only the output changed, or "none"
    verdict: Verdict
    report: str


def try_mutant(mutant: Mutant, sound_output: str) -> Outcome:
    done = run(mutant.source)
    if done.status == CRASHED:
        errors = [each for each in done.findings if each["severity"] == "error"]
        return Outcome(mutant, "crash", judge(mutant.line, errors), done.report)
    effect = "silent" if done.status == SUCCEEDED and done.output != sound_output else "none"
    return Outcome(mutant, effect, judge(mutant.line, done.findings), done.report)


def try_programs(paths: Iterable[Path], count: int, seed: int) -> list[Outcome]:
    mutants, outputs = [], {}
    for path in paths:
        sound = run(path.read_text())
        if sound.status != SUCCEEDED or sound.findings:
            sys.exit(f"{path} is sound, and yet:\n{sound.report}")
        outputs[path.stem] = sound.output
        mutants += mutants_of(path.stem, path.read_text())
    return [try_mutant(each, outputs[each.program]) for each in draw(mutants, count, seed)]


def share(part: int, whole: int) -> str:
    return f"{part} ({part / whole:.0%})" if whole else "0"


def row_of(name: str, outcomes: list[Outcome], effect: str) -> list[str]:
    verdicts = [each.verdict for each in outcomes if each.effect == effect]
    found, named, blamed = (sum(each[i] for each in verdicts) for i in range(3))
    shares = share(found, len(verdicts)), share(named, found), share(blamed, found)
    return [name, str(len(outcomes)), str(len(verdicts)), *shares]


def print_tables(title: str, groups: dict[str, list[Outcome]]) -> None:
    for effect, verb, found in ("crash", "crash", "a finding"), ("silent", "silent", "a warning"):
        header = [f"{title}, {verb}", "mutants", verb, f"get {found}", "line named", "as the cause"]
        print_table(header, [row_of(name, group, effect) for name, group in groups.items()])


def print_misses(outcomes: list[Outcome]) -> None:
    for mutant, effect, verdict, report in outcomes:
        if effect == "crash" and not verdict.is_named:
            print(f"{mutant.program}.py:{mutant.line}: {mutant.text}\n{report}", file=sys.stderr)


def prepare() -> None:
    """Imports what each fork would, and keeps PyTorch from starting threads that a fork lacks."""
    import stridewise._doctor.runner
    import stridewise._frameworks.pytorch.recorder  # noqa: F401
    import torch
    import torch._dynamo

    torch.set_num_threads(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", choices=MUTANTS_DRAWN, help="by default, both")
    parser.add_argument("--seed", type=int, default=1, help="chooses the mutants")
    parser.add_argument("--misses", action="store_true", help="show the reports that miss the line")
    options = parser.parse_args()
    prepare()
    sets = {}
    for name in options.sets or MUTANTS_DRAWN:
        paths = sorted((PROGRAMS / name).glob("*.py"))
        title = f"{len(paths)} {name.replace('_', '-')}"
        sets[title] = try_programs(paths, MUTANTS_DRAWN[name], options.seed)
    outcomes = [each for group in sets.values() for each in group]
    if options.misses:
        print_misses(outcomes)
    print_tables("Programs", sets | {"all": outcomes})
    by_mutation = {name: [o for o in outcomes if o.mutant.mutation == name] for name in MUTATIONS}
    print_tables("Mutation", by_mutation)


if __name__ == "__main__":
    main()
