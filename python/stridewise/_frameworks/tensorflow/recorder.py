"""The hooks through which TensorFlow's ops, functions, datasets and errors are seen."""

import itertools
import sys
import threading
from collections.abc import Sequence
from types import FrameType
from typing import Any

from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.eager import context, core, execute
from tensorflow.python.eager.polymorphic_function import atomic_function, concrete_function
from tensorflow.python.framework import constant_op, func_graph, ops
from tensorflow.python.ops import script_ops
from tensorflow.python.util import nest, tf_stack, traceback_utils

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._doctor import activation
from stridewise._doctor.guard import guarded
from stridewise._frameworks import base, hooks
from stridewise._frameworks.dialects import Speaking
from stridewise._frameworks.hooks import Hook
from stridewise._frameworks.tensorflow import (
    datasets,
    failures,
    graphs,
    nodes,
    operations,
    origins,
    shadows,
)

# The positions of the input that these fill, and of the one that they fill it with.
_FILLERS = {"AssignVariableOp": (0, 1), "MakeIterator": (1, 0)}


def _fill(name: str, inputs: Sequence[Any]) -> None:
    """A variable keeps the history of its first value, whose shape all others must have."""
    target, source = (inputs[position] for position in _FILLERS[name])
    if name == "MakeIterator" or shadows.KEY not in vars(target):
        shadows.link(target, source)


def _record(name: str, inputs: Sequence[Any], attrs: Any, outputs: Any, frame: FrameType) -> None:
    if name in _FILLERS:
        _fill(name, inputs)
    if not outputs or name.startswith("__"):
        return
    node = nodes.executed(name, inputs, attrs)
    found: Sequence[Any] | None = graphs.passed_on(node, outputs)
    if found is None and any(x._rank() for x in (*outputs[:1], *inputs[:2])):
        origin = origins.find(frame)
        found = origin and operations.results_of(node, origin, outputs)
    for tensor, known in zip(outputs, found or (), strict=False):
        tensor.__dict__[shadows.KEY] = known


def _on_op(name: Any, inputs: Any, attrs: Any, outputs: Any, *_: Any, **rest: Any) -> Any:
    """TensorFlow's own callback sees the ops that run without a detour through Python."""
    if rest.get("graph") is not None:  # The next callback is given what this one returns.
        return outputs if len(context.context().op_callbacks) > 1 else None
    if _is_on and all(map(shadows.is_eager, inputs)):
        with guarded, Speaking(__name__):
            if any(shadows.KEY not in x.__dict__ and x._rank() for x in inputs):
                _find_arguments(inputs, sys._getframe(1))
            _record(name, inputs, attrs, outputs, sys._getframe(1))
    return None


def _executed(frame: FrameType, outputs: Any) -> None:
    if execute.execute is not execute.quick_execute:  # The program has callbacks, and so ours runs.
        return
    given = frame.f_locals
    name, inputs = given["op_name"], given["inputs"]
    if type(name) is bytes and all(map(shadows.is_eager, inputs)):
        _record(name.decode(), inputs, given["attrs"], outputs, frame)


def _traced(frame: FrameType, op: Any) -> None:
    if op.type in _FILLERS:
        _fill(op.type, op.inputs)
    if origin := origins.find(frame):
        graphs.note(op, origin)


def _convert(tensor: Any, value: Any, frame: FrameType) -> None:
    """Most lists are shapes or axes, whose history nobody asks for."""
    source = base.shadow_of(value) if hasattr(type(value), "__array__") else None
    if (source is None and not tensor._rank()) or not (origin := origins.find(frame)):
        return

    def introduce(tensor: Any) -> Any:
        with origin.recording():
            return operations.introduced(tensor, origin.spelling or "constant(...)", source)

    shadows.assign(tensor, introduce)
    if source is not None or origin.name in operations.CONVERSIONS:
        shadows.held_by(tensor)


def _converted(frame: FrameType, tensor: Any) -> None:
    if tensor is not (value := frame.f_locals["value"]):
        _convert(tensor, value, frame)


def _find_arguments(inputs: Sequence[Any], frame: FrameType) -> None:
    """On TensorFlow's fast path, an array is converted and a variable is read with no op."""
    given = nodes.attempted(frame)
    for tensor, value in zip(inputs, given.inputs if given else (), strict=False):
        if (carrier := shadows.carrier_of(value)) is None:
            _convert(tensor, value, frame)
        elif carrier is not tensor:
            shadows.link(tensor, carrier)


def _captured(frame: FrameType, placeholder: Any) -> None:
    if placeholder is not (tensor := frame.f_locals["tensor"]):
        shadows.link(placeholder, tensor)


def _shape_set(frame: FrameType, _: None) -> None:
    """TensorFlow's own calls only say more of an op's result, which is seen when that is needed."""
    tensor = frame.f_locals["self"]
    is_news = not graphs.is_pending(tensor) or sites.is_users(origins.caller_of(frame))
    if is_news and shadows.KEY in vars(tensor) and (origin := origins.find(frame)):
        graphs.note_shape(tensor, origin)


def _dataset_being_mapped(start: FrameType) -> Any:
    """The dataset for whose elements a function is traced, if one is."""
    for frame in origins.calls_to(start):
        if frame.f_code.co_qualname == "StructuredFunctionWrapper.__init__":
            outer = frame.f_back.f_locals if frame.f_back else {}
            given = frame.f_locals["dataset"], outer.get("input_dataset"), outer.get("self")
            return next((each for each in given if each is not None), None)
        if frame is not start and frame.f_code is start.f_code:
            break
    return None


def _tracing(frame: FrameType) -> None:
    """Gives the placeholders the histories of the call's arguments, or of a dataset's element."""
    maker = frame.f_back
    if not maker or not maker.f_back or "placeholder_bound_args" not in maker.f_locals:
        return
    inner = maker.f_locals["placeholder_bound_args"]
    if stage := datasets.stage_of(_dataset_being_mapped(frame)):
        for tensor, known in zip(inner.args[::-1], stage.components[::-1], strict=False):
            shadows.assign(tensor, shadows.fitted(known, tensor))
        return
    outer = maker.f_back.f_locals["bound_args"]
    for tensor, value in graphs.pairs_in(dict(inner.arguments), dict(outer.arguments)):
        if shadows.carrier_of(value) is not None and not shadows.is_eager(value):
            shadows.link(tensor, value)
        else:
            shadows.assign(tensor, shadows.fitted(shadows.known_or_stand_in(value), tensor))


def _loop_traced(frame: FrameType, placeholders: Any) -> None:
    loop = frame.f_back and frame.f_back.f_back
    if loop and loop.f_code.co_name == "while_loop":
        for tensor, value in graphs.pairs_in(list(placeholders[0]), loop.f_locals["loop_vars"]):
            if shadows.carrier_of(value) is not None and value.shape == tensor.shape:
                shadows.link(tensor, value)


def _defined(frame: FrameType) -> None:
    name = frame.f_locals["name"]
    graphs.by_name[name.decode() if type(name) is bytes else name] = frame.f_locals["graph"]


def _called(frame: FrameType, result: Any) -> None:
    """A scalar, such as a step's loss, is not worth a history."""
    tensors = [x for x in nest.flatten(result) if x is not None]
    wanted = [(k, x) for k, x in enumerate(tensors) if shadows.is_eager(x) and x._rank()]
    if wanted and (origin := origins.find(frame)):
        graph, inputs = frame.f_locals["self"].graph, frame.f_locals["tensor_inputs"]
        known = list(map(shadows.known_or_stand_in, inputs))
        for number, tensor in wanted if len(tensors) == len(graph.outputs) else ():
            shadows.assign(tensor, graphs.later_result(graph, origin, known, number))


def _dataset_made(frame: FrameType, _: None) -> None:
    if origin := origins.find(frame):
        datasets.note(frame.f_locals["self"], origin)


def _handed_over(frame: FrameType) -> None:
    if (shadow := base.shadow_of(frame.f_locals["value"])) is not None and shadows.has_history(
        shadow
    ):
        _core._read([shadow])
        failures.samples.append(shadow)


def _converted_by_autograph(frame: FrameType, function: Any) -> None:
    origins_by_line = {
        generated.lineno: (original.loc.filename, original.loc.lineno)
        for generated, original in function.ag_source_map.items()
    }
    module = str(function.__globals__.get("__name__"))
    sites.note_generated(function.__code__.co_filename, origins_by_line, module)


def _refused(frame: FrameType, error: BaseException) -> None:
    if type(error).__name__ != "OutOfRangeError":
        failures.note(error, frame)


def _add_callback(_: FrameType | None = None) -> None:
    """Each thread has its own callbacks. TensorFlow's function for this would add a frame to
    tracebacks."""
    context.context().add_op_callback(_on_op)


class _RunnersFrames(tf_stack.StackTraceFilter):  # type: ignore[misc]
    """A graph's error quotes the stack on which its op was made. This hides the doctor's part."""

    def get_filtered_filenames(self) -> frozenset[str]:
        return self.files

    def __init__(self) -> None:
        super().__init__()
        frames = list(sites.outwards())[::-1]
        below = list(itertools.takewhile(lambda frame: not sites.is_users(frame), frames))
        is_ours = any(map(sites.is_ours, below))
        self.files = frozenset(frame.f_code.co_filename for frame in below if is_ours)


_HOOKS = [
    Hook(execute.quick_execute, end=_executed),
    Hook(ops.Graph._create_op_internal, end=_traced),
    Hook(constant_op._constant_eager_impl, end=_converted),
    Hook(ops._create_graph_constant, end=_converted),
    Hook(ops.SymbolicTensor.set_shape, end=_shape_set),
    Hook(func_graph.FuncGraph.capture, end=_captured),
    Hook(func_graph.func_graph_from_py_func, start=_tracing),
    Hook(func_graph._create_placeholders, end=_loop_traced),
    Hook(atomic_function.from_func_graph, start=_defined),
    Hook(concrete_function.ConcreteFunction._call_flat, end=_called),
    Hook(dataset_ops.DatasetV2.__init__, end=_dataset_made),
    Hook(script_ops.FuncRegistry._convert, start=_handed_over),
    Hook(autograph._convert_actual, end=_converted_by_autograph),
    Hook(autograph._attach_error_metadata, start=lambda _: failures.note_raised(sys.exception())),
    Hook(
        traceback_utils._process_traceback_frames, lambda _: failures.note_raised(sys.exception())
    ),
    Hook(core._status_to_exception, end=_refused),
    Hook(vars(threading.Thread)["_bootstrap_inner"], start=_add_callback),
]
_is_on = False
_filters: list[Any] = []


def start() -> None:
    global _is_on
    if reason := hooks.refusal():
        activation.note_gap(f"TensorFlow, because {reason}")
        return
    if not _is_on:
        _filters.append(_RunnersFrames().__enter__())
    _is_on = True
    hooks.set_applied(_HOOKS, True)
    _add_callback()


def conclude() -> None:
    pass


def stop() -> None:
    global _is_on
    _is_on = False
    hooks.set_applied(_HOOKS, False)
    if _on_op in context.context().op_callbacks:
        context.context().remove_op_callback(_on_op)
    while _filters:
        added = _filters.pop()
        added._stack_dict[added._thread_key].remove(added)
    failures.forget_all()
