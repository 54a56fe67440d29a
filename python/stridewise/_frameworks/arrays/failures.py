"""What the functions of NumPy's interface ask of their operands, for a call that has failed.

A rule only names axes or makes claims. It is never stricter than NumPy, since the call may have
failed for another reason.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Attempts, Json, raised_by
from stridewise._diagnosis.sizes import Rule
from stridewise._frameworks import events, suspects
from stridewise._frameworks.arrays import indices, results, views
from stridewise._frameworks.arrays.calls import Call, integers, names

_SQUARE = {"a": "* row row"}
# The parameters that come first, and their axes.
_SHAPES = {
    **dict.fromkeys(
        names("inv det slogdet eig eigh eigvals eigvalsh cholesky matrix_power"), _SQUARE
    ),
    "solve": {**_SQUARE, "b": "row | * row _"},
    "lstsq": {"a": "row _", "b": "row | row _"},
    "polyfit": {"x": "point", "y": "point | point _"},
    "interp": {"x": "*", "xp": "point", "fp": "point"},
    "inner": {"a": "* inner | ", "b": "* inner | "},
    "dot": {"a": "* inner | ", "b": "inner | * inner _ | "},
    "bincount": {"x": "entry", "weights": "entry"},
}


def _explain(call: Call, message: str, *claimed: Claim, **options: Any) -> Json:
    kind = options.pop("kind", "size-mismatch")
    return claims.explain(call.spelling, kind, message, claimed, **options)


def _about_shapes(attempt: Callable[[], object]) -> Json | None:
    """The engine refuses some arguments and dtypes that NumPy takes."""
    finding = raised_by(attempt)
    ignored = "bad-argument", "dtype-mismatch", "device-mismatch", "negative-stride"
    return finding if finding and finding["kind"] not in ignored else None


def _alike(operands: Sequence[Shadow]) -> list[Shadow]:
    return [events.with_dtype(x, operands[0].dtype) for x in operands]


def _listed_shapes(call: Call) -> Attempts:
    given = [(call.argument(k, name), name) for k, name in enumerate(_SHAPES[call.name])]
    rules = [Rule(x, name, _SHAPES[call.name][name]) for x, name in given if isinstance(x, Shadow)]
    yield sizes.check_shapes(call.spelling, rules)


def _unbroadcastable(operands: Sequence[Shadow]) -> Json | None:
    """The engine is asked with a comparison, which no fix should name."""
    finding = suspects.unbroadcastable(operands)
    return finding and finding | {"fixes": [f for f in finding["fixes"] if "eq(" not in f["code"]]}


def _broadcast(call: Call) -> Attempts:
    method = getattr(Shadow, {"equal": "eq", "power": "pow"}.get(call.name, call.name), None)
    if method and len(call.args) == len(call.inputs) == 2 and call.name != "clip":
        yield _about_shapes(lambda: method(*call.inputs))
    yield _unbroadcastable(call.inputs)


def _product(call: Call) -> Attempts:
    ranks = [x.dim() for x in call.inputs]
    if len(ranks) == 2 and (call.name == "matmul" or (min(ranks) > 0 and ranks[1] < 3)):
        a, b = _alike(call.inputs)
        yield _about_shapes(lambda: a @ b)


def _einsum(call: Call) -> Attempts:
    if isinstance(equation := call.argument(0, "subscripts"), str):
        yield sizes.check_einsum(call.spelling, equation, call.inputs)


def _pair(call: Call, message: str, *sides: tuple[Shadow, str, int]) -> Json | None:
    """The finding for two dims that should have one size."""
    if not all(-x.dim() <= dim < x.dim() for x, _, dim in sides):
        return None
    found = [x.size(dim) for x, _, dim in sides]
    claimed = [Claim(x, Property.SIZE, name, dim % x.dim()) for x, name, dim in sides]
    return _explain(call, message.format(*found), *claimed) if found[0] != found[1] else None


def _tensordot(call: Call) -> Attempts:
    axes = call.argument(2, "axes", 2)
    lists = (range(-axes, 0), range(axes)) if type(axes) is int else axes
    if len(call.inputs) == 2 and isinstance(lists, (list, tuple)) and len(lists) == 2:
        (a, b), message = call.inputs, "tensordot cannot sum {} entries against {}"
        for i, j in zip(integers(lists[0]) or (), integers(lists[1]) or (), strict=False):
            yield _pair(call, message, (a, "the first operand", i), (b, "the second operand", j))


def _average(call: Call) -> Attempts:
    x, weights, axis = call.inputs[0], call.argument(2, "weights"), call.axis(1)
    if isinstance(weights, Shadow) and weights.dim() == 1 and (axis is not None or x.dim() == 1):
        sides = (weights, "weights", 0), (x, "the array", axis or 0)
        yield _pair(call, "there are {} weights for {} entries", *sides)


def _join(call: Call) -> Attempts:
    entries = call.inputs if call.name in ("append", "r_", "c_") else call.entries()
    entries = [results.as_joined(call.name, x) for x in entries]
    fixed = {"vstack": 0, "r_": 0, "column_stack": 1, "c_": -1, "dstack": 2}
    fixed["hstack"] = int(any(x.dim() > 1 for x in entries[:1]))
    axis = fixed.get(call.name, call.axis(2) if call.name == "append" else call.axis(1, 0))
    if call.name == "stack":
        finding = suspects.uneven_batch(call.spelling, entries, "entry {}".format, "stack")
        is_odd_one_out = len(entries) > 2
        yield finding | {"kind": "size-mismatch"} if finding and is_odd_one_out else None
        rules = [Rule(x, f"entry {k}", "...") for k, x in enumerate(entries)]
        yield sizes.check_shapes(call.spelling, rules)
    elif entries and axis is not None:
        yield _about_shapes(lambda: _core.cat(entries, axis))
        ranks = [Rule(x, f"entry {k}", "_ " * entries[0].dim()) for k, x in enumerate(entries)]
        yield sizes.check_shapes(call.spelling, ranks)  # The engine's join skips an empty vector.


def _from_list(call: Call) -> Attempts:
    yield suspects.uneven_batch(call.spelling, call.entries(), "entry {}".format, "stack")


def _split(call: Call) -> Attempts:
    x, count = call.inputs[0], call.argument(1, "indices_or_sections")
    axis = call.axis(2, 0) if call.name == "split" else min(views.SPLITS[call.name], x.dim() - 1)
    is_even = call.name != "array_split" and type(count) is int and count > 0
    if is_even and axis is not None and -x.dim() <= axis < x.dim() and x.size(axis) % count:
        message = f"cannot split {x.size(axis)} entries into {count} equal parts"
        yield _explain(call, message, Claim(x, Property.SIZE, "the array", axis % x.dim()))


def _squeeze(call: Call) -> Attempts:
    x = call.inputs[0]
    for axis in integers(call.argument(1, "axis")) or ():
        if -x.dim() <= axis < x.dim() and x.size(axis) != 1:
            message = f"cannot squeeze out axis {axis}, whose size is {x.size(axis)} and not 1"
            yield _explain(call, message, Claim(x, Property.SIZE, "the array", axis % x.dim()))


def _index(call: Call) -> Attempts:
    x, index = call.args[:2]
    if not isinstance(x, Shadow):
        return
    items = [(dim, item) for dim, item in indices.placed(x, index) if item is not None]
    masks = [(dim, item) for dim, item in items if indices.is_mask(item)]
    count = len(items) + sum(mask.dim() - 1 for _, mask in masks)
    if count > x.dim():
        ranks = [Claim(mask, Property.RANK, "the mask") for _, mask in masks if mask.dim() > 1]
        message = f"cannot index {count} axes of an array of shape {tuple(x.shape)}"
        yield _explain(call, message, *ranks[:1], Claim(x, Property.RANK, "the array"))
    for dim, mask in masks:
        for own in range(mask.dim()):
            sides = (x, "the array", dim + own), (mask, "the mask", own)
            yield _pair(call, "cannot select from {} entries with a mask of {}", *sides)
    lists = [item for _, item in items if isinstance(item, Shadow) and not indices.is_mask(item)]
    yield _unbroadcastable(lists)


def _assignment(call: Call) -> Attempts:
    x, index, value = call.args
    if isinstance(x, Shadow) and isinstance(value, Shadow):
        if indices.is_basic(index):
            yield _about_shapes(lambda: x.__setitem__(indices.forwards(x, index), value))
        elif not any(map(indices.is_mask, indices.items_of(index))):
            yield _about_shapes(lambda: x.__setitem__(index, events.with_dtype(value, x.dtype)))


def _view(call: Call) -> Attempts:
    if call.name == "transpose" and (axes := views.listed(call, "axes")):
        yield sizes.check_shapes(call.spelling, [Rule(call.args[0], "the array", "_ " * len(axes))])
    if call.name == "reshape" and (shape := views.new_shape(call)) and "copy" not in call.kwargs:
        yield _about_shapes(lambda: call.args[0].reshape(shape))  # The order does not matter.
    yield _about_shapes(lambda: views.replay(call))


def _missing_axis(call: Call, error: BaseException) -> Attempts:
    cited = re.search(r"axis (-?\d+) is out of bounds .* dimension (\d+)", findings.text_of(error))
    if cited and call.inputs[0].dim() == int(cited[2]):
        x = call.inputs[0]
        message = f"an array of shape {tuple(x.shape)} has no axis {cited[1]}"
        yield _explain(call, message, Claim(x, Property.RANK, "the array"))


_RULES: dict[str, Sequence[Callable[[Call], Attempts]]] = {
    **dict.fromkeys(results.BROADCASTING | {"broadcast_arrays"}, (_broadcast,)),
    **dict.fromkeys(results.JOINS, (_join,)),
    **dict.fromkeys(views.SPLITS, (_split,)),
    **dict.fromkeys(["matmul", "dot"], (_product,)),
    "average": (_average,),
    "einsum": (_einsum,),
    "getitem": (_index,),
    "setitem": (_index, _assignment),
    "squeeze": (_squeeze,),
    "tensordot": (_tensordot,),
}


def _attempts(call: Call, error: BaseException) -> Attempts:
    yield from _missing_axis(call, error)
    if call.name in results.FROM_LISTS or "inhomogeneous" in findings.text_of(error):
        yield from _from_list(call)
    for rule in _RULES.get(call.name, ()):
        yield from rule(call)
    if call.name in _SHAPES:
        yield from _listed_shapes(call)
    if views.is_view(call):
        yield from _view(call)


def explain(call: Call, error: BaseException) -> Json | None:
    """A finding, if the shapes of the operands show why the call failed."""
    return next(filter(None, _attempts(call, error)), None) if call.inputs else None
