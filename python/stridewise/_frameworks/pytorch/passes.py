"""Running a backward pass under the watch, and explaining a failure of one of its kernels.

pytorch_backward.c follows the nodes in between.
"""

import re
import traceback
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._diagnosis.crashes import FailedCall
from stridewise._doctor.guard import guarded
from stridewise._frameworks import suspects
from stridewise._frameworks.pytorch import (
    cuts,
    growth,
    holdings,
    modes,
    nodes,
    operands,
    operations,
    shortages,
)
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.nodes import Node
from stridewise._frameworks.pytorch.patches import Function, Patch

_ENGINE = "_engine_run_backward"
# Another error may come from between two nodes, as those of DistributedDataParallel's hooks do.
_KERNEL_WORDS = r"deterministic|not implemented for|The size of tensor"


def _report_operator(
    site: sites.Site, spelling: str, operator: Any, args: Any, kwargs: Any, error: Exception
) -> None:
    """An operator has failed under the dispatch mode, so its operands are known."""
    call = Call(operator, operations.classify(operator.__name__), site, args, kwargs or {})
    failed = FailedCall(spelling.removesuffix("()"), site, call.inputs)
    suspects.report(error, operands.explain(call, error), failed)


def _report_node(graph: dict[Node, Node | None], roots: Any, error: Exception) -> None:
    """An error that has passed no frame below the engine's comes from outside the dispatch mode."""
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    is_shortage = shortages.is_shortage(error)
    if innermost.f_code.co_name != _ENGINE or not (
        is_shortage or re.search(_KERNEL_WORDS, str(error))
    ):
        return
    if source := nodes.source_reached(graph):
        spelling = source.operation.backward
        _core._record_at(*source.site)
        finding = shortages.explain_in_pass(spelling, roots, error) if is_shortage else None
        suspects.report(error, finding, FailedCall(spelling.removesuffix("()"), source.site, ()))


def _run(original: Function, roots: Any, *args: Any, **kwargs: Any) -> Any:
    """The arguments after the roots are their gradients, retain_graph, create_graph and inputs."""
    site, begun, graph, inputs = sites.find(), None, {}, (args[3:4] or [()])[0]
    with guarded, torch._C.DisableTorchFunction():
        begun = nodes.begin_pass(site, roots, frees=not (args[1:2] or [True])[0])
        graph = nodes.prepare_pass(roots, inputs)
        _core._record_at(*site)
        holdings.note_root_gradients(args[0] if args else ())
        holdings.note_graph({} if inputs else graph)
    was_on = modes.set_function_mode(True)  # It sees what the program's hooks and Functions do.
    try:
        result = _core._torch_run_pass(site, "backward()", original, (roots, *args), kwargs)
    except Exception as error:
        with guarded, torch._C.DisableTorchFunction():
            _report_node(graph, roots, error)
        raise
    finally:
        modes.set_function_mode(was_on)
        with guarded, torch._C.DisableTorchFunction():
            _core._record_at(*site)
            holdings.note_leaves(graph)
    with guarded, torch._C.DisableTorchFunction():
        if begun:
            cuts.state.has_left = False
            nodes.end_pass(begun, graph)
            growth.note_pass(graph, begun.frees)
    return result


PATCHES = [Patch(torch.autograd, _ENGINE, _run)]

_core._lend(report_backward_failure=_report_operator)
