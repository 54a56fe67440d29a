"""Running the operators that fake tensors cannot: those that need values, and those whose fake
kernels differ from the real ones."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch.utils._python_dispatch import TorchDispatchMode

from stridewise._frameworks import examples
from stridewise._frameworks.assumptions import Assumptions, NeedsValues
from stridewise._frameworks.pytorch import indexing
from stridewise._frameworks.pytorch.shadows import tensors_in
from stridewise._frameworks.pytorch.tape import Tape, mapped, really

NEEDS_VALUES = fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException

_VIEWS = torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default
_GROUPED_ALIGNMENT = 16
_MOST_TOLD = 16


def _fake_like(real: Any) -> Any:
    return torch.empty_strided(real.shape, real.stride(), dtype=real.dtype, device="cpu")


def _grouped_product(a: Any, b: Any, offsets: Any = None, *_: Any, **__: Any) -> Any:
    """The fake kernel has the GPU's demands, such as bfloat16. The CPU's has only these."""
    if a.dtype != b.dtype:
        raise RuntimeError(f"grouped_mm needs one dtype, and gets {a.dtype} and {b.dtype}")
    if {a.dim(), b.dim()} - {2, 3} or (offsets is None) != (a.dim() == b.dim() == 3):
        raise RuntimeError("grouped_mm needs operands of 2 or 3 dims, and offsets if one has 2")
    groups = {len(x) for x in (a, b) if x.dim() == 3} | {
        *(() if offsets is None else offsets.shape)
    }
    if len(groups) != 1 or a.size(-1) != b.size(-2):
        shapes = f"{tuple(a.shape)} by {tuple(b.shape)}"
        raise RuntimeError(f"grouped_mm cannot multiply shapes {shapes} in {max(groups)} groups")
    rows, columns, unit = a.size(-2), b.size(-1), _GROUPED_ALIGNMENT // a.element_size()
    padded = -(-columns // unit) * unit
    if a.dim() != b.dim():
        return a.new_empty_strided((rows, columns), (padded, 1))
    return a.new_empty_strided((*groups, rows, columns), (rows * padded, padded, 1))


def _viewed(operator: Any, x: Any, shape: Any) -> Any:
    """A fake view gives a dim of size 1 another stride than a real one does. The recorder would
    take that for one more step, and no longer know a chain of views that is sound."""
    result = operator(x, shape)
    if 1 not in result.shape:
        return result
    with really():
        strides = torch.empty_strided(x.shape, x.stride(), device="meta").view(shape).stride()
    return torch.ops.aten.as_strided(result, result.shape, strides)


def _on_zeros(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """What the real kernel gives, as fake tensors; or None, if it fails or would be too costly."""

    def zeros(x: Any) -> Any:
        whole = torch.zeros(x.untyped_storage().nbytes() // x.element_size(), dtype=x.dtype)
        return whole.as_strided(x.shape, x.stride(), x.storage_offset())

    tensors = tensors_in((*args, *kwargs.values()))
    is_plain = operator.namespace == "aten" and not operator._schema.is_mutable
    if not is_plain or operator.is_view or any(x.layout is not torch.strided for x in tensors):
        return None
    nbytes = sum(max(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)
    if not 0 < nbytes <= examples.MOST_BYTES:
        return None
    try:
        with really(), torch.random.fork_rng(devices=[]):
            args, kwargs = mapped((args, kwargs), torch.Tensor, zeros)
            result = operator(*args, **kwargs)
    except (RuntimeError, IndexError, ValueError, TypeError):
        return None
    return mapped(result, torch.Tensor, _fake_like)


class Answering(TorchDispatchMode):
    """It lies over the fake mode, keeps the tape, and answers the model's questions from that."""

    supports_higher_order_operators = True

    def __init__(self, assumptions: Assumptions, on_result: Callable[..., None]) -> None:
        """`on_result` is given each operator that has run, its args and its result."""
        super().__init__()
        self.assumptions, self.on_result = assumptions, on_result
        self.tape = Tape(assumptions.example)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            if getattr(operator, "namespace", "prim") in ("prim", "higher_order"):
                return operator(*args, **kwargs)
            indexing.check(operator, args)
            result = self._run(operator, args, kwargs)
            self.tape.record(operator, args, kwargs, result)
            self.on_result(operator, args, result)
        return result

    def _run(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operator.__name__ == "_grouped_mm.default":
            return _grouped_product(*args, **kwargs)
        try:
            return _viewed(operator, *args) if operator in _VIEWS else operator(*args, **kwargs)
        except NEEDS_VALUES:
            pass
        except Exception:
            # A fake kernel may be missing, or stricter than the real one, which has the last word.
            if (result := _on_zeros(operator, args, kwargs)) is None:
                raise
            return result
        if operator is torch.ops.aten.index.Tensor:
            return self._index(*args)
        return self._on_values(operator, args, kwargs)

    def real(self, arguments: Any, is_wanted: Callable[[Any], bool]) -> tuple[Any, bool]:
        """The arguments with real tensors for the wanted ones, and whether any is assumed."""
        assumed = []

        def values(tensor: Any) -> Any:
            real, is_assumed = self.tape.values(tensor) if is_wanted(tensor) else (tensor, False)
            assumed.append(is_assumed)
            return real

        with really():
            return mapped(arguments, torch.Tensor, values), any(assumed)

    def read(self, tensor: Any) -> Any:
        """A real copy of a tensor, for the model or a kernel to look into."""
        with torch._C.DisableTorchFunction():
            real, is_assumed = self.real(tensor, lambda _: True)
        with really():
            if is_assumed:
                self.assumptions.number(real.tolist() if real.numel() <= _MOST_TOLD else None)
            return real.clone()

    @contextlib.contextmanager
    def listing(self, mode: Any) -> Iterator[None]:
        """Answers `tolist` for the tensors of a fake mode. PyTorch's own method is seen by no mode,
        and calls `item` for each element, or in older releases fails."""
        original = fake_tensor.FakeTensor.tolist

        def tolist(tensor: Any) -> Any:
            if tensor.fake_mode is not mode:
                return original(tensor)
            real = self.read(tensor)
            with really():
                return real.tolist()

        fake_tensor.FakeTensor.tolist = tolist
        try:
            yield
        finally:
            fake_tensor.FakeTensor.tolist = original

    def _index(self, x: Any, indices: list[Any]) -> Any:
        """Only the masks get values, since the tensor that they choose from may be huge."""

        def count(mask: Any) -> int:
            with really():
                return int(mask.count_nonzero())

        indices, is_assumed = self.real(indices, lambda index: index.dtype in indexing.MASKS)
        result = torch.ops.aten.index.Tensor(x, indexing.without_masks(x, indices, count))
        if is_assumed:
            self.assumptions.size(tuple(result.shape))
        return result

    def _on_values(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        (args, kwargs), is_assumed = self.real((args, kwargs), lambda _: True)
        try:
            with really():
                result = operator(*args, **kwargs)
        except (RuntimeError, IndexError, ValueError) as error:
            # An error that zeros raise too is about a shape or a dtype, and any data would meet it.
            if is_assumed and _on_zeros(operator, args, kwargs) is not None:
                raise NeedsValues(str(error)) from None
            raise
        if is_assumed and isinstance(result, bool):
            return self.assumptions.condition(result)
        if is_assumed and (tensors := tensors_in([result])):
            self.assumptions.size(tuple(tensors[0].shape))
        elif is_assumed:
            self.assumptions.number(result)
        return mapped(result, torch.Tensor, _fake_like)
