"""pytest --stridewise: watch a whole test run."""

from typing import Any


def pytest_addoption(parser: Any) -> None:
    add = parser.getgroup("stridewise").addoption
    add("--stridewise", action="store_true", help="report copies, and what is silently wrong")
    add("--stridewise-strict", action="store_true", help="the same, and fail on a warning")
    add("--stridewise-json", metavar="FILE", help="the same, and write the report as JSON")
    add("--stridewise-html", metavar="FILE", help="the same, and write the report as a page")
    add("--stridewise-ignore", metavar="KIND", action="append", default=[], help="leave a kind out")
    add("--stridewise-check-indices", action="store_true", help="check indices before each lookup")
    add("--stridewise-own", metavar="PACKAGE", action="append", default=[],
        help="count this installed package as your own code")  # fmt: skip


def pytest_configure(config: Any) -> None:
    if any(config.getoption(f"stridewise{part}") for part in ("", "_strict", "_json", "_html")):
        config.pluginmanager.register(_Watcher(config))


class _Watcher:
    def __init__(self, config: Any) -> None:
        from stridewise._diagnosis import sites
        from stridewise._doctor.session import Session

        for package in config.getoption("stridewise_own"):
            sites.own(package)
        self.config = config
        self.session = Session(
            config.getoption("stridewise_ignore"),
            checks_indices=config.getoption("stridewise_check_indices"),
        )

    def pytest_sessionstart(self) -> None:
        self.session.start()

    def pytest_exception_interact(self, call: Any) -> None:
        self.session.confirm(call.excinfo.value, "a test")

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.session.confirm(excinfo.value, "the test run")

    def pytest_sessionfinish(self, session: Any) -> None:
        self.session.stop(None)
        for form in "json", "html":
            if name := self.config.getoption(f"stridewise_{form}"):
                self.session.save(form, self.config.invocation_params.dir / name)
        if self.config.getoption("stridewise_strict") and self.session.has_warnings():
            session.exitstatus = session.exitstatus or 1

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("stridewise")
        terminalreporter.write(
            self.session.render("color" if terminalreporter.hasmarkup else "text")
        )


def configure(config: Any, is_asked: bool) -> None:
    if is_asked:
        config.pluginmanager.register(_Watcher(config))
