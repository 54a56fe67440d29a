"""Watching a test run, under pytest --stridewise or under the doctor, with pytest-xdist's workers.

The options are in the package pytest_stridewise, which imports this only when it is needed.
"""

import ast
import inspect
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from stridewise._diagnosis import rendering, sites
from stridewise._doctor import activation, debuggers, endings, loading, settings, workers
from stridewise._doctor.attribution import Test
from stridewise._doctor.delivery import Delivery
from stridewise._doctor.guard import guarded
from stridewise._doctor.session import Session

_KEY = "stridewise"  # in what xdist sends to a worker, and back
_IGNORED_KEY = "stridewise_ignored"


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


def _test_of(item: Any) -> Test:
    function: Any = getattr(item, "function", None)  # A doctest, for one, has none.
    if not (code := getattr(inspect.unwrap(function), "__code__", None)):
        return Test(item.nodeid)
    last = max(line or 0 for *_, line in code.co_lines())
    return Test(item.nodeid, code.co_filename, range(code.co_firstlineno, last + 1))


class _Tests:
    """This tells the sessions that span the run of its tests, its failures and its workers."""

    def __init__(self) -> None:
        self.sessions: list[Session] = []

    def pytest_sessionstart(self) -> None:
        """pytest calls this after the hooks of the plugins below, and before xdist's."""
        self.sessions = list(activation.sessions)

    def _switch_to(self, node: Any) -> None:
        for session in self.sessions:
            with guarded:
                session.switch_test(None if node is None else _test_of(node))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self._switch_to(item)
        yield
        self._switch_to(None)

    def _explain(self, error: BaseException, report: Any) -> None:
        """The explanation goes under the traceback too, and so into a JUnit file."""
        text = ""
        for session in self.sessions:
            with guarded:
                if finding := session.confirm(error, "a test"):
                    text = rendering.render([{"findings": [finding]}], "text", session.ignored)
        if text and hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("stridewise", text.rstrip("\n"))
            debuggers.note_shown(error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        """This comes after pytest has settled what xfail makes of it, and before xdist sends it."""
        outcome = yield
        if not outcome.excinfo and call.excinfo and outcome.get_result().failed:
            self._explain(call.excinfo.value, outcome.get_result())

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if isinstance(report, pytest.CollectReport):
            self._switch_to(node)
            self._explain(call.excinfo.value, report)
            self._switch_to(None)

    def pytest_keyboard_interrupt(self) -> None:
        """pytest.exit comes here too, as does a quit from the debugger."""
        for session in self.sessions:
            session.confirm(KeyboardInterrupt(), "the test run")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = workers.briefing()
        node.workerinput[_IGNORED_KEY] = [kind for each in self.sessions for kind in each.ignored]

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
        for session in self.sessions:
            session.ignored = self.config.workerinput[_IGNORED_KEY]

    def pytest_runtest_logfinish(self) -> None:
        for session in self.sessions:
            session.post_if_due()

    def pytest_sessionfinish(self) -> None:
        for session in self.sessions:
            session.stop(None)
        self.config.workeroutput[_KEY] = all(session.has_posted for session in self.sessions)
        workers.finish()


def _settings_of(config: Any) -> settings.Settings:
    flags = {name: config.getoption(f"stridewise_{name}") for name in settings.FLAGS}
    folder = config.invocation_params.dir  # A conftest.py may have left it.
    flags |= {name: folder / value for name, value in flags.items() if isinstance(value, str)}
    try:
        return settings.resolve(flags, config.rootpath, flag_prefix="--stridewise-")
    except settings.SettingsError as error:
        raise pytest.UsageError(f"stridewise: {error}") from None


class _Watcher:
    def __init__(self, config: Any) -> None:
        chosen = _settings_of(config)
        for package in chosen.own:
            sites.own(package)
        self.delivery = Delivery(chosen, spans_program=False)
        self.session = self.delivery.session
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
        """A run can fail with no exception: it found no test, or one passed that should not."""
        with guarded:
            if session.exitstatus and not self.session.has_failed():
                self.session.confirm(SystemExit(int(session.exitstatus)), "the test run")
        self.has_summary = session.config.pluginmanager.has_plugin("terminalreporter")
        self.has_summary &= not session.config.getoption("no_summary", False)
        status = endings.finish(self._report, None)
        session.exitstatus = session.exitstatus or status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("stridewise")
        form = "color" if terminalreporter.hasmarkup else "text"
        terminalreporter.write(self.session.render(form) + self.delivery.remark)
