"""The memory that an optimizer's variables would take.

TensorFlow's optimizers cannot be built for weights that have no values. So one is built for a tiny
variable of each rank, whose sizes all differ, and each size in its state stands for that dim's.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras

from stridewise._frameworks.keras import tensors
from stridewise._frameworks.optimizers import UnusableOptimizer

_LEAST_SIZE = 2


def _tiny_shape(rank: int) -> tuple[int, ...]:
    return tuple(range(_LEAST_SIZE, _LEAST_SIZE + rank))


def _state_for(make: Callable[[], Any], rank: int, dtype: str) -> list[Any]:
    try:
        optimizer = make()
        optimizer.build([keras.Variable("zeros", _tiny_shape(rank), dtype, name="stand_in")])
    except Exception as error:
        why = f"{type(error).__name__}: {error}"
        raise UnusableOptimizer(f"the optimizer cannot be built: {why}") from error
    return list(optimizer.variables)


def state_bytes(make: Callable[[], Any], weights: Sequence[Any]) -> int:
    """Variables with no dims, such as the count of steps, are shared by all the weights."""
    kinds = dict.fromkeys((len(each.shape), each.dtype) for each in weights)
    states = {kind: _state_for(make, *kind) for kind in kinds}
    shared = [x for x in next(iter(states.values()), []) if len(x.shape) == 0]
    total = sum(tensors.dtype_of(x).itemsize for x in shared)
    for weight in weights:
        sizes = dict(zip(_tiny_shape(len(weight.shape)), weight.shape, strict=True))
        for x in (x for x in states[len(weight.shape), weight.dtype] if len(x.shape) > 0):
            total += math.prod(sizes.get(n, n) for n in x.shape) * tensors.dtype_of(x).itemsize
    return int(total)
