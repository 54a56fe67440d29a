"""Runs programs in this one process, each plainly and then under the doctor.

Usage: python run_cases.py PROGRAM...
What each run printed and raised, and the doctor's report, are left in PROGRAM.json.
"""

import contextlib
import gc
import io
import json
import sys
import traceback
import warnings
from pathlib import Path

from stridewise._doctor import loading, runner
from stridewise._doctor.guard import guarded, hide_our_frames
from stridewise._doctor.session import Session


def run(path):
    """Returns what the program's user would see of it, and its error."""
    output, error = io.StringIO(), None
    with contextlib.redirect_stdout(output), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            runner._execute([path], is_module=False)
        except Exception as raised:
            hide_our_frames(error := raised)
    frames = traceback.extract_tb(error.__traceback__) if error else []
    seen = {
        "output": output.getvalue(),
        "warnings": [(each.lineno, str(each.message)) for each in caught if each.filename == path],
        "error": error and type(error).__name__,
        "traceback": [(each.lineno, each.name) for each in frames if each.filename == path],
    }
    return seen, error


def shape_from(code, scope):
    try:
        return str(tuple(eval(code, scope).shape))
    except Exception as error:
        return repr(error)


def main():
    kept = sys.modules["__main__"]
    for path in sys.argv[1:]:
        plain = run(path)[0]
        scope = dict(vars(sys.modules["__main__"])) if "# fix: " in Path(path).read_text() else None
        sys.modules["__main__"] = kept
        gc.collect(1)
        # A program must print what it does in a plain run, where its own backend may print.
        faults, session = guarded.fault_count, Session(spans_program=True, keeps_compiled=True)
        session.start()
        loading.start()
        watched, error = run(path)
        session.stop(error)
        outcome = {"plain": plain, "watched": watched, "faults": guarded.fault_count - faults}
        outcome |= {"report": session.data(), "text": session.render("text")}
        fixes = [fix["code"] for each in outcome["report"]["findings"] for fix in each["fixes"]]
        outcome["shapes"] = scope and {code: shape_from(code, scope) for code in fixes}
        Path(f"{path}.json").write_text(json.dumps(outcome))


main()
