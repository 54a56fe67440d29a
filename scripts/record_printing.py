"""Records how PyTorch prints tensors: python scripts/record_printing.py > tests/data/printing.txt

A line holds the dtype, 1 for a meta tensor, the five print options (an unset sci_mode is -1),
the rank, the shape, the bytes of a few elements that repeat to fill the tensor, and after a colon
the text, with | for each newline.
"""

import math
import random
from dataclasses import dataclass

import torch

FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64"]
DTYPES = ["bool", "complex64", "complex128", "float32", "float64", *FLOATS, *INTEGERS]
CORNERS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1.0, 1000.0, 1001.0, 1e8, 1e-4]
CORNERS += [100000008.0, 9.9e-5, 0.5, 2.5, 9.99996, -1e-300, 5e-324]


@dataclass
class Case:
    dtype: str
    meta: bool
    options: list[int]
    shape: list[int]
    pool: torch.Tensor

    def tensor(self) -> torch.Tensor:
        count = math.prod(self.shape)
        values = self.pool.repeat(count // len(self.pool) + 1)[:count].view(self.shape)
        return values.to("meta") if self.meta else values

    def text(self) -> str:
        *numbers, sci_mode = self.options
        torch.set_printoptions(*numbers, sci_mode=None if sci_mode < 0 else bool(sci_mode))
        return repr(self.tensor())

    def line(self) -> str:
        pool = self.pool.view(torch.uint8).numpy().tobytes().hex()
        fields = [self.dtype, int(self.meta), *self.options, len(self.shape), *self.shape, pool]
        return " ".join(map(str, fields)) + ":" + self.text().replace("\n", "|")


def random_reals(rng: random.Random, count: int) -> torch.Tensor:
    scale = 10.0 ** rng.choice([-6, -3, 0, 0, 1, 1, 2, 2, 4, 8, 12])
    values = [rng.gauss(0, scale) for _ in range(count)]
    if rng.random() < 0.4:
        values = [float(round(value)) for value in values]
    share = rng.choice([0, 0, 0.3, 1])
    values = [rng.choice(CORNERS) if rng.random() < share else value for value in values]
    return torch.tensor(values, dtype=torch.float64)


def random_pool(rng: random.Random, name: str) -> torch.Tensor:
    count, dtype = rng.choice([1, 2, 3, 5]), getattr(torch, name)
    if dtype.is_complex:
        return torch.complex(random_reals(rng, count), random_reals(rng, count)).to(dtype)
    if dtype.is_floating_point:
        return random_reals(rng, count).to(dtype)
    bound = 2 ** rng.choice([0, 3, 10, 63])
    return torch.tensor([rng.randrange(-bound, bound) for _ in range(count)]).to(dtype)


def random_case(rng: random.Random) -> Case:
    rank = rng.choice([0, 1, 1, 1, 2, 2, 3, 4])
    sizes = [[], [0, 1, 2, 6, 7, 13, 25, 1001], [0, 1, 2, 3, 3, 7], [0, 1, 2, 2, 3], [1, 2]][rank]
    options = [4, 1000, 3, 80, -1]
    if rng.random() < 0.6:
        options = [
            rng.choice([0, 1, 2, 4, 4, 9, 20]),
            rng.choice([0, 5, 6, 1000]),
            rng.choice([0, 1, 1, 2, 3]),
            rng.randrange(1, 100),
            rng.choice([-1, -1, 0, 1]),
        ]
    dtype, shape = rng.choice(DTYPES), [rng.choice(sizes) for _ in range(rank)]
    return Case(dtype, rng.random() < 0.05, options, shape, random_pool(rng, dtype))


if __name__ == "__main__":
    generator = random.Random(1)
    for _ in range(500):
        print(random_case(generator).line())
