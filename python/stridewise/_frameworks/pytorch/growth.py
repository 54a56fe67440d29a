"""Finding the variables that keep graphs from step to step.

Counting each source's living graphs costs next to nothing. Whenever a count has grown by half, the
program's variables are searched for those that hold many steps. A backward pass may yet use what
they hold, so most are only suspects until the program ends.
"""

import gc
import sys
from collections import Counter, defaultdict
from types import FrameType
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._diagnosis import keepers, sites, stores
from stridewise._diagnosis.keepers import Keeper
from stridewise._diagnosis.stores import Place
from stridewise._frameworks.pytorch import nodes, saved, shadows
from stridewise._frameworks.pytorch.nodes import Node

_LEAST_STEPS = 12  # SW_LEAST_KEPT_STEPS
_MOST_STEPS = 2000  # By now the search has seen enough, and would be slow.
_GROWTH = 1.5
# The oldest step's nodes are marked with the lines that keep them.
_KEEPER, _SUSPECTS = "stridewise.keeper", "stridewise.suspects"


class _Suspect(NamedTuple):
    """The arguments of `_core._kept_graphs`, as of the latest search."""

    place: Place
    name: str
    value: str
    maker: Place | None
    steps: int
    passes: int
    nbytes: int
    is_state: bool
    is_freed: bool
    is_retained: bool


_suspects: dict[sites.Position, _Suspect] = {}
_settled: set[sites.Position] = set()


def forget_all() -> None:
    _suspects.clear()
    _settled.clear()
    nodes.sources.clear()


def _has_graph(value: Any) -> bool:
    return type(value) is torch.Tensor and bool(nodes.nodes_of([value]))


def _frames_between_steps() -> list[FrameType]:
    """The user's frames outside any model's forward pass, whose loops are part of one step."""
    stack = list(sites.outwards(sys._getframe(1)))  # With its own frame it would make a cycle.
    inside = [n for n, f in enumerate(stack) if f.f_code.co_name in ("forward", "_call_impl")]
    return [frame for frame in stack[inside[-1] + 1 if inside else 0 :] if sites.is_users(frame)]


def _unnamed(frame: FrameType) -> list[Keeper]:
    """What the frame is in the middle of building: a list, or a sum. It does not take the whole
    heap, since another thread's `tuple(...)` fails if its unfinished tuple is referred to."""
    if not stores.is_in_comprehension(frame):
        return []
    results: defaultdict[nodes.Source, list[Any]] = defaultdict(list)
    for tensor in filter(_has_graph, gc.get_referrers(torch.Tensor)):
        if origin := nodes.origin_of(tensor.grad_fn):
            results[origin.source].append(tensor)
    line, found = (frame.f_code.co_filename, frame.f_lineno), []
    for source, tensors in results.items():
        if source.place[-1] == "add(...)" and source.site.position == line:
            found += [[tensor] for tensor in tensors]
        if len(tensors) >= _LEAST_STEPS:
            lists = (x for x in gc.get_referrers(tensors[0]) if type(x) is list)
            found += [x for x in lists if x is not tensors and all(map(_has_graph, x))]
    return [Keeper(frame, "", None, values) for values in found]


def _saved_bytes(graph: dict[Node, Node | None], reader: saved.Reader) -> int:
    kept = [x for node in graph for _, tensors in reader.of(node) for x in tensors or ()]
    leaves = filter(None, map(shadows.locate, map(nodes.leaf_of, graph)))
    parameters = {id(storage): storage for storage, _ in leaves}
    storages = {id(storage): storage for storage, _ in filter(None, map(shadows.locate, kept))}
    return sum(each.nbytes() for key, each in storages.items() if key not in parameters)


def _is_state(runs: list[Node], reader: saved.Reader) -> bool:
    """Whether the newest run takes the last one's result through a layer, and does not just add to
    it or join it."""
    node = runs[-1]
    while node is not None and node is not runs[-2]:
        if any(tensors is None or tensors for _, tensors in reader.of(node)):
            return True
        if any(behind is runs[-2] for behind, _ in node.next_functions):
            return False
        node = next((behind for behind, _ in node.next_functions if behind is not None), None)
    return True


def _place_of(keeper: Keeper, maker: nodes.Source) -> tuple[Place, str, Place | None]:
    """The line that keeps the graphs, what it stores, and the call that computed that elsewhere."""
    position = maker.site.position
    if keeper.path and (store := stores.store_of(keeper, position)):
        if caller := stores.caller_of(store, keeper):
            return caller.place, "", maker.place
        value = stores.value_in(store, keeper)
        return (
            (maker.place, value, None)
            if store.spans(position)
            else (store.place, value, maker.place)
        )
    return maker.place, "", None


def _examine(keeper: Keeper) -> None:
    roots = list(dict.fromkeys(nodes.nodes_of(keeper.values)))
    origin = nodes.origin_of(roots[-1]) if roots else None
    if not origin or origin.source not in nodes.sources.values():  # It may be an earlier watch's.
        return
    graph = nodes.walk(roots)
    origins = {node: each for node in graph if (each := nodes.origin_of(node))}
    alike = {id(o): node for node, o in origins.items() if o.source.site == origin.source.site}
    runs = sorted(alike.values(), key=lambda node: node._sequence_nr())
    uses = Counter(behind for node in graph for behind, _ in node.next_functions)
    forwards = max((n for node, n in uses.items() if nodes.leaf_of(node) is not None), default=0)
    passes = len({each.passes for each in origins.values()}) - 1
    # A step may use a leaf many times, or run a line many times, or give many results.
    steps = max(passes + 1, min(forwards, len(runs if len(roots) < _LEAST_STEPS else roots)))
    if steps < _LEAST_STEPS:
        return
    place, value, maker = _place_of(keeper, origin.source)
    position = sites.Site(*place[:-1]).position
    # Several variables may hold the same graphs.
    if position in _settled or runs[0].metadata.setdefault(_KEEPER, position) != position:
        return
    visited = {o.passes: visit.by for node, o in origins.items() if (visit := nodes.visit_of(node))}
    is_visited = len(visited) * 2 > steps
    is_freed = is_visited and len({by.number for by in visited.values() if by.frees}) * 2 > steps
    reader = saved.Reader(graph)
    is_state = len(runs) > 1 and runs[-2] in nodes.walk(runs[-1:]) and _is_state(runs, reader)
    nbytes = _saved_bytes(graph, reader)
    facts = steps, passes, nbytes, is_state, is_freed, is_visited and not is_freed
    _suspects[position] = _Suspect(place, keeper.path, "" if is_state else value, maker, *facts)
    for node in nodes.walk(runs[:1]):
        if node in origins:
            node.metadata.setdefault(_SUSPECTS, {})[position] = nodes.visit_of(node) is None
    if is_freed:
        _report(position)


def _report(position: sites.Position) -> None:
    _settled.add(position)
    _core._kept_graphs(*_suspects.pop(position))


def note_graph(source: nodes.Source) -> None:
    count = nodes.graphs_of(source)
    if not max(_LEAST_STEPS, source.surveyed * _GROWTH) < count < _MOST_STEPS:
        return
    for each in list(nodes.sources.values()):
        each.surveyed = max(each.surveyed, nodes.graphs_of(each))
    source.surveyed = count
    if frames := _frames_between_steps():
        found = keepers.find(_has_graph, frames[::-1])
        for keeper in found + _unnamed(frames[0]):
            if not keeper.is_window:
                _examine(keeper)


def note_pass(ran: Any, frees: bool) -> None:
    """A line is cleared for good once a pass has made use of what it keeps. A pass that retains
    the graph, and goes over steps that had their own passes, is the very fault."""
    for node in ran if _suspects else ():
        for position, was_unused in node.metadata.get(_SUSPECTS, {}).items():
            if frees or was_unused:
                _settled.add(position)
                _suspects.pop(position, None)


def record_end() -> None:
    for position in list(_suspects):
        _report(position)
