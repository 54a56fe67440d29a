"""Getting the report of a whole run to the user, whatever the program has done to its streams."""

import contextlib
import fcntl
import functools
import os
import select
import sys
from collections.abc import Callable
from pathlib import Path

from stridewise._diagnosis import rendering
from stridewise._doctor import baseline
from stridewise._doctor.guard import guarded
from stridewise._doctor.session import Session
from stridewise._doctor.settings import Settings

_STDERR = 2
_OUT_OF_THE_WAY = 100  # A program may count on the numbers of its first descriptors.


class FirstStderr:
    """The file that descriptor 2 led to when this was made, if any."""

    def __init__(self) -> None:
        self._status: os.stat_result | None = None
        self._copy = _STDERR
        self._encoding = getattr(sys.__stderr__, "encoding", "utf-8")
        self.form = "text"
        with contextlib.suppress(OSError, ValueError):
            if sys.__stderr__:
                self._status = os.fstat(_STDERR)
                self.form = rendering.form_for(sys.__stderr__)
                self._copy = fcntl.fcntl(_STDERR, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
        # A daemon closes its streams so that whoever reads them need not wait for it.
        os.register_at_fork(after_in_child=self.close)

    def _leads_there(self, descriptor: int) -> bool:
        """The program may have closed it, and opened a file of its own with that number."""
        try:
            return self._status is not None and os.path.samestat(os.fstat(descriptor), self._status)
        except OSError:
            return False

    def write(self, text: str) -> None:
        descriptor = next(filter(self._leads_there, (self._copy, _STDERR)), None)
        rest = memoryview(text.encode(self._encoding, "backslashreplace"))
        with contextlib.suppress(OSError):
            while rest and descriptor is not None:
                try:
                    rest = rest[os.write(descriptor, rest) :]
                except BlockingIOError:
                    select.select([], [descriptor], [])

    def close(self) -> None:
        if self._copy != _STDERR and self._leads_there(self._copy):
            os.close(self._copy)
        self._copy = _STDERR


class Delivery:
    """A new session over a whole run, and where its report goes."""

    def __init__(self, settings: Settings, spans_program: bool) -> None:
        self.session = Session.of_settings(settings, spans_program)
        self._settings = settings
        self._stderr = FirstStderr()
        self.remark = ""
        """A line to follow the report, once it has been delivered."""

    def _render(self, form: str) -> str:
        if form == "sarif":
            from stridewise._doctor import sarif  # This loads OpenSSL, which few runs need.

            return sarif.render(
                self.session.reports(), self._settings.project, self.session.ignored
            )
        return self.session.render(form)

    def _save(self, path: Path, render: Callable[[], str]) -> bool:
        with guarded:
            try:
                rendering.write_atomically(path, render())
                return True
            except OSError as error:
                self._stderr.write(f"stridewise: cannot write {str(path)!r}: {error.strerror}\n")
        return False

    def _save_baseline(self, path: Path) -> bool:
        """A run that failed would drop the entries that it did not reach."""
        with guarded:
            if os.path.isfile(path) and self.session.has_failed():
                self.remark = f"{str(path)!r} was not written again, since the run failed\n"
                return False
            entries = self.session.accept_findings()
            if self._save(path, lambda: baseline.text_of(entries)):
                count = rendering.counted(len(entries), "finding")
                self.remark = f"wrote a baseline of {count} to {str(path)!r}\n"
                return True
        return False

    def deliver(self, with_text: bool = True) -> bool:
        """Returns whether the run may pass. No part is given up because another has failed."""
        settings = self._settings
        are_saved = [not settings.write_baseline or self._save_baseline(settings.write_baseline)]
        with guarded:
            if with_text:
                self._stderr.write("\n" + self.session.render(self._stderr.form) + self.remark)
        for form, path in settings.files.items():
            are_saved.append(self._save(path, functools.partial(self._render, form)))
        self._stderr.close()
        with guarded:
            return all(are_saved) and (not settings.strict or self.session.is_clean())
        return False
