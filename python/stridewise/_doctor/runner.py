"""Running a program as Python would, under a watch."""

import argparse
import atexit
import builtins
import contextlib
import functools
import importlib.machinery
import os
import pkgutil
import runpy
import sys
import threading
from collections.abc import Iterator
from types import ModuleType

from stridewise._diagnosis import sites
from stridewise._doctor import (
    activation,
    crashes,
    debuggers,
    endings,
    execs,
    loading,
    ranks,
    workers,
)
from stridewise._doctor.delivery import Delivery
from stridewise._doctor.guard import guarded, hide_our_frames
from stridewise._doctor.options import STRICT_STATUS, parse
from stridewise._doctor.session import Session


def _execute(command: list[str], is_module: bool) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    sys.argv = command
    run_as_main = vars(runpy)["_run_module_as_main"]
    if is_module:
        run_as_main(command[0])
        return
    path = os.path.abspath(command[0])
    is_archive = pkgutil.get_importer(path) is not None
    if not sys.flags.safe_path:
        folder = path if is_archive else os.path.dirname(os.path.realpath(path))
        # Python has put the working folder first, unless that is gone.
        sys.path[: 1 if sites.FIRST_FOLDER else 0] = [folder]
    if is_archive:
        run_as_main("__main__", alter_argv=False)
        return
    main.__file__ = path
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    exec(loading.script(path), vars(main))


def _show(error: BaseException) -> BaseException:
    """Shows an error as Python would, and returns what to raise at the end, which is not shown."""
    hide_our_frames(error)
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as stop:
        return stop
    except BaseException as failure:
        hide_our_frames(failure)
        sys.__excepthook__(type(failure), failure, failure.__traceback__)
    sys.excepthook = lambda *_: None
    return error


def _run(options: argparse.Namespace) -> tuple[BaseException | None, BaseException | None]:
    """Returns what made the program fail, and what to raise so as to exit as it would have."""
    try:
        _execute(options.command, options.is_module)
    except SystemExit as stop:
        if not crashes.is_success(stop):
            return stop, stop
    except BaseException as error:
        return error, _show(error)
    return _run_the_rest(), None


def _run_the_rest() -> BaseException | None:
    """Waits for the threads and calls the atexit functions. Returns what interrupted that."""
    try:
        vars(threading)["_shutdown"]()
    except BaseException as error:  # Python only shows a Ctrl-C that ends the wait for threads.
        _show(error)
        return error
    atexit._run_exitfuncs()  # One of these waits for the workers.
    return None


@contextlib.contextmanager
def _reporting_before_exec(session: Session, delivery: Delivery, is_strict: bool) -> Iterator[None]:
    """The watch goes on in case the exec fails. A strict run ends here, since it can no longer
    pass and the new program would choose the status."""
    session.gaps["what followed a call of os.exec"] = None
    if is_strict:
        os._exit(0)  # Its stand-in in endings.py reports, and gives the strict status.
    delivery.deliver()
    session.spool.close()
    yield


def _report(session: Session, delivery: Delivery, ending: BaseException | None) -> int:
    is_rank = bool(session.process)
    workers.await_ending(ending)
    with guarded:
        session.stop(ending)
    with guarded:
        if is_rank and not ranks.is_reporter(session, failed=ending is not None):
            return 0
    may_pass = delivery.deliver()
    with guarded:
        if is_rank:
            ranks.finish_reporting(session)
    return 0 if may_pass else STRICT_STATUS


def _report_and_debug(report: endings.Report, session: Session, failure: BaseException) -> int:
    """The report is out before the prompt, which may be left in any way. A second watch keeps the
    tensors' histories for the prompt."""
    keeper = Session(keeps_compiled=session.keeps_compiled)
    keeper.start()
    try:
        status = endings.finish(report, failure)
        debuggers.post_mortem(failure)
    finally:
        activation.abandon(keeper)
    return status


def main() -> None:
    options = parse(sys.argv[1:])
    settings = options.settings
    for package in settings.own + (options.command[:1] if options.is_module else []):
        sites.own(package)
    delivery = Delivery(settings, spans_program=True)
    session = delivery.session
    report = functools.partial(_report, session, delivery)
    ranks.join(session)
    session.start()
    loading.start()
    endings.expect(report)
    execs.expect(functools.partial(_reporting_before_exec, session, delivery, settings.strict))
    first_process = os.getpid()
    failure, ending = _run(options)
    is_forked = os.getpid() != first_process
    if is_forked and ending:  # A child's status fails no run, so all that it does must be seen.
        _run_the_rest()
    for name in "stdout", "stderr", "__stdout__", "__stderr__":
        with contextlib.suppress(Exception):  # The program may have closed or replaced it.
            getattr(sys, name).flush()
    if is_forked:
        workers.finish(failure)
    may_debug = options.pdb and not is_forked
    if may_debug and failure is not None and not isinstance(failure, SystemExit):
        status = _report_and_debug(report, session, failure)
    else:
        status = endings.finish(report, failure)
    raise SystemExit(status) if ending is None else ending
