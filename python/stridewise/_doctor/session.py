"""One watch over a process and its workers, from its start to its report."""

from __future__ import annotations

import json
import os
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from stridewise import _core
from stridewise._doctor import activation, merging, tracebacks
from stridewise._doctor.merging import Json
from stridewise._doctor.spool import Spool, write_atomically
from stridewise.errors import StridewiseError


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


class Session:
    """A failed call is only a suspect until its error ends the program, which may well catch it."""

    def __init__(self, ignore: Iterable[str] = (), forbids_hidden_copies: bool = False) -> None:
        self.ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        _core._render([], [], [], self.ignored, "text")  # refuses an unknown kind
        self.forbids_hidden_copies = forbids_hidden_copies
        self.spool = Spool()
        self.process = ""
        self._watch: _core._Watch | None = None
        self._forget()

    def _forget(self) -> None:
        self._suspects: deque[tuple[str, Json]] = deque(maxlen=16)
        self._errors: list[Json] = []
        self._reports: list[Json] = []
        self._next_post = 0.0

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

    def stop(self, error: BaseException | None) -> bool:
        """Returns whether it could explain the error."""
        assert self._watch
        explained = error is not None and self.confirm(error)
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
        self._suspects.append((_text_of(error).partition("\n")[0], finding))
        self.post()

    def explain(self, error: BaseException) -> Json | None:
        """Texts are matched, as workers and load_state_dict raise an error quoting the first."""
        suspects = [each for report in self.spool.collect() for each in report["suspects"]]
        suspects += self._suspects
        for link in _chain(error):
            text = _text_of(link)
            finding = link.finding if isinstance(link, StridewiseError) else None
            finding = finding or next(
                (f for key, f in reversed(suspects) if key and key in text), None
            )
            if finding := finding or tracebacks.explain(link):
                return finding
        return None

    def confirm(self, error: BaseException) -> bool:
        if finding := self.explain(error):
            self._errors.append(finding)
            self.post()
        return finding is not None

    def _own_report(self) -> Json:
        assert self._watch
        report: Json = json.loads(self._watch.json())
        report["findings"][:0] = self._errors
        report["suspects"] = list(self._suspects)
        report["memory"][0]["process"] = self.process
        return report

    def _gather(self) -> list[Json]:
        return [self._own_report(), *self.spool.collect()] if self._watch else self._reports

    def post(self) -> None:
        """A worker or a rank leaves its report for the process that will merge them."""
        if self.process and self._watch:
            start = time.monotonic()
            self.spool.post(self._own_report())
            self._next_post = start + 50 * (time.monotonic() - start)

    def post_if_due(self) -> None:
        """It may be killed at any time, so it posts as often as 2% of its time allows."""
        if self.process and time.monotonic() >= self._next_post:
            self.post()

    def adopt(self, reports: list[Json]) -> None:
        self._reports = reports

    def render(self, form: str) -> str:
        return merging.render(self._gather(), self.ignored, form)

    def data(self) -> Any:
        return json.loads(self.render("json"))

    def save(self, form: str, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.render(form))

    def has_warnings(self) -> bool:
        return any(finding["severity"] != "note" for finding in self.data()["findings"])

    def show(self) -> None:
        stream = sys.stderr
        colored = stream.isatty() and not os.environ.get("NO_COLOR")
        print(file=stream)
        print(self.render("color" if colored else "text"), end="", file=stream, flush=True)
