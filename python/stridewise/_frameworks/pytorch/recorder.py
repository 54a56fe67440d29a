"""Starting and stopping the recorder, and the patches for what no mode can see."""

import contextlib
import functools
import multiprocessing.spawn
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import sites, trampoline
from stridewise._doctor import workers
from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded
from stridewise._frameworks.pytorch import (
    calls,
    modes,
    operations,
    retained,
    returned_copies,
    shadows,
)

Function = Callable[..., Any]

_FUSED_LAYERS = "torch.nn.modules.transformer", "torch.nn.modules.activation"


def _from_numpy(original: Function, *args: Any, **kwargs: Any) -> Any:
    call = None
    with guarded:
        call = calls.Call(original, operations.classify("from_numpy"), sites.find(), args, kwargs)
    caller = trampoline.for_caller_of(sys._getframe(1))
    return modes.run(call, caller) if call else caller(original, args, kwargs)


def _save(original: Function, *args: Any, **kwargs: Any) -> Any:
    with guarded, torch._C.DisableTorchFunction():
        _core._record_at(*sites.find())
        retained.record_save(args[0] if args else kwargs.get("obj"))
    return original(*args, **kwargs)


def _run_backward(original: Function, *args: Any, **kwargs: Any) -> Any:
    with modes.backward_pass(sites.find()):
        return original(*args, **kwargs)


def _has_torch_function(original: Function, *args: Any) -> Any:
    """Hides the mode from the layers that would leave their fused path, and change results."""
    if sys._getframe(2).f_globals.get("__name__") not in _FUSED_LAYERS:
        return original(*args)
    with modes.function_mode(False):
        return original(*args)


@contextlib.contextmanager
def _suspended() -> Iterator[None]:
    """Takes away the modes and the patches, which PyTorch's compiler must not see."""
    shadows.read_all()
    were_applied = _set_patches(_TORCH_PATCHES, False)
    try:
        with modes.modes_off():
            yield
    finally:
        _set_patches(_TORCH_PATCHES, were_applied and bool(sessions))


def _unwatched(compiled: Function) -> Function:
    @functools.wraps(compiled)
    def run(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return compiled(*args, **kwargs)
        with _suspended():
            return compiled(*args, **kwargs)

    return run


def _compile(original: Function, model: Any = None, **kwargs: Any) -> Any:
    if model is None:
        return functools.partial(_compile, original, **kwargs)
    with _suspended():
        compiled = original(model, **kwargs)
    if compiled is model:  # compiling is disabled
        return compiled
    if not isinstance(compiled, torch.nn.Module):
        return _unwatched(compiled)
    compiled.forward = _unwatched(compiled.forward)
    return compiled


def _run_thread(original: Function, thread: Any) -> None:
    report = thread._invoke_excepthook

    def confirm_and_report(failed: threading.Thread) -> None:
        if error := sys.exception():
            for session in sessions:
                with guarded:
                    session.confirm(error)
        report(failed)

    thread._invoke_excepthook = confirm_and_report
    with modes.function_mode(True):
        original(thread)


class _Patch:
    """Replaces an attribute by a function that is given the original as its first argument."""

    def __init__(self, owner: Any, name: str, replacement: Function) -> None:
        self.owner, self.name = owner, name
        original = self.original = getattr(owner, name)

        @functools.wraps(original)
        def patched(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or not sessions:
                return original(*args, **kwargs)
            return replacement(original, *args, **kwargs)

        if isinstance(owner, ModuleType):  # pickle must find it under its own name
            patched.__module__, patched.__qualname__ = owner.__name__, name
        self.patched = patched


def _set_patches(patches: list[_Patch], applied: bool) -> bool:
    """Returns whether they were applied. What someone else has patched since is left alone."""
    were_applied = any(getattr(patch.owner, patch.name) is patch.patched for patch in patches)
    for patch in patches:
        if getattr(patch.owner, patch.name) in (patch.original, patch.patched):
            setattr(patch.owner, patch.name, patch.patched if applied else patch.original)
    return were_applied


_FAST_PATH_PATCH = _Patch(torch.overrides, "has_torch_function", _has_torch_function)
torch.jit._builtins._register_builtin(_FAST_PATH_PATCH.patched, "aten::has_torch_function")

_TORCH_PATCHES = [
    _FAST_PATH_PATCH,
    _Patch(torch, "from_numpy", _from_numpy),
    _Patch(torch, "save", _save),
    _Patch(torch, "compile", _compile),
    _Patch(torch.autograd, "_engine_run_backward", _run_backward),
]
_PYTHON_PATCHES = [
    _Patch(threading.Thread, "_bootstrap_inner", _run_thread),
    _Patch(multiprocessing.spawn, "get_preparation_data", workers.add_to_preparation),
]


def _adopt(module: Any, name: str, tensor: Any) -> None:
    """A tensor that becomes a module's parameter or buffer has been put to use."""
    if not torch.compiler.is_compiling():
        with guarded, torch._C.DisableTorchFunction():
            _core._read(shadows.known_among([tensor]))


_hooks: list[Any] = []


def start() -> None:
    if not _hooks:
        _hooks.append(torch.nn.modules.module.register_module_parameter_registration_hook(_adopt))
        _hooks.append(torch.nn.modules.module.register_module_buffer_registration_hook(_adopt))
    _set_patches(_TORCH_PATCHES + _PYTHON_PATCHES, True)
    modes.set_function_mode(True)


def conclude() -> None:
    with torch._C.DisableTorchFunction():
        retained.record_end()
        returned_copies.record_end()


def stop() -> None:
    while _hooks:
        _hooks.pop().remove()
    modes.set_function_mode(False)
    _set_patches(_TORCH_PATCHES + _PYTHON_PATCHES, False)
    shadows.forget_all()
    returned_copies.forget_all()
