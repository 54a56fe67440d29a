"""The part that a last batch, which is shorter than the others, has in a failure."""

from collections.abc import Sequence
from typing import NamedTuple

from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, sites, sizes
from stridewise._diagnosis.findings import Json

_ABOUT_SIZES = "size-mismatch", "element-count", "broadcast-mismatch", "bad-argument"


class ShortBatch(NamedTuple):
    place: Json
    """That of the call which makes the batches."""
    size: int
    samples: int

    @property
    def position(self) -> sites.Position:
        return findings.position_of(self.place)

    def is_at(self, place: Json) -> bool:
        return findings.position_of(place) == self.position

    def has_a_part(self, finding: Json, operands: Sequence[Shadow], is_running: bool) -> bool:
        """A loop that was left early may be long over, so sizes alone count only while it runs."""
        if finding["kind"] not in _ABOUT_SIZES:
            return False
        places = finding["cause"], *(each["place"] for each in finding.get("related", ()))
        if self.samples == 1 and finding["cause"]["op"] == "squeeze":
            return True
        is_short, is_full = (any(n in x.shape for x in operands) for n in (self.samples, self.size))
        if any(map(self.is_at, places)):
            return is_short or is_full
        return is_running and is_short and (is_full or finding["kind"] == "element-count")

    def blame(self, finding: Json, operands: Sequence[Shadow]) -> Json:
        """A size that was written for a full batch is blamed, and the batching only if none was."""
        text = f"gave a last batch with {self.samples} of {self.size} samples"
        full = next(
            (x for x in operands if self.size in x.shape and self.samples not in x.shape), None
        )
        related = [{"place": self.place, "text": text}]
        if finding["kind"] == "element-count":
            return finding | {"cause": finding["site"], "since": "", "related": related}
        if (
            self.is_at(finding["cause"])
            and full is not None
            and finding["site"]["op"] != "batch_norm"
        ):
            finding = finding | sizes.blame_for(full, list(full.shape).index(self.size))
        if self.is_at(finding["cause"]):
            return finding | {"cause": self.place, "since": text, "related": [], "fixes": []}
        return finding | {"related": related}


def with_dropping(finding: Json, option: str, effect: str) -> Json:
    """Adds the fix that leaves the short batch out."""
    fix = findings.fix(option, effect, same_values=False)
    return finding | {"fixes": [*finding["fixes"][:2], fix]}
