"""The doctor's command line."""

import argparse
import os

from stridewise import _core
from stridewise._diagnosis.rendering import output_file

STRICT_STATUS = 3
_EXAMPLES = """examples:
  python -m stridewise train.py --epochs 1
  python -m stridewise --html report.html -m package.train
  torchrun --nproc-per-node 2 -m stridewise --json report.json train.py

A "# stridewise: ignore" comment silences the findings of its line."""


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m stridewise",
        usage="%(prog)s [options] (PROGRAM | -m MODULE) [its arguments]",
        description="Run a PyTorch, NumPy, Keras, TensorFlow or JAX program unchanged. Then say\n"
        "which line caused its error, what is silently wrong, and which lines copy the most.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--json", type=output_file, metavar="FILE", help="also write the report as JSON")
    add("--html", type=output_file, metavar="FILE", help="also write it as a page")
    add("--strict", action="store_true", help=f"exit with {STRICT_STATUS} if there is a warning, "
        "or if the watch could not start or reached a limit")  # fmt: skip
    add("--ignore", action="append", default=[], choices=_core._kinds(), metavar="KIND",
        help="leave out findings of this kind; may be repeated")  # fmt: skip
    add("--check-indices", action="store_true", help="check indices before each lookup, since a "
        "GPU reports a bad one late; this waits for the device")  # fmt: skip
    add("--own", action="append", default=[], metavar="PACKAGE",
        help="count this installed package as your own code; may be repeated")  # fmt: skip
    add("--pdb", action="store_true", help="if the program fails, explain that and then open the "
        "debugger at your own line")  # fmt: skip
    add("--keep-compiled", action="store_true", help="leave torch.compile on, and that code "
        "unwatched; by default it runs eagerly")  # fmt: skip
    add("--version", action="version", version=f"stridewise {_core.__version__}")
    add("-m", dest="is_module", action="store_true", help="run a module, as Python does")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if not options.command:
        parser.error("name a program to run")
    if not options.is_module and not os.access(options.command[0], os.R_OK):
        parser.error(f"cannot read {options.command[0]!r}")
    return options
