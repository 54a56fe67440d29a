"""The histories of traced tensors, and their way into and out of functions.

Tracing only notes whose each op is. The engine hears of an op when the program wrote it, or when
its result is asked about. A graph can be *retraced*: its ops are told again for other arguments,
which gives a later call its own history and its own sizes. Nothing is run.
"""

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.source import is_a, items
from stridewise._frameworks import events
from stridewise._frameworks.events import Event
from stridewise._frameworks.tensorflow import datasets, nodes, operations, shadows
from stridewise._frameworks.tensorflow.nodes import Node
from stridewise._frameworks.tensorflow.origins import Origin

_ORIGIN, _CALLS = "_stridewise_origin", "_stridewise_calls"
_MOST_RETRACINGS, _DEEPEST = 8, 8
# For each op that runs a function: the attribute that names it, and its first argument's position.
_CALLERS = dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], ("f", 0))
_CALLERS |= dict.fromkeys(["While", "StatelessWhile"], ("body", 0))
_CALLERS |= dict.fromkeys(["If", "StatelessIf"], ("then_branch", 1))

by_name: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
"""The graph of each function."""


def origin_of(op: Any) -> Origin | None:
    return getattr(op, _ORIGIN, None)


def callee_of(node: Node) -> tuple[Any, Sequence[Any]] | None:
    """The graph that the op runs, and the arguments."""
    attribute, first = _CALLERS.get(node.type, ("", 0))
    graph = by_name.get(node.attr(attribute).name) if attribute else None
    return None if graph is None else (graph, node.inputs[first:])


def passed_on(node: Node, outputs: Sequence[Any]) -> list[Any] | None:
    """What is known of the results of an op that makes nothing new; None for any other op."""
    if node.type in ("IteratorGetNext", "OptionalGetValue"):
        return datasets.next_of(node.held_by(node.inputs[0]), outputs)
    if node.type in operations.PASSING or node.type.endswith("While"):
        pairs = zip(node.inputs, outputs, strict=False)
        return [shadows.fitted(node.held_by(source), tensor) for source, tensor in pairs]
    return None


def _evaluated(node: Node, origin: Origin, outputs: Sequence[Any]) -> list[Any]:
    if (passed := passed_on(node, outputs)) is not None:
        return passed
    if callee := callee_of(node):
        graph, arguments = callee
        found = results_of_call(graph, origin, list(map(node.held_by, arguments)))
        return list(map(shadows.fitted, found, outputs))
    with events.traced():
        return operations.results_of(node, origin, outputs)


def is_pending(tensor: Any) -> bool:
    return vars(tensor).get(shadows.KEY) is _settle


def _settle(tensor: Any) -> Any:
    """Tells the engine of the op that made the tensor, after those before it."""
    stack, seen = [tensor.op], set()
    while stack:
        op = stack[-1]
        if id(op) not in seen:
            seen.add(id(op))
            stack += [x.op for x in op.inputs if is_pending(x) and not _is_arithmetic(x)]
            continue
        stack.pop()
        outputs = [x for x in op.outputs if is_pending(x) or (x is tensor and not stack)]
        if outputs and (origin := origin_of(op)):
            found = _evaluated(nodes.traced(op), origin, op.outputs)
            for x in outputs:
                shadows.assign(x, found[x.value_index] if x.value_index < len(found) else None)
    return vars(tensor).get(shadows.KEY)


def _is_arithmetic(tensor: Any) -> bool:
    """Whether it is likely to be a shape or an axis, whose history nobody will ask for."""
    return tensor.dtype.is_integer and tensor.op.type in ("Const", "Shape", "Pack")


def note(op: Any, origin: Origin) -> None:
    """An op has been added to a graph."""
    setattr(op, _ORIGIN, origin)
    if op.type != "Placeholder":
        for tensor in op.outputs:
            shadows.assign(tensor, _settle)
    if not origin.site.is_indirect and op.type in operations.JUDGED:
        shadows.held_by(op.outputs[0])


def note_shape(tensor: Any, origin: Origin) -> None:
    """The program has called set_shape."""
    known, static = shadows.held_by(tensor), shadows.static_shape(tensor)
    is_news = not isinstance(known, Shadow) or not shadows.fits(known.shape, static)
    if static is None or not is_news or shadows.is_opaque(tensor):
        return
    inputs = [known] if isinstance(known, Shadow) else []
    shape = shadows.filled(static, known.shape if inputs else None)
    dims = [dim for dim, size in enumerate(shape) if inputs and known.size(dim) != size]
    with origin.recording(), events.traced():
        dtype = shadows.dtype_of(tensor)
        made = events.dense(origin.spelling, Event.COMPUTE, shape, dtype, inputs, dims)
    shadows.assign(tensor, made)


# ---- Functions ----


def pairs_in(inner: Any, outer: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """Each placeholder in a structure, with what is in the same place in another."""
    if (tensor := _handle_of(inner)) is not None:
        if not shadows.is_eager(tensor) and tensor.op.type == "Placeholder":
            yield tensor, outer if (handle := _handle_of(outer)) is None else handle
    elif is_a(inner, (list, tuple, dict)) and depth < _DEEPEST:
        others = items(outer)
        for key, item in items(inner).items():
            yield from pairs_in(item, others.get(key), depth + 1)


def _handle_of(value: Any) -> Any:
    state = getattr(value, "__dict__", {}) if "tensorflow" in str(type(value).__module__) else {}
    handle = state.get("_iterator_resource", state.get("_variant_tensor_attr", value))
    return shadows.carrier_of(handle)


def ops_in(graph: Any) -> Iterator[tuple[Any, Node, Origin]]:
    """Those of the graph, if there is one, and of the functions that it calls."""
    for op, node, origin in Retracing(graph, ()).steps() if hasattr(graph, "inputs") else ():
        yield op, node, origin
        yield from ops_in((callee_of(node) or [None])[0])


class Retracing:
    """A graph's ops, for arguments of which `arguments` is known."""

    def __init__(self, graph: Any, arguments: Sequence[Any]) -> None:
        self.graph = graph
        self._known = {
            id(tensor): shadows.fitted(known, tensor)
            for tensor, known in zip(graph.inputs, arguments, strict=False)
            if known is not None and known is not shadows.held_by(tensor)
        }

    def held_by(self, tensor: Any) -> Any:
        return self._known[id(tensor)] if id(tensor) in self._known else shadows.held_by(tensor)

    def steps(self) -> Iterator[tuple[Any, Node, Origin]]:
        """Gives each op before the engine hears of it."""
        for op in self.graph.get_operations():
            if origin := origin_of(op):
                yield op, (node := nodes.traced(op, self.held_by)), origin
                if any(id(tensor) in self._known for tensor in op.inputs):
                    found = _evaluated(node, origin, op.outputs)
                    self._known.update(zip(map(id, op.outputs), found, strict=False))

    def results(self) -> list[Any]:
        for _ in self.steps() if self._known else ():
            pass
        return [self.held_by(tensor) for tensor in self.graph.outputs]


def results_of_call(graph: Any, origin: Origin, arguments: Sequence[Any]) -> list[Any]:
    """Calls from one line with the same shapes are taken to have one history. After a few
    retracings, further calls get none."""
    calls = getattr(graph, _CALLS, {})
    setattr(graph, _CALLS, calls)
    key = origin.site.position, *(x.shape for x in arguments if isinstance(x, Shadow))
    if key not in calls and len(calls) < _MOST_RETRACINGS:
        calls[key] = Retracing(graph, arguments).results()
    found: list[Any] = calls.get(key, [])
    return found


def later_result(
    graph: Any, origin: Origin, arguments: Sequence[Any], number: int
) -> shadows.Later:
    """A graph is taken apart when its function dies, and then the result starts a history."""
    reference: Callable[[], Any] = weakref.ref(graph)

    def find(tensor: Any) -> Any:
        is_whole = hasattr(graph := reference(), "outputs")
        found = results_of_call(graph, origin, arguments)[number:] if is_whole else []
        if found and (known := shadows.fitted(found[0], tensor)) is not None:
            return known
        with origin.recording():
            return operations.introduced(tensor, "tf.function(...)")

    return find
