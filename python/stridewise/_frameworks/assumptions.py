"""What a run with no data tells a model that asks for values, and the record of that."""

import enum
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from stridewise._diagnosis import sites
from stridewise._frameworks import conditions
from stridewise._frameworks.conditions import Path

# A loop that waits for a truth is ended after so many rounds. One that compares numbers of its own
# cannot be, and the run stops.
_MOST_ROUNDS, _MOST_NUMBERS_IN_A_LOOP = 4, 64


class NeedsValues(RuntimeError):
    """The model asks for values that cannot be made up."""


class Kind(enum.Enum):
    CONDITION = "condition"
    NUMBER = "number"
    SIZE = "size"


class Read(NamedTuple):
    """One answer that the model was given."""

    kind: Kind
    value: Any
    site: sites.Site
    path: Path


class Assumptions:
    """Those of one run."""

    def __init__(
        self, example: int, guards: Mapping[Path, bool], earlier: "Assumptions | None" = None
    ) -> None:
        """`example` numbers the made-up data. `guards` has the answers without which the model
        raises an error. The run takes the same branches as an `earlier` one."""
        self.example, self.guards = example, guards
        self.reads: list[Read] = []
        self._answers: dict[Path, list[bool]] = {}
        self._earlier: dict[Path, list[bool]] = earlier._answers if earlier else {}
        self._repeats: Counter[Path] = Counter()

    def condition(self, found: bool) -> bool:
        """The answer to a test, which the example's values have `found` to be true or false."""
        path = conditions.path_here()
        answers, earlier = self._answers.setdefault(path, []), self._earlier.get(path, [])
        answer = earlier[len(answers)] if len(answers) < len(earlier) else found
        if answers[-_MOST_ROUNDS:] == [answer] * _MOST_ROUNDS and conditions.ends_a_loop(path):
            answer = not answer
        answers.append(self.guards.get(path, answer))
        self._note(Kind.CONDITION, answers[-1], path)
        return answers[-1]

    def number(self, value: Any) -> None:
        """Notes that the model got a number, or a list of them."""
        self._note(Kind.NUMBER, value, conditions.path_here())

    def size(self, shape: tuple[int, ...]) -> None:
        """Notes that the values decided the shape of a result."""
        self._note(Kind.SIZE, shape, conditions.path_here())

    def _note(self, kind: Kind, value: Any, path: Path) -> None:
        self.reads.append(Read(kind, value, sites.find(), path))
        if kind is Kind.SIZE or (kind is Kind.NUMBER and not conditions.is_only_guarded(path)):
            self._repeats[path] += 1
            if self._repeats[path] == _MOST_NUMBERS_IN_A_LOOP and conditions.ends_a_loop(path):
                raise NeedsValues("a loop goes on until the values end it")

    @property
    def has_numbers(self) -> bool:
        """Whether anything was assumed from which a size may follow."""
        return bool(self._repeats)
