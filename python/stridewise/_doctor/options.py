"""The doctor's command line."""

import argparse
import os
import re
import shlex

from stridewise import _core
from stridewise._doctor import command, settings

STRICT_STATUS = 3
_OTHER_COMMANDS = "doctor", "check", "explain", "eval", "inspect", "convert", "operations"
_EXAMPLES = """examples:
  %(prog)s train.py --epochs 1
  %(prog)s --html report.html -m package.train
  %(prog)s --baseline baseline.json --sarif report.sarif train.py
  torchrun --nproc-per-node 2 -m stridewise --json report.json train.py

A "# stridewise: ignore" comment silences the findings of its line. Settings are also read from
[tool.stridewise] in pyproject.toml, and options override them."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=command.name_as_typed("doctor"),
        usage="%(prog)s [options] (PROGRAM | -m MODULE) [its arguments]",
        description="Run a PyTorch, NumPy, Keras, TensorFlow or JAX program unchanged. Then say\n"
        "which line caused its error, what is silently wrong, and which lines copy the most.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--json", metavar="FILE", help="also write the report as JSON")
    add("--html", metavar="FILE", help="also write it as a page")
    add("--sarif", metavar="FILE", help="also write it as SARIF, for code scanning")
    add("--strict", action=switch, help=f"exit with {STRICT_STATUS} if there is a warning, "
        "or if the watch could not start or reached a limit")  # fmt: skip
    add("--baseline", metavar="FILE", help="leave out the findings that this file lists, and fail "
        "on others as --strict does")  # fmt: skip
    add("--write-baseline", metavar="FILE", help="write such a file, with this run's findings")
    add("--no-baseline", action="store_true", help="show the findings that the baseline lists too")
    add("--ignore", action="append", metavar="KIND",
        help="leave out findings of this kind; may be repeated")  # fmt: skip
    add("--ignore-path", action="append", dest="ignore_paths", metavar="GLOB",
        help="leave out warnings in these files of the project; may be repeated")  # fmt: skip
    add("--check-indices", action=switch, help="check indices before each lookup, since a "
        "GPU reports a bad one late; this waits for the device")  # fmt: skip
    add("--own", action="append", metavar="PACKAGE",
        help="count this installed package as your own code; may be repeated")  # fmt: skip
    add("--pdb", action="store_true", help="if the program fails, explain that and then open the "
        "debugger at your own line")  # fmt: skip
    add("--keep-compiled", action=switch, help="leave torch.compile on, and that code "
        "unwatched; by default it runs eagerly")  # fmt: skip
    add("--no-config", action="store_true", help="do not read settings from pyproject.toml")
    add("--version", action="version", version=f"stridewise {_core.__version__}")
    add("-m", dest="is_module", action="store_true", help="run a module, as Python does")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _why_unreadable(words: list[str]) -> str:
    """The words may have been meant for another command."""
    message = f"cannot read {words[0]!r}"
    if words[0] in _OTHER_COMMANDS:
        return f"{message}; for that command, run: stridewise {shlex.join(words)}"
    if re.fullmatch(r"python[\d.]*", words[0]):
        return f"{message}; leave that word out, and name only the program"
    if words[0] == "pytest":
        return f"{message}; write -m pytest, or run: pytest --stridewise"
    if words[0] == "torchrun":
        return f"{message}; put -m stridewise before the program: torchrun -m stridewise train.py"
    if ".py:" in words[0]:
        return f"{message}; to check a model, run: stridewise check {shlex.join(words)}"
    return message


def parse(argv: list[str]) -> argparse.Namespace:
    """The result has `command`, `is_module` and `pdb`. The other flags are in its `settings`."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("name a program to run")
    program = None if options.is_module else options.command[0]
    if program is not None and not os.access(program, os.R_OK):
        parser.error(_why_unreadable(options.command))
    # Python would take a notebook's JSON for a dict, run no cell, and succeed.
    if program is not None and program.endswith(".ipynb"):
        parser.error(f"{program!r} is a notebook; run this in its first cell: %load_ext stridewise")
    try:
        options.settings = settings.resolve(vars(options), program)
    except settings.SettingsError as error:
        parser.error(str(error))
    return options
