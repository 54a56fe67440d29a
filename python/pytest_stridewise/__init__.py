"""The options of pytest --stridewise.

pytest loads this in every run, so it stands outside the package, and imports that only when asked.
"""

import argparse
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def pytest_addoption(parser: "Any") -> None:
    """An option that is not given is None, and then pyproject.toml decides."""
    add, switch = parser.getgroup("stridewise").addoption, argparse.BooleanOptionalAction
    add("--stridewise", action="store_true", help="report copies, and what is silently wrong")
    add("--stridewise-strict", action=switch, help="the same, and fail on a warning")
    add("--stridewise-json", metavar="FILE", help="the same, and write the report as JSON")
    add("--stridewise-html", metavar="FILE", help="the same, and write the report as a page")
    add("--stridewise-sarif", metavar="FILE", help="the same, and write the report as SARIF")
    add("--stridewise-baseline", metavar="FILE",
        help="the same, and fail on a warning that this file does not list")  # fmt: skip
    add("--stridewise-write-baseline", metavar="FILE", help="the same, and write such a file")
    add("--stridewise-no-baseline", action="store_true", help="show what the baseline lists too")
    add("--stridewise-ignore", metavar="KIND", action="append", help="leave a kind out")
    add("--stridewise-ignore-path", metavar="GLOB", action="append", dest="stridewise_ignore_paths",
        help="leave out warnings in these files")  # fmt: skip
    add("--stridewise-check-indices", action=switch, help="check indices before each lookup")
    add("--stridewise-keep-compiled", action=switch, help="leave torch.compile on, and unwatched")
    add("--stridewise-own", metavar="PACKAGE", action="append",
        help="count this installed package as your own code")  # fmt: skip
    add("--stridewise-no-config", action="store_true", help="do not read [tool.stridewise]")


def pytest_configure(config: "Any") -> None:
    parts = "", "_strict", "_json", "_html", "_sarif", "_baseline", "_write_baseline"
    is_asked = any(config.getoption(f"stridewise{part}") for part in parts)
    is_watched_worker = "stridewise" in getattr(config, "workerinput", ())
    if is_asked or is_watched_worker or "stridewise._doctor.runner" in sys.modules:
        from stridewise._doctor.pytest_plugin import configure

        configure(config, is_asked)
