"""Records PyTorch's layouts: python scripts/record_layouts.py > tests/data/layouts.txt

A line is `expression -> outcome`. The outcome is an exception's class, or else the dtype, shape,
strides, offset, and four flags: shares the first tensor's storage (s), contiguous (c),
channels_last (l) and channels_last_3d (v). A count and a seed may be given, for a larger set.

Calls on which Stridewise differs on purpose are never drawn: negative steps and strides.
"""

import math
import random
import sys
import warnings
from collections.abc import Callable

import torch

DTYPES = ["uint8", "int16", "half", "float", "double", "long", "cfloat", "cdouble"]
FORMATS = ["preserve_format", "contiguous_format", "channels_last", "channels_last_3d"]

# What is often said about views and is wrong, and corners that chance rarely finds.
CHOSEN = """
arange(6).view(2,3).T
arange(6).view(2,3).clone().T
arange(6).view(2,3).T.view(3,2)
arange(6).view(2,3).T.view(6)
arange(6).view(2,3).T.reshape(6)
arange(6).view(4,2)
arange(6).reshape(4,2)
arange(6).resize_(4,5)
empty(2,3).view(-1,-1)
empty(0,3).view(0,-1)
empty(2,3)[...,0,...]
empty(1).expand(-2)
empty(()).unflatten(1,())
torch.view_as_complex(empty(3,1,2).as_strided((3,1,2),(2,5,1),0))
empty(4611686018427387904,4)
empty(2).expand(4611686018427387904,4,2)
"""


class Caller:
    """Draws calls on a tensor of some shape, most of which are right."""

    def __init__(self, chance: random.Random, shape: list[int]) -> None:
        self.chance = chance
        self.shape = shape
        self.rank = len(shape)

    def is_wrong(self) -> bool:
        return self.chance.random() < 0.07

    def small(self, low: int = 0, high: int = 3) -> int:
        return self.chance.randint(-2, 7) if self.is_wrong() else self.chance.randint(low, high)

    def dim(self, extra: int = 0) -> int:
        limit = max(self.rank + extra, 1)
        if self.is_wrong():
            return self.chance.choice([limit, -limit - 1])
        return self.chance.randrange(-limit, limit)

    def dims(self, count: int) -> tuple[int, ...]:
        if count > self.rank or self.is_wrong():
            return tuple(self.dim() for _ in range(count))
        chosen = self.chance.sample(range(self.rank), count)
        return tuple(dim - self.chance.choice([0, 0, self.rank]) for dim in chosen)

    def size_of(self, dim: int) -> int:
        return self.shape[dim] if -self.rank <= dim < self.rank else 1

    def sizes(self, count: int | None = None) -> tuple[int, ...]:
        count = self.chance.choice([0, 1, 2, 2, 3, 3, 4, 4, 4, 5]) if count is None else count
        return tuple(self.chance.choices([0, 1, 2, 3, 4, 6], [1, 8, 9, 5, 5, 2], k=count))

    def factors(self, count: int) -> tuple[int, ...]:
        sizes = []
        for size in self.sizes(self.chance.randint(0, 4)):
            if count == 0 or (size and count % size == 0):
                sizes.append(size)
                count //= size or 1
        if count != 1 or self.chance.random() < 0.5:
            sizes.append(self.chance.choice([count, -1]))
        if self.is_wrong():
            sizes.append(self.small(-1))
        self.chance.shuffle(sizes)
        return tuple(sizes)

    def stretched(self) -> tuple[int, ...]:
        kept = [
            self.small(-1) if size == 1 or self.is_wrong() else self.chance.choice([size, -1])
            for size in self.shape
        ]
        added = [self.small(1, 2) for _ in range(self.chance.randint(0, 2))]
        return tuple((added + kept)[self.is_wrong() :])

    def subscript(self) -> str:
        start, stop = (self.chance.choice(["", self.chance.randint(-5, 5)]) for _ in range(2))
        step = self.chance.choice(["", "", "", ":2", ":2", ":3", ":0" if self.is_wrong() else ""])
        part = f"{start}:{stop}{step}"
        return self.chance.choice([part, part, ":", "::2", str(self.small(-1, 1)), "None", "..."])

    def brackets(self, most: int) -> str:
        """After a second ..., PyTorch reads past its sizes for some slices, so none goes there."""
        items: list[str] = []
        for item in (self.subscript() for _ in range(self.chance.randint(1, most))):
            if items.count("...") < 2 or ":" not in item:
                items.append(item)
        return f"[{','.join(items)}]"

    def cut(self) -> str:
        dim = self.dim()
        first = self.small(0, self.size_of(dim))
        sizes = [first, self.size_of(dim) - first + self.is_wrong()]
        calls = [f"split({self.small(1)},", f"chunk({self.small(1)},", f"split({sizes},", "unbind("]
        return f"{self.chance.choice(calls)}{dim})[{self.small(-1, 1)}]"

    def format(self) -> str:
        fitting = {4: FORMATS[2:3], 5: FORMATS[3:]}.get(self.rank, FORMATS[:2])
        return f"memory_format=torch.{self.chance.choice(FORMATS + fitting * 4)}"

    def dtype(self) -> str:
        return f"torch.{self.chance.choice(DTYPES)}"

    def restrided(self) -> str:
        rank = self.chance.randint(0, 4)
        strides = tuple(self.chance.randint(0, 4) for _ in range(rank + self.is_wrong()))
        offset = self.chance.choice(["", f",{self.small()}"])
        return f"{self.sizes(rank)},{strides}{offset}"

    def method(self) -> str:
        count, dim, moved = math.prod(self.shape), self.dim(), self.chance.randint(0, 2)
        in_place = self.chance.choice(["", "", "_"])
        calls: list[Callable[[], str]] = [
            lambda: f".view({self.factors(count)})",
            lambda: f".reshape({self.factors(count)})",
            lambda: f".flatten({dim},{self.chance.choice([-1, self.dim()])})",
            lambda: f".unflatten({dim},{self.factors(self.size_of(dim))})",
            lambda: f".squeeze{in_place}({self.chance.choice(['', dim, self.dims(moved)])})",
            lambda: f".unsqueeze{in_place}({self.dim(1)})",
            lambda: f".transpose{in_place}({dim},{self.dim()})",
            lambda: self.chance.choice([f".t{in_place}()", ".T", ".mT", ".detach()"]),
            lambda: f".permute({self.dims(self.rank + self.is_wrong())})",
            lambda: f".movedim({self.dims(moved)},{self.dims(moved + self.is_wrong())})",
            lambda: f".narrow({dim},{self.small(-1, 1)},{self.small(0, 2)})",
            lambda: f".select({dim},{self.small(-1, 1)})",
            lambda: self.brackets(4),
            lambda: self.brackets(2),
            lambda: f".{self.chance.choice(['expand', 'broadcast_to'])}({self.stretched()})",
            lambda: f".diagonal{(self.small(-2, 2), *self.dims(2))}",
            lambda: f".unfold({dim},{self.small(0, 2)},{self.small(1)})",
            lambda: f".as_strided({self.restrided()})",
            lambda: f".{self.cut()}",
            lambda: f".view({self.dtype()})",
            lambda: f".{self.chance.choice(['clone', 'contiguous', 'to'])}({self.format()})",
            lambda: self.chance.choice([".clone()", ".contiguous()", ".ravel()"]),
            lambda: f".to({self.dtype()},{self.chance.choice(['', self.format()])})",
            lambda: f".resize_({self.sizes()},{self.chance.choice(['', self.format()])})",
        ]
        return self.chance.choice(calls)().replace(" ", "")

    def call(self, code: str, is_complex: bool) -> str:
        if self.chance.random() > (0.15 if is_complex or self.shape[-1:] == [2] else 0.01):
            return code + self.method()
        return f"torch.view_as_{'real' if is_complex != self.is_wrong() else 'complex'}({code})"

    def start(self) -> str:
        self.shape = list(self.sizes())
        self.rank = len(self.shape)
        keyword = self.chance.choice(["", "", f",dtype={self.dtype()}", f",{self.format()}"])
        return f"empty({tuple(self.shape)}{keyword})".replace(" ", "")


def run(code: str) -> tuple[torch.Tensor | None, str]:
    """The result, or None if there is an exception, and the outcome as it is recorded."""
    storages = []

    def note(first: torch.Tensor) -> torch.Tensor:
        storages.append(first.untyped_storage())
        return first

    names = {
        "empty": lambda *sizes, **options: note(torch.empty(*sizes, **options)),
        "arange": lambda end: note(torch.arange(end)),
    }
    try:
        result = eval(code, {"torch": torch, **names})
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return None, "RuntimeError" if isinstance(error, RuntimeError) else type(error).__name__
    flags = [result.untyped_storage() is storages[0]]
    flags += [result.is_contiguous(memory_format=getattr(torch, name)) for name in FORMATS[1:]]
    letters = "".join(letter if flag else "-" for letter, flag in zip("sclv", flags, strict=True))
    fields = [result.dtype, tuple(result.shape), result.stride(), result.storage_offset(), letters]
    return result, " ".join(str(field).replace(" ", "") for field in fields).removeprefix("torch.")


def is_out_of_scope(result: torch.Tensor) -> bool:
    """Stridewise has no complex32, and no negative sizes, which PyTorch's expand can let in."""
    return result.dtype == torch.complex32 or any(size < 0 for size in result.shape)


def draw(chance: random.Random) -> str:
    """A few calls, of which only the last may fail."""
    code = Caller(chance, []).start()
    result, outcome = run(code)
    for left in reversed(range(chance.randint(1, 4))):
        if result is None:
            break
        longer = Caller(chance, list(result.shape)).call(code, result.is_complex())
        attempt = run(longer)
        if attempt[0] is not None and is_out_of_scope(attempt[0]):
            continue
        if attempt[0] is not None or left == 0:
            code, (result, outcome) = longer, attempt
    return f"{code} -> {outcome}"


def main() -> None:
    count, seed = (int(word) for word in sys.argv[1:] or ["3500", "1"])
    warnings.simplefilter("ignore")
    for code in CHOSEN.split():
        print(f"{code} -> {run(code)[1]}")
    chance = random.Random(seed)
    for _ in range(count):
        print(draw(chance))


if __name__ == "__main__":
    main()
