"""The obvious repair of a failed call, so that a run can go on to the faults after it.

The repairs are written with PyTorch's tensor methods, which Stridewise has too. Each is a generator
of guesses, best first; the first guess that runs is taken.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.rendering import counted

# What a framework, or the guessing itself, raises when a guess is wrong.
_ERRORS = RuntimeError, ValueError, LookupError, TypeError, AssertionError, ArithmeticError
_NOT_ABOUT_SIZES = "bad-argument", "dtype-mismatch", "device-mismatch", "index-out-of-range"


class FailedCall(NamedTuple):
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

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


class Misfit(RuntimeError):
    """An error that tells how far a size was from the right one, as a repair would."""

    def __init__(self, message: str, wanted: Any, given: Any) -> None:
        super().__init__(message)
        self.gap = _first_gap(wanted, given)


class Repair(NamedTuple):
    run: Callable[[], Any]
    as_if: str
    gap: int | None
    """How far a size was from the right one, which guides the search for inputs that work."""


def _resized(x: Any, dim: int, size: int) -> Any:
    """`x` with another size in one dim. The other dims keep their history."""
    if size <= x.size(dim):
        return x.narrow(dim, 0, size)
    shape = list(x.shape)
    shape[dim] = size
    return x.narrow(dim, 0, 1).expand(shape).contiguous()


def _fitted(x: Any, shape: Any, but: int | None = None) -> Any:
    """`x` with the sizes of `shape` in its last dims, except in `but` and where 1 broadcasts."""
    for dim in range(-min(x.dim(), len(shape)), 0):
        broadcasts = but is None and 1 in (x.size(dim), shape[dim])
        if x.size(dim) != shape[dim] and dim != but and not broadcasts:
            x = _resized(x, dim, shape[dim])
    return x


def _first_gap(a: Any, b: Any, but: int | None = None) -> int | None:
    """The difference of the last two sizes in which `_fitted` would make the shapes agree."""
    pairs = [(a[d], b[d]) for d in range(-1, -1 - min(len(a), len(b)), -1) if d != but]
    return next((m - n for m, n in pairs if m != n and (but or 1 not in (m, n))), None)


def _layer_name(call: FailedCall, finding: Json) -> str:
    return str(finding["site"].get("module") or call.name)


def _layer(call: FailedCall, finding: Json) -> Iterator[Repair]:
    """Resizes the weights, so that the output is what a layer built for this input would give."""
    if not (mismatch := finding.get("mismatch")):
        return
    dim, weight_dim, expected = mismatch["dim"], mismatch["weight_dim"], mismatch["expected"]
    x, weight, *others = call.tensors()
    layer, noun = _layer_name(call, finding), "feature" if call.name == "linear" else "channel"
    size = x.size(dim)
    if finding["cause"]["op"] in ("view", "reshape", "flatten") and size % expected == 0:
        rows = x.reshape(-1, expected)
        yield Repair(call.replacing((x, rows)), "the batch had been kept apart", 0)
    if finding["fixes"] and expected in x.shape[1:]:
        moved = x.movedim(list(x.shape).index(expected, 1), dim)
        as_if = f"the input of {layer} had shape {tuple(moved.shape)}"
        yield Repair(call.replacing((x, moved)), as_if, size - expected)
    if weight.size(weight_dim) == expected:  # The layer has one group.
        alike = [each for each in (weight, *others) if each.shape == weight.shape]
        fitted = [(each, _resized(each, weight_dim, size)) for each in alike]
        yield Repair(
            call.replacing(*fitted), f"{layer} took {counted(size, noun)}", size - expected
        )
    as_if = f"{layer} got {counted(expected, noun)}"
    yield Repair(call.replacing((x, _resized(x, dim, expected))), as_if, size - expected)


def _recurrent(call: FailedCall, finding: Json) -> Iterator[Repair]:
    """The call is a recurrent layer's forward, whose input or whose first state does not fit."""
    x, layer = call.args[0], _layer_name(call, finding)
    if not (mismatch := finding.get("mismatch")):
        yield Repair(lambda: call.function(x), f"{layer} were given no state", None)
    elif hasattr(x, "stride"):  # The sequence is not packed.
        fitted, gap = _resized(x, -1, mismatch["expected"]), x.size(-1) - mismatch["expected"]
        as_if = f"{layer} took {counted(x.size(-1), 'feature')}"
        yield Repair(call.replacing((x, fitted)), as_if, gap)
        yield Repair(lambda: call.function(fitted), as_if, gap)


def _layer_norm(call: FailedCall, finding: Json) -> Iterator[Repair]:
    x, shape = call.args[0], call.argument(1, "normalized_shape")
    as_if = f"{_layer_name(call, finding)} took shape {tuple(x.shape[-len(shape) :])}"
    yield Repair(x.clone, as_if, _first_gap(x.shape, shape))


def _view(call: FailedCall, finding: Json) -> Iterator[Repair]:
    x, *rest = call.args
    target = list(rest if isinstance(rest[0], int) else getattr(rest[0], "shape", rest[0]))
    if call.name.startswith("view"):
        yield Repair(lambda: x.reshape(target), "it were reshape", 0)
    batch, gap = x.size(0), None
    if len(target) == 2 and target[1] != -1:
        gap = math.prod(x.shape[1:]) - target[1]
    elif -1 not in target:
        gap = x.numel() - math.prod(target)
    guesses = [[batch, *target[1:]]] if target[0] == 1 else []
    if len(target) == 2:
        guesses.append([batch, -1])
    if -1 not in target:
        guesses += [[*target[:d], -1, *target[d + 1 :]] for d in range(len(target) - 1, 0, -1)]
    for guess in guesses:
        as_if = f"it were {call.name}({', '.join(map(str, guess))})"
        for method in [x.view, x.reshape] if call.name == "view" else [x.reshape]:
            yield Repair(functools.partial(method, guess), as_if, gap)


def _join(call: FailedCall, finding: Json) -> Iterator[Repair]:
    tensors = call.argument(0, "tensors")
    first, dim = tensors[0], call.argument(1, "dim", 0)
    but = -1 - first.dim() if call.name == "stack" else dim % first.dim() - first.dim()
    fitted = [_fitted(each, first.shape, but) for each in tensors]
    gap = next(filter(None, (_first_gap(first.shape, x.shape, but) for x in tensors)), None)
    as_if = "the others were cropped or padded to fit the first"
    yield Repair(call.replacing((tensors, fitted)), as_if, gap)


def _product(call: FailedCall, finding: Json) -> Iterator[Repair]:
    left, right = call.tensors()[:2]
    inner = -min(right.dim(), 2)
    gap = left.size(-1) - right.size(inner)
    if right.dim() > 1:
        swapped = right.transpose(-1, -2)
        yield Repair(lambda: call.function(left, swapped), "the second were transposed", gap)
    fitted = _resized(right, inner, left.size(-1))
    as_if = f"the second had shape {tuple(fitted.shape)}"
    yield Repair(lambda: call.function(left, fitted), as_if, gap)


def _broadcast(call: FailedCall, finding: Json) -> Iterator[Repair]:
    tensors = call.tensors()
    model = max(tensors, key=lambda each: each.dim())
    gap = next(filter(None, (_first_gap(model.shape, each.shape) for each in tensors)), None)
    fitted = [(each, _fitted(each, model.shape)) for each in tensors]
    yield Repair(call.replacing(*fitted), f"the operands fitted shape {tuple(model.shape)}", gap)


_REPAIRS = {
    **dict.fromkeys(["linear", "batch_norm", "instance_norm", "group_norm", "prelu"], _layer),
    **{f"conv{kind}{n}d": _layer for kind in ("", "_transpose") for n in (1, 2, 3)},
    "recurrent": _recurrent,
    **dict.fromkeys(["layer_norm", "rms_norm"], _layer_norm),
    **dict.fromkeys(["view", "view_as", "reshape", "reshape_as"], _view),
    **dict.fromkeys(["cat", "concat", "concatenate", "stack"], _join),
    **dict.fromkeys(["matmul", "mm", "bmm"], _product),
}


def attempt(call: FailedCall, finding: Json) -> tuple[Any, Repair] | None:
    """The first repair that runs, with its result."""
    call, kind = call._replace(name=call.name.strip("_")), finding["kind"]
    guesses = _REPAIRS.get(call.name, _broadcast if kind == "broadcast-mismatch" else None)
    if guesses and kind not in _NOT_ABOUT_SIZES:
        with contextlib.suppress(*_ERRORS):
            for repair in guesses(call, finding):
                with contextlib.suppress(*_ERRORS):
                    return repair.run(), repair
    return None
