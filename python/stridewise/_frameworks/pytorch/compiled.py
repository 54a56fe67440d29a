"""Code that runs compiled, and so unwatched: TorchScript, and what eager.py leaves compiled.

When the compiler fails, the graph that it had traced so far is run under the watch, on fake tensors
that stand for the real inputs. None of the program's own code runs again.
"""

import contextlib
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.silence import no_warnings
from stridewise._diagnosis.source import attribute, is_a
from stridewise._doctor import crashes
from stridewise._doctor.activation import note_unwatched, sessions
from stridewise._frameworks.pytorch import modes, older, shadows, tensors, trials
from stridewise._frameworks.pytorch.patches import Function, Patch


def _run_script(original: Function, *args: Any, **kwargs: Any) -> Any:
    note_unwatched("TorchScript")
    return original(*args, **kwargs)


PATCHES = [
    Patch(torch._C.ScriptFunction, "__call__", _run_script),
    Patch(torch._C.ScriptMethod, "__call__", _run_script),
]


def _site_of(node: Any) -> sites.Site:
    """The user's innermost line among those that made a node, and the layer that was running."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    users = [frame for frame in frames if sites.is_users_file(frame[0])]
    file, line = (users or frames or [sites.NOWHERE])[-1]
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    names = re.findall(r"\w+", paths[-1])[2:] if paths else []  # from "L['self'].encoder.0"
    module = ".".join(name for name in names if name != "_modules")
    is_indirect = bool(frames) and frames[-1] != (file, line)
    return sites.at((file, int(line)))._replace(module=module, is_indirect=is_indirect)


def _inputs(scope: Mapping[str, Any]) -> dict[str, Any]:
    """The tensors of a compiled call, by the names that the compiler's own end with."""
    function, args, kwargs = scope["fn"], scope["args"], scope["kwargs"]
    owners = attribute(function, "__self__"), attribute(function, "__wrapped__"), function
    named = {f"{number}": value for number, value in enumerate((*args, *kwargs.values()))}
    for module in (*owners, *args):
        if is_a(module, torch.nn.Module):
            named.update(tensors.held_by(module, "_parameters", "_buffers"))
    return {key.replace(".", "_"): x for key, x in named.items() if is_a(x, torch.Tensor)}


def _stand_in(node: Any, inputs: dict[str, Any], mode: Any) -> Any:
    """A fake tensor for a node that is not run. It has the real one's history, if that is known."""
    example = node.meta["example_value"]
    shape, strides = ([*map(_size, each)] for each in (example.shape, example.stride()))
    name = re.sub("modules_|parameters_|buffers_", "", str(node.target)).rstrip("_")
    with torch._C.DisableTorchFunction(), sites.recording_at(_site_of(node)):
        layout = shape, strides, example.dtype
        alike = {
            key: x for key, x in inputs.items() if ([*x.shape], [*x.stride()], x.dtype) == layout
        }
        reals = [x for key, x in alike.items() if len(alike) == 1 or name.endswith(f"_{key}")]
        if reals and (shadow := shadows.of(reals[0])) is not None:
            fake = mode.from_tensor(reals[0], static_shapes=True)
            shadows.assign(fake, shadow, _core.empty(0, device="meta"))
            return fake
        with mode:
            return torch.empty_strided(shape, strides, dtype=example.dtype, device=example.device)


def _size(value: Any) -> Any:
    return value.node.hint if isinstance(value, torch.SymInt) else value


def _is_pure(node: Any) -> bool:
    """A graph may also call the program's own functions and operators."""
    return node.op == "call_method" or (node.op == "call_function" and trials.is_pure(node.target))


def _replay(failed: Any, args: Any, kwargs: Any, inputs: dict[str, Any]) -> None:
    """Runs the nodes before the one that failed, and then that. It has been cut out of its graph,
    so its arguments are the compiler's own examples of the values."""
    mode = torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)
    values: dict[int, Any] = {}

    def replayed(value: Any) -> Any:
        return _size(values.get(id(value), value))

    def run(node: Any, *arguments: Any) -> Any:
        args, kwargs = torch.fx.node.map_aggregate(arguments, replayed)
        function = getattr(torch.Tensor, node.target) if node.op == "call_method" else node.target
        with mode:
            return sites.call_at(_site_of(node), function, args, kwargs)

    for node in failed.graph.nodes:
        example = node.meta.get("example_value")
        if node is failed or not shadows.tensors_in([example]) or node.op == "get_attr":
            value = replayed(example)
        elif node.op == "placeholder":
            value = _stand_in(node, inputs, mode)
        elif _is_pure(node):
            value = run(node, node.args, node.kwargs)
        else:
            value = _stand_in(node, {}, mode) if is_a(example, torch.Tensor) else example
        values[id(node)] = values[id(example)] = value
    run(failed, args, kwargs)


@contextlib.contextmanager
def _unobtrusively() -> Iterator[None]:
    """Fake tensors log their errors, and a graph may switch gradients on or off."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with no_warnings(), torch.no_grad():
            yield
    finally:
        logging.disable(level)


def _scope(errors: Iterable[BaseException], variable: str, *functions: str) -> Mapping[str, Any]:
    """The outermost frame of one of the compiler's functions that has the variable."""
    frames = (frame for error in errors for frame in sites.offsets_in(error))
    frames = (f for f in frames if str(f.f_globals.get("__name__")).startswith("torch._dynamo."))
    scopes = (frame.f_locals for frame in frames if frame.f_code.co_name in functions)
    return next((scope for scope in scopes if variable in scope), {})


def explain(error: BaseException, site: sites.Site) -> Json | None:
    call = _scope([error], "fn", *older.COMPILE_WRAPPERS)
    traced = _scope(crashes.chain(error), "tracer", "run_node")
    if not call or not traced or not sessions or not _is_pure(traced["node"]):
        return None
    fakes = shadows.including(torch._subclasses.FakeTensor)
    with _unobtrusively(), fakes, modes.function_mode(True):
        try:
            _replay(traced["node"], traced["args"], traced["kwargs"], _inputs(call))
        except Exception as again:
            again.__context__ = None
            is_the_same = sites.of_error(again) == _site_of(traced["node"])
            return sessions[-1].diagnose(again) if is_the_same else None
    return None
