"""What any adapter does with a call that has failed. Its error may yet be handled, so its finding
is only a suspect until the error ends something."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sizes
from stridewise._diagnosis.crashes import FailedCall
from stridewise._diagnosis.findings import Json, raised_by
from stridewise._doctor import crashes
from stridewise._doctor.activation import sessions

_MOST_COMPARED = 4


def report(error: BaseException, finding: Json | None, call: FailedCall | None = None) -> None:
    """Tells the sessions of a failure. With no finding, one is made later from the operands of
    `call`, the traceback and the message."""
    if call:
        crashes.note_failed_call(error, call)
    if finding:
        for session in sessions:
            session.suspect(error, finding)


def unbroadcastable(operands: Sequence[Shadow]) -> Json | None:
    """The finding for the first two that do not broadcast, at the site that is being recorded."""
    for a, b in itertools.combinations(operands[:_MOST_COMPARED], 2):
        if finding := raised_by(lambda: a == b):  # noqa: B023
            return finding if finding["kind"] == "broadcast-mismatch" else None
    return None


def uneven_batch(
    spelling: str, samples: Sequence[Shadow], name_of: Callable[[int], str], verb: str = "batch"
) -> Json | None:
    """Blames the first sample that lacks the commonest shape, if there is one."""
    shapes = [tuple(shadow.shape) for shadow in samples]
    if len(set(shapes)) < 2:
        return None
    usual = Counter(shapes).most_common(1)[0][0]
    odd, like = next(i for i, shape in enumerate(shapes) if shape != usual), shapes.index(usual)
    message = f"cannot {verb} {name_of(odd)}, of shape {shapes[odd]}, with samples of shape {usual}"
    dim = sizes.first_difference(samples[odd], samples[like])
    sides = (samples[odd], dim, name_of(odd)), (samples[like], dim, name_of(like))
    finding = sizes.compare(spelling, message, *sides)
    return finding and finding | {"kind": "uneven-batch", "fixes": []}
