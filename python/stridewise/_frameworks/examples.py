"""Made-up values for a model that asks for some, in PyTorch's calls, which Stridewise has too.

The first example is the most usual data, and the others differ from it and from each other.

| Example | Floats | Integers | Masks | Lengths |
|---|---|---|---|---|
| 0 | from 0 to 1 | 1 | all true | full |
| 1 | normal | 1, with a 0 at the end of each row | as the integers | all but the first short |
| 2 | normal | from 0 to 3 | random | 1 |
"""

from typing import Any, NamedTuple

COUNT = 3
MOST_BYTES = 2**24
"""No larger tensor gets values."""

_INTEGERS = 4


class Hint(NamedTuple):
    """What is known of an input's values."""

    given: Any = None
    """The user's example, whose values come first if it has any."""
    length: int | None = None
    """If the input may hold the lengths of another's sequences, this is their full length."""


def of_input(library: Any, shape: Any, dtype: Any, example: int, seed: int, hint: Hint) -> Any:
    """The values of an input. The user's example may have more samples than the batch."""
    given = hint.given
    has_values = hasattr(given, "tolist") and not getattr(given, "is_meta", False)
    if example or not has_values:
        return draw(library, shape, dtype, example, seed, hint.length)
    rows = given[: shape[0]] if shape else given
    return library.tensor(rows.tolist(), dtype=dtype, device="cpu").reshape(shape)


def draw(
    library: Any, shape: Any, dtype: Any, example: int, seed: int, length: int | None = None
) -> Any:
    """A tensor of `library`, which is the module `torch` or its like."""
    shape, options = tuple(shape), {"device": "cpu"}
    random = options | {"generator": library.Generator().manual_seed(seed * COUNT + example)}
    if dtype.is_floating_point or dtype.is_complex:
        return (library.randn if example else library.rand)(shape, **random).to(dtype)
    values = library.ones(shape, dtype=library.int64, **options)
    if length is not None and dtype != library.bool:
        values *= length if example < COUNT - 1 else 1
        if example == 1 and length > 1:
            values[1:] -= 1
    elif example == 1 and shape:
        values[..., -1:] = 0
    elif example:
        values = library.randint(0, 2 if dtype == library.bool else _INTEGERS, shape, **random)
    return values.to(dtype)
