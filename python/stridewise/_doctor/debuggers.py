"""Making pdb, and the debuggers that are built on it, work with a watch.

While a session is open, a debugger neither shows nor stops in the doctor's frames. Its prompt knows
the name `stridewise`. A post-mortem starts with the finding, and at the user's own line. A script
that pdb runs gets taps, and its end is reported as that of the program.
"""

import builtins
import functools
import sys
from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

from stridewise._diagnosis import findings, rendering, sites, trampoline
from stridewise._doctor import crashes, loading
from stridewise._doctor.guard import guarded, tell
from stridewise._doctor.replacements import Function, Replacements, around

if TYPE_CHECKING:
    from stridewise._doctor.session import Session

Stack = list[tuple[FrameType, int]]

_PACKAGE = "stridewise"
_WAYS_TO_A_MODE = "torch.overrides", "torch._library.simple_registry"
_replacements = Replacements()
# The id and the text of the latest error whose finding the user has been shown.
_shown: list[tuple[int, str]] = []


def _is_support(frame: FrameType) -> bool:
    """Whether it has code that the doctor may run for itself, as well as for the program."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_library = package in sites.FRAMEWORKS or package in sys.stdlib_module_names
    is_generated = frame.f_code.co_filename == "<string>" and package != "__main__"
    return is_generated or (is_library and not sites.is_users(frame))


def _is_ours(frame: FrameType) -> bool:
    """The doctor's __main__ is ours too, and so are PyTorch's frames on the way to its modes."""
    scope = frame.f_globals
    is_ours = sites.is_ours(frame) or scope.get("__package__") == _PACKAGE
    return is_ours or scope.get("__name__") in _WAYS_TO_A_MODE


def _works_for_us(frame: FrameType) -> bool:
    """Whether the doctor has called it, other than through a trampoline for the program. On
    its way to the mode, PyTorch also enters a context manager."""
    modules = (each.f_globals.get("__name__") for each in sites.outwards(frame))
    if next((name for name in modules if name != "contextlib"), None) in _WAYS_TO_A_MODE:
        return True
    for each in sites.outwards(frame):
        if sites.is_ours(each):
            return each.f_code.co_name != trampoline.NAME
        if not _is_support(each):
            break
    return False


def _trace(original: Function, debugger: Any, frame: FrameType, event: str, arg: object) -> Any:
    """A frame that is passed over gets no more events, unless it was running already. A file in
    which the user has set a breakpoint is never passed over for working for us."""
    is_traced = event != "call" or debugger.break_anywhere(frame) or not _works_for_us(frame)
    if is_traced and not _is_ours(frame):
        return original(debugger, frame, event, arg)
    if event == "return" and frame.f_back and not frame.f_back.f_trace:
        frame.f_back.f_trace = debugger.trace_dispatch  # A step has left this frame's callee.
    return None


def _stack(original: Function, debugger: Any, frame: FrameType | None, trace: Any) -> Any:
    """The frames that a debugger lists, and the index of that in which it starts."""
    whole, index = original(debugger, frame, trace)
    stack: Stack = [entry for entry in whole if not _is_ours(entry[0])]
    users = [number for number, entry in enumerate(stack) if sites.is_users(entry[0])]
    if not stack:
        return whole, index
    if frame is None and users:
        return stack, users[-1]
    return stack, max(sum(not _is_ours(entry[0]) for entry in whole[: index + 1]) - 1, 0)


def note_shown(error: BaseException) -> None:
    """A post-mortem of this error will not repeat its finding."""
    _shown[:] = [(id(error), findings.text_of(error))]


def _error_of(subject: BaseException | TracebackType | None) -> BaseException | None:
    """A post-mortem may be given only a traceback, or a part of one."""
    if not isinstance(subject, TracebackType):
        return subject
    errors = crashes.chain(sys.exception()), crashes.chain(getattr(sys, "last_value", None))
    while subject.tb_next:
        subject = subject.tb_next
    frame = subject.tb_frame
    return next((x for chain in errors for x in chain if frame in sites.offsets_in(x)), None)


def _show_finding(session: "Session", error: BaseException | None) -> None:
    if error is None or (id(error), findings.text_of(error)) in _shown:
        return
    if finding := session.diagnose(error):
        form = rendering.form_for(sys.stderr)
        tell("\n" + rendering.render_listed([finding], form, session.ignored))
    note_shown(error)


def _interact(
    sessions: Sequence["Session"], original: Function, debugger: Any, frame: Any, subject: Any
) -> Any:
    with guarded:
        if frame is None and sessions:
            _show_finding(sessions[-1], _error_of(subject))
    names = Replacements()
    if not hasattr(builtins, _PACKAGE):
        names.set(builtins, _PACKAGE, sys.modules[_PACKAGE])
    try:
        return original(debugger, frame, subject)
    finally:
        names.undo()


class _Runs:
    """`python -m pdb` catches whatever ends its program, and then starts that again."""

    def __init__(self, sessions: Sequence["Session"]) -> None:
        self.sessions = sessions
        self.has_ended = False

    def __call__(self, original: Function, debugger: Any, target: object) -> None:
        try:
            original(debugger, target)
        except sys.modules["pdb"].Restart:
            raise
        except BaseException as error:
            self._end(error)
            raise
        is_cut_short = debugger._user_requested_quit and not self.has_ended
        self._end(KeyboardInterrupt() if is_cut_short else None)

    def _end(self, error: BaseException | None) -> None:
        self.has_ended = True
        for session in self.sessions:
            with guarded:
                if error is not None and not crashes.is_success(error):
                    session.confirm(error, "the program")


def _code_of_script(original: Function, target: Any) -> Any:
    """pdb's own code for a script is a statement that compiles it plain."""
    return loading.script(str(target.filename)) if loading.is_on else original(target)


def start(sessions: Sequence["Session"]) -> None:
    """This needs pdb. A program may have a module of its own with that name."""
    pdb: Any = sys.modules["pdb"]
    if not hasattr(pdb, "_ScriptTarget"):
        return
    _replacements.wrap(pdb.bdb.Bdb, "trace_dispatch", _trace)
    _replacements.wrap(pdb.bdb.Bdb, "get_stack", _stack)
    _replacements.wrap(pdb.Pdb, "interaction", functools.partial(_interact, sessions))
    _replacements.wrap(pdb.Pdb, "_run", _Runs(sessions))
    script = pdb._ScriptTarget
    _replacements.set(script, "code", property(around(script.code.fget, _code_of_script)))


def stop() -> None:
    _replacements.undo()
    _shown.clear()


def post_mortem(error: BaseException) -> None:
    """Opens pdb on the first streams of the process, for an error that has been reported. It
    returns when the user leaves or the input ends."""
    import pdb

    # A program that did not compile has no frame.
    if error.__traceback__ is None or crashes.is_quit(error):
        return
    note_shown(error)
    streams = Replacements()
    for name in "stdin", "stdout":
        streams.set(sys, name, getattr(sys, f"__{name}__"))
    try:
        # From Python 3.13 pdb takes the error itself, and can then follow its causes.
        subject: Any = error if sys.version_info >= (3, 13) else error.__traceback__
        pdb.post_mortem(subject)
    except (SystemExit, pdb.Restart):  # The user has typed exit() or run.
        pass
    except Exception as failure:  # A stream is closed.
        tell(f"stridewise: the debugger could not go on: {failure}\n")
    finally:
        streams.undo()
