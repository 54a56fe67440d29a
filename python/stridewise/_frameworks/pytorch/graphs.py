"""Failures of autograd: finding the tensor and the calls concerned, for the engine to explain."""

import enum
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._diagnosis import keepers, sites, stores
from stridewise._diagnosis.findings import Json, raised_by
from stridewise._diagnosis.sites import Position, Site
from stridewise._diagnosis.stores import Place
from stridewise._frameworks.pytorch import cuts, nodes, saved, shadows
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.nodes import Node, Pass
from stridewise._frameworks.pytorch.operations import Role

Graph = dict[Node, Node | None]

_CreationMeta = torch._C._autograd.CreationMeta


class Fault(enum.IntEnum):
    """The values of sw_graph_fault."""

    OVERWRITTEN, WRITES_LEAF, WRITES_PIECE, READS_PIECE, WRITES_VIEW, WRITES_OUT = range(6)
    WRITES_INFERENCE, SAVES_INFERENCE, FREED, MISSING, UNUSED, NOT_SCALAR = range(6, 12)
    EXPORTS, NOT_LEAF = range(12, 14)


class _Failure(NamedTuple):
    """The fields of sw_graph_failure."""

    fault: Fault
    tensor: _core.Tensor | None = None
    name: str = ""
    time: int = 0
    maker: Place | None = None
    keeper: Place | None = None
    user: Place | None = None
    earlier_pass: Place | None = None
    is_parameter: bool = False
    is_recurrent: bool = False
    is_next_step: bool = False


def _about(fault: Fault, tensor: Any) -> _Failure:
    maker = nodes.place_of(next(iter(nodes.nodes_of([tensor])), None))
    return _Failure(fault, shadows.of(tensor), keepers.name_of(tensor), maker=maker)


def _position(place: Place | None) -> Position:
    return Site(*place[:-1]).position if place else sites.NOWHERE


def _source(place: Place | None) -> tuple[Any, ...] | None:
    """Leaves out the spelling, since `total += loss` adds in place only from its second run."""
    return place and place[:3]


def _source_of(node: Node | None) -> tuple[Any, ...] | None:
    return _source(nodes.place_of(node))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _raises_the_same(node: Node, attribute: str, error: Exception) -> bool:
    try:
        getattr(node, attribute)
    except RuntimeError as again:
        return _first_line(again) == _first_line(error)
    return False


def _call_of(node: Node, graph: Graph) -> Node | None:
    """The last node of the call that made `node`."""
    return next(filter(nodes.place_of, nodes.path_from(node, graph)), None)


def _passes_before(node: Node, graph: Graph) -> int:
    origins = filter(None, map(nodes.origin_of, nodes.path_from(node, graph)))
    return next((origin.passes for origin in origins), nodes.counts.passes)


class _Crossing:
    """Where the graph of this pass joins the one that an earlier pass ran `node` in."""

    def __init__(self, node: Node, graph: Graph, earlier: Pass) -> None:
        path = [each for each in nodes.path_from(node, graph) if nodes.place_of(each)][::-1]
        old = [each for each in path if _passes_before(each, graph) < earlier.number]
        ran = [each for each in path if nodes.visit_of(each)]
        self.node = next(iter(ran if old == path else old), node)
        self.behind = nodes.walk([self.node])
        places = set(filter(None, map(_source_of, self.behind)))
        again = [n for n in graph if n not in self.behind and _source_of(n) in places]
        again = [each for each in again if _passes_before(each, graph) >= earlier.number]
        self.is_recurrent = _source_of(self.node) in set(map(_source_of, again))
        if origin := nodes.origin_of(self.node):  # Its successor may be for the next step alone.
            self.is_recurrent |= bool(again) and origin.source.passes >= earlier.number
        if self.is_recurrent:  # What was made before the step began again was carried over too.
            start = min(each._sequence_nr() for each in again)
            self.node = next((each for each in path if each._sequence_nr() < start), self.node)
        self.maker = nodes.place_of(self.node)
        self.keeper, self.store = self._find_keeper()

    def _holds_it(self, value: Any) -> bool:
        """The variable of a state holds its successor by now."""
        node = (
            next(iter(nodes.nodes_of([value])), None)
            if type(value) in shadows.PLAIN_TYPES
            else None
        )
        is_alike = type(node) is type(self.node) and _source_of(node) == _source(self.maker)
        return node is self.node or (self.is_recurrent and is_alike)

    def _find_keeper(self) -> tuple[keepers.Keeper | None, stores.Line | None]:
        found = keepers.find(self._holds_it, keepers.users_frames())
        pairs = [(each, stores.store_of(each, _position(self.maker))) for each in found]

        def rank(pair: tuple[keepers.Keeper, stores.Line | None]) -> tuple[Any, ...]:
            keeper, store = pair
            is_itself = self.node in nodes.nodes_of(keeper.values)
            line = store.position[1] if store else 0
            if self.is_recurrent:
                return bool(store), is_itself, keeper.owner is not None, line
            return bool(store), not keeper.is_container, -line

        return max(pairs, key=rank) if pairs else (None, None)

    @property
    def stored_at(self) -> Place | None:
        if self.store and not self.store.spans(_position(self.maker)):
            return self.store.place
        return self.maker

    def use(self, recorded: Place | None, after: int, until: int) -> Place | None:
        """The recorded use may be deep in a layer, so the line that names the tensor is better."""
        uses = stores.uses_of(self.keeper, after, until) if self.keeper else []
        if not uses or any(use.position == _position(recorded) for use in uses):
            return recorded
        return uses[0].place


def _leaves(graph: Any) -> list[Any]:
    return [leaf for leaf in map(nodes.leaf_of, graph) if leaf is not None]


def _freed(node: Node, graph: Graph, earlier: Pass, site: Site) -> _Failure:
    crossing = _Crossing(node, graph, earlier)
    own = [each for each in graph if each not in crossing.behind]

    def is_updated(leaves: list[Any]) -> bool:
        return any(_core._is_written_since(x, earlier.time) for x in shadows.of_each(leaves))

    has_stepped = nodes.counts.updates > earlier.updates or is_updated(_leaves(graph))
    is_trained_again = any(nodes.leaf_of(n) is not None and nodes.visit_of(n) for n in own)
    is_repeated = _position(earlier.place) == site.position
    is_repeated &= _source(earlier.root) == _source_of(next(iter(graph)))
    user, then = None, _position(earlier.place)[1]
    if has_stepped and own and not is_updated(_leaves(crossing.behind)):
        visit = nodes.visit_of(crossing.node)
        user = crossing.use(visit and visit.user, _position(crossing.stored_at)[1], then)
    elif has_stepped and _leaves(own):
        recorded = nodes.place_of(_call_of(graph[crossing.node], graph))
        user = crossing.use(recorded, then, site.position[1])
    held = crossing.keeper.values[0] if crossing.keeper else None
    return _Failure(
        Fault.FREED,
        shadows.of(held),
        crossing.keeper.path if crossing.keeper else "",
        maker=crossing.maker,
        keeper=crossing.stored_at,
        user=user,
        earlier_pass=earlier.place,
        is_recurrent=crossing.is_recurrent,
        is_next_step=is_repeated and (has_stepped or is_trained_again or not own),
    )


def _overwritten(node: Node, graph: Graph, kept: list[_core.Tensor]) -> _Failure:
    last = _call_of(node, graph)
    origin = nodes.origin_of(last) if last is not None else None
    time = origin.time if origin else _core._clock()
    written = [each for each in kept if _core._is_written_since(each, time)]
    shadow = (written or kept)[0]
    storage = shadow.untyped_storage()
    leaves = shadows.of_each(_leaves(graph))
    failure = _Failure(
        Fault.OVERWRITTEN,
        shadow,
        time=time,
        user=nodes.place_of(last),
        is_parameter=any(leaf.untyped_storage() is storage for leaf in leaves),
    )
    if visit := nodes.visit_of(node):
        crossing = _Crossing(node, graph, visit.by)
        return failure._replace(keeper=crossing.stored_at) if crossing.is_recurrent else failure
    return failure


def _in_graph(roots: list[Any], error: Exception, site: Site) -> _Failure | None:
    """Reads what each node saved, in the order of the pass, until that fails as the pass did."""
    graph = nodes.walk(nodes.nodes_of(roots))
    in_order = sorted(graph, key=lambda node: node._sequence_nr(), reverse=True)
    reader = saved.Reader(graph)
    for node in in_order:
        visit = nodes.visit_of(node)
        is_freed = bool(visit and visit.by.frees)
        for attribute, tensors in reader.of(node, is_freed):
            if (tensors != [] or is_freed) and _raises_the_same(node, attribute, error):
                if visit and is_freed and not tensors:
                    return _freed(node, graph, visit.by, site)
                if kept := shadows.of_each(tensors) if tensors else reader.overwritten(node, error):
                    return _overwritten(node, graph, kept)
    for node in in_order if saved.OVERWRITTEN in str(error) else ():
        if origin := nodes.origin_of(node):
            kept = [family.first for each in origin.operands if (family := each())]
            if any(_core._is_written_since(each, origin.time) for each in kept):
                return _overwritten(node, graph, kept)
    return None


def _of_backward(call: Call, error: Exception) -> _Failure | None:
    is_grad = call.operation.name == "grad"
    roots = shadows.tensors_in(call.args[:1])
    inputs = shadows.tensors_in([call.argument(1, "inputs")]) if is_grad else []
    given = (call.kwargs.get(name) for name in ("gradient", "grad_tensors", "grad_outputs"))
    if all(each is None for each in given):
        for root in roots:
            if root.requires_grad and root.numel() != 1:
                return _about(Fault.NOT_SCALAR, root)
    for tensor in (*roots, *inputs):
        if not tensor.requires_grad:
            return _about(Fault.MISSING, tensor)
    if failure := _in_graph(roots, error, call.site):
        return failure
    if inputs and not call.kwargs.get("allow_unused"):
        graph = nodes.walk(nodes.nodes_of(roots))
        leaves = set(map(id, _leaves(graph)))
        for tensor in inputs:
            if id(tensor) not in leaves and tensor.grad_fn not in graph:
                return _about(Fault.UNUSED, tensor)
    return None


def _creation(tensor: Any) -> Any:
    return torch._C._autograd._get_creation_meta(tensor) if tensor._is_view() else None


def _of_write(call: Call, target: Any, error: Exception) -> _Failure | None:
    if target.is_inference():
        is_refused = not torch.is_inference_mode_enabled() and "inference" in str(error)
        failure = _about(Fault.WRITES_INFERENCE, target)._replace(maker=cuts.state.inference)
        return failure if is_refused else None
    if not torch.is_grad_enabled() or not any(tensor.requires_grad for tensor in call.tensors):
        return None
    if _creation(target) == _CreationMeta.MULTI_OUTPUT_NODE:
        return _about(Fault.WRITES_PIECE, target)
    if _creation(target) not in (None, _CreationMeta.DEFAULT):
        return _about(Fault.WRITES_VIEW, target)
    whole = target if target._base is None else target._base
    return _about(Fault.WRITES_LEAF, target) if whole.requires_grad and whole.is_leaf else None


def _of_call(call: Call, error: Exception) -> _Failure | None:
    name, first = call.operation.name, call.tensors[0]
    tracked = [tensor for tensor in call.tensors if tensor.requires_grad]
    is_write = call.operation.role in (Role.WRITE, Role.RELAYOUT) and name[-1:] == "_"
    is_write |= name == "setitem" or call.kwargs.get("inplace") is True
    if is_write and (failure := _of_write(call, first, error)):
        return failure
    if name in ("numpy", "array", "dlpack") and tracked and first.is_cpu:
        return _about(Fault.EXPORTS, first)
    if name in ("deepcopy", "requires_grad_") and not first.is_leaf:
        return _about(Fault.NOT_LEAF, first)
    if not tracked or not torch.is_grad_enabled():
        return None
    if call.kwargs.get("out") is not None:
        return _about(Fault.WRITES_OUT, tracked[0])
    for tensor in call.tensors:
        if _creation(tensor) == _CreationMeta.MULTI_OUTPUT_NODE:
            if _raises_the_same(tensor, "grad_fn", error):
                return _about(Fault.READS_PIECE, tensor)._replace(time=_core._clock())
        elif tensor.is_inference() and "Inference" in str(error):
            return _about(Fault.SAVES_INFERENCE, tensor)._replace(maker=cuts.state.inference)
    return None


def explain(call: Call, error: Exception) -> Json | None:
    if type(error) is not RuntimeError or not call.tensors:
        return None
    is_backward = call.operation.name in ("backward", "grad")
    failure = _of_backward(call, error) if is_backward else _of_call(call, error)
    place = (*call.site, call.operation.spelling)
    finding = raised_by(lambda: _core._explain_graph(place, *failure)) if failure else None
    _core._record_at(*call.site)
    return finding
