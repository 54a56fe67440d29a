"""What TensorFlow's ops mean. Most are calls of NumPy's interface under another name."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks import arrays, events
from stridewise._frameworks.arrays import results, views
from stridewise._frameworks.arrays.calls import names
from stridewise._frameworks.events import Event
from stridewise._frameworks.tensorflow import nodes, shadows
from stridewise._frameworks.tensorflow.nodes import Node
from stridewise._frameworks.tensorflow.origins import Origin
from stridewise._frameworks.tensorflow.shadows import Static
from stridewise.errors import StridewiseError


def _table(text: str) -> dict[str, str]:
    """Each word is an op, and NumPy's name for it if that is not the same in lower case."""
    pairs = (word.partition(":") for word in text.split())
    return {op: name or re.sub(r"\B([A-Z])", r"_\1", op).lower() for op, _, name in pairs}


_BROADCASTING = _table(
    """Add AddV2:add Sub:subtract Mul:multiply MulNoNan:multiply RealDiv:divide Div:divide
    DivNoNan:divide FloorDiv:floor_divide FloorMod:mod Mod Pow:power Maximum Minimum Atan2 Xlogy
    SquaredDifference:subtract Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd
    LogicalOr BitwiseAnd BitwiseOr BitwiseXor SelectV2:where ClipByValue:clip Complex:add"""
)
_REDUCTIONS = _table(
    "Sum Mean Prod Max Min All Any ArgMax:argmax ArgMin:argmin EuclideanNorm:vector_norm"
)
_POINTWISE = names(
    """Abs Neg Sign Sqrt Rsqrt Square Reciprocal Exp Expm1 Log Log1p Sin Cos Tan Tanh Atan Erf Floor
    Ceil Round Rint IsNan IsInf IsFinite LogicalNot Relu Relu6 LeakyRelu Elu Selu Sigmoid Softplus
    Softsign BiasAdd Select Cast ZerosLike OnesLike Cumsum Cumprod ReverseV2 Roll MatrixBandPart
    Real Imag Angle ComplexAbs Conj AddN AdjustContrastv2 AdjustHue AdjustSaturation RandomShuffle
    CheckNumerics EnsureShape FusedBatchNormV3 StringToNumber AsString StringToHashBucketFast
    StringToHashBucket StringLower StringUpper StringStrip StringLength StaticRegexReplace
    LookupTableFindV2"""
)
PASSING = names(
    """Identity IdentityN StopGradient PreventGradient Snapshot ReadVariableOp OptionalGetValue
    IteratorGetNextAsOptional OptionalFromValue"""
)
"""Each result of these is an input over again."""
# The value is the position of the input that gives the shape.
_CREATIONS = dict.fromkeys(
    names(
        """Fill Empty RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal
        StatelessRandomUniformV2 StatelessRandomUniformIntV2 StatelessRandomNormalV2
        StatelessTruncatedNormalV2"""
    ),
    0,
) | {"ScatterNd": 2}
_FROM_NOTHING = names("Range LinSpace Const Shape Size PyFunc PyFuncStateless EagerPyFunc")
# The value is the position of the input that the result follows from, if that is not 0.
_SOURCES = {"Split": 1, "Select": 1, "Conv2DBackpropInput": 2, "Conv3DBackpropInputV2": 2}
_SOURCES |= {"LookupTableFindV2": 1}
_KEEPS_BATCH = re.compile(r"Conv\dD|Depthwise|Pool|^Resize|CrossEntropy|TopK|Space|Patches")
SLIDING = re.compile(r"Conv[23]D$|DepthwiseConv2dNative$|(Max|Avg)Pool(3D)?$")
_RESIZING = re.compile(r"Resize|ScaleAndTranslate")
# The engine judges a broadcast or a reshape only if the program wrote it, by one of these names.
_WRITTEN = results.BROADCASTING | names(
    """reshape ravel true_divide truediv pow squared_difference divide_no_nan multiply_no_nan
    floordiv floormod realdiv"""
)


JUDGED = {*_BROADCASTING, *_REDUCTIONS, "Reshape", "MatMul", "BatchMatMulV2", "Einsum"}
"""The engine may warn of these."""
CONVERSIONS = names("constant convert_to_tensor Variable from_tensor_slices from_tensors")
# An op takes data in these inputs, or else in its first.
_DATA = dict.fromkeys([*_BROADCASTING, "Pack", "AddN", "Einsum", "Select"], slice(None))
_DATA |= {"ConcatV2": slice(-1), "Split": slice(1, 2), "TensorScatterUpdate": slice(3)}
_TAKES_TWO = re.compile(r"MatMul|Conv|Gather|CrossEntropy|BiasAdd|^Assign|InTopK|Segment|Solve")


def data_positions(node: Node) -> Sequence[int]:
    """The others are shapes, axes and the like."""
    usual = slice(2 if _TAKES_TWO.search(node.type) else 1)
    return range(len(node.inputs))[_DATA.get(node.type, usual)]


def _call(name: str, *args: Any, **kwargs: Any) -> arrays.Call:
    return arrays.Call(name, args, kwargs, lambda x: x if type(x) is Shadow else None)


def _product(node: Node) -> arrays.Call:
    """A transposed operand is seen through a view."""
    operands = node.shadows(0, 2)
    for k, options in enumerate([("transpose_a", "adj_x"), ("transpose_b", "adj_y")]):
        if (x := operands[k]) is not None and x.dim() > 1 and any(map(node.attr, options)):
            operands[k] = x.mT
    return _call("matmul", *operands)


def _index(node: Node) -> arrays.Call | None:
    index = nodes.subscript(node)
    slices = [item for item in index if type(item) is slice]
    bounds = [n for item in slices for n in (item.start, item.stop, item.step) if n is not None]
    index = tuple(0 if type(item) is int and events.is_unknown(item) else item for item in index)
    return _call("getitem", node.shadow(0), index) if nodes.is_known(bounds) else None


def _gather(node: Node) -> arrays.Call | None:
    axis = node.numbers(2) if node.type == "GatherV2" else 0
    is_plain = not node.attr("batch_dims") and axis is not None
    return _call("take", *node.shadows(0, 2), axis) if is_plain else None


def _row(node: Node) -> arrays.Call:
    """The first of the rows that Unpack gives stands for each."""
    axis = node.attr("axis", 0)
    index = (*[slice(None)] * axis, 0) if axis >= 0 else (..., 0, *[slice(None)] * (-axis - 1))
    return _call("getitem", node.shadow(0), index)


def _with_numbers(name: str) -> Callable[[Node], arrays.Call | None]:
    """The op's second input is a shape or some axes."""

    def translate(node: Node) -> arrays.Call | None:
        numbers = node.numbers(1)
        return None if numbers is None else _call(name, node.shadow(0), numbers)

    return translate


_CALLS: dict[str, Callable[[Node], arrays.Call | None]] = {
    **{op: _with_numbers(name) for op, name in _REDUCTIONS.items()},
    **{op: _with_numbers(name) for op, name in _table("Transpose ExpandDims Tile").items()},
    **dict.fromkeys(["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"], _product),
    **dict.fromkeys(["GatherV2", "ResourceGather"], _gather),
    "Reshape": lambda node: _call("reshape", node.shadow(0), node.numbers(1)),
    "BroadcastTo": _with_numbers("broadcast_to"),
    "StridedSlice": _index,
    "Squeeze": lambda node: _call(
        "squeeze", node.shadow(0), node.attr("squeeze_dims") or node.attr("axis") or None
    ),
    "ConcatV2": lambda node: _call("concatenate", node.shadows(0, -1), node.numbers(-1)),
    "Pack": lambda node: _call("stack", node.shadows(), node.attr("axis", 0)),
    "Einsum": lambda node: _call("einsum", node.attr("equation"), *node.shadows()),
    "Softmax": lambda node: _call("softmax", node.shadow(0), -1),
    "LogSoftmax": lambda node: _call("log_softmax", node.shadow(0), -1),
    "Split": lambda node: _call("split", node.shadow(1), node.attr("num_split"), node.numbers(0)),
    "Unpack": _row,
    "MatrixInverse": lambda node: _call("inv", node.shadow(0)),
}


def call_of(node: Node, origin: Origin) -> arrays.Call | None:
    """The same call in NumPy's terms, if there is one. The site must be being recorded."""
    if name := _BROADCASTING.get(node.type):
        call: arrays.Call | None = _call(name, *node.shadows())
    else:
        call = _CALLS[node.type](node) if node.type in _CALLS else None
    if call and origin.name:
        call.spelling = origin.spelling
    return call if call and call.inputs else None


def spelling_of(node: Node, origin: Origin) -> str:
    name = _BROADCASTING.get(node.type) or _table(node.type)[node.type]
    name = "matmul" if "MatMul" in node.type else name
    return origin.spelling or ("[...]" if node.type == "StridedSlice" else f"{name}(...)")


def begin(node: Node, origin: Origin) -> None:
    """Has the engine's calls come from the op's site."""
    is_judged = node.type in _BROADCASTING or node.type == "Reshape"
    is_inner = is_judged and bool(origin.name) and origin.name not in _WRITTEN
    code, offset, module, is_indirect = origin.site
    is_subscript = node.type == "StridedSlice" and not origin.name  # The engine spells these.
    spelling = "" if is_subscript else spelling_of(node, origin)
    _core._record_at(code, offset, module, is_indirect or is_inner, spelling)


def windows_of(node: Node) -> list[int]:
    """A stride and a span for each dim after the batch, as in sw_event."""
    strides = node.attr("strides")
    kernel = node.attr("ksize")
    if kernel is None and (weight := node.shadow(1)) is not None:
        sides = weight.shape[:-2]
        kernel = [1, *sides, 1] if node.attr("data_format", "C")[-1] == "C" else [1, 1, *sides]
    if not kernel or not strides or len(kernel) != len(strides):
        return []
    is_padded = node.attr("padding") != "VALID"
    settings = zip(strides, kernel, node.attr("dilations") or [1] * len(kernel), strict=False)
    pairs = [(step, 1 if is_padded else gap * (size - 1) + 1) for step, size, gap in settings]
    return [number for pair in pairs[1:] for number in pair]


# ---- The sizes that tracing does not know, where they follow from those of the inputs ----


def _view_shape(call: arrays.Call) -> Sequence[int] | None:
    x = call.args[0]
    if call.name == "reshape":
        shape = call.args[1] or []
        rest = -math.prod(shape)
        return [x.numel() // rest if size == -1 and rest > 0 else size for size in shape]
    call.args[0] = events.stand_in(x.shape, x.dtype)
    try:
        view = views.replay(call)
    except StridewiseError:
        view = None
    call.args[0] = x
    return None if view is None else view.shape


def _call_shape(call: arrays.Call, rank: int) -> Sequence[int] | None:
    shapes = [list(x.shape) for x in call.inputs]
    first = shapes[0]
    if views.is_view(call):
        return _view_shape(call)
    if call.name in results.BROADCASTING or "softmax" in call.name:
        aligned = zip(*([1] * (rank - len(shape)) + shape for shape in shapes), strict=False)
        return [min(set(column) - {1}, default=1) for column in aligned]
    if call.name in results.REDUCTIONS and first:
        axes = {axis % len(first) for axis in arrays.calls.integers(call.args[1]) or ()}
        return [size for dim, size in enumerate(first) if dim not in axes or rank == len(first)]
    if call.name == "matmul" and len(shapes) == 2:
        return [*max(shapes, key=len)[:-2], *first[-2:-1], *shapes[1][-1:]]
    if call.name == "einsum":
        terms, _, result = call.args[0].replace("...", ".").partition("->")
        pairs = zip(terms.split(","), shapes, strict=False)
        known = {k: n for t, s in pairs if len(t) == len(s) for k, n in zip(t, s, strict=True)}
        return [known.get(label, -1) for label in result]
    if call.name == "tile":
        return [size * times for size, times in zip(first, call.args[1], strict=False)]
    if type(axis := call.args[-1]) is not int or not rank:
        return None
    if call.name == "take" and len(shapes) == 2:
        return [*first[: axis % len(first)], *shapes[1], *first[axis % len(first) + 1 :]]
    if call.name == "stack":
        return [*first[: axis % rank], len(shapes), *first[axis % rank :]]
    if call.name in ("concatenate", "split") and all(len(shape) == rank for shape in shapes):
        total = sum(shape[axis] for shape in shapes)
        first[axis] = total // call.args[1] if call.name == "split" else total
        return first
    return None


def _guess(node: Node, call: arrays.Call | None, static: Static) -> Sequence[int] | None:
    if call:
        return _call_shape(call, len(static))
    if node.type in _CREATIONS or node.type == "Slice":
        shape: Sequence[int] | None = node.numbers(_CREATIONS.get(node.type, 2))
        return shape
    if node.type in _FROM_NOTHING or not node.inputs:
        return None
    if (x := node.shadow(_SOURCES.get(node.type, 0))) is None:
        return None
    if node.type in _POINTWISE or node.type == "OneHot":
        return [*x.shape, -1][: len(static)]
    if node.type in ("Pad", "PadV2", "MirrorPad"):
        return [n + sum(pair) for n, pair in zip(x.shape, node.numbers(1) or (), strict=False)]
    return [*x.shape[:1], *[-1] * (len(static) - 1)] if _KEEPS_BATCH.search(node.type) else None


def _shape(node: Node, call: arrays.Call | None, static: Static) -> tuple[int, ...]:
    """A size that is worked out from an unknown one is unknown too, unless it is a multiple."""
    if None not in static:
        return shadows.filled(static)
    guess = list(_guess(node, call, static) or ())
    given = [size for x in node.shadows() if x is not None for size in x.shape]
    if any(map(events.is_unknown, given)):
        guess = [size if size in given or events.is_unknown(size) else -1 for size in guess]
    return shadows.filled(static, guess)


# ---- Results ----


def _own_step(node: Node, shape: Sequence[int]) -> results.Step:
    """The event for an op that NumPy has nothing like."""
    is_new = node.type in _CREATIONS or node.type in _FROM_NOTHING or not node.inputs
    if is_new or (x := node.shadow(_SOURCES.get(node.type, 0))) is None:
        return results.Step(Event.CREATE)
    if node.type in _POINTWISE and x.shape == tuple(shape):
        return results.Step(Event.ELEMENTWISE, [x])
    fresh = [dim for dim, size in enumerate(shape) if events.is_unknown(size)]
    if _KEEPS_BATCH.search(node.type):
        fresh = [1, 2] if _RESIZING.search(node.type) else []
    if re.match(r"Conv[23]D$", node.type) and (weight := node.shadow(1)) is not None:
        sides = "_ " * (x.dim() - 2)
        if node.attr("data_format", "C")[-1] == "C":
            axes = f"batch {sides}_, {sides}_ feature -> batch {sides}feature"
            return results.Step(Event.COMPUTE, [x, weight], [-1], axes)
    return results.Step(Event.COMPUTE, [x], [-1] if node.type == "OneHot" else fresh)


def _result(node: Node, call: arrays.Call | None, origin: Origin, tensor: Any) -> Any:
    if shadows.is_opaque(tensor):
        return None
    if (static := shadows.static_shape(tensor)) is None:
        lost = (x for x in map(node.held_by, node.inputs) if isinstance(x, shadows.Shapeless))
        return next(lost, shadows.Shapeless(origin.place))
    shape, dtype = _shape(node, call, static), shadows.dtype_of(tensor)
    if call and call.name == "take":
        _, inputs, dims, axes = results.describe(call, shape)
        return shadows.copied(call.spelling, shape, dtype, inputs, dims, axes)
    if call and call.name != "split":
        if call.name == "reshape" and not nodes.is_known(call.args[1]):
            call.args[1] = list(shape)
        return arrays.result(call, shape, dtype)
    kind, inputs, dims, axes = _own_step(node, shape)
    windows = windows_of(node) if SLIDING.match(node.type) else ()
    spelling = spelling_of(node, origin)
    if node.type == "Cast" and kind is Event.ELEMENTWISE:
        return shadows.copied(spelling, shape, dtype, inputs)
    return events.dense(spelling, kind, shape, dtype, inputs, list(dims), windows, axes)


_IMAGE, _SWAPPED = "_stridewise_image", "_stridewise_swapped"


def _image_result(node: Node, origin: Origin, tensor: Any, shadow: Shadow) -> Shadow | None:
    """The result of any op in a function of tf.image follows straight from the function's image."""
    carrier = shadows.carrier_of(node.inputs[0]) if node.inputs else None
    if carrier is None or node.type in _CREATIONS or node.type in _FROM_NOTHING:
        return shadow
    site, image, is_resized = vars(carrier).get(_IMAGE, (None, None, False))
    if site != origin.site:
        image, is_resized = node.shadow(0), False
    is_resized |= bool(_RESIZING.search(node.type))
    vars(tensor)[_IMAGE] = origin.site, image, is_resized
    if image is None or image.dim() != shadow.dim() or image.dim() < 3:
        return shadow
    dims = [-3, -2] if is_resized else []
    return events.dense(origin.spelling, Event.COMPUTE, shadow.shape, shadow.dtype, [image], dims)


def introduced(tensor: Any, spelling: str, source: Shadow | None = None) -> Shadow | None:
    """The shadow of a tensor that no op has made. `source` is that of the array that it copies."""
    if (shape := shadows.shape_of(tensor)) is None or shadows.is_opaque(tensor):
        return None
    if source is None or not shadows.has_history(source):
        return events.dense(spelling, Event.CREATE, shape, shadows.dtype_of(tensor))
    return shadows.copied(spelling, shape, shadows.dtype_of(tensor), [source])


def _moved_softmax(node: Node, origin: Origin, tensor: Any) -> Shadow | None:
    """TensorFlow swaps the axis of a softmax with the last. The program knows nothing of that."""
    if node.type == "Transpose" and node.numbers(1):
        vars(tensor)[_SWAPPED] = node.shadow(0), node.numbers(1)
    x, order = vars(node.inputs[0]).get(_SWAPPED, (None, None))
    if x is None or not node.type.endswith("Softmax"):
        return None
    result = arrays.result(_call(origin.name, x, order[-1]), x.shape, x.dtype)
    return None if result is None else result.permute(order)


def results_of(node: Node, origin: Origin, outputs: Sequence[Any]) -> list[Any]:
    """Tells the engine of the op."""
    begin(node, origin)
    if (
        origin.name.endswith("softmax")
        and node.inputs
        and (x := _moved_softmax(node, origin, outputs[0])) is not None
    ):
        return [x]
    call = call_of(node, origin)
    found = [_result(node, call, origin, tensor) for tensor in outputs]
    if origin.is_about_images and found and isinstance(found[0], Shadow):
        found[0] = _image_result(node, origin, outputs[0], found[0])
    return found
