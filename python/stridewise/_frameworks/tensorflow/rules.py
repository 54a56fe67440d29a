"""What TensorFlow's ops and functions ask of their operands, for one that has failed.

A rule only names axes or makes claims. The site must be being recorded.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import citations, claims, operands, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Attempts, Json
from stridewise._diagnosis.operands import Argument, Choice, Outcome
from stridewise._diagnosis.sizes import Rule
from stridewise._frameworks import arrays, events
from stridewise._frameworks.tensorflow import operations, shadows
from stridewise._frameworks.tensorflow.nodes import Node
from stridewise._frameworks.tensorflow.origins import Origin

Named = Sequence[tuple[str, Shadow]]

_IMAGES = "batch height width channel"
_MATRICES = {"the first operand": "* _ _", "the second operand": "* _ _"}
# What to call an op's first inputs, and their axes.
_OPS = {
    "SparseSoftmaxCrossEntropyWithLogits": {"the logits": "batch class", "the labels": "batch"},
    "SoftmaxCrossEntropyWithLogits": {"the logits": "...", "the labels": "..."},
    "InTopKV2": {"the predictions": "batch class", "the targets": "batch"},
    "BiasAdd": {"the input": "* channel", "the bias": "channel"},
    "AddN": {"the first operand": "...", "the second operand": "..."},
    **{op: _MATRICES for op in ("MatMul", "BatchMatMulV2", "BatchMatMulV3")},
    **{
        f"Assign{how}VariableOp": {"the variable": "...", "the value": "..."}
        for how in ("", "Add", "Sub")
    },
    **{
        op: {"the input": _IMAGES}
        for op in ("Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool")
    },
}
# The parameters of functions that check shapes themselves, and their axes.
_FUNCTIONS = {
    "sparse_softmax_cross_entropy_with_logits": {"logits": "... class", "labels": "..."},
    "sigmoid_cross_entropy_with_logits": {"logits": "...", "labels": "..."},
    "weighted_cross_entropy_with_logits": {"logits": "...", "labels": "..."},
    "boolean_mask": {"tensor": "row *", "mask": "row *"},
    "assign": {"self": "...", "value": "..."},
    "resize": {"images": f"height width channel | {_IMAGES}"},
}
_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth"
# This leaves out "indices[0]" and "[0, 5)".
_SHAPE = r"(?<!\w)(?:\[{0}\]|\({0}\))".format(r"(?:(?:\d+|None|\?)(?:, ?| |(?=[\])])))*")
_MIXED_DTYPES = (
    r"was expected to be an? \w+ tensor|does not match type|have the same dtype|Incompatible type"
    r"|conversion requested dtype|that don't all match|but got dtype"
)
_WRONG_DTYPE = r"not in (the )?list of allowed values|Could not find device for node"
_STRAY_INDEX = r"= (-?\d+) is not in \[0, \d+\)|label value of (-?\d+) which is outside"


def cited_shapes(text: str) -> list[shadows.Static]:
    lists = (re.findall(r"\d+|None|\?", each) for each in re.findall(_SHAPE, text))
    return [tuple(int(size) if size.isdigit() else None for size in each) for each in lists]


def operands_of(node: Node) -> list[tuple[str, Shadow]]:
    """The inputs that are data, and not shapes or axes, with what to call them."""
    found = [node.shadow(position) for position in operations.data_positions(node)]
    names = list(_OPS.get(node.type, ()))
    names += [f"the {nth} operand" for nth in _ORDINALS[len(names) :]]
    names = ["the input"] if len(found) == 1 else names
    return [(name, x) for name, x in zip(names, found, strict=False) if x is not None]


def _convolution(node: Node, spelling: str, x: Shadow) -> Attempts:
    channels = -1 if node.attr("data_format", "C")[-1] == "C" else 1
    weight = node.shadow(1) if "Conv" in node.type else None
    if weight is not None and weight.dim() == x.dim():
        is_grouped = "Depthwise" not in node.type and not x.size(channels) % max(weight.size(-2), 1)
        yield None if is_grouped else sizes.check_input(spelling, x, channels, weight, -2)
    spans = operations.windows_of(node)[1::2]
    for dim, span in enumerate(spans, 1) if len(spans) == x.dim() - 1 else ():
        yield sizes.check_least(spelling, x, dim, span, "for its kernel")


def _about_shapes(node: Node, origin: Origin, error: BaseException) -> Attempts:
    spelling, named = operations.spelling_of(node, origin), operands_of(node)
    if node.type in _OPS and (node.attr("data_format", "C")[-1] == "C"):
        axes = _OPS[node.type]
        rules = [Rule(x, name, axes[name]) for name, x in named if name in axes]
        yield sizes.check_shapes(spelling, rules)
    if call := operations.call_of(node, origin):
        is_open = call.name == "reshape" and not call.args[1]
        yield None if is_open else arrays.explain(call, error)
    if operations.SLIDING.match(node.type) and named:
        yield from _convolution(node, spelling, named[0][1])


def about_shapes(node: Node, origin: Origin, error: BaseException) -> Json | None:
    operations.begin(node, origin)
    return next(filter(None, _about_shapes(node, origin, error)), None)


def about_function(name: str, given: Mapping[str, Any]) -> Json | None:
    """`given` has the shadow of each parameter."""
    rules = [
        Rule(given.get(key), "the variable" if key == "self" else key, axes)
        for key, axes in _FUNCTIONS.get(name, {}).items()
    ]
    return sizes.check_shapes(f"{name}(...)", rules) if rules else None


def stray_index(text: str) -> int | None:
    return int(stray[1] or stray[2]) if (stray := re.search(_STRAY_INDEX, text)) else None


def about_indices(node: Node, spelling: str, text: str, values: Any) -> Json | None:
    """`values` is the array of indices, or None if a graph has kept it to itself."""
    if (number := stray_index(text)) is None or len(node.inputs) < 2:
        return None
    table, index = node.shadows(0, 2)
    is_loss = "CrossEntropy" in node.type
    dim = -1 if is_loss else node.numbers(2) if node.type == "GatherV2" else 0
    if table is None or index is None or dim is None or not table.dim():
        return None
    names = ("the logits", "the labels") if is_loss else ("the table", "the indices")
    if values is not None and values.size == index.numel():
        return operands.check_indices(
            spelling,
            Choice.CLASSES if is_loss else Choice.ENTRIES,
            Argument(table, names[0], not is_loss and table.is_floating_point()),
            Argument(index, names[1]),
            numpy.ascontiguousarray(values, numpy.int64).tobytes(),
            dim=dim,
            size=0,
            ignored=None,
        )
    size = table.size(dim)
    message = f"{'label' if is_loss else 'index'} {number} is not in [0, {size})"
    sides = [Claim(table, Property.SIZE, names[0], dim % table.dim())] * (number >= 0)
    sides.append(Claim(index, Property.VALUES, names[1]))
    return claims.explain(spelling, "index-out-of-range", message, sides, blames_first=True)


def about_dtypes(spelling: str, text: str, named: Named) -> Json | None:
    """TensorFlow promotes nothing, so a conversion works if it leaves one dtype that is allowed."""
    is_refused = bool(re.search(_WRONG_DTYPE, text))
    if (not is_refused and not re.search(_MIXED_DTYPES, text)) or "string" in text.partition(
        "list"
    )[0]:
        return None
    tensors = [x for _, x in named]

    def trial(number: int, includes_peers: int, name: str, _: str | None) -> Outcome:
        chosen, dtype = tensors[number], events.DTYPES[name]
        kept = [
            x
            for x in tensors
            if x is not chosen and not (includes_peers and x.dtype is chosen.dtype)
        ]
        is_allowed = not is_refused or dtype.is_floating_point != chosen.is_floating_point()
        if not is_allowed or any(x.dtype is not dtype for x in kept) or not (kept or is_refused):
            return Outcome.FAILS
        truncates = chosen.is_floating_point() and not dtype.is_floating_point
        return Outcome.CHANGES_VALUES if truncates else Outcome.WORKS

    return operands.explain_dtypes(spelling, [Argument(x, name) for name, x in named], trial)


def against(x: Shadow, name: str, declared: shadows.Static) -> Claim:
    """What keeps the tensor from having a shape that it was declared to have."""
    if len(declared) != x.dim():
        return Claim(x, Property.RANK, name)
    dims = (dim for dim, size in enumerate(declared) if size not in (None, x.size(dim)))
    return Claim(x, Property.SIZE, name, next(dims))


def _against_declared(text: str, named: Named) -> list[Claim]:
    """The message may set an operand's shape against one that is no operand's."""
    cited, given = dict.fromkeys(cited_shapes(text)), [shadows.static_of(x) for _, x in named]
    declared = [shape for shape in cited if not any(shadows.fits(x.shape, shape) for _, x in named)]
    shown = [pair for pair, static in zip(named, given, strict=True) if static in cited]
    is_clear = len(declared) == len(shown) == 1
    return [against(shown[0][1], shown[0][0], declared[0])] if is_clear else []


def by_message(spelling: str, text: str, named: Named) -> Json | None:
    """The last resort, in which the message says what was wrong with which operand."""
    given = [Claim(x, Property.NONE, name) for name, x in named]
    found = _against_declared(text, named) or citations.narrowed(citations.claims_of(text, given))
    if not found:
        return None
    message = (
        f"{spelling.partition('(')[0]} fails on the {claims.noun_for(found[0])} of {found[0].name}"
    )
    return claims.explain(
        spelling, citations.kind_of(text, found), message, found[:3], because=text
    )
