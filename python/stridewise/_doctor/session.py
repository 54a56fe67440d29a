"""One watch over a process and its workers, from its start to its report."""

import json
import os
import sys
import time
import traceback
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._diagnosis import findings, rendering, sites
from stridewise._diagnosis.findings import Json
from stridewise._doctor import activation, crashes
from stridewise._doctor.guard import guarded
from stridewise._doctor.spool import Spool
from stridewise._frameworks import base
from stridewise.errors import StridewiseError

_MOST_SUSPECTS = 16
_SHORTEST_KEY = 12
_SHARE_OF_TIME_FOR_POSTING = 0.02


def _explain_unwatched(error: BaseException) -> Json | None:
    with guarded:
        if site := sites.of_error(error):
            _core._record_at(*site)
            return base.explain(error, site)
    return None


class _Suspect(NamedTuple):
    key: str
    """A part of the error's text."""
    finding: Json
    position: sites.Position
    """The line that was running when the call failed."""


class Session:
    """A failed call is only a suspect until its error ends the program, which may well catch it."""

    def __init__(
        self,
        ignore: Iterable[str] = (),
        forbids_hidden_copies: bool = False,
        checks_indices: bool = False,
        spans_program: bool = False,
    ) -> None:
        """`spans_program` says that none of the program runs before the session starts."""
        self.checks_indices, self.spans_program = checks_indices, spans_program
        self.ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        rendering.render([], "text", self.ignored)  # This refuses an unknown kind.
        self.forbids_hidden_copies = forbids_hidden_copies
        self.spool = Spool()
        self.process = ""
        self._watch: _core._Watch | None = None
        self._forget()

    def _forget(self) -> None:
        self._suspects: deque[_Suspect] = deque(maxlen=_MOST_SUSPECTS)
        self._errors: list[Json] = []
        self._failures: list[Json] = []
        self._reports: list[Json] = []
        self._next_post = 0.0
        self.unwatched: dict[str, None] = {}  # a set that keeps its order
        self.gaps: dict[str, None] = {}
        self._earlier_faults = guarded.fault_count

    def start(self) -> None:
        if self._watch:
            raise RuntimeError("this watch is open already")
        self._forget()
        self._watch = _core._Watch(self.forbids_hidden_copies)
        activation.add(self)

    def restart_in_worker(self, name: str) -> None:
        """What a forked worker inherits has been counted by its parent."""
        self._forget()
        self.process = name
        self._watch = _core._Watch(self.forbids_hidden_copies)

    def stop(self, error: BaseException | None, subject: str = "the program") -> bool:
        """Returns whether the error could be explained."""
        assert self._watch
        error = None if crashes.is_success(error) else error
        explained = error is not None and self.confirm(error, subject)
        crashes.forget_calls()
        if error is None:
            activation.conclude()
            self._watch.stop()
        activation.remove(self)
        self._reports = self._gather()
        self.post()
        self._watch = None
        self.spool.close()
        return explained

    def suspect(self, error: BaseException, finding: Json) -> None:
        """A worker's error is quoted with its traceback, whose last place tells a terse one."""
        key = findings.text_of(error).partition("\n")[0]
        if self.process and len(key) < _SHORTEST_KEY and error.__traceback__:
            last = traceback.extract_tb(error.__traceback__)[-1]
            key = f'File "{last.filename}", line {last.lineno},'
        self._suspects.append(_Suspect(key, finding, sites.find().position))
        self.post()

    def explain(self, error: BaseException) -> Json | None:
        """The finding of a rule. A suspect is found by the framework's text, since a worker or
        load_state_dict raises a new error that quotes the first."""
        remote = [each for report in self.spool.collect() for each in report["suspects"]]
        for link in crashes.chain(error):
            text = findings.text_of(link)
            own = [
                each[:2] for each in self._suspects if crashes.may_come_from(link, each.position)
            ]
            finding = link.finding if isinstance(link, StridewiseError) else None
            finding = finding or next(
                (f for key, f in reversed(remote + own) if key and key in text), None
            )
            if finding := finding or _explain_unwatched(link):
                return finding
        return None

    def diagnose(self, error: BaseException) -> Json | None:
        return crashes.diagnose(error, self.explain(error))

    def confirm(self, error: BaseException, subject: str = "a thread") -> bool:
        """The error has ended `subject`. Returns whether it could be explained."""
        if finding := self.diagnose(error):
            self._errors.append(finding)
        failure = crashes.failure(subject, error, finding is not None)
        if failure not in self._failures:
            self._failures.append(failure)
        self.post()
        return finding is not None

    def _own_report(self) -> Json:
        assert self._watch
        report: Json = json.loads(self._watch.json())
        report["findings"][:0] = self._errors
        report["suspects"] = [each[:2] for each in self._suspects]
        report["failures"] = self._failures
        report["unwatched"] = [*self.unwatched, *self.gaps, *base.unwatched_in_use()]
        if guarded.fault_count > self._earlier_faults:
            report["unwatched"].append("what the doctor's own fault hid")
        report["memory"][0]["process"] = self.process
        return report

    def _gather(self) -> list[Json]:
        return [self._own_report(), *self.spool.collect()] if self._watch else self._reports

    def post(self) -> None:
        """A worker or a rank leaves its report for the process that will merge them."""
        if self.process and self._watch:
            start = time.monotonic()
            self.spool.post(self._own_report())
            self._next_post = start + (time.monotonic() - start) / _SHARE_OF_TIME_FOR_POSTING

    def post_if_due(self) -> None:
        """A worker may be killed at any time, so it posts as often as it can afford to."""
        if self.process and time.monotonic() >= self._next_post:
            self.post()

    def adopt(self, reports: list[Json]) -> None:
        self._reports = reports

    def render(self, form: str) -> str:
        return rendering.render(self._gather(), form, self.ignored)

    def data(self) -> Any:
        return json.loads(self.render("json"))

    def save(self, form: str, path: str | os.PathLike[str]) -> None:
        rendering.write_atomically(path, self.render(form))

    def has_warnings(self) -> bool:
        return any(finding["severity"] != "note" for finding in self.data()["findings"])

    def show(self) -> None:
        print(
            "\n" + self.render(rendering.form_for(sys.stderr)), end="", file=sys.stderr, flush=True
        )
