"""Starting and stopping the recorder, and the patches for what no mode can see."""

import sys
import threading
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import sites, trampoline
from stridewise._doctor import activation
from stridewise._doctor.guard import guarded
from stridewise._frameworks.pytorch import (
    aliases,
    calls,
    compiled,
    constructors,
    following,
    growth,
    holdings,
    loaders,
    modes,
    older,
    operations,
    passes,
    patches,
    retained,
    returned_copies,
    shadows,
    signatures,
)
from stridewise._frameworks.pytorch.patches import Function, Patch

_FUSED_LAYERS = "torch.nn.modules.transformer", "torch.nn.modules.activation"


def _borrow(original: Function, *args: Any, **kwargs: Any) -> Any:
    call = None
    with guarded:
        call = calls.Call(
            original, operations.classify(original.__name__), sites.find(), args, kwargs
        )
    caller = trampoline.for_caller_of(sys._getframe(1))
    return modes.run(call, caller) if call else caller(original, args, kwargs)


def _save(original: Function, *args: Any, **kwargs: Any) -> Any:
    with guarded, torch._C.DisableTorchFunction():
        _core._record_at(*sites.find())
        retained.record_save(args[0] if args else kwargs.get("obj"))
    return original(*args, **kwargs)


def _has_torch_function(original: Function, *args: Any) -> Any:
    """Hides the mode from the layers that would leave their fused path, and change results."""
    if sys._getframe(2).f_globals.get("__name__") not in _FUSED_LAYERS:
        return original(*args)
    with modes.function_mode(False):
        return original(*args)


def _run_thread(original: Function, thread: Any) -> None:
    with modes.function_mode(True):
        original(thread)


_FAST_PATH_PATCH = Patch(torch.overrides, "has_torch_function", _has_torch_function)
torch.jit._builtins._register_builtin(_FAST_PATH_PATCH.patched, "aten::has_torch_function")

patches.IN_TORCH += [
    _FAST_PATH_PATCH,
    Patch(torch, "from_numpy", _borrow),
    Patch(torch, "frombuffer", _borrow),
    Patch(torch, "save", _save),
    *compiled.PATCHES,
    *loaders.PATCHES,
    *following.PATCHES,
    *constructors.PATCHES,
    *signatures.PATCHES,
    *older.PATCHES,
    *passes.PATCHES,
]
_PYTHON_PATCHES = [Patch(threading.Thread, "_bootstrap_inner", _run_thread)]


def start() -> None:
    holdings.start()
    patches.set_applied([*patches.IN_TORCH, *_PYTHON_PATCHES], True)
    if any(session.spans_program for session in activation.sessions):
        patches.set_applied(constructors.STAND_INS, True)
    modes.set_function_mode(True)


def conclude() -> None:
    with torch._C.DisableTorchFunction():
        retained.record_end()
        returned_copies.record_end()
        growth.record_end()


def stop() -> None:
    holdings.stop()
    modes.set_function_mode(False)
    patches.set_applied([*patches.IN_TORCH, *_PYTHON_PATCHES, *constructors.STAND_INS], False)
    aliases.forget_all()
    growth.forget_all()
    loaders.forget_all()
    shadows.forget_all()
    returned_copies.forget_all()
