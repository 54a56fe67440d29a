"""Seeing torch.Tensor(...) and torch.FloatTensor(...) with its kin, which reach no mode.

A stand-in is not the type that it stands for, and `is` and pickle can tell. So stand-ins are used
only under a watch of the whole program, which never gets hold of the types themselves.
"""

import sys
from typing import Any

import torch

from stridewise._diagnosis import sites, trampoline
from stridewise._doctor.activation import sessions
from stridewise._doctor.guard import guarded, hide_our_frames
from stridewise._frameworks.pytorch import aliases, calls, modes, operations, shadows
from stridewise._frameworks.pytorch.patches import Function, Patch

_TYPES = ["Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool"]


def _is_recording() -> bool:
    return bool(sessions) and not (torch.compiler.is_compiling() or torch._C._get_tracing_state())


class _StandIn(type):
    """The class of a stand-in for a type such as FloatTensor, which allows no subclass.

    A stand-in has the type's full name, which is all that Tensor.type() looks at.
    """

    original: Any

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        call = None
        with guarded, torch._C.DisableTorchFunction():
            if _is_recording():
                operation = operations.classify(cls.__qualname__)
                call = calls.Call(cls.original, operation, sites.find(), args, kwargs)
        caller = trampoline.for_caller_of(sys._getframe())
        try:
            return modes.run(call, caller) if call else caller(cls.original, args, kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.original)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__torch_"):  # PyTorch would take the stand-in for a tensor.
            raise AttributeError(name)
        return getattr(cls.original, name)

    @property
    def __name__(cls) -> str:  # type: ignore[override]
        return cls.__qualname__

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.original

    def __hash__(cls) -> int:
        return hash(cls.original)

    def __repr__(cls) -> str:
        return repr(cls.original)


# PyTorch's messages name the class of a type that is misused, and its compiler knows it by name.
_StandIn.__module__, _StandIn.__qualname__ = "torch", "tensortype"
_StandIn.__name__ = "torch.tensortype"  # type: ignore[method-assign, assignment]


class _TypePatch(Patch):
    patched: Any

    def __init__(self, name: str) -> None:
        self.owner, self.name, self.original = torch, name, getattr(torch, name)
        members = {"original": self.original, "__module__": "torch", "__qualname__": name}
        # With the __new__ of object, an older compiler would take it for a class of the program's.
        members["__new__"] = self.original.__new__
        self.patched = _StandIn(f"torch.{name}", (), members)


def _set_default_type(original: Function, chosen: Any) -> Any:
    real = chosen.original if isinstance(chosen, _StandIn) else chosen
    return trampoline.for_caller_of(sys._getframe(1))(original, (real,), {})


def _initialize(self: Any, /, *args: Any, **kwargs: Any) -> None:
    """Tensor has no __init__ of its own, so a subclass may count on that of a later base."""
    if type(self) is torch.Tensor:
        if _is_recording():
            with guarded, torch._C.DisableTorchFunction(), sites.recording_at(sites.find()):
                shadows.record(self, "Tensor(...)")
                aliases.note_made(self)
    elif (
        type(self).__init__ is not _initialize
        or super(torch.Tensor, type(self)).__init__ is not object.__init__
    ):
        super(torch.Tensor, self).__init__(*args, **kwargs)


class _InitializerPatch(Patch):
    """This is its own owner, since taking the patch away must leave no attribute behind."""

    patched: Any

    def __init__(self) -> None:
        self.owner, self.name, self.original, self.patched = self, "method", None, _initialize

    @property
    def method(self) -> Any:
        return vars(torch.Tensor).get("__init__")

    @method.setter
    def method(self, value: Any) -> None:
        if value:
            type.__setattr__(torch.Tensor, "__init__", value)
        elif self.method:
            del torch.Tensor.__init__


PATCHES = [_InitializerPatch()]
STAND_INS = [
    *(_TypePatch(f"{name}Tensor") for name in _TYPES),
    Patch(torch._C, "_set_default_tensor_type", _set_default_type),
]
