"""`stridewise doctor` and `stridewise check`, which the program of that name hands over."""

import importlib
import os
import runpy
import sys
from pathlib import Path

from stridewise._diagnosis import sites

# For each command, this has the module that -m would run, and the one that does its work.
_MODULES = {
    "doctor": ("stridewise", "stridewise._doctor.runner"),
    "check": ("stridewise.check", "stridewise.check._command"),
}


def name_as_typed(command: str) -> str:
    """How the user started "doctor" or "check", for a usage line."""
    short = f"stridewise {command}"
    return short if sys.argv[:1] == [short] else f"python -m {_MODULES[command][0]}"


def _start_bundled_program(arguments: list[str]) -> None:
    """This serves launcher.sh. The program finds the calling script again from its own name."""
    program = Path(__file__).parents[1] / "bin/stridewise"
    if not program.exists():
        sys.exit(f"stridewise: {program} is missing: install the wheel again, or check PYTHONPATH")
    os.execv(program, [sys.argv[0], *arguments])


def main() -> None:
    """Runs a command as `python -m` would, except that the working folder joins sys.path only
    once the command has been imported. It takes the place of the folder of the calling script."""
    command = sys.argv[1] if sys.argv[1:] else ""
    if command == "--bundled":
        _start_bundled_program(sys.argv[2:])
    if command not in _MODULES:
        sys.exit("this script serves `stridewise doctor` and `stridewise check`: run one of those")
    module, worker = _MODULES[command]
    importlib.import_module(worker)
    sys.argv[:2] = [f"stridewise {command}"]
    if not sys.flags.safe_path:
        sys.path[:1] = [sites.FIRST_FOLDER[:-1] or "/"] if sites.FIRST_FOLDER else []
    # This reuses the script's globals, so its frame then counts as the package's, not the user's.
    vars(runpy)["_run_module_as_main"](module, alter_argv=False)
