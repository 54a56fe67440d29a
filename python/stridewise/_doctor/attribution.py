"""Which tests a watch's warnings belong to. A watch counts them by line, and knows of no test."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from stridewise import _core
from stridewise._diagnosis import findings
from stridewise._diagnosis.findings import Json, Key, key_of

_FREE_SECONDS = 2
_SHARE_OF_TIME = 0.05


class Test(NamedTuple):
    name: str
    file: str = ""
    lines: range = range(0)
    """Those of its function."""


class Attribution:
    """The watch is read between tests, and a test gets each finding whose count has grown.

    A reading takes time in proportion to the whole report. Once readings have taken their share of
    the run, one is made only if there is a new finding, so repeats in later tests go unnamed.
    """

    def __init__(self) -> None:
        self.running: Test | None = None
        # By file and lines, this has the latest test that each function has run as.
        self._finished: dict[str, dict[range, Test]] = defaultdict(dict)
        self._names: dict[Key, dict[str, None]] = defaultdict(dict)  # sets that keep their order
        self._counts: dict[Key, int] = {}
        self._are_counts_current = True
        self._site_count = 0
        self._start, self._seconds_spent = time.monotonic(), 0.0

    def switch(self, watch: _core._Watch, test: Test | None) -> None:
        """Says that this test is about to start, or that the one that was running has ended."""
        now, site_count = time.monotonic(), watch.finding_sites()
        allowance = _FREE_SECONDS + (now - self._start) * _SHARE_OF_TIME
        may_repeat = site_count > 0 and self.running is not None
        if site_count > self._site_count or (may_repeat and self._seconds_spent < allowance):
            self._read(json.loads(watch.json())["findings"])
            self._site_count, self._are_counts_current = site_count, True
            self._seconds_spent += time.monotonic() - now
        elif may_repeat:
            self._are_counts_current = False
        if self.running:
            self._finished[self.running.file][self.running.lines] = self.running
        self.running = test

    def _read(self, found: list[Json]) -> None:
        for finding in found:
            key = key_of(finding)
            has_grown = self._are_counts_current and finding["count"] > self._counts.get(key, 0)
            if (has_grown or key not in self._counts) and (test := self._owner(finding)):
                self._names[key][test.name] = None
            self._counts[key] = finding["count"]

    def _owner(self, finding: Json) -> Test | None:
        """Some findings come only when a tensor is freed, which may be during a later test. So a
        line of a test's own function belongs to that test."""
        file, line = findings.position_of(finding["site"])
        candidates = [self.running, *self._finished.get(file, {}).values()]
        holders = (test for test in candidates if test and test.file == file and line in test.lines)
        return next(holders, self.running)

    def named(self, found: list[Json]) -> Iterator[Json]:
        """The watch's findings, each with the tests that raised it."""
        for finding in found:
            key = key_of(finding)
            names = list(self._names.get(key, ()))
            if key not in self._counts and (test := self._owner(finding)):
                names = [test.name]
            yield finding | {"test": names[0], "other_tests": names[1:]} if names else finding
