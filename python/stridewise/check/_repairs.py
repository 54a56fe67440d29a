"""The obvious repair of a failed call, so that a run can go on to the faults after it.

Both libraries have the same tensor methods, so one repair serves both. Each is a generator of
guesses, best first; the first that runs is taken.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stridewise._doctor import operations
from stridewise._doctor.layers import counted
from stridewise._doctor.merging import Json


class Failure(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    name: str
    layer: str
    finding: Json

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def replacing(self, *pairs: tuple[Any, Any]) -> Callable[[], Any]:
        """The same call, with the second of each pair wherever the first was an argument."""
        new = {id(old): value for old, value in pairs}
        args = [new.get(id(arg), arg) for arg in self.args]
        kwargs = {key: new.get(id(arg), arg) for key, arg in self.kwargs.items()}
        return lambda: self.function(*args, **kwargs)

    def tensors(self) -> list[Any]:
        return [each for each in (*self.args, *self.kwargs.values()) if hasattr(each, "stride")]


class Repair(NamedTuple):
    run: Callable[[], Any]
    as_if: str
    gap: int | None
    """How far a size was from the right one, which guides the search for inputs that work."""


def resized(x: Any, dim: int, size: int) -> Any:
    """A tensor that keeps the history of the other dims."""
    if size <= x.size(dim):
        return x.narrow(dim, 0, size)
    shape = list(x.shape)
    shape[dim] = size
    return x.narrow(dim, 0, 1).expand(shape).contiguous()


def _fitted(x: Any, shape: Any, but: int | None = None) -> Any:
    """With the sizes of `shape` in the last dims, except in `but` and where 1 broadcasts."""
    for dim in range(-min(x.dim(), len(shape)), 0):
        broadcasts = but is None and 1 in (x.size(dim), shape[dim])
        if x.size(dim) != shape[dim] and dim != but and not broadcasts:
            x = resized(x, dim, shape[dim])
    return x


def _first_gap(a: Any, b: Any, but: int | None = None) -> int | None:
    pairs = [(a[d], b[d]) for d in range(-1, -1 - min(len(a), len(b)), -1) if d != but]
    return next((m - n for m, n in pairs if m != n and (but or 1 not in (m, n))), None)


def _layer(call: Failure) -> Iterator[Repair]:
    """The weights are resized, so that the output is what a layer built for this input gives."""
    x, *weights = call.tensors()
    noun, dim, own, groups = "channels", 1, 0, 1
    if call.name == "linear":
        noun, dim, own, weights = "features", -1, -1, weights[:1]
    elif call.name.startswith("conv"):
        dim, weights = 1 - weights[0].dim(), weights[:1]
        if "transpose" not in call.name:
            own, groups = 1, call.argument(6, "groups", 1)
    expected, got = weights[0].size(own) * groups, x.size(dim)
    if expected == got:
        return
    if call.finding["cause"]["op"] in ("view", "reshape", "flatten") and got % expected == 0:
        rows = x.reshape(-1, expected)
        yield Repair(call.replacing((x, rows)), "the batch had been kept apart", 0)
    if call.finding["fixes"] and expected in x.shape[1:]:
        moved = x.movedim(list(x.shape).index(expected, 1), dim)
        as_if = f"the input of {call.layer} had shape {tuple(moved.shape)}"
        yield Repair(call.replacing((x, moved)), as_if, got - expected)
    if groups == 1:
        fitted = [(weight, resized(weight, own, got)) for weight in weights]
        yield Repair(
            call.replacing(*fitted), f"{call.layer} took {counted(got, noun)}", got - expected
        )
    as_if = f"{call.layer} got {counted(expected, noun)}"
    yield Repair(call.replacing((x, resized(x, dim, expected))), as_if, got - expected)


def _layer_norm(call: Failure) -> Iterator[Repair]:
    x, shape = call.args[0], call.argument(1, "normalized_shape")
    as_if = f"{call.layer} took shape {tuple(x.shape[-len(shape) :])}"
    yield Repair(x.clone, as_if, _first_gap(x.shape, shape))


def _view(call: Failure) -> Iterator[Repair]:
    x, *rest = call.args
    target = list(rest if isinstance(rest[0], int) else getattr(rest[0], "shape", rest[0]))
    if call.name.startswith("view"):
        yield Repair(lambda: x.reshape(target), "it were reshape", 0)
    batch, gap = x.size(0), None
    if len(target) == 2 and target[1] != -1:
        gap = math.prod(x.shape[1:]) - target[1]
    elif -1 not in target:
        gap = x.numel() - math.prod(target)
    guesses = [[batch, *target[1:]]] * (target[0] == 1) + [[batch, -1]] * (len(target) == 2)
    if -1 not in target:
        guesses += [[*target[:d], -1, *target[d + 1 :]] for d in range(len(target) - 1, 0, -1)]
    for guess in guesses:
        as_if = f"it were {call.name}({', '.join(map(str, guess))})"
        for method in (x.view, x.reshape)[call.name != "view" :]:
            yield Repair(functools.partial(method, guess), as_if, gap)


def _join(call: Failure) -> Iterator[Repair]:
    tensors = call.argument(0, "tensors")
    first, dim = tensors[0], call.argument(1, "dim", 0)
    but = -1 - first.dim() if call.name == "stack" else dim % first.dim() - first.dim()
    fitted = [_fitted(each, first.shape, but) for each in tensors]
    gap = next(filter(None, (_first_gap(first.shape, x.shape, but) for x in tensors)), None)
    as_if = "the others were cropped or padded to fit the first"
    yield Repair(call.replacing((tensors, fitted)), as_if, gap)


def _product(call: Failure) -> Iterator[Repair]:
    left, right = call.tensors()[:2]
    inner, gap = -min(right.dim(), 2), left.size(-1) - right.size(-min(right.dim(), 2))
    if right.dim() > 1:
        swapped = right.transpose(-1, -2)
        yield Repair(lambda: call.function(left, swapped), "the second were transposed", gap)
    fitted = resized(right, inner, left.size(-1))
    as_if = f"the second had shape {tuple(fitted.shape)}"
    yield Repair(lambda: call.function(left, fitted), as_if, gap)


def _broadcast(call: Failure) -> Iterator[Repair]:
    tensors = call.tensors()
    model = max(tensors, key=lambda each: each.dim())
    gap = next(filter(None, (_first_gap(model.shape, each.shape) for each in tensors)), None)
    fitted = [(each, _fitted(each, model.shape)) for each in tensors]
    yield Repair(call.replacing(*fitted), f"the operands fitted shape {tuple(model.shape)}", gap)


_REPAIRS = {
    **dict.fromkeys(["linear", "batch_norm", "instance_norm", "group_norm", "prelu"], _layer),
    **{f"conv{kind}{n}d": _layer for kind in ("", "_transpose") for n in (1, 2, 3)},
    **dict.fromkeys(["layer_norm", "rms_norm"], _layer_norm),
    **dict.fromkeys(["view", "view_as", "reshape", "reshape_as"], _view),
    **dict.fromkeys(["cat", "concat", "concatenate", "stack"], _join),
    **dict.fromkeys(["matmul", "mm", "bmm"], _product),
}


def attempt(call: Failure) -> tuple[Any, Repair] | None:
    """The result of the first repair that runs."""
    kind = call.finding["kind"]
    call = call._replace(name=operations.classify(call.name).name)
    repairs = _REPAIRS.get(call.name, _broadcast if kind == "broadcast-mismatch" else None)
    if not repairs or kind == "bad-argument":
        return None
    misfits = RuntimeError, ValueError, IndexError, TypeError, AssertionError, ArithmeticError
    try:
        for repair in repairs(call):
            try:
                return repair.run(), repair
            except misfits:
                continue
    except misfits:  # the call is too far from a sound one to guess at
        pass
    return None
