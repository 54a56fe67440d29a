"""The copies that PyTorch's CPU kernels make inside themselves, in the forward and backward pass.

A dispatch mode sees those that composite operations make with clone. These it cannot see, so they
are worked out from the operands' layouts, by the rules that the kernels follow.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from stridewise import _core

_FOR_BLAS = "BLAS cannot take the operand's strides"
_NEEDS_CONTIGUOUS = "the kernel needs a contiguous operand"
_NEEDS_FORMAT = "the convolution needs its operands dense, and in one memory format"

# PyTorch does a batched product of fewer multiplications with a plain loop, which copies nothing.
_LEAST_FOR_BLAS = 400

_ROW_MAJOR = torch.contiguous_format

Copies = Iterator[tuple[Any, str, Any]]
"""Each tensor that was copied, why, and into which memory format."""


def _blas_takes(tensor: Any) -> bool:
    (rows, columns), (down, across) = tensor.shape[-2:], tensor.stride()[-2:]
    return bool((across == 1 and down >= max(1, columns)) or (down == 1 and across >= max(1, rows)))


def _in_product(*matrices: Any) -> Copies:
    return (
        (m, _FOR_BLAS, _ROW_MAJOR) for m in matrices if not (m.is_contiguous() or _blas_takes(m))
    )


def _in_batched_product(a: Any, b: Any) -> Copies:
    is_small = a.size(1) * a.size(2) * b.size(2) < _LEAST_FOR_BLAS
    return iter(()) if is_small else _in_product(a, b)


def format_of(tensor: Any) -> Any:
    formats = {4: "channels_last", 5: "channels_last_3d"}
    if name := formats.get(tensor.dim()):
        twin = _core.empty_strided(tensor.shape, tensor.stride(), device="meta")
        if twin.to(memory_format=getattr(_core, name)) is twin:
            return getattr(torch, name)
    return _ROW_MAJOR


def _in_convolution(image: Any, weight: Any, *others: Any) -> Copies:
    chosen = {format_of(image), format_of(weight)} - {_ROW_MAJOR}
    format = chosen.pop() if chosen else _ROW_MAJOR
    operands = image, weight, *others
    return (
        (x, _NEEDS_FORMAT, format) for x in operands if not x.is_contiguous(memory_format=format)
    )


def _made_contiguous(*tensors: Any) -> Copies:
    return ((x, _NEEDS_CONTIGUOUS, _ROW_MAJOR) for x in tensors if not x.is_contiguous())


def _flattened(tensor: Any) -> Copies:
    if not tensor.is_contiguous():
        dims = [dim for dim in zip(tensor.shape, tensor.stride(), strict=True) if dim[0] > 1]
        if any(outer != size * inner for (_, outer), (size, inner) in itertools.pairwise(dims)):
            yield tensor, _NEEDS_CONTIGUOUS, _ROW_MAJOR


KERNELS: dict[str, Callable[..., Copies]] = {
    "mm": lambda a, b, *_: _in_product(a, b),
    "addmm": lambda bias, a, b, *_: _in_product(a, b),
    "bmm": lambda a, b, *_: _in_batched_product(a, b),
    "baddbmm": lambda bias, a, b, *_: _in_batched_product(a, b),
    "convolution": lambda image, weight, *_: _in_convolution(image, weight),
    "convolution_backward": lambda grad, image, weight, *_: _in_convolution(image, weight, grad),
    "native_layer_norm": lambda x, *_: _made_contiguous(x),
    "native_layer_norm_backward": lambda grad, x, *_: _made_contiguous(grad, x),
    "_softmax": lambda x, *_: _made_contiguous(x),
    "_log_softmax": lambda x, *_: _made_contiguous(x),
    "_softmax_backward_data": lambda grad, y, *_: _made_contiguous(grad, y),
    "_log_softmax_backward_data": lambda grad, y, *_: _made_contiguous(grad, y),
    "embedding": lambda weight, ids, *_: _flattened(ids),
    "embedding_dense_backward": lambda grad, ids, *_: _made_contiguous(grad, ids),
}


def in_kernel(name: str, args: tuple[Any, ...]) -> Copies:
    """The copies that the operator of this name among the KERNELS made."""
    for each in args[:3]:
        if isinstance(each, torch.Tensor) and each.layout is not torch.strided:
            return iter(())
    return KERNELS[name](*args)


def is_composite(operator: Any) -> bool:
    """Whether the operator is made of others. Under inference_mode it then hides its clones."""
    if not isinstance(operator, torch._ops.OpOverload) or operator.namespace != "aten":
        return False
    if not torch._C._dispatch_has_kernel(operator.name()):  # Only TorchScript has it, as sym_size.
        return False
    has = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, operator.name())
    kernels = "CPU", "CUDA", "CompositeExplicitAutograd"
    return bool(has("CompositeImplicitAutograd")) and not any(map(has, kernels))
