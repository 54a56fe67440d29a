"""A pipeline's stages. Each finds any one of its samples by asking the stage before it."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stridewise import _core
from stridewise._diagnosis import rendering, sites
from stridewise.data._samples import Sample

Reader = Callable[[int], Sample]


class Stage:
    def __init__(self, code: str, length: int) -> None:
        self.code, self.length, self.place = code, length, sites.find().position

    def open(self, is_trial: bool) -> Reader:
        """Begins a pass. A trial draws no random numbers, and its batches are meta tensors."""
        raise NotImplementedError

    @contextmanager
    def working_on(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            position = rendering.position(*self.place)
            error.add_note(f"{self.code}, at {position}, was working on {name}")
            raise


class RandomSource:
    """Random numbers for each pass: from a seed, or else from Stridewise's default generator."""

    def __init__(self, seed: int | None) -> None:
        self.seed, self.passes = seed, 0

    def for_pass(self, is_trial: bool) -> random.Random:
        if is_trial:
            return random.Random(0)
        if self.seed is None:
            return random.Random(_core.randint(2**62, ()).item())
        self.passes += 1
        return random.Random(f"{self.seed}/{self.passes}")


class Source(Stage):
    def __init__(self, code: str, items: Sequence[Any], read: Callable[[Any], Any] | None) -> None:
        """With `read`, the items are paths."""
        super().__init__(code, len(items))
        self.items, self.read = items, read

    def open(self, is_trial: bool) -> Reader:
        def get(index: int) -> Sample:
            name = repr(self.items[index]) if self.read else f"sample {index}"
            with self.working_on(name):
                value = self.read(self.items[index]) if self.read else self.items[index]
                return Sample.new(value, name, self)

        return get


class Map(Stage):
    def __init__(self, parent: Stage, function: Callable[[Any], Any]) -> None:
        name = getattr(function, "__name__", type(function).__name__)
        super().__init__(f"map({name})", parent.length)
        self.parent, self.function = parent, function

    def open(self, is_trial: bool) -> Reader:
        read = self.parent.open(is_trial)

        def get(index: int) -> Sample:
            sample = read(index)
            with self.working_on(sample.name):
                return sample.after(self, self.function(sample.value))

        return get


class Shuffle(Stage):
    def __init__(self, parent: Stage, seed: int | None) -> None:
        super().__init__("shuffle()", parent.length)
        self.parent, self.rng = parent, RandomSource(seed)

    def open(self, is_trial: bool) -> Reader:
        read = self.parent.open(is_trial)
        if is_trial:
            return read
        order = list(range(self.length))
        self.rng.for_pass(is_trial).shuffle(order)
        return lambda index: read(order[index])
