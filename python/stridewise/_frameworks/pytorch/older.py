"""What older releases of PyTorch lack, and what is done instead. Each tests for its feature."""

import contextlib
import ctypes
import math
import re
import sys
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._doctor.guard import guarded
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.patches import Function, Patch

Node = Any

COMPILE_WRAPPERS = "compile_wrapper", "_fn"
"""The name of the function that torch.compile returns: today's, and that of older releases."""


def storage_use_count(storage: Any) -> int:
    """How many tensors and Python objects refer to a storage.

    Older releases, such as 2.6, have a function for this only in their builds for CUDA. The count
    is the first member of c10::intrusive_ptr_target, after the pointer to its virtual functions.
    """
    if hasattr(torch._C, "_storage_Use_Count"):
        return int(torch._C._storage_Use_Count(storage._cdata))
    return ctypes.c_uint32.from_address(storage._cdata + ctypes.sizeof(ctypes.c_void_p)).value


@contextlib.contextmanager
def compiler_off() -> Iterator[None]:
    """Has compiled functions run as they are written, and be compiled as usual afterwards.

    Before 2.6 there are no stances, so the compiler is kept from setting its hook on frames.
    """
    if not (frames := sys.modules.get("torch._dynamo.eval_frame")):
        yield
    elif hasattr(torch.compiler, "set_stance"):
        with torch.compiler.set_stance("force_eager"):
            yield
    else:
        name = "_maybe_set_eval_frame"
        name = name if hasattr(frames, name) else "set_eval_frame"
        set_callback = getattr(frames, name)
        setattr(frames, name, lambda callback: set_callback(None))
        try:
            yield
        finally:
            setattr(frames, name, set_callback)


# Older releases, such as 2.8, do not show a tensor that autograd has saved. They can only unpack
# it, which would run the program's hooks, and which fails once the tensor has been overwritten.
# So each call that ran under no hooks leaves a note on its last node. Only the nodes of such calls
# are unpacked, and an overwritten tensor is looked for among the call's own.
MUST_UNPACK = not hasattr(torch._C._autograd.SavedTensor, "unpack_hook")
_NOTE = "stridewise.saved"


class Note(NamedTuple):
    operand_number: int
    """The nodes behind this one are of the same call, if their sequence numbers are above this."""
    tensors: list[tuple[weakref.ref[shadows.Family], shadows.Layout]]
    """The operands and the results."""

    def suspects(self, error: Exception) -> list[_core.Tensor]:
        """The shadows of those that may be the overwritten one, with the likeliest first.

        The error gives the shape, which may be that of a view that the call made for itself.
        """
        if not (match := re.search(r"Tensor \[([\d, ]*)\]\]", str(error))):
            return []
        shape = tuple(map(int, re.findall(r"\d+", match[1])))
        living = [(each(), layout) for each, layout in self.tensors]
        known = [family.views.get(layout, family.first) for family, layout in living if family]
        return sorted(known, key=lambda x: (x.numel() != math.prod(shape), x.shape != shape))


class _State:
    has_single_hooks = False
    """Whether the program has put hooks on a single saved tensor, which could be any."""


def _are_hooks_on() -> bool:
    """Hooks that are on cannot be disabled. PyTorch's own manager for that is not used, since it
    turns a KeyboardInterrupt into another error."""
    autograd = torch._C._autograd
    if autograd._saved_tensors_hooks_get_disabled_error_message() is not None:
        return False
    try:
        autograd._saved_tensors_hooks_disable("")
    except RuntimeError:
        return True
    finally:
        autograd._saved_tensors_hooks_enable()
    return False


def leave_note(node: Node, tensors: Iterable[Any], operand_nodes: Sequence[Node]) -> None:
    """`node` is the last one of a call that has just run, on and to `tensors`."""
    if not _are_hooks_on():
        number = max((each._sequence_nr() for each in operand_nodes), default=-1)
        places = ((shadows.family_of(x), shadows.locate(x)) for x in tensors)
        found = [(weakref.ref(family), place[1]) for family, place in places if family and place]
        node.metadata[_NOTE] = Note(number, found)


def notes_of(graph: Iterable[Node]) -> dict[Node, Note]:
    """The nodes that are safe to unpack, each with the note of the call that made it."""
    if not MUST_UNPACK or _State.has_single_hooks:
        return {}
    notes = {node: each for node in graph if (each := node.metadata.get(_NOTE))}
    pending = list(notes.items())
    while pending:
        node, each = pending.pop()
        for behind, _ in node.next_functions:
            if behind and behind not in notes and behind._sequence_nr() > each.operand_number:
                notes[behind] = each
                pending.append((behind, each))
    return notes


def _save_for_backward(original: Function, context: Any, /, *tensors: Any) -> None:
    original(context, *tensors)
    if isinstance(context, torch._C._FunctionBase):
        with guarded, torch._C.DisableTorchFunction():
            leave_note(context, tensors, [context])


def _register_hooks(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    _State.has_single_hooks = True
    return original(*args, **kwargs)


PATCHES: list[Patch] = []
if MUST_UNPACK:
    PATCHES += [
        Patch(torch.autograd.function.FunctionCtx, "save_for_backward", _save_for_backward),
        Patch(torch._C._autograd.SavedTensor, "register_hooks", _register_hooks),
    ]
