"""Which input sizes would work. Every size that is named as working has been run."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from stridewise._diagnosis.findings import Json
from stridewise.check._inputs import Place, Shapes, resized
from stridewise.check._pass import Key, Run
from stridewise.check._run import Runner
from stridewise.check._text import listed

# What strides, poolings and patches usually divide a size by.
_PERIODS = 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 24, 28, 32, 64, 128
_PATCH_SIZES = 1, 4, 14, 16, 32
_ROUND_SIZE = 64
_MOST_HINTS = 6
_NOT_ABOUT_SIZES = "dtype-mismatch", "device-mismatch", "modified-in-place", "graph-reused"


class Axis(NamedTuple):
    """Dims of the inputs that are changed together."""

    names: list[str]
    places: list[Place]


def axes(runner: Runner, shapes: Shapes) -> list[Axis]:
    """An image's height and width as one; then each name; then each other dim but the batch."""
    inputs, found = runner.inputs, []
    places = [(i, d) for i, shape in enumerate(shapes) for d in range(len(shape))]
    places = [place for place in places if place not in inputs.batch_places()]
    if spatial := [place for place in places if inputs.is_spatial(place)]:
        sizes = [[shape[d] for j, d in spatial if j == i] for i, shape in enumerate(shapes)]
        dims = [inputs.tensors[i].dims[d] for i, d in spatial if i == spatial[0][0]]
        usual = ["D", "H", "W"][-len(dims) :]
        names = [dim if isinstance(dim, str) else n for dim, n in zip(dims, usual, strict=False)]
        alike = [p for p in spatial if sizes[p[0]] == sizes[spatial[0][0]]]
        found.append(Axis(list(dict.fromkeys(names)), alike))
    found += [Axis([name], inputs.places(name)) for name in inputs.names]
    found = [axis for axis in found if axis.places != inputs.batch_places()]
    for i, d in places:
        if isinstance(inputs.tensors[i].dims[d], int):
            owner = f"input {i}" if len(shapes) > 1 else "the input"
            found.append(Axis([f"dim {d} of {owner}"], [(i, d)]))
    return found


def last_true(holds: Callable[[int], bool], inside: int, outside: int) -> int:
    """Bisects between a number for which it holds and one for which it does not."""
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def _edge(holds: Callable[[int], bool], start: int, limit: int) -> int:
    """How far from `start` towards `limit` it goes on holding. The steps are odd, and grow."""
    inside, step = start, 1
    while inside != limit:
        ahead = min(start + step, limit) if limit > start else max(start - step, limit)
        if not holds(ahead):
            return last_true(holds, inside, ahead)
        inside, step = ahead, 4 * step - 1
    return limit


class Search:
    """A search along one axis, which starts from a run with faults.

    The faults that respond to the axis are its `targets`. A size works if it has none of those and
    no new one, and gets as far. First one such size is found, and then the pattern around it.
    """

    def __init__(self, runner: Runner, shapes: Shapes, axis: Axis) -> None:
        self.runner, self.shapes, self.axis = runner, shapes, axis
        self.size = max(shapes[i][d] for i, d in axis.places)
        self.start = runner.run(shapes)
        self.faults = self.start.faults
        self.probe = (self.size // _ROUND_SIZE + 1) * _ROUND_SIZE
        self.largest = 16 * self.size + 256
        """No size above this is looked for."""
        self.targets = [key for key in self.faults if self._responds(key)]

    def _at(self, size: int) -> Run:
        return self.runner.run(resized(self.shapes, self.axis.places, size))

    def _responds(self, key: Key) -> bool:
        gap, run = self.faults[key].gap, self._at(self.probe)
        return gap is None or key not in run.faults or run.faults[key].gap != gap

    def works(self, size: int) -> bool:
        if size < 1:
            return False
        run, others = self._at(size), self.faults.keys() - self.targets
        is_cured = run.faults.keys() <= others and run.doubted not in self.targets
        return is_cured and run.ended_by in (None, self.start.ended_by)

    def _gap(self, size: int) -> int | None:
        fault = self._at(size).faults.get(self.targets[0])
        return fault and fault.gap

    def _where_the_gap_closes(self) -> Iterator[int]:
        """A flattened size grows with the input's, so the size that fits can be bisected for.

        A model that cuts patches has faults of another kind between their multiples. If the search
        ends at one, it is made again in larger steps.
        """
        here, there = self._gap(self.size), self._gap(self.probe)
        if not here:
            return
        is_above = (here if there is None else here * (there - here)) < 0
        limit = self.largest if is_above else 1
        for unit in (unit for unit in _PATCH_SIZES if self.size % unit == 0):

            def is_short_of_it(steps: int, unit: int = unit) -> bool:
                return (self._gap(steps * unit) or 0) * here > 0

            end = _edge(is_short_of_it, self.size // unit, max(limit // unit, 1))
            size = (end + (1 if is_above else -1)) * unit
            yield size
            if size < 1 or self._gap(size):
                return

    def _candidates(self) -> Iterator[int]:
        yield self.probe
        yield from self._where_the_gap_closes()
        hints = self.faults[self.targets[0]].hints
        yield from [size for size in hints if size <= self.largest][:_MOST_HINTS]
        yield from (-(-self.size // period) * period for period in (128, 32, 16, 14, 8, 6, 2))
        yield from (self.size + 1, self.size - 1, self.size // 2, self.size * 2, self.size * 4)

    def _period(self, anchor: int, width: int) -> int | None:
        for period in _PERIODS:
            for step in (period, -period) if period > width else ():
                if self.works(anchor + step) and self.works(anchor + 2 * step):
                    return period
        return None

    def _periodic(self, anchor: int, period: int, is_exact: bool) -> Json:
        rest = anchor % period
        below = self.size - (self.size - rest) % period
        near = [size for size in (below, below + period) if self.works(size)] or [anchor]
        is_plural = len(self.axis.names) > 1
        text = f"multiples of {period}" if is_plural else f"a multiple of {period}"
        text = f"{rest} more than {text}" if rest else text
        text = f"{'must' if is_exact else 'can'} be {text}, such as {' or '.join(map(str, near))}"
        return {"text": text, "period": period, "remainder": rest, "examples": near}

    def _range(self, low: int, high: int | None) -> Json:
        if high is None:
            text = f"at least {low}"
        elif low == high:
            text = str(low)
        else:
            text = f"at most {high}" if low == 1 else f"from {low} to {high}"
        return {"text": f"must be {text}", "least": low, "most": high, "examples": [high or low]}

    def result(self) -> Json | None:
        anchor = next(filter(self.works, self._candidates()), None) if self.targets else None
        if anchor is None:
            return None
        limit = 4 * anchor + 63
        low, high = _edge(self.works, anchor, 1), _edge(self.works, anchor, limit)
        if high < limit and (period := self._period(anchor, high - low + 1)):
            anchor = next((n for n in range(low, high + 1) if n % period == 0), anchor)
            found = self._periodic(anchor, period, low == high)
        else:
            found = self._range(low, high if high < limit else None)
        subject = listed(self.axis.names)
        return {"names": self.axis.names} | found | {"text": f"{subject} {found['text']}"}


def _worth_a_search(runner: Runner, shapes: Shapes, tried: list[Shapes]) -> set[Key]:
    """The faults of a run that another size may cure. If the model is sound with another batch,
    then the batch is what is wrong."""
    places = runner.inputs.batch_places()
    alike = (each for each in tried if resized(each, places, 0) == resized(shapes, places, 0))
    if any(run.is_complete and not run.faults for run in map(runner.run, alike)):
        return set()
    run = runner.run(shapes)
    keys = {key for key, each in run.faults.items() if each.finding["kind"] not in _NOT_ABOUT_SIZES}
    return keys - {run.ended_by} if run.is_miswritten else keys


def sizes_that_work(runner: Runner, tried: list[Shapes]) -> list[Json]:
    """Searches from the first run that has each fault, until an axis accounts for it."""
    found: list[Json] = []
    searched: set[Key] = set()
    for shapes in () if runner.model.has_fixed_inputs else tried:
        left = _worth_a_search(runner, shapes, tried) - searched
        searched |= left
        for axis in axes(runner, shapes):
            if not left:
                break
            search = Search(runner, shapes, axis)
            if left & set(search.targets) and (result := search.result()):
                if all(result["names"] != each["names"] for each in found):
                    found.append(result)
                left -= set(search.targets)
    return found
