"""Running code under torch.compile eagerly so that it is watched, or else compiled and unwatched.

What torch.compile returns is left as it is, with its class and its names, such as `_orig_mod`. On
each call, that gives Python a callback that compiles frames, and the choice is made there. So it
holds for what was compiled before the watch began, and ends with the watch. This module is the
recorder for the compiler, which PyTorch imports late.
"""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from stridewise._diagnosis import sites
from stridewise._doctor import activation
from stridewise._doctor.guard import guarded
from stridewise._frameworks.patches import Function, Patch
from stridewise._frameworks.pytorch import modes, older, patches, shadows

_frames: Any = sys.modules["torch._dynamo.eval_frame"]
# The first of these that a release has is given the callback. They are of 2.6, 2.5 and 2.4.
_TAKERS_OF_CALLBACKS = "_callback_from_stance", "_maybe_set_eval_frame", "set_eval_frame"
# torch.cond and its kin compile even in an eager program, to find what their functions capture.
# flex_attention is one of them, and uncompiled it would make the whole matrix of scores.
_NEED_THE_COMPILER = "torch._higher_order_ops", "torch.nn.attention.flex_attention"


@contextlib.contextmanager
def _suspended() -> Iterator[None]:
    """Takes away the modes and the patches, which PyTorch's compiler must not see."""
    shadows.read_all()
    were_applied = patches.set_applied(patches.IN_TORCH, False)
    try:
        with modes.modes_off():
            yield
    finally:
        patches.set_applied(patches.IN_TORCH, were_applied and bool(activation.sessions))


def _needs_compiler(call: Mapping[str, Any]) -> bool:
    function = inspect.unwrap(call["fn"])
    while isinstance(function, functools.partial):
        function = function.func
    return (
        getattr(call["self"], "export", False)
        or isinstance(function, torch._ops.HigherOrderOperator)
        or str(getattr(function, "__module__", "")).startswith(_NEED_THE_COMPILER)
    )


def _run_compiled(call: Mapping[str, Any]) -> None:
    activation.note_unwatched("compiled code")
    suspension = contextlib.ExitStack()
    suspension.enter_context(_suspended())
    call["cleanups"].append(suspension.close)


def _run_eagerly(call: Mapping[str, Any]) -> None:
    activation.note_eager()
    if call.get("fullgraph_count_enabled"):  # It is an error if fullgraph=True compiles no frame.
        _frames.set_fullgraph_compiled_frame_count(-1)  # A count can be set only while it is off.
        _frames.set_fullgraph_compiled_frame_count(1)


def _choose(original: Function, callback: Any) -> Any:
    """The caller's variables describe the call. The wrapper of `disable` has no cleanups."""
    stance = getattr(getattr(_frames, "_stance", None), "stance", None)
    if not callback or stance == "force_eager":
        return original(callback)
    with guarded:
        caller = next(frame for frame in sites.outwards() if not sites.is_ours(frame))
        call = caller.f_locals if caller.f_code.co_name in older.COMPILE_WRAPPERS else {}
        if "cleanups" in call and callback is call["callback"]:
            if activation.keeps_compiled() or _needs_compiler(call):
                _run_compiled(call)
            else:
                _run_eagerly(call)
                callback = None
    return original(callback)


def _start_compiling(original: Function, *args: Any, **kwargs: Any) -> Any:
    """The compiler has started without `_choose` taking the modes away, as for `aot_compile`."""
    modes.make_traceable()
    return original(*args, **kwargs)


# These patches act even while another adapter has paused the recorder.
_TAKER = next(name for name in _TAKERS_OF_CALLBACKS if hasattr(_frames, name))
_PATCHES = [
    Patch(_frames, _TAKER, _choose),
    Patch(torch._guards.CompileContext, "__init__", _start_compiling),
]
patches.IN_TORCH.extend(_PATCHES)


def start() -> None:
    patches.set_applied(_PATCHES, True)


def conclude() -> None:
    """The recorder of PyTorch itself reports the tensors."""


def stop() -> None:
    patches.set_applied(_PATCHES, False)
