"""`stridewise doctor` and `stridewise check`, which the program of that name hands over."""

import importlib
import runpy
import sys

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


def main() -> None:
    """Runs a command as `python -m` would, except that the working folder joins sys.path only
    once the command has been imported. It takes the place of the folder of the calling script."""
    command = sys.argv[1] if sys.argv[1:] else ""
    if command not in _MODULES:
        sys.exit("this script serves `stridewise doctor` and `stridewise check`: run one of those")
    module, worker = _MODULES[command]
    importlib.import_module(worker)
    sys.argv[:2] = [f"stridewise {command}"]
    if not sys.flags.safe_path:
        sys.path[:1] = [sites.FIRST_FOLDER[:-1] or "/"] if sites.FIRST_FOLDER else []
    # This reuses the script's globals, so its frame then counts as the package's, not the user's.
    vars(runpy)["_run_module_as_main"](module, alter_argv=False)
