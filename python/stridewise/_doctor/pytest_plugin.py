"""Watching a test run, under pytest --stridewise or under the doctor, with pytest-xdist's workers.

The options are in the package pytest_stridewise, which imports this only when it is needed.
"""

import argparse
import ast
import sys
from pathlib import Path
from typing import Any

import pytest

from stridewise._diagnosis import rendering, sites
from stridewise._doctor import activation, endings, loading, workers
from stridewise._doctor.delivery import Delivery
from stridewise._doctor.session import Session

_KEY = "stridewise"  # in what xdist sends to a worker, and back


def configure(config: Any, is_asked: bool) -> None:
    """`is_asked` says whether an option asks for a watch. The doctor's may be open already."""
    config.pluginmanager.register(_Tests())
    _tap_test_files(config)
    if _KEY in getattr(config, "workerinput", ()):
        config.pluginmanager.register(_Worker(config))
    elif is_asked:
        config.pluginmanager.register(_Watcher(config))


def _tap_test_files(config: Any) -> None:
    """pytest compiles these itself. It gets tapped code as if from its cache, so stores none."""
    rewrite: Any = sys.modules.get("_pytest.assertion.rewrite")
    if not all(hasattr(rewrite, name) for name in ("_read_pyc", "_rewrite_test")):
        return
    read_cache = rewrite._read_pyc

    def read(path: Path, *rest: Any) -> Any:
        def prepare(tree: ast.Module, source: bytes) -> None:
            rewrite.rewrite_asserts(tree, source, str(path), config)

        plain, module = read_cache(path, *rest), sys._getframe(1).f_locals.get("module")
        name = getattr(module, "__name__", "")
        if not loading.is_on or not sites.is_users_module(str(path), name):
            return plain
        try:
            plain = plain or rewrite._rewrite_test(path, config)[1]
        except Exception:  # pytest will meet the error again, and report it.
            return None
        return loading.tapped(plain, name, prepare=prepare)

    rewrite._read_pyc = read
    config.add_cleanup(lambda: setattr(rewrite, "_read_pyc", read_cache))


class _Tests:
    """This tells the sessions that span the run of its failures and its workers."""

    def __init__(self) -> None:
        self.sessions: list[Session] = []

    def pytest_sessionstart(self) -> None:
        """pytest calls this after the hooks of the plugins below, and before xdist's."""
        self.sessions = list(activation.sessions)

    def pytest_exception_interact(self, call: Any) -> None:
        for session in self.sessions:
            session.confirm(call.excinfo.value, "a test")

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        for session in self.sessions:
            session.confirm(excinfo.value, "the test run")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = workers.briefing()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if not getattr(node, "workeroutput", {}).get(_KEY):
            activation.note_gap("a worker of pytest-xdist that crashed or is on another machine")


class _Worker:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.sessions: list[Session] = []

    def pytest_sessionstart(self) -> None:
        name = self.config.workerinput["workerid"]
        self.sessions = workers.resume(self.config.workerinput[_KEY], name, runs_tests=True)

    def pytest_runtest_logfinish(self) -> None:
        for session in self.sessions:
            session.post_if_due()

    def pytest_sessionfinish(self) -> None:
        for session in self.sessions:
            session.stop(None)
        self.config.workeroutput[_KEY] = all(session.has_posted for session in self.sessions)
        workers.finish()


def _file_for(config: Any, form: str) -> Path | None:
    name = config.getoption(f"stridewise_{form}")
    return rendering.output_file(str(config.invocation_params.dir / name)) if name else None


class _Watcher:
    def __init__(self, config: Any) -> None:
        for package in config.getoption("stridewise_own"):
            sites.own(package)
        try:
            files = {form: _file_for(config, form) for form in ("json", "html")}
            self.session = Session(
                config.getoption("stridewise_ignore"),
                checks_indices=config.getoption("stridewise_check_indices"),
            )
        except (argparse.ArgumentTypeError, ValueError) as error:
            raise pytest.UsageError(f"stridewise: {error}") from None
        self.delivery = Delivery(self.session, files, config.getoption("stridewise_strict"))
        self.has_summary = False

    def _report(self, ending: BaseException | None) -> int:
        workers.await_ending(ending)
        self.session.stop(ending, "the test run")
        return 0 if self.delivery.deliver(with_text=not self.has_summary) else 1

    def pytest_sessionstart(self) -> None:
        self.session.start()
        loading.start()
        endings.expect(self._report)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        self.has_summary = session.config.pluginmanager.has_plugin("terminalreporter")
        self.has_summary &= not session.config.getoption("no_summary", False)
        status = endings.finish(self._report, None)
        session.exitstatus = session.exitstatus or status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("stridewise")
        terminalreporter.write(
            self.session.render("color" if terminalreporter.hasmarkup else "text")
        )
