"""Getting the report of a whole run to the user, whatever the program has done to its streams."""

import argparse
import contextlib
import fcntl
import os
import select
import sys
from pathlib import Path

from stridewise._diagnosis import rendering
from stridewise._doctor.guard import guarded
from stridewise._doctor.session import Session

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
    """Where a session's report goes. `files` has a path or None for "json" and for "html"."""

    def __init__(self, session: Session, files: dict[str, Path | None], is_strict: bool) -> None:
        self.session, self._is_strict = session, is_strict
        self._files = {form: path for form, path in files.items() if path}
        self._stderr = FirstStderr()

    @classmethod
    def of_options(cls, options: argparse.Namespace) -> "Delivery":
        """For a new session over a whole program, as the doctor's command line asks."""
        session = Session(
            options.ignore,
            checks_indices=options.check_indices,
            spans_program=True,
            keeps_compiled=options.keep_compiled,
        )
        return cls(session, {"json": options.json, "html": options.html}, options.strict)

    def _save(self, form: str, path: Path) -> bool:
        with guarded:
            try:
                self.session.save(form, path)
                return True
            except OSError as error:
                self._stderr.write(f"stridewise: cannot write {str(path)!r}: {error.strerror}\n")
        return False

    def deliver(self, with_text: bool = True) -> bool:
        """Returns whether the run may pass. No part is given up because another has failed."""
        with guarded:
            if with_text:
                self._stderr.write("\n" + self.session.render(self._stderr.form))
        are_saved = [self._save(form, path) for form, path in self._files.items()]
        self._stderr.close()
        with guarded:
            return all(are_saved) and (not self._is_strict or self.session.is_clean())
        return False
