"""The two modes through which PyTorch shows the recorder its operations.

The function mode sees each call under the user's name for it, and does most of the recording. The
dispatch mode is on only inside those calls, and those nodes of the backward pass, that may hide
copies. Their handlers are in pytorch_calls.c and pytorch_operators.c.
"""

import contextlib
import threading
from collections.abc import Iterator
from types import FrameType, MethodType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from stridewise import _core
from stridewise._diagnosis import sites, trampoline
from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded, hide_our_frames, is_forbidden_copy
from stridewise._frameworks import suspects
from stridewise._frameworks.pytorch import (
    failures,
    following,
    graphs,
    operands,
    operations,
    plans,
    shadows,
)
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.patches import pause


class _ThreadState(threading.local):
    was_on_before_pause = False


_state = _ThreadState()


class _FunctionMode(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Only PyTorch's compiler needs this method, since it cannot trace the extension's."""
        if torch.compiler.is_compiling():
            return function(*args, **kwargs or {})
        try:
            return _core._torch_relay(self, function, types, args, kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise


def _defers(kind: type) -> bool:
    """A variable of Keras's makes the call again, with its tensor."""
    return kind.__module__.startswith("keras.")


def _run_unrecorded(
    name: str,
    frame: FrameType,
    caller: trampoline.Trampoline,
    function: Any,
    args: Any,
    kwargs: Any,
) -> Any:
    if name.endswith("="):  # A tensor that is given as another's data or grad has been put to use.
        with guarded, torch._C.DisableTorchFunction():
            _core._read(shadows.known_among(args[1:]))
    if name not in following.FOLLOWERS:
        return caller(function, args, kwargs)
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
    """Makes a call that no mode sees, and records its result or its failure."""
    return _core._torch_run(plans.named(call.operation.name), call, caller)


def _report_failure(call: Call, error: Exception) -> None:
    with guarded, torch._C.DisableTorchFunction():
        if not is_forbidden_copy(error):
            suspects.report(error, failures.explain(call, error))


def _run_composite(operator: Any, args: Any, kwargs: Any) -> Any:
    with _dispatch_mode_on():
        key = torch._C.DispatchKey.CompositeImplicitAutograd
        return operator._op_dk(key, *args, **kwargs or {})


class _DispatchMode(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes seconds

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            return _core._torch_dispatch(operator, types, args, kwargs)


_function_mode, _dispatch_mode = _FunctionMode(), _DispatchMode()
_function_mode.__dict__["__torch_function__"] = MethodType(_core._torch_function, _function_mode)


def make_traceable() -> None:
    """PyTorch's compiler may be about to meet the function mode."""
    _function_mode.__dict__.pop("__torch_function__", None)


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


_core._lend(
    sessions=sessions,
    compiler_scope=vars(torch.compiler),
    defers=_defers,
    run_unrecorded=_run_unrecorded,
    report_failure=_report_failure,
    run_composite=_run_composite,
    dispatch_mode=_dispatch_mode,
    DisableTorchFunction=torch._C.DisableTorchFunction,
    tracing_state=torch._C._get_tracing_state,
    is_autocast_on=torch._C._is_any_autocast_enabled,
    dispatch_depth=torch._C._len_torch_dispatch_stack,
    push_dispatch_mode=torch._C._push_on_torch_dispatch_stack,
    pop_dispatch_mode=torch._C._pop_torch_dispatch_stack,
    current_node=torch._C._current_autograd_node,
)
