"""Following os.fork and multiprocessing, and so a DataLoader, into workers."""

import atexit
import contextlib
import functools
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stridewise._diagnosis import sites
from stridewise._doctor import crashes, endings, execs, loading
from stridewise._doctor.activation import note_gap, sessions
from stridewise._doctor.guard import guarded
from stridewise._doctor.replacements import Function, Replacements
from stridewise._doctor.session import Session
from stridewise._doctor.spool import Spool
from stridewise._imports import AfterImport

_GRACE_SECONDS = 1
_POLLING_SECONDS = 0.01
_SHARED_OPTIONS = "checks_indices", "keeps_compiled"
# In a worker, each of these classes wraps an exception that the parent will raise again.
_CARRIERS = {
    "torch._utils": "ExceptionWrapper",
    "multiprocessing.pool": "ExceptionWithTraceback",
    "concurrent.futures.process": "_ExceptionWithTraceback",
}
_hooks = Replacements()


def _post_all(_: BaseException | None) -> int:
    """A pool ends its workers with a signal, so that is no failure."""
    for session in sessions:
        with guarded:
            session.post_last()
    return 0


def finish(failure: BaseException | None = None) -> None:
    """A worker calls this at its orderly end, with the exception that ended it, if any."""
    if failure is not None and not isinstance(failure, SystemExit):
        for session in sessions:
            with guarded:
                session.confirm(failure, "a worker")
    endings.finish(_post_all, None)


def _finish_target() -> None:
    """Some releases of Python wait for a worker's threads only after this."""
    finish()
    if threading.active_count() > 1:
        endings.expect(_post_all)
        atexit.register(finish)


def await_ending(ending: BaseException | None) -> None:
    """Workers need a moment to post if a scheduler has signalled them too, and so does a forked
    child that the program did not wait for."""
    package = sys.modules.get("multiprocessing")
    deadline = time.monotonic() + _GRACE_SECONDS
    with guarded:
        if package and isinstance(ending, crashes.Signalled):
            for child in package.active_children():
                child.join(max(deadline - time.monotonic(), 0))
        for session in sessions:
            while session.spool.has_unfinished_forks() and time.monotonic() < deadline:
                time.sleep(_POLLING_SECONDS)


@contextlib.contextmanager
def _posting_before_exec() -> Iterator[None]:
    """For a forked child, an exec is only the way to start a subprocess."""
    _post_all(None)
    try:
        yield
    finally:
        for session in sessions:
            session.spool.set_running(True)


def _suspect(error: BaseException) -> None:
    """The traceback's frames do not reach the parent, so the error is explained here."""
    for session in sessions:
        if finding := session.diagnose(error):
            session.suspect(error, finding)


def _intercept(module: str) -> None:
    carrier = getattr(sys.modules[module], _CARRIERS[module])
    carrier.__init__ = crashes.preceded_by(_suspect, carrier.__init__)


def _confirm_if_fatal(error: BaseException) -> None:
    trace = error.__traceback__
    if trace and trace.tb_frame.f_code.co_qualname == "BaseProcess._bootstrap":
        for session in sessions:
            session.confirm(error, "a worker")


def _follow_worker() -> None:
    """A process that fails prints its traceback and exits, and calls no hook."""
    sys.modules["multiprocessing.util"].Finalize(None, _finish_target, exitpriority=0)
    if not hasattr(traceback.print_exc, "__wrapped__"):  # A worker's worker inherits all this.
        traceback.print_exc = crashes.preceded_by(_confirm_if_fatal, traceback.print_exc)
        for module in _CARRIERS:
            AfterImport(module, functools.partial(_intercept, module)).start()


def _open_spools(marks_fork: bool = False) -> list[tuple[str, dict[str, bool]]]:
    """The folder of each session that has one, and the options that its workers share."""
    watches = []
    for session in sessions:
        options = {name: getattr(session, name) for name in _SHARED_OPTIONS}
        try:
            watches.append((str(session.spool.open()), options))
            if marks_fork:
                session.spool.mark_fork()
        except OSError as error:
            session.gaps[f"workers, for want of a temporary folder ({error.strerror})"] = None
    return watches


def _is_forked_by(package: str) -> bool:
    """This is for a hook of os.fork to call."""
    caller = sys._getframe(1).f_back
    return caller is not None and str(caller.f_globals.get("__name__")).split(".")[0] == package


def _before_fork() -> None:
    """A child of subprocess runs only its preexec_fn, and multiprocessing awaits its own."""
    if not _is_forked_by("subprocess"):
        _open_spools(marks_fork=not _is_forked_by("multiprocessing"))


def _after_fork_in_parent() -> None:
    for session in sessions:
        session.spool.end_fork(is_child=False)


def _after_fork_in_child() -> None:
    if not sessions or _is_forked_by("subprocess"):
        return
    for session in sessions:
        session.spool.end_fork(is_child=True)
        session.restart_in_worker(f"process {os.getpid()}")
    endings.expect(_post_all)
    execs.expect(_posting_before_exec)


@functools.cache
def follow_forks() -> None:
    """These hooks stay, and do nothing while no session is open."""
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )


def _name_worker(_: object) -> None:
    for session in sessions:
        session.process = sys.modules["multiprocessing"].current_process().name
    if sessions:
        _follow_worker()


@functools.cache
def follow_multiprocessing() -> None:
    sys.modules["multiprocessing.util"].register_after_fork(_name_worker, _name_worker)


def _poll(original: Function, popen: Any, *args: Any, **kwargs: Any) -> int | None:
    was_running = popen.returncode is None
    status: int | None = original(popen, *args, **kwargs)
    if was_running and status and status < 0 and -status not in endings.SIGNALS:
        note_gap(f"the last of a worker that was killed by signal {-status}")
    return status


def follow_deaths(module: str) -> None:
    """The Popen of this module learns how a worker ended. One that is ended as a pool does it has
    posted first, but nothing is posted after SIGKILL or a crash."""
    _hooks.wrap(sys.modules[module].Popen, "poll", _poll)


def briefing() -> str:
    """What a new interpreter needs in order to join the open sessions, in ASCII."""
    return json.dumps([_open_spools(), sorted(sites.own_packages), sites.FIRST_FOLDER])


def resume(text: str, name: str, runs_tests: bool = False) -> list[Session]:
    """Joins the sessions of a `briefing`, as the worker with this name."""
    watches, own_packages, sites.FIRST_FOLDER = json.loads(text)
    for package in own_packages:
        sites.own(package)
    joined = []
    for folder, options in watches:
        session = Session(**options, spans_program=not runs_tests)
        session.spool, session.process = Spool(Path(folder)), name
        session.passes_errors_on = not runs_tests
        session.start()
        joined.append(session)
    loading.start()
    endings.expect(_post_all)
    return joined


def _begin_spawned(text: str, name: str, start: sites.Position) -> None:
    with guarded:
        sites.continue_from(start)
        resume(text, name)
        _follow_worker()


class _Resumption:
    """A spawned worker unpickles this before it runs any of the program."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return _begin_spawned, (briefing(), self.name, sites.find().position)


def _prepare_spawn(original: Function, *args: Any, **kwargs: Any) -> dict[str, Any]:
    data: dict[str, Any] = original(*args, **kwargs)
    return data | {"stridewise": _Resumption(data["name"])} if sessions else data


def follow_spawns() -> None:
    """This needs multiprocessing.spawn, whose preparation data a new worker unpickles."""
    _hooks.wrap(sys.modules["multiprocessing.spawn"], "get_preparation_data", _prepare_spawn)


def stop_following() -> None:
    _hooks.undo()
