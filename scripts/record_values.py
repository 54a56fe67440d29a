"""Records the values that PyTorch makes: python scripts/record_values.py > tests/data/values.txt

A line holds a function, a dtype, its numbers, and after a colon the bytes of the result in
hexadecimal, or "refused". A number starts with its kind: b, i, u, f or c.
"""

import math
import warnings
from collections.abc import Callable

import torch

Number = bool | int | float | complex

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "uint16", "uint64", "float16", "bfloat16"]
DTYPES += ["float32", "float64", "complex64", "float8_e4m3fn", "float8_e5m2"]
NUMBERS: list[Number] = [True, 0, -1, 127, 128, -129, 255, 256, -255, -256, 70000, 2**31, -(2**63)]
NUMBERS += [2**63, -0.5, -1.0, 2.7, 127.5, -128.5, 255.5, 256.0, 65505.0, 3.4e38, 1e39, 2.0**63]
NUMBERS += [math.inf, math.nan, 2 + 0j, 1 + 2j, 1e39j]
RANGES: list[tuple[Number, ...]] = [(0, 5, 1), (5, 0, -2), (3, 3, 1), (0, 1, 0), (0, 3, -1)]
RANGES += [(0, 1, 0.25), (0.5, 4, 1), (0, 4, 1.5), (0, 2.5, 1), (1, 1.3, 0.1), (0, math.inf, 1)]
RANGES += [(-2.5, 2, 1), (250, 260, 3), (2**60, 2**60 + 3, 1), (2, 2, -1), (0, 1e300, 1)]


def assigned(dtype: torch.dtype, count: int, value: Number) -> torch.Tensor:
    tensor = torch.zeros(count, dtype=dtype)
    tensor[:] = value
    return tensor


FILLS: dict[str, Callable[[torch.dtype, int, Number], torch.Tensor]] = {
    "full": lambda dtype, count, value: torch.full((count,), value, dtype=dtype),
    "fill_": lambda dtype, count, value: torch.zeros(count, dtype=dtype).fill_(value),
    "assign": assigned,
    "tensor": lambda dtype, count, value: torch.tensor([value] * count, dtype=dtype),
}


def arange(dtype: torch.dtype, *numbers: Number) -> torch.Tensor:
    return torch.arange(*numbers, dtype=dtype)


def spell(number: Number) -> str:
    if isinstance(number, complex):
        return f"c{number.real},{number.imag}"
    if isinstance(number, float):
        return f"f{number}"
    return f"{'b' if isinstance(number, bool) else 'i' if number < 2**63 else 'u'}{number:d}"


def stops_in_python(name: str, dtype: str, value: Number) -> bool:
    """Whether PyTorch's Python layer cannot unpack the number, which says nothing of the rule."""
    if dtype == "uint64":
        return name in ("assign", "tensor") and not (isinstance(value, int) and value >= 0)
    return name == "assign" and isinstance(value, int) and value >= 2**63


def record(name: str, make: Callable[..., torch.Tensor], dtype: str, *numbers: Number) -> None:
    try:
        outcome = bytes(make(getattr(torch, dtype), *numbers).untyped_storage()).hex()
    except (RuntimeError, TypeError, ValueError, OverflowError):
        outcome = "refused"
    print(name, dtype, *map(spell, numbers), f":{outcome}")


def main() -> None:
    warnings.simplefilter("ignore")
    for dtype in DTYPES:
        for name, make in FILLS.items():
            for count in [1, 2] if name == "fill_" else [2]:
                for value in NUMBERS:
                    if not stops_in_python(name, dtype, value):
                        record(name, make, dtype, count, value)
        for numbers in RANGES:
            record("arange", arange, dtype, *numbers)


if __name__ == "__main__":
    main()
