"""Telling the watches what PyTorch's storages hold, and of those that no call has shown them.

A tensor becomes a parameter, a gradient or an optimiser's state some time after it is made, so it
is marked where that shows. The engine works out activations, and the kinds of copies, by itself.
"""

import functools
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._doctor.guard import guarded
from stridewise._frameworks.events import Memory
from stridewise._frameworks.pytorch import equivalents, nodes, operations, saved, shadows
from stridewise._frameworks.pytorch.nodes import Node

# While tensors hold less, searching a graph would cost much of a step and find little.
_LEAST_BYTES_TO_SEARCH = 2 * 2**20
_SAVE_OPERANDS = {"conv1d", "conv2d", "conv3d", "add", "sub", *operations.TAKE_ANY_STRIDES}

_hooks: list[Any] = []
_optimizers_met: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _mark(tensors: Iterable[Any], kind: Memory) -> None:
    families = map(shadows.family_of, tensors)
    _core._holds([family.first for family in families if family], kind)


def _note_member(tensor: Any, kind: Memory) -> None:
    """A tensor that becomes a module's parameter or buffer has also been put to use."""
    if not torch.compiler.is_compiling():
        with guarded, torch._C.DisableTorchFunction():
            _core._read(shadows.known_among([tensor]))
            _mark([tensor], kind)


def _note_parameter(module: Any, name: str, tensor: Any) -> None:
    _note_member(tensor, Memory.PARAMETERS)


def _note_buffer(module: Any, name: str, tensor: Any) -> None:
    _note_member(tensor, Memory.BUFFERS)


def _holdings_of(optimizer: Any) -> Iterator[tuple[list[Any], Memory]]:
    parameters = [each for group in optimizer.param_groups for each in group["params"]]
    yield parameters, Memory.PARAMETERS
    yield [each.grad for each in parameters if each.is_leaf], Memory.GRADIENTS
    states = [state for state in optimizer.state.values() if isinstance(state, dict)]
    values = [value for state in states for value in state.values()]
    yield shadows.tensors_in(values), Memory.OPTIMIZER_STATE


def _before_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    """Whatever an optimiser has at its first step that no call was seen to make is older than the
    watch, and has been alive all along."""
    if torch.compiler.is_compiling() or id(optimizer) in _optimizers_met:
        return
    with guarded, torch._C.DisableTorchFunction():
        _optimizers_met[id(optimizer)] = optimizer
        _core._record_at(*sites.find())
        for tensors, kind in _holdings_of(optimizer):
            for tensor in tensors:
                is_older = kind is not Memory.GRADIENTS and not shadows.is_known(tensor)
                if is_older and (shadow := shadows.of(tensor)) is not None:
                    _core._backdate(shadow)
            _mark(tensors, kind)


def _after_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    if not torch.compiler.is_compiling():
        with guarded, torch._C.DisableTorchFunction():
            for tensors, kind in _holdings_of(optimizer):
                _mark(tensors, kind)


def _is_activation(tensor: Any) -> bool:
    family = shadows.family_of(tensor)
    return family is not None and _core._memory_kind(family.first) == Memory.ACTIVATIONS


def note_root_gradients(gradients: Iterable[Any]) -> None:
    """What a backward pass computes takes its kind from these, whose making is not seen."""
    unknown = [x for x in gradients if x is not None and not shadows.is_known(x)]
    _core._holds([shadows.record(x, "backward()") for x in unknown], Memory.ACTIVATIONS)


def note_leaves(graph: Iterable[Node]) -> None:
    """Marks the leaves of a graph and their gradients. An activation may be made a leaf, as
    checkpointing does, and stays an activation. A leaf may have copied or summed its gradient
    unseen, so that is put down to the call that the recorder is at."""
    leaves = [node.variable for node in graph if type(node) is nodes.LEAF]
    parameters = [x for x in leaves if isinstance(x, torch.nn.Parameter) or not _is_activation(x)]
    _mark(parameters, Memory.PARAMETERS)
    gradients = [x.grad for x in parameters]
    families = map(shadows.family_of, gradients)
    pairs = zip(gradients, families, strict=True)
    found = [family.first if family else shadows.record(x, "backward()") for x, family in pairs]
    _core._holds(found, Memory.GRADIENTS)


@functools.lru_cache(maxsize=1024)
def _may_hide_tensors(kind: Any) -> bool:
    """Batch norm has many slots, and adds to its operands only two numbers for each channel."""
    saves = any(name.startswith("_raw_saved_") for name in vars(kind))
    return (saves and "BatchNormBackward" not in kind.__name__) or hasattr(kind, "_forward_cls")


def _is_plain_call(node: Node) -> bool:
    """Whether the node is that of a call which saves only its operands or its result."""
    origin = nodes.origin_of(node)
    return bool(origin and not origin.hiding and origin.source.operation.name in _SAVE_OPERANDS)


def note_graph(users: dict[Node, Node | None]) -> None:
    """Finds what the calls of a graph have saved for the backward pass without returning it, such
    as dropout's mask and the log-probabilities of cross_entropy."""
    if _core._bytes_alive() < _LEAST_BYTES_TO_SEARCH:
        return
    reader = saved.Reader(users)
    for node in [x for x in users if _may_hide_tensors(x.__class__) and not _is_plain_call(x)]:
        for _, tensors in reader.of(node):
            for tensor in tensors or ():
                if not shadows.family_of(tensor):
                    _note_saved(tensor, nodes.path_from(node, users))


def _note_saved(tensor: Any, path: Iterator[Node]) -> None:
    """The first node on the way to the root that has an origin is the last of the saving call."""
    if origin := next(filter(None, map(nodes.origin_of, path)), None):
        code, offset, module, _, spelling = origin.source.place
        _core._record_at(code, offset, module, True)
        if (shadow := shadows.record(tensor, spelling)) is not None:
            _core._holds([shadow], Memory.ACTIVATIONS)


def start() -> None:
    if not _hooks:
        _hooks.append(modules.register_module_parameter_registration_hook(_note_parameter))
        _hooks.append(modules.register_module_buffer_registration_hook(_note_buffer))
        _hooks.append(register_optimizer_step_pre_hook(_before_step))
        _hooks.append(register_optimizer_step_post_hook(_after_step))


def stop() -> None:
    while _hooks:
        _hooks.pop().remove()
    _optimizers_met.clear()
    equivalents.forget_all()
