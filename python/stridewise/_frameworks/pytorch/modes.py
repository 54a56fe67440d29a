"""The two modes through which PyTorch shows the recorder its operations.

The function mode sees each call under the user's name for it, and does most of the recording. The
dispatch mode is on only inside calls that may hide copies, and during the backward pass, which the
function mode does not see.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from stridewise import _core
from stridewise._diagnosis import sites, trampoline
from stridewise._diagnosis.crashes import FailedCall
from stridewise._doctor import crashes
from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded, hide_our_frames, is_forbidden_copy
from stridewise._frameworks import suspects
from stridewise._frameworks.events import Event
from stridewise._frameworks.pytorch import (
    copies,
    failures,
    following,
    graphs,
    inner_copies,
    nodes,
    operands,
    operations,
    shadows,
    unwatched,
)
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.operations import Role
from stridewise._frameworks.pytorch.patches import pause


class _ThreadState(threading.local):
    origin: tuple[sites.Site, str] | None = None
    """The site and spelling of the call that is running; None in the autograd engine itself."""
    in_call = False
    was_on_before_pause = False


_state = _ThreadState()


def _may_hide_copies(call: Call) -> bool:
    if call.operation.role not in (Role.OTHER, Role.LOSS) or not call.sees_everything():
        return False
    return (
        call.operation.name in operations.COPY_UNPROVOKED
        or not all(shadow.is_contiguous() for shadow in call.inputs)
        or torch._C._is_any_autocast_enabled()
    )


class _FunctionMode(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return function(*args, **kwargs)
        if types and any(each.__module__.startswith("keras.") for each in types):
            return NotImplemented  # Its variable makes the call again, with its tensor.
        try:
            call = _begin(function, args, kwargs)
            caller = trampoline.for_caller_of(sys._getframe())
            if isinstance(call, Call):
                return run(call, caller)
            if call is None:
                return caller(function, args, kwargs)
            return _run_unrecorded(call, caller, function, args, kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise


def _begin(function: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | str | None:
    """For a call that is not recorded, it returns its name if it is followed, and else None."""
    with guarded:
        name = followed = getattr(function, "__name__", "")
        if name == "__get__":
            name = getattr(getattr(function, "__self__", None), "__name__", "")
            followed = name if name == "data" else ""
        elif name == "__set__":  # a tensor given as another's data or grad has been put to use
            followed = getattr(getattr(function, "__self__", None), "__name__", "") + "="
            with torch._C.DisableTorchFunction():
                _core._read(shadows.known_among(args[1:]))
        operation = operations.classify(name)
        if not sessions or torch._C._get_tracing_state():
            return None
        if operation.role is Role.IGNORED:
            return followed if followed in following.FOLLOWERS else None
        with torch._C.DisableTorchFunction():
            return Call(function, operation, sites.find(sys._getframe(2)), args, kwargs)
    return None


def _run_unrecorded(
    name: str, caller: trampoline.Trampoline, function: Any, args: Any, kwargs: dict[str, Any]
) -> Any:
    frame = sys._getframe(2)
    try:
        result = caller(function, args, kwargs)
    except Exception as error:
        with guarded, torch._C.DisableTorchFunction():
            operation = operations.classify("requires_grad_" if name == "requires_grad=" else name)
            call = Call(function, operation, sites.find(frame), args, kwargs)
            finding = graphs.explain(call, error)
            if not finding and operation.name == "requires_grad_":
                finding = operands.explain(call, error)
            suspects.report(error, finding)
        raise
    if args and (follow := following.FOLLOWERS[name]):
        with guarded, torch._C.DisableTorchFunction():
            follow(frame, args, result)
    return result


def run(call: Call, caller: trampoline.Trampoline) -> Any:
    """Makes the call for the program, and records its result or its failure."""
    outer = _state.origin, _state.in_call
    hides_copies = _may_hide_copies(call)
    _state.origin = (call.site, call.operation.spelling) if hides_copies else None
    _state.in_call = True
    try:
        with _dispatch_mode_on() if hides_copies else contextlib.nullcontext():
            operands.check(call)
            result = caller(call.function, call.args, call.kwargs)
    except Exception as error:
        _report_failure(call, error)
        raise
    finally:
        _state.origin, _state.in_call = outer
    with guarded, torch._C.DisableTorchFunction():
        following.record(call, result)
        failures.note_split(call)
        if len(call.inputs) < len(call.tensors):
            unwatched.note_among(call.tensors)
        for session in sessions:
            session.post_if_due()
    return result


def _report_failure(call: Call, error: Exception) -> None:
    with guarded, torch._C.DisableTorchFunction():
        if not is_forbidden_copy(error):
            suspects.report(error, failures.explain(call, error))


def _report_backward_failure(operator: Any, args: Any, kwargs: Any, error: Exception) -> None:
    """An operator of the backward pass fails at the line of the forward call that it serves."""
    with guarded:
        if not _state.in_call and (origin := _backward_origin()):
            site, spelling = origin
            call = Call(operator, operations.classify(operator.__name__), site, args, kwargs)
            failed = FailedCall(spelling.removesuffix("()"), site, call.inputs)
            crashes.note_failed_call(error, failed)
            suspects.report(error, operands.explain(call, error))


def _backward_origin() -> tuple[sites.Site, str] | None:
    """A call's last node carries its site, and runs just before its other nodes."""
    node = torch._C._current_autograd_node()
    if node is not None and (origin := nodes.origin_of(node)):
        _state.origin = origin.source.site, origin.source.backward
    return _state.origin


def _record_backward(spelling: str, args: tuple[Any, ...], result: Any) -> None:
    inputs = shadows.of_each(shadows.tensors_in(args))
    _core._read(inputs)  # even a view: a leaf takes its gradient with detach
    for tensor in shadows.tensors_in((result,)):
        if shadows.locate(tensor):
            like = [each for each in inputs if each.shape == tensor.shape][:1]
            kind = Event.ELEMENTWISE if like else Event.COMPUTE
            shadows.record(tensor, spelling, kind, like or inputs)


def _record_operator(operator: Any, args: tuple[Any, ...], result: Any) -> None:
    origin = _state.origin if _state.in_call else _backward_origin()
    if not origin:
        return
    site, spelling = origin
    _core._record_at(*site._replace(is_indirect=True))
    if not _state.in_call:
        _record_backward(spelling, args, result)
    copies.note_operator(spelling, operator, args, result)


class _DispatchMode(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes seconds

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            if not types and inner_copies.is_composite(operator):
                with _dispatch_mode_on():
                    key = torch._C.DispatchKey.CompositeImplicitAutograd
                    return operator._op_dk(key, *args, **kwargs or {})
            try:
                result = operator(*args, **kwargs or {})
            except Exception as error:
                _report_backward_failure(operator, args, kwargs or {}, error)
                raise
            with guarded:
                _record_operator(operator, args, result)
        return result


_function_mode, _dispatch_mode = _FunctionMode(), _DispatchMode()


@contextlib.contextmanager
def _dispatch_mode_on() -> Iterator[None]:
    """Switches the dispatch mode on, unless it or one of the program's own is on already."""
    if torch._C._len_torch_dispatch_stack():
        yield
        return
    torch._C._push_on_torch_dispatch_stack(_dispatch_mode)
    try:
        yield
    finally:
        torch._C._pop_torch_dispatch_stack(None)


def set_function_mode(on: bool) -> bool:
    """Puts the function mode under the thread's others, or removes it. Returns if it was on."""
    count = torch._C._len_torch_function_stack()
    stack = [torch._C._pop_torch_function_stack() for _ in range(count)][::-1]
    others = [mode for mode in stack if mode is not _function_mode]
    # PyTorch requires the mode that sets the default device to be the lowest.
    place = 1 if others and type(others[0]).__name__ == "DeviceContext" else 0
    for mode in [*others[:place], _function_mode, *others[place:]] if on else others:
        torch._C._push_on_torch_function_stack(mode)
    return len(others) < len(stack)


def set_paused(paused: bool) -> bool:
    """Stops or resumes recording on this thread. Returns whether it was paused."""
    was_paused, pause.is_on = pause.is_on, paused
    if paused and not was_paused:
        _state.was_on_before_pause = set_function_mode(False)
    elif was_paused and not paused:
        set_function_mode(_state.was_on_before_pause)
    return was_paused


@contextlib.contextmanager
def function_mode(on: bool) -> Iterator[None]:
    was_on = set_function_mode(on)
    try:
        yield
    finally:
        set_function_mode(was_on)


@contextlib.contextmanager
def backward_pass(site: sites.Site) -> Iterator[None]:
    outer = _state.origin, _state.in_call
    _state.origin, _state.in_call = (site, "backward()"), False
    try:
        with function_mode(True), _dispatch_mode_on():
            yield
    finally:
        _state.origin, _state.in_call = outer


@contextlib.contextmanager
def modes_off() -> Iterator[None]:
    count = torch._C._len_torch_dispatch_stack()
    is_ours = count == 1 and torch._C._get_dispatch_stack_at(0) is _dispatch_mode
    if is_ours:
        torch._C._pop_torch_dispatch_stack(None)
    try:
        with function_mode(False):
            yield
    finally:
        if is_ours:
            torch._C._push_on_torch_dispatch_stack(_dispatch_mode)
