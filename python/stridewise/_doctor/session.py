"""One watch over a process and its workers, from its start to its report."""

import contextlib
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
from stridewise._doctor import activation, crashes, loading, ranks, triage
from stridewise._doctor.attribution import Attribution, Test
from stridewise._doctor.guard import guarded, tell
from stridewise._doctor.identity import Identity
from stridewise._doctor.settings import Settings
from stridewise._doctor.spool import Spool
from stridewise._frameworks import base, events
from stridewise.errors import StridewiseError

_MOST_SUSPECTS = 16
_SHORTEST_KEY = 12
_SHARE_OF_TIME_FOR_POSTING = 0.02
_MOST_POSTED_AT_ONCE = 64  # Later findings wait their turn, or the time would be quadratic.
_LOST_REPORTS = "workers whose reports were lost from the temporary folder"
_UNFINISHED_FORKS = "the last of a forked process that was not seen to end"


def _explain_unwatched(error: BaseException) -> Json | None:
    with guarded:
        if site := sites.of_error(error):
            _core._record_at(*site)
            return base.explain(error, site)
    return None


def _report_of_gap(what: str) -> Json:
    return {"findings": [], "memory": [rendering.NO_MEMORY], "unwatched": [what], "gaps": [what]}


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
        keeps_compiled: bool = False,
    ) -> None:
        """`spans_program` says that none of the program runs before the session starts."""
        self.checks_indices, self.spans_program = checks_indices, spans_program
        self.keeps_compiled = keeps_compiled
        self.ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        rendering.render([], "text", self.ignored)  # This refuses an unknown kind.
        self.forbids_hidden_copies = forbids_hidden_copies
        self.spool = Spool()
        self.settings: Settings | None = None
        self.process = ""
        self.rank = ranks.own_name()
        self.passes_errors_on = True  # A worker's parent may quote an error at any moment.
        self._watch: _core._Watch | None = None
        self._forget()

    @classmethod
    def of_settings(cls, settings: Settings, spans_program: bool = False) -> "Session":
        session = cls(
            settings.ignore,
            checks_indices=settings.check_indices,
            spans_program=spans_program,
            keeps_compiled=settings.keep_compiled,
        )
        session.settings = settings
        return session

    def _forget(self) -> None:
        self._attribution = Attribution()
        self._suspects: deque[_Suspect] = deque(maxlen=_MOST_SUSPECTS)
        self._errors: list[Json] = []
        self._failures: list[Json] = []
        self._reports: list[Json] = []
        self._next_post = 0.0
        self._posted_sites = 0
        self.has_posted = False
        self.unwatched: dict[str, None] = {}  # a set that keeps its order
        self.gaps: dict[str, None] = {}
        self._earlier_faults = guarded.fault_count
        self._had_taps = False
        self.ran_eagerly = False  # whether code under torch.compile did

    def start(self) -> None:
        if self._watch:
            raise RuntimeError("this watch is open already")
        self._forget()
        self._watch = _core._Watch(self.forbids_hidden_copies)
        activation.add(self)

    def restart_in_worker(self, name: str) -> None:
        """What a forked worker inherits has been counted by its parent."""
        test = self._attribution.running
        self._forget()
        self._attribution.running = test
        self.process, self.passes_errors_on = name, True
        self._watch = _core._Watch(self.forbids_hidden_copies)

    def stop(self, error: BaseException | None, subject: str = "the program") -> bool:
        """Returns whether the error could be explained."""
        assert self._watch
        error = None if crashes.is_success(error) else error
        explained = False
        with guarded:
            explained = error is not None and self.confirm(error, subject) is not None
        crashes.forget_calls()
        if error is None:
            activation.conclude()
            self._watch.stop()
        self._had_taps = loading.is_on
        if not isinstance(error, crashes.Signalled):  # That may have come in a recorder's work.
            activation.remove(self)
        try:
            self._reports = self._gather()
            self.post_last()
        finally:
            self._watch = None
            self.spool.close()
        return explained

    def switch_test(self, test: Test | None) -> None:
        """Findings belong to this test from now on, or to none."""
        if self._watch:
            self._attribution.switch(self._watch, test)

    def _process_name(self) -> str:
        """What findings call this process. Which of pytest-xdist's ran a test is of no interest."""
        process = self.process if self.passes_errors_on else ""
        if process in ("", self.rank):
            return self.rank
        return f"{process} of {self.rank}" if self.rank else process

    def _from_here(self, finding: Json) -> Json:
        """A finding that a worker has made keeps that worker's name."""
        name = self._process_name()
        return {"process": name} | finding if name else finding

    def suspect(self, error: BaseException, finding: Json) -> None:
        """A worker's error is quoted with its traceback, whose last place tells a terse one."""
        key = findings.text_of(error).partition("\n")[0]
        if self.process and len(key) < _SHORTEST_KEY and error.__traceback__:
            last = traceback.extract_tb(error.__traceback__)[-1]
            key = f'File "{last.filename}", line {last.lineno},'
        self._suspects.append(_Suspect(key, self._from_here(finding), sites.find().position))
        self._post_error()

    def explain(self, error: BaseException) -> Json | None:
        """The finding of a rule. A suspect is found by the framework's text, since a worker or
        load_state_dict raises a new error that quotes the first."""
        remote = [each for report in self.spool.collect()[0] for each in report["suspects"]]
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
        finding = crashes.diagnose(error, self.explain(error))
        return finding and events.with_nones(finding)

    def confirm(self, error: BaseException, subject: str = "a thread") -> Json | None:
        """The error has ended `subject`. Returns the finding that explains it, if any."""
        finding = None if isinstance(error, crashes.Signalled) else self.diagnose(error)
        if finding:
            test = self._attribution.running
            self._errors.append(finding | {"test": test.name} if test else finding)
        failure = crashes.failure(self._named(subject, finding), error, finding is not None)
        if failure not in self._failures:
            self._failures.append(failure)
        self._post_error()
        return finding

    def _named(self, subject: str, finding: Json | None) -> str:
        """Says which rank failed, and which worker unless a finding says so."""
        name = self.rank if finding else self._process_name()
        if subject == "the program":
            return name or subject
        return f"{subject} ({name})" if name else subject

    def _own_report(self) -> Json:
        """Its "gaps" are the part of "unwatched" that should have been watched."""
        assert self._watch
        try:
            report: Json = json.loads(self._watch.json())
        except MemoryError:
            report = _report_of_gap("copies and warnings, because memory ran out")
        limits = report.get("unwatched", [])
        report["gaps"] = [*activation.gaps(), *limits, *self.gaps]
        if guarded.fault_count > self._earlier_faults:
            report["gaps"].append("what the doctor's own fault hid")
        report["unwatched"] = [
            *self.unwatched,
            *report["gaps"],
            *base.unwatched_in_use(self._had_taps or loading.is_on),
        ]
        found = [*self._errors, *self._attribution.named(report["findings"])]
        report["findings"] = [self._from_here(finding) for finding in found]
        report["ran_eagerly"] = self.ran_eagerly
        report["suspects"] = [each[:2] for each in self._suspects]
        report["failures"] = self._failures
        report["memory"][0]["process"] = self.process
        return report

    def _posted(self, with_own: bool = False) -> list[Json]:
        is_early = self.spool.has_unfinished_forks()
        reports, is_whole = self.spool.collect(with_own)
        gaps = {_LOST_REPORTS: not is_whole, _UNFINISHED_FORKS: is_early}
        return reports + [_report_of_gap(gap) | {"memory": []} for gap in gaps if gaps[gap]]

    def _gather(self) -> list[Json]:
        return [self._own_report(), *self._posted()] if self._watch else self._reports

    def post(self) -> None:
        """A worker or a rank leaves its report for the process that will merge them."""
        if self.process and self._watch:
            start, self._posted_sites = time.monotonic(), self._watch.finding_sites()
            self.has_posted = self.spool.post(self._own_report())
            self._next_post = start + (time.monotonic() - start) / _SHARE_OF_TIME_FOR_POSTING

    def post_last(self) -> None:
        self.post()
        if self.has_posted:
            self.spool.set_running(False)

    def _post_error(self) -> None:
        if self.passes_errors_on:
            self.post()
        else:
            self.post_if_due()

    def post_if_due(self) -> None:
        """A worker may be killed at any time, so it posts a new finding at once, and the rest as
        often as it can afford to."""
        if self.process and self._watch:
            has_news = self._posted_sites < min(self._watch.finding_sites(), _MOST_POSTED_AT_ONCE)
            if has_news or time.monotonic() >= self._next_post:
                self.post()

    def adopt_posted(self) -> None:
        """A rank that has stopped takes on the reports of all, in the order of their names."""
        reports = self._posted(with_own=True)
        if not self.has_posted:
            reports += self._reports[:1]
        self._reports = sorted(reports, key=lambda each: [m["process"] for m in each["memory"]])

    def reports(self) -> list[Json]:
        """Those of every process, without the findings that the settings leave out."""
        return triage.apply(self._gather(), self.settings) if self.settings else self._gather()

    def accept_findings(self) -> list[Identity]:
        """Makes the warnings and notes so far the session's baseline, and returns that."""
        assert self.settings
        entries = triage.new_baseline(self._gather(), self.settings)
        self.settings = self.settings._replace(known=entries)
        return entries

    def render(self, form: str) -> str:
        return rendering.render(self.reports(), form, self.ignored)

    def data(self) -> Any:
        return json.loads(self.render("json"))

    def save(self, form: str, path: str | os.PathLike[str]) -> None:
        rendering.write_atomically(path, self.render(form))

    def has_failed(self) -> bool:
        """Whether the program, or any thread, worker or test of it, has failed."""
        return any(report.get("failures") for report in self._gather())

    def is_clean(self) -> bool:
        """Whether a strict run passes: it has no warning or error, and the watch had no gap."""
        reports = self._gather()
        if not reports or any(report["gaps"] for report in reports):
            return False
        return all(finding["severity"] == "note" for finding in self.data()["findings"])

    def show(self) -> None:
        form = "text"
        with contextlib.suppress(Exception):  # The program may have put any object there.
            form = rendering.form_for(sys.stderr)
        tell("\n" + self.render(form))
