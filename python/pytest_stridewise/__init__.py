"""The options of pytest --stridewise.

pytest loads this in every run, so it stands outside the package, and imports that only when asked.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def pytest_addoption(parser: "Any") -> None:
    add = parser.getgroup("stridewise").addoption
    add("--stridewise", action="store_true", help="report copies, and what is silently wrong")
    add("--stridewise-strict", action="store_true", help="the same, and fail on a warning")
    add("--stridewise-json", metavar="FILE", help="the same, and write the report as JSON")
    add("--stridewise-html", metavar="FILE", help="the same, and write the report as a page")
    add("--stridewise-ignore", metavar="KIND", action="append", default=[], help="leave a kind out")
    add("--stridewise-check-indices", action="store_true", help="check indices before each lookup")
    add("--stridewise-own", metavar="PACKAGE", action="append", default=[],
        help="count this installed package as your own code")  # fmt: skip


def pytest_configure(config: "Any") -> None:
    parts = "", "_strict", "_json", "_html"
    is_asked = any(config.getoption(f"stridewise{part}") for part in parts)
    is_watched_worker = "stridewise" in getattr(config, "workerinput", ())
    if is_asked or is_watched_worker or "stridewise._doctor.runner" in sys.modules:
        from stridewise._doctor.pytest_plugin import configure

        configure(config, is_asked)
