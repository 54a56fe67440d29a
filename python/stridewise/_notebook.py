"""The extension for IPython and Jupyter. It is given the shell, and never imports IPython.

Two watches are open. One spans the notebook, and keeps the histories and the whole report. The
other is replaced after each cell, so it holds just what that cell did, even in a function that has
been warned of before.
"""

import argparse
import atexit
import contextlib
import linecache
import shlex
import sys
from typing import Any, NoReturn

from stridewise._diagnosis import rendering, sites
from stridewise._doctor import activation, cells, crashes, debuggers, loading, settings
from stridewise._doctor.guard import guarded, tell
from stridewise._doctor.replacements import Replacements
from stridewise._doctor.session import Session
from stridewise._watch import Report

_MAGIC = "stridewise"


class _Parser(argparse.ArgumentParser):
    """The arguments of the magic."""

    def __init__(self) -> None:
        super().__init__(
            prog=f"%{_MAGIC}",
            description="Give the report of all cells so far. With options, start a new one.",
            allow_abbrev=False,
        )
        add, switch = self.add_argument, argparse.BooleanOptionalAction
        add("--reset", action="store_true", help="start a new report, with the usual settings")
        add("--ignore", action="append", metavar="KIND",
            help="leave out findings of this kind; may be repeated")  # fmt: skip
        add("--own", action="append", metavar="PACKAGE",
            help="count this installed package as your own code; may be repeated")  # fmt: skip
        add("--check-indices", action=switch, help="check indices before each lookup")
        add("--keep-compiled", action=switch, help="leave torch.compile on, and unwatched")

    def error(self, message: str) -> NoReturn:
        raise sys.modules["IPython.core.error"].UsageError(f"{_MAGIC}: {message}") from None


def _settings_of(line: str) -> settings.Settings:
    """The project's settings, with the magic's arguments over them."""
    parser = _Parser()
    try:
        return settings.resolve(vars(parser.parse_args(shlex.split(line))), None, forms=())
    except ValueError as error:  # A setting is wrong, or a quotation is not closed.
        parser.error(str(error))


class _Notebook:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._replacements = Replacements()
        self._told: set[str] = set()  # what is said only under the first cell that it is true of
        self._start_report(_settings_of(""))
        self._cell = self._start_session()
        loading.start()
        cells.tap(shell, self._replacements)
        # Under `%pdb on` the debugger opens before the cell ends, and the finding must come first.
        notices = {"showtraceback": self._confirm, "debugger": lambda _: self._show_cell()}
        for name, notice in notices.items():
            self._replacements.set(shell, name, crashes.preceded_by(notice, getattr(shell, name)))
        shell.events.register("post_run_cell", self._after_cell)
        shell.register_magic_function(self._magic, "line", _MAGIC)
        atexit.register(self._stop)

    def _start_report(self, chosen: settings.Settings) -> None:
        for package in chosen.own:
            sites.own(package)
        self._settings, self._report = chosen, Report()
        self._whole = self._report._session = self._start_session()

    def _start_session(self) -> Session:
        session = Session.of_settings(self._settings)
        session.start()
        return session

    def _next_cell(self) -> None:
        """A later cell may yet read what this one wrote, so nothing that is left is judged."""
        ended, self._cell = self._cell, self._start_session()
        activation.abandon(ended)
        crashes.forget_calls()

    def _confirm(self, error: BaseException) -> None:
        """The shell is about to show this error's traceback."""
        if not crashes.is_success(error):
            linecache.checkcache()  # A module may have been edited and reloaded.
            for session in self._whole, self._cell:
                session.confirm(error, "a cell")
            debuggers.note_shown(error)

    def _text_of_cell(self) -> str:
        """The cell's errors and warnings. The last line of its report follows, if it is the
        first cell in which compiled code ran eagerly, or in which the watch had some gap."""
        form, reports = rendering.form_for(sys.stderr), self._cell.reports()
        found = [each for report in reports for each in report["findings"]]
        found = [each for each in found if each["severity"] != "note"]
        text = ""
        if found:
            linecache.checkcache()
            text = rendering.render_listed(found, form, self._cell.ignored)
        remarks = {gap for report in reports for gap in report["gaps"]}
        remarks |= {"ran eagerly" for report in reports if report.get("ran_eagerly")}
        if not remarks <= self._told:
            self._told |= remarks
            text += self._cell.render(form).splitlines(keepends=True)[-1]
        return text

    def _show_cell(self) -> None:
        with guarded:
            if text := self._text_of_cell():
                with contextlib.suppress(Exception):  # The cell's own output comes first.
                    sys.stdout.flush()
                tell(text)
        self._next_cell()

    def _after_cell(self, _: object) -> None:
        """A cell that another runs, as %%capture does, is a part of that."""
        if not cells.running():
            self._show_cell()

    def _magic(self, line: str) -> Report | None:
        """Give the report of all cells so far. With options, start a new one: see --help."""
        if not line.strip():
            return self._report
        with contextlib.suppress(SystemExit):  # The help has been shown.
            chosen = _settings_of(line)
            self._show_cell()
            self._whole.stop(None)
            self._start_report(chosen)
            self._next_cell()
        return None

    def _stop(self) -> None:
        activation.abandon(self._cell)
        self._whole.stop(None)

    def close(self) -> None:
        self._show_cell()
        atexit.unregister(self._stop)
        self._shell.events.unregister("post_run_cell", self._after_cell)
        self._shell.magics_manager.magics["line"].pop(_MAGIC, None)
        vars(self._shell.magics_manager.user_magics).pop(_MAGIC, None)
        self._replacements.undo()
        self._stop()


_notebooks: dict[object, _Notebook] = {}  # by shell


def load(shell: object) -> None:
    if shell not in _notebooks:
        _notebooks[shell] = _Notebook(shell)


def unload(shell: object) -> None:
    if notebook := _notebooks.pop(shell, None):
        notebook.close()
