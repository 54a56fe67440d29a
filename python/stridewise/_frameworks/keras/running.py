"""The calls of layers, losses and trainers that each thread has in progress.

On PyTorch, they also decide when that adapter listens: in the user's functions, and not in Keras's.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._diagnosis.findings import Json
from stridewise._doctor.guard import guarded
from stridewise._frameworks import hooks, suspects
from stridewise._frameworks.hooks import Hook
from stridewise._frameworks.keras import tensors


class Call:
    """A call in which Keras does work of its own. Each subclass watches one kind of function."""

    is_users = False
    """Whether the function is the program's own."""
    is_trainer = False
    may_repeat = False
    is_repeat = False
    """Whether an earlier call was like this one, so that nothing under it need be recorded."""
    spelling = ""
    targets: Sequence[Shadow] = ()
    """The same as `inputs`, for the labels and the weights of a loss."""
    inputs: Sequence[Shadow] = ()
    """What a tensor that has no history may have been made from, during the call."""
    inner_results: Sequence[Shadow | None] = ()
    """What the user's function returned, the last time that this call ran it."""

    def __init__(self, frame: FrameType, outer: "Call | None") -> None:
        self.frame, self.outer = frame, outer
        self.was_listening = False
        self._site: sites.Site | None = None

    @classmethod
    def is_wanted(cls, frame: FrameType, outer: "Call | None") -> bool:
        return True

    @property
    def site(self) -> sites.Site:
        """The user's line that led to the call."""
        self._site = self._site or sites.find(self.frame.f_back)._replace(module="")
        return self._site

    def record_here(self, module: str = "") -> None:
        _core._record_at(*self.site._replace(module=module, is_indirect=True))

    def outwards(self) -> Iterator["Call"]:
        call: Call | None = self
        while call:
            yield call
            call = call.outer

    def inherited(self, values: Sequence[Any]) -> list[Shadow | None]:
        """The shadows of arguments, which Keras may have made from those of the call around."""
        shadows = list(map(tensors.known, values))
        if any(shadow is None for shadow in shadows):
            lender = next((each for each in self.outwards() if each.inputs), self)
            lender.record_here()
            shadows = tensors.inherit(values, lender.inputs, lender.spelling)
        return shadows

    def begin(self) -> None:
        """Reads the arguments."""

    def end(self, result: Any) -> None:
        """Records the result."""

    def explain(self, error: Exception) -> Json | None:
        """The finding for an error that no call under this one has explained."""
        return None

    def contradiction(self, failed: "Call") -> Json | None:
        """The finding for an input that is not as declared, which comes before any other."""
        return None


class _ThreadState(threading.local):
    innermost: Call | None = None
    is_unwinding = False
    latest_outputs: Sequence[Shadow] = ()
    """The results of the last layer to return that no other layer called."""


state = _ThreadState()
_users_hooks: dict[int, Hook] = {}


def _set_listening(on: bool) -> bool:
    """Returns whether PyTorch's adapter was listening."""
    modes = tensors.adapter("torch", "pytorch.modes") if tensors.BACKEND == "torch" else None
    return bool(modes and not modes.set_paused(not on))


def _push(kind: type[Call], frame: FrameType) -> Call:
    call = state.innermost = kind(frame, state.innermost)
    call.was_listening = _set_listening(False)
    call.begin()
    return call


def _pop(call: Call) -> None:
    state.innermost = call.outer
    _set_listening(call.was_listening)


def _own_call(frame: FrameType) -> Call | None:
    call = state.innermost
    return call if call and call.frame is frame else None


def _end(frame: FrameType, result: Any) -> None:
    state.is_unwinding = False
    if call := _own_call(frame):
        try:
            _set_listening(False)
            call.end(result)
        finally:
            _pop(call)


def _report(call: Call, error: Exception) -> bool:
    """Returns whether the error could be explained."""
    found = (each.contradiction(call) for each in list(call.outwards())[::-1])
    finding = next(filter(None, found), None) or call.explain(error)
    suspects.report(error, finding)
    return finding is not None


def _fail(kind: type[Call], frame: FrameType, error: BaseException) -> None:
    """An error is explained by the innermost call that can, unless it arose in the user's code."""
    outer = state.innermost
    if outer and outer.is_repeat and outer.frame is not frame and kind.is_wanted(frame, outer):
        explain_as(kind, frame, error)
    elif call := _own_call(frame):
        try:
            _set_listening(False)
            if isinstance(error, Exception) and not state.is_unwinding:
                state.is_unwinding = _report(call, error) or type(call) is UsersCall
        finally:
            _pop(call)


def explain_as(kind: type[Call], frame: FrameType, error: BaseException) -> None:
    """Reads a call only now that it has failed."""
    with guarded:
        _push(kind, frame)
    _fail(kind, frame, error)


def _is_repeating() -> bool:
    return state.innermost is not None and state.innermost.is_repeat


def hook(function: Callable[..., Any], kind: type[Call]) -> Hook:
    """A hook that makes a `kind` of each call of the function."""

    def start(frame: FrameType) -> None:
        state.is_unwinding = False
        if not _is_repeating() and kind.is_wanted(frame, state.innermost):
            call = _push(kind, frame)
            _set_listening(call.is_users and not call.is_repeat)

    unwind = functools.partial(_fail, kind)
    return Hook(function, start, _end, unwind, bool if kind.may_repeat else _is_repeating)


def follow(function: Any, kind: type[Call]) -> None:
    """Hooks a function that is first met while the program runs."""
    function = getattr(function, "__func__", function)
    function = inspect.unwrap(function) if inspect.isfunction(function) else None
    if inspect.isfunction(function) and id(function.__code__) not in _users_hooks:
        new = _users_hooks[id(function.__code__)] = hook(function, kind)
        hooks.set_applied([new], True)


def forget_all() -> None:
    hooks.set_applied(_users_hooks.values(), False)
    _users_hooks.clear()
    state.latest_outputs = ()


def is_kerass(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("keras.")


def is_in_keras(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("keras.")


def arguments_of(frame: FrameType) -> list[Any]:
    """The values of the frame's parameters, in order."""
    code, given = frame.f_code, frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
    return [given.get(name) for name in code.co_varnames[:count]]


class UsersCall(Call):
    """A layer's `call` or a loss that the program wrote. The backend's adapter sees what it does,
    once its arguments have their histories."""

    is_users = True

    def begin(self) -> None:
        self.inherited(tensors.leaves(arguments_of(self.frame)))

    def end(self, result: Any) -> None:
        if self.outer:
            self.outer.inner_results = list(map(tensors.known, tensors.leaves(result)))
