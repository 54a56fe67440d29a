"""What JAX's transforms and loops ask of their arguments and their functions, for one that failed.

A rule only makes claims, and the message says whether it applies.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import claims, findings, sizes
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Attempts, Json
from stridewise._frameworks import events
from stridewise._frameworks.events import Event
from stridewise._frameworks.jax import shadows, transforms
from stridewise._frameworks.jax.returns import Return
from stridewise._frameworks.jax.transforms import Transform

Named = tuple[str, Shadow]

# The position and the name of each loop's first carry.
_CARRIES = {"scan": (1, "init"), "fori_loop": (3, "init_val"), "while_loop": (2, "init_val")}
_MAPPING = "inconsistent sizes|different leading axis sizes|rank should be|no leading axis"


class Failure(NamedTuple):
    spelling: str
    call: Transform
    """The user's call, whose function may be several transforms deep."""
    text: str
    returns: Sequence[Return]
    """What was traced during the call."""

    def layers(self) -> Iterator[Transform]:
        """Each transform in the function, as if it were given the call's own arguments."""
        function = self.call.function
        for _ in range(transforms.MOST_WRAPPERS):
            if self.call._replace(function=function).name == transforms.BOUNDARY:
                yield self.call._replace(function=transforms.closure_of(function).get("fun"))
            if (function := transforms.under(function)) is None:
                return

    def explain(self, kind: str, message: str, *claimed: Claim, **options: Any) -> Json:
        return claims.explain(self.spelling, kind, message, claimed, **options)


def dtype_name(x: Shadow) -> str:
    return str(x.dtype).rpartition(".")[2]


def cited_types(text: str) -> list[tuple[str, tuple[int, ...]]]:
    """The first two dtypes and shapes that a message has, as in float32[4,3]."""
    cited = re.findall(r"\b(bool|[a-z]+\d+)\[([\d,]*)\]", text)[:2]
    return [(name, tuple(map(int, re.findall(r"\d+", shape)))) for name, shape in cited]


def _differing(failure: Failure, rule: str, *sides: Named) -> Json | None:
    """The finding for two arrays that should have one shape and one dtype."""
    (first, x), (second, y) = sides
    if x.shape != y.shape:
        dim = sizes.first_difference(x, y)
        kind, fault = "size-mismatch", Property.RANK if dim is None else Property.SIZE
        message = f"{first} has shape {tuple(x.shape)} and {second} has {tuple(y.shape)}"
    elif x.dtype is not y.dtype:
        kind, fault, dim = "dtype-mismatch", Property.DTYPE, 0
        message = f"{first} is of {dtype_name(x)} and {second} of {dtype_name(y)}"
    else:
        return None
    claimed = [Claim(each, fault, name, dim or 0) for name, each in sides]
    return failure.explain(kind, f"{rule}, but {message}", *claimed)


def _carry(failure: Failure) -> Attempts:
    loop = next((each for each in failure.layers() if each.name in _CARRIES), None)
    if not loop or "must have equal types" not in failure.text:
        return
    test = transforms.code_of(loop.argument(0, "cond_fun")) if loop.name == "while_loop" else None
    body = next((each.leaves for each in failure.returns[::-1] if each.code is not test), [])
    first = shadows.named_leaves(loop.argument(*_CARRIES[loop.name]), "the initial carry")
    # A weak dtype is promoted, so it is never at fault.
    for (name, value), new in zip(first, body, strict=False):
        is_weak = getattr(value, "weak_type", not hasattr(value, "dtype"))
        if new is not None and not (is_weak and shadows.shape_of(value) == new.shape):
            old = shadows.of_operand(value)
            old = events.dense("a number", Event.CREATE, (), new.dtype) if old is None else old
            assert old is not None
            old = old if shadows.is_array(value) else events.with_dtype(old, new.dtype)
            sides = (name, old), ("the body's result", new)
            yield _differing(failure, "a loop's carry must keep its type", *sides)


def _choice(failure: Failure) -> Attempts:
    if failure.call.function and re.search("(Pred|Branch index) must be (a )?scalar", failure.text):
        x = shadows.of_operand(failure.call.argument(0, "pred"))
        if x is not None and x.dim():
            message = f"a branch is chosen by a scalar, and not by shape {tuple(x.shape)}"
            yield failure.explain("size-mismatch", message, Claim(x, Property.RANK, "the choice"))


def _branches(failure: Failure) -> Attempts:
    """No tap runs in a branch that only returns an operand or a number."""
    if not re.search("equal output types|identical types", failure.text) or not failure.returns:
        return
    rule, first = "the branches must return one type", failure.returns[0].leaves
    for other in failure.returns[1:]:
        for x, y in zip(first, other.leaves, strict=False):
            if x is not None and y is not None:
                yield _differing(failure, rule, ("one's result", x), ("another's", y))
    types = cited_types(failure.text)
    for x in first if len(types) == 2 else ():
        if x is not None and (own := (dtype_name(x), tuple(x.shape))) in types:
            dtype, shape = types[types[0] == own]
            unseen = events.stand_in(shape, events.DTYPES.get(dtype, x.dtype))
            yield _differing(failure, rule, ("one's result", x), ("another's", unseen))


def _mapped_axes(failure: Failure) -> Attempts:
    for call in failure.layers() if re.search(_MAPPING, failure.text) else ():
        verb, claimed = call.name.removesuffix("_f"), []
        for name, value, dim in transforms.mapped(call):
            if (x := shadows.of_operand(value)) is None:
                continue
            if not -x.dim() <= dim < x.dim():
                message = f"{verb} cannot map axis {dim} of {name}, of shape {tuple(x.shape)}"
                yield failure.explain("size-mismatch", message, Claim(x, Property.RANK, name))
            claimed.append(Claim(x, Property.SIZE, name, dim % x.dim()))
        lengths = [each.tensor.size(each.dim) for each in claimed]
        if len(votes := Counter(lengths).most_common()) > 1:
            (usual, most), (odd, fewest) = votes[0], votes[-1]
            sides = claimed[lengths.index(odd)], claimed[lengths.index(usual)]
            found = f"{odd} in {sides[0].name}, and {usual} in {sides[1].name}"
            message = f"{verb} maps axes of unequal sizes: {found}"
            yield failure.explain("size-mismatch", message, *sides, blames_first=most > fewest)


def _non_scalar(failure: Failure) -> Attempts:
    last = failure.returns[-1] if failure.returns else None
    x = last.leaves[0] if last and last.leaves else None
    if last and x is not None and x.dim() and "scalar-output functions" in failure.text:
        message = f"grad needs a scalar, but {last.code.co_name} returns shape {tuple(x.shape)}"
        finding = failure.explain("size-mismatch", message, Claim(x, Property.RANK, "the result"))
        fix = findings.fix("result.mean()", "in the function, it gives a scalar", same_values=False)
        yield finding | {"fixes": [fix]}


def _integer_input(failure: Failure) -> Attempts:
    if cited := re.search(r"requires real.*-valued inputs.* but got (\w+)", failure.text):
        message = f"cannot differentiate with respect to an array of {cited[1]}"
        for x in map(shadows.of_operand, shadows.leaves(failure.call.args)):
            if x is not None and dtype_name(x) in (cited[1], cited[1].replace("32", "64")):
                claim = Claim(x, Property.DTYPE, "the argument")
                yield failure.explain("dtype-mismatch", message, claim)


def explain(failure: Failure) -> Json | None:
    """The site must be being recorded."""
    rules = _carry, _choice, _branches, _mapped_axes, _non_scalar, _integer_input
    return next((finding for rule in rules for finding in rule(failure) if finding), None)
