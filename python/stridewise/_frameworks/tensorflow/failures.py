"""Explaining the errors of ops, of tracing, of running graphs and of iterators.

TensorFlow strips an error's traceback and raises others in its place, so an error is read when it
is first seen. What takes long is put off until the error has ended something.
"""

import functools
import itertools
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import citations, claims, findings, operands, sites, sizes, source
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json
from stridewise._doctor import crashes
from stridewise._frameworks import base, batches
from stridewise._frameworks.tensorflow import (
    datasets,
    graphs,
    nodes,
    operations,
    origins,
    rules,
    shadows,
)
from stridewise._frameworks.tensorflow.datasets import Stage
from stridewise._frameworks.tensorflow.nodes import Node
from stridewise._frameworks.tensorflow.origins import Origin

_NUMBER = "_stridewise_number"
_MOST_NAMED, _MOST_SAMPLES, _MOST_VALUES = 6, 256, 2**20
_UNEVEN = (
    r"different shapes in component (?P<number>\d+)\. First element had .* had shape \[.*?\]"
    r"|Cannot add tensor to the batch.*\[batch\]: \[.*?\]"
)
_NODE = r"\{\{node ([^}]+)\}\}|Detected at node '?([^\s']+)"
_FROM_PYTHON = "from_generator", "numpy_function", "py_function"

_numbers = itertools.count(1)
_latest: dict[int, Callable[[], Json | None]] = {}
samples: deque[Shadow] = deque(maxlen=_MOST_SAMPLES)
"""The latest arrays that Python has handed to a running graph, as a generator's are."""


def _gist(text: str) -> str:
    return citations.gist(ValueError(text)).strip()


def _text_of(error: BaseException) -> str:
    return str(getattr(error, "message", None) or findings.text_of(error))


# ---- One op ----


def _with_short_batch(finding: Json | None, named: rules.Named) -> Json | None:
    tensors = [x for _, x in named]
    for short in datasets.short_batches.values():
        is_here = any(short.samples in x.shape for x in tensors) or short.samples == 1
        if (
            finding
            and is_here
            and short.has_a_part(finding, tensors, finding["kind"] == "element-count")
        ):
            finding = short.blame(finding, tensors)
            if "batch" in short.place["op"]:
                effect = f"in {short.place['code']}, it leaves that batch out"
                return batches.with_dropping(finding, "drop_remainder=True", effect)
            return finding
    return finding


def _cited_shape(x: Shadow, static: shadows.Static, text: str, taken: Any) -> Sequence[int] | None:
    """The shape that the message gives a tensor of which tracing knows `static`."""
    if count := re.search(r"tensor with (\d+) values", text):
        static = shadows.static_of(x) if None in shadows.static_of(x) else static
        rest = math.prod(size or 1 for size in static)
        is_solved = static.count(None) == 1 and x.numel() != int(count[1])
        return shadows.filled(static, [int(count[1]) // rest] * x.dim()) if is_solved else None
    cited = [shadows.filled(shape) for shape in rules.cited_shapes(text) if None not in shape]
    cited = [shape for shape in cited if shadows.fits(shape, static)]
    is_borne_out = tuple(x.shape) in cited
    return None if is_borne_out else next((shape for shape in cited if shape not in taken), None)


def _with_cited_sizes(node: Node, text: str) -> Node:
    """The op with the sizes that the message gives, in the place of those that were supposed."""
    real: dict[int, Shadow | None] = {}
    taken = [tuple(x.shape) for _, x in rules.operands_of(node)]
    for position in operations.data_positions(node):
        tensor, x = shadows.carrier_of(node.inputs[position]), node.shadow(position)
        static = None if tensor is None else shadows.static_shape(tensor)
        if x is not None and static and (shape := _cited_shape(x, static, text, taken)):
            real[id(tensor)] = shadows.resized(x, shape)
            datasets.note_sizes(x, shape)
            taken.append(tuple(shape))

    def held_by(tensor: Any) -> Any:
        return real[id(tensor)] if id(tensor) in real else node.held_by(tensor)

    return Node(node.type, node.inputs, node.attrs, held_by)


def _with_data_blamed(finding: Json, supposed: Shadow, real: Shadow) -> Json:
    """A size that only the data decides is likelier to be wrong than one that is written down."""
    for dim in (dim for dim, size in enumerate(shadows.static_of(supposed)) if size is None):
        blame = sizes.blame_for(real, dim)
        others = [each for each in finding.get("related", ()) if each["place"] != blame["cause"]]
        if finding["kind"] == "element-count" or others != finding.get("related", []):
            return operands.with_cause(
                finding | {"related": others}, blame["cause"], blame["since"]
            )
    return finding


def _of_op(node: Node, origin: Origin, error: BaseException, values: Any = None) -> Json | None:
    text, spelling = _gist(_text_of(error)), operations.spelling_of(node, origin)
    operations.begin(node, origin)
    supposed = dict(rules.operands_of(node))
    node = _with_cited_sizes(node, text)
    named = rules.operands_of(node)
    finding = (
        rules.about_dtypes(spelling, text, named)
        or rules.about_indices(node, spelling, text, values)
        or rules.about_shapes(node, origin, error)
        or rules.by_message(spelling, text, named)
    )
    for name, x in named:
        if finding and supposed[name].shape != x.shape:
            finding = _with_data_blamed(finding, supposed[name], x)
    return _with_short_batch(finding, named)


def _as_checked(op: Any, node: Node, origin: Origin) -> Node:
    """An assertion in one of TensorFlow's functions is about the function's argument."""
    if op.type != "Assert":
        return node
    own = [each for each in op.graph.get_operations() if graphs.origin_of(each) == origin]
    given = (x for each in own for x in each.inputs if graphs.origin_of(x.op) != origin)
    inputs = [x for x in given if x.shape.rank][:1]
    return Node(op.type, inputs or node.inputs, node.attrs, node.held_by)


def _named_in(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Shadow]]:
    if (shadow := base.shadow_of(value)) is not None:
        yield name, shadow
    elif source.is_a(value, (list, tuple, dict)) and depth < 2:
        for key, item in itertools.islice(source.items(value).items(), _MOST_NAMED):
            yield from _named_in(item, f"{name}[{key!r}]", depth + 1)


def _cited_in(frames: Sequence[FrameType], text: str) -> list[tuple[str, Shadow]]:
    """The innermost tensor for each shape in the message, if there is one for each of two."""
    cited = list(dict.fromkeys(rules.cited_shapes(text)))
    found: dict[shadows.Static, Shadow] = {}
    for frame in frames[::-1] if len(cited) == 2 else ():
        known = (shadows.shadow_of(value) for value in frame.f_locals.values())
        found |= {shadows.static_of(x): x for x in known if x is not None}
    return (
        [("one tensor" if k == 0 else "the other", found[shape]) for k, shape in enumerate(cited)]
        if set(cited) <= set(found)
        else []
    )


def _of_function(
    frames: Sequence[FrameType], entry: FrameType, origin: Origin, error: BaseException
) -> Json | None:
    """One of TensorFlow's functions has refused its arguments before it made an op."""
    given, text = source.Stop(entry, entry.f_lasti).parameters(), _gist(_text_of(error))
    named = [pair for name, value in given.items() for pair in _named_in(value, name)]
    cited, spelling = _cited_in(frames, text), origin.spelling or "the operator"
    is_shown = all(any(x.shape == y.shape for _, y in named) for _, x in cited)
    named = named if is_shown else cited
    with origin.recording():
        finding = (
            rules.about_function(origin.name, dict(named))
            or rules.about_dtypes(spelling, text, named[:_MOST_NAMED])
            or (rules.by_message(spelling, text, named[:_MOST_NAMED]) if named else None)
        )
        return _with_short_batch(finding, named)


# ---- Graphs ----


def _is_named(op: Any, text: str) -> bool:
    """A function that has been inlined has put its own name before those of its ops."""
    names = (first or second for first, second in re.findall(_NODE, text))
    return any(name == op.name or name.endswith(f"/{op.name}") for name in names)


def _indices_of(node: Node, values: Sequence[Any], text: str) -> Any:
    """The argument that has become the op's indices, if only one could have."""
    stray, index = rules.stray_index(text), node.shadow(1) if len(node.inputs) > 1 else None
    if stray is None or index is None:
        return None
    found = [each for each in values if each.size == index.numel() and stray in each]
    return found[0] if len(found) == 1 else None


def _has_new_sizes(op: Any, node: Node) -> bool:
    """Whether tracing lacked some of the op's sizes, and all are known now."""
    if all(x.shape.is_fully_defined() for x in op.inputs):
        return False
    return not any(None in shadows.static_of(x) for _, x in rules.operands_of(node))


def _in_graph(
    graph: Any, arguments: Sequence[Any], error: BaseException, values: Sequence[Any]
) -> Iterator[Json | None]:
    """The message may name an op of the gradient, or a fused one. So each op is held to its rule
    with the real sizes, where tracing lacked some."""
    text = _text_of(error)
    is_about_shapes = findings.kind_by_words(_gist(text)) is not None
    for op, node, origin in graphs.Retracing(graph, arguments).steps():
        if callee := graphs.callee_of(node):
            yield from _in_graph(callee[0], list(map(node.held_by, callee[1])), error, values)
        elif "IteratorGetNext" in op.type or op.type == "ReduceDataset":
            yield _of_pipeline(node.held_by(op.inputs[0]), error)
            if op.type == "ReduceDataset" and (body := graphs.by_name.get(node.attr("f").name)):
                yield from _in_graph(body, (), error, ())
        elif _is_named(op, text):
            indices = _indices_of(node, values, text)
            yield _of_op(_as_checked(op, node, origin), origin, error, indices)
        elif is_about_shapes and _has_new_sizes(op, node):
            finding = rules.about_shapes(node, origin, error)
            yield finding and _with_short_batch(finding, rules.operands_of(node))


def _of_call(
    function: Any, inputs: Sequence[Any], error: BaseException
) -> Callable[[], Json | None]:
    known = list(map(shadows.known_or_stand_in, inputs))
    is_wanted = rules.stray_index(str(error)) is not None
    numbers = (x for x in inputs if is_wanted and (x.dtype.is_integer or x.dtype.is_floating))
    values = [x._numpy() for x in numbers if x._num_elements() <= _MOST_VALUES]
    # The function keeps its graph whole.
    return lambda: next(filter(None, _in_graph(function.graph, known, error, values)), None)


# ---- Pipelines ----


def _sample(supposed: Shadow, shape: Sequence[int], dim: int | None) -> Shadow | None:
    """The array itself is known if the size came straight from Python."""
    is_pythons = shadows.maker_of(supposed, dim)["op"] in _FROM_PYTHON
    found = [x for x in list(samples) if is_pythons and x.shape == tuple(shape)]
    return found[-1] if found else shadows.resized(supposed, shape)


def _uneven(stage: Stage, text: str) -> Json | None:
    if not stage.stacks or len(stage.parents) != 1 or not (match := re.search(_UNEVEN, text)):
        return None
    cited = [shadows.filled(shape) for shape in rules.cited_shapes(match[0])]
    usual, odd = cited if match["number"] else cited[::-1]
    (parent,) = stage.parents
    given = list(zip(parent.components, parent.statics, strict=True))
    given = given[int(match["number"]) :][:1] if match["number"] else given
    varying = (x for x, static in given if all(shadows.fits(shape, static) for shape in cited))
    if not isinstance(x := next(varying, None), (Shadow, shadows.Shapeless)):
        return None
    usual, odd = (odd, usual) if isinstance(x, Shadow) and x.shape == odd else (usual, odd)
    message = f"cannot batch an element of shape {odd} with one of shape {usual}"
    if isinstance(x, Shadow):
        dim = next(dim for dim, size in enumerate(odd) if size != usual[dim])
        with stage.origin.recording():
            sample = _sample(x, odd, dim)
            claim = Claim(x if sample is None else sample, Property.SIZE, "the element", dim)
            finding = claims.explain(stage.origin.spelling, "uneven-batch", message, [claim])
    else:
        finding = findings.new("uneven-batch", message, "", stage.origin.place) | x.blame()
    effect = "in the place of batch, it pads each element to the largest"
    return finding | {"fixes": [findings.fix("padded_batch(...)", effect, same_values=False)]}


def _too_long(stage: Stage, text: str) -> Json | None:
    if not stage.pads or "pad to a smaller size" not in text or len(stage.parents) != 1:
        return None
    parent = stage.parents[0]
    for x, own, padded in zip(parent.components, parent.statics, stage.statics, strict=False):
        fixed = [k for k, size in enumerate(own or ()) if size is None and padded and padded[k + 1]]
        if padded and fixed and isinstance(x, Shadow):
            message = f"cannot pad dim {fixed[0]} to {padded[fixed[0] + 1]}: an element is longer"
            claim = Claim(x, Property.SIZE, "the element", fixed[0])
            with stage.origin.recording():
                return claims.explain(stage.origin.spelling, "size-mismatch", message, [claim])
    return None


def _yielded(stage: Stage, text: str) -> Json | None:
    """A generator has broken its signature."""
    words = re.search(r"`generator` yielded an element of shape.*", text)
    if not words or stage.origin.name != "from_generator":
        return None
    shape, wanted = rules.cited_shapes(words[0])
    declared = [
        x for x, static in zip(stage.components, stage.statics, strict=True) if static == wanted
    ]
    if not declared:
        return None
    message = f"the generator yields shape {shape}, and its signature says {wanted}"
    if not (found := [x for x in list(samples) if x.shape == shape]):
        return findings.new("size-mismatch", message, "", stage.origin.place)
    claim = rules.against(found[-1], "the element", wanted)
    both = [claim, claim._replace(tensor=declared[0], name="the signature")]
    with stage.origin.recording():
        return claims.explain(stage.origin.spelling, "size-mismatch", message, both)


def _in_pipeline(last: Stage, error: BaseException) -> Iterator[Json | None]:
    text = _text_of(error)
    stages = list(last.upstream())[::-1]
    for stage in stages:
        yield _uneven(stage, text) or _too_long(stage, text) or _yielded(stage, text)
    # Ops in different maps may have one name. One whose shapes were all known has been checked.
    found = [
        (all(x.shape.is_fully_defined() for x in op.inputs), _as_checked(op, node, origin), origin)
        for stage in stages
        for op, node, origin in graphs.ops_in(stage.graph)
        if _is_named(op, text)
    ]
    for _, node, origin in sorted(found, key=lambda each: each[0]):
        yield _of_op(node, origin, error)


def _of_pipeline(stage: Any, error: BaseException) -> Json | None:
    attempts = _in_pipeline(stage, error) if isinstance(stage, Stage) else ()
    return next(filter(None, attempts), None)


# ---- Reading an error ----


def _shapeless(frames: Sequence[FrameType], origin: Origin, text: str) -> Json | None:
    """A function or a layer needs a rank, and tracing does not know it."""
    if not re.search(
        r"(?i)unknown (rank|TensorShape)|contains no shape|rank.*(unknown|None)", text
    ):
        return None
    values = (shadows.carrier_of(value) for frame in frames for value in frame.f_locals.values())
    known = (shadows.held_by(tensor) for tensor in values if tensor is not None)
    if not (lost := next((each for each in known if isinstance(each, shadows.Shapeless)), None)):
        return None
    place = origin.place
    message = f"{origin.name or 'the call'} needs the rank of a tensor, which tracing does not know"
    fix = findings.fix(
        "x.set_shape(...)",
        "tells tracing the shape, with None for a size that varies",
        same_values=True,
    )
    return findings.new("size-mismatch", message, text, place, fixes=[fix]) | lost.blame()


def _read(
    error: BaseException, start: FrameType, offsets: Mapping[FrameType, int] | None
) -> Callable[[], Json | None] | None:
    frames = list(itertools.takewhile(lambda f: not sites.is_users(f), sites.outwards(start)))
    if not frames or not (origin := origins.find(start, offsets)):
        return None
    inner = origins.calls_to(start)
    # The error is not kept, since its traceback would keep the program's tensors alive.
    copy = ValueError(_text_of(error))
    for frame in inner:
        if frame.f_code.co_qualname == "ConcreteFunction._call_flat" and hasattr(error, "op"):
            given = frame.f_locals
            return _of_call(given["self"], given["tensor_inputs"], copy)
    node = next(filter(None, map(nodes.attempted, inner)), None)
    if node and (stage := datasets.stage_held_by(node.inputs[:1])):
        return functools.partial(_of_pipeline, stage, copy)
    finding = _shapeless(frames, origin, _gist(str(copy)))
    if not finding and inner and not node:
        finding = _of_function(frames, inner[-1], origin, copy)
    if not finding and node:
        index: Any = shadows.carrier_of(node.inputs[1]) if len(node.inputs) > 1 else None
        is_readable = index is not None and shadows.is_eager(index) and index.dtype.is_integer
        finding = _of_op(node, origin, copy, index._numpy() if is_readable else None)
    return (lambda: finding) if finding else None


def note(
    error: BaseException, start: FrameType, offsets: Mapping[FrameType, int] | None = None
) -> None:
    """`start` is the frame that raised the error. One that repeats an earlier error is left."""
    is_read = (_NUMBER in vars(link) for link in crashes.chain(error))
    if _NUMBER in vars(error) or (offsets and any(is_read) and not origins.is_making_op(start)):
        return
    number = vars(error)[_NUMBER] = next(_numbers)
    if explanation := _read(error, start, offsets):
        _latest.clear()
        _latest[number] = explanation


def note_raised(error: BaseException | None) -> None:
    if isinstance(error, Exception) and (offsets := sites.offsets_in(error)):
        note(error, list(offsets)[-1], offsets)


def explain(error: BaseException, site: sites.Site) -> Json | None:
    note_raised(error)
    numbers = (vars(link).get(_NUMBER) for link in crashes.chain(error))
    explanation = _latest.get(next(filter(None, numbers), 0))
    return explanation() if explanation else None


def forget_all() -> None:
    _latest.clear()
    samples.clear()
    datasets.short_batches.clear()
