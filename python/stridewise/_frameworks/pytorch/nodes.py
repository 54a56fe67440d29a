"""What the recorder leaves on autograd's nodes: the call that made each, and the pass that ran it.

A node's metadata lives exactly as long as the node, and holds nothing that keeps a tensor alive.
pytorch_nodes.c leaves the marks.
"""

import contextlib
import inspect
import sys
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from stridewise import _core
from stridewise._diagnosis import sites
from stridewise._diagnosis.sites import Site
from stridewise._diagnosis.stores import Place
from stridewise._frameworks.pytorch import older, shadows, teardown
from stridewise._frameworks.pytorch.calls import Call
from stridewise._frameworks.pytorch.operations import Operation

Node = Any
LEAF = torch._C._functions.AccumulateGrad

_ORIGIN, _VISIT = "stridewise", "stridewise.visit"
_SOURCE, _HOOKED = "stridewise.source", "stridewise.hooked"
_FEW_SOURCES = 16384
_OWN_REFERENCES = 2  # A source refers to its token, and so does the call that counts.
# These writes save nothing for the backward pass.
_SAVE_NOTHING = {"setitem", "add_", "sub_", "copy_", "fill_", "zero_"}


class Source:
    """One call in the program's text, in one layer. The extension makes it."""

    site: Site
    operation: Operation
    token: object
    """Each run refers to this, and nothing else does."""
    passes = 0
    """This many backward passes had begun at its latest run."""
    surveyed = 0
    """It had this many graphs at the last search for their keepers."""

    @property
    def place(self) -> Place:
        return (*self.site, self.operation.spelling)


class Origin(NamedTuple):
    """One run of a source."""

    source: Source
    time: int
    """The watch's clock just after the call."""
    passes: int
    """How many backward passes had begun."""
    token: object
    hiding: int
    """Whether its operands may make its backward pass copy, as a Hiding of plans.py."""
    operands: tuple[weakref.ref[shadows.Family], ...] = ()
    """A write through a view hides what it saves, so its operands are kept."""


@dataclass
class Pass:
    place: Place
    number: int
    frees: bool
    root: Place | None
    time: int
    updates: int


class Visit(NamedTuple):
    """The pass that freed a node, or else the latest to run it, and the call that it came from."""

    by: Pass
    source: Source | None

    @property
    def user(self) -> Place | None:
        return self.source.place if self.source else None


@dataclass
class _Counts:
    passes: int = 0
    updates: int = 0
    """The writes, as an optimiser makes them, to tensors that require grad."""
    most_sources: int = _FEW_SOURCES
    """With this many sources, it is time for a sweep."""


counts = _Counts()
sources: dict[tuple[int, int, str, str], Source] = {}


def graphs_of(source: Source) -> int:
    """How many runs of a source still have a node."""
    return sys.getrefcount(source.token) - _OWN_REFERENCES


def _sweep_sources() -> None:
    """Forgets those with no graphs, since a program may compile new code without end."""
    for key, source in list(sources.items()):
        if not graphs_of(source):
            sources.pop(key, None)
    counts.most_sources = max(_FEW_SOURCES, 2 * len(sources))


def _count_update() -> None:
    counts.updates += 1


def _mark_write_to_view(call: Call, base: Any) -> None:
    """The write makes a node for the view, and one for its base."""
    saved = () if call.operation.name in _SAVE_NOTHING else call.tensors
    families = filter(None, map(shadows.family_of, saved))
    _core._torch_mark(call, [call.tensors[0], base], tuple(map(weakref.ref, families)))


def _leave_note(node: Node, call: Call, results: list[Any]) -> None:
    older.leave_note(node, [*call.tensors, *results], nodes_of(call.tensors))


def origin_of(node: Node) -> Origin | None:
    """Only the last node of a call has one."""
    origin: Origin | None = node.metadata.get(_ORIGIN)
    return origin


def visit_of(node: Node) -> Visit | None:
    visit: Visit | None = node.metadata.get(_VISIT)
    return visit


def place_of(node: Node | None) -> Place | None:
    """The call that made a node. A custom Function's call is not seen, so its forward stands in."""
    if node is not None and (origin := origin_of(node)):
        return origin.source.place
    if function := getattr(type(node), "_forward_cls", None):
        code = getattr(inspect.unwrap(function.forward), "__code__", None)
        if code and sites.is_users_file(code.co_filename):
            site = sites.at((code.co_filename, code.co_firstlineno))
            return (*site, f"{function.__name__}.apply(...)")
    return None


def nodes_of(values: Iterable[Any]) -> list[Node]:
    """The nodes of some tensors, or of edges of a graph."""
    found = []
    for value in values:
        with contextlib.suppress(RuntimeError):  # A view may have lost its graph to a write.
            found.append(value.grad_fn if isinstance(value, torch.Tensor) else value.node)
    return [node for node in found if node is not None]


def walk(roots: Iterable[Node], oldest: int = 0) -> dict[Node, Node | None]:
    """Each node behind the roots, nearest first, and the node from which it was reached. It stops
    short of those whose sequence numbers are below `oldest`."""
    return _core._torch_walk(dict.fromkeys(roots), oldest)


def path_from(node: Node | None, users: dict[Node, Node | None]) -> Iterator[Node]:
    """A node, and those between it and the root."""
    while node is not None:
        yield node
        node = users[node]


def leaf_of(node: Node) -> Any:
    return node.variable if type(node) is LEAF else None


def _leading_to(inputs: Iterable[Any], graph: Iterable[Node]) -> set[Node]:
    """The nodes that a pass runs when it is asked for the gradients of `inputs` alone."""
    ends, leaves = set(nodes_of(inputs)), set(map(id, inputs))
    ends |= {node for node in graph if id(leaf_of(node)) in leaves}
    leading: set[Node] = set()
    for node in sorted(graph, key=lambda each: each._sequence_nr()):
        if any(behind in ends or behind in leading for behind, _ in node.next_functions):
            leading.add(node)
    return leading


def begin_pass(site: Site, roots: Iterable[Any], frees: bool) -> Pass:
    counts.passes += 1
    root = place_of(next(iter(nodes_of(roots)), None))
    return Pass((*site, "backward()"), counts.passes, frees, root, _core._clock(), counts.updates)


def prepare_pass(roots: Iterable[Any], inputs: Sequence[Any]) -> dict[Node, Node | None]:
    """Hooks the nodes that a pass will run, and returns them as `walk` does. If no input is a leaf,
    the pass will not go behind them, and to walk there at each step would take quadratic time."""
    ends = [node._sequence_nr() for node in nodes_of(inputs)]
    users = walk(nodes_of(roots), min(ends, default=0) if len(ends) == len(inputs) else 0)
    if inputs:
        leading = _leading_to(inputs, users)
        users = {node: user for node, user in users.items() if node in leading}
    # Compiled autograd would trace the hooks, and break its graph at each.
    compiler = sys.modules.get("torch._dynamo.compiled_autograd")
    _core._torch_prepare(users, not getattr(compiler, "compiled_autograd_enabled", False))
    return users


def source_reached(users: dict[Node, Node | None]) -> Source | None:
    """The call that a failed pass had reached. The engine runs nodes in the reverse order of their
    making, and those without hooks only pass gradients on."""
    latest = _core._torch_latest_node()
    end = next((node._sequence_nr() for node in users if id(node) == latest), 0)
    waiting = [node for node in users if _HOOKED in node.metadata and node._sequence_nr() < end]
    if not waiting:
        return None
    node = max(waiting, key=lambda each: each._sequence_nr())
    source: Source | None = node.metadata.get(_SOURCE)
    return origin.source if (origin := origin_of(node)) else source


def end_pass(done: Pass, users: dict[Node, Node | None]) -> None:
    _core._torch_visit(users, done)


_core._lend(
    FunctionBase=torch._C._FunctionBase,
    Origin=Origin,
    Visit=Visit,
    origin_key=_ORIGIN,
    visit_key=_VISIT,
    source_key=_SOURCE,
    hooked_key=_HOOKED,
    inspected_key="stridewise.inspected",
    counts=counts,
    sources=sources,
    Source=Source,
    sweep_sources=_sweep_sources,
    count_update=_count_update,
    mark_write_to_view=_mark_write_to_view,
    is_grad_enabled=torch.is_grad_enabled,
    hold_edges=teardown.hold_edges,
    leave_note=_leave_note if older.MUST_UNPACK else None,
)
