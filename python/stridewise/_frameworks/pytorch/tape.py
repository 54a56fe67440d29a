"""The values of fake tensors, which are worked out only if the model asks for them.

Each operator is noted with the contents of the storages that it read and wrote. To get a tensor's
values, the operators behind it are run on real tensors. The search back ends at a product with the
weights, which would be as costly as running the model, and whose result is drawn at random instead.
So a router's choices, their counts and the sizes that follow agree with each other as real ones do,
and what was made from sizes alone, such as a causal mask, is exact.

What is drawn depends only on the calls that led to it, so a block that is run again, as a
checkpointed one is in the backward pass, makes the same choices.
"""

import contextlib
import functools
import heapq
import re
import weakref
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes

from stridewise._frameworks import examples
from stridewise._frameworks.assumptions import NeedsValues
from stridewise._frameworks.pytorch.shadows import tensors_in

_PRODUCTS = re.compile(r"mm$|mv$|matmul|linear|conv|embedding|attention|rnn|lstm|gru|einsum")
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "isin"}
# Operators are run for one question until their results take this much, and the rest are drawn.
_MOST_BYTES_COMPUTED = 4 * examples.MOST_BYTES
_MOST_BYTES_KEPT, _ALWAYS_KEPT = 8 * examples.MOST_BYTES, 2**16
_MEDIAN = 0.5
_SEEDS = 2**31


@contextlib.contextmanager
def really() -> Iterator[None]:
    """In this, calls make real tensors, and neither the recorder nor autograd sees them."""
    with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
        yield


def mapped(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """An operator's arguments, with a function applied to those of one kind."""
    if isinstance(value, kind):
        return function(value)
    if type(value) is dict:
        return {key: mapped(item, kind, function) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(mapped(item, kind, function) for item in value)
    return value


class _Contents:
    """What one storage holds between two writes."""

    __slots__ = "data", "is_assumed", "is_learned", "nbytes", "seed", "step"

    def __init__(self, nbytes: int, step: "_Step") -> None:
        self.nbytes, self.step = nbytes, step
        self.seed = hash((step.seed, len(step.results), len(step.writes)))
        self.is_learned = step.is_learned
        self.is_assumed = step.is_assumed
        self.data: Any = None
        """The bytes as a real tensor, once they have been worked out."""


class _View(NamedTuple):
    """A tensor at one time. It does not keep the fake storage alive."""

    contents: _Contents
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def over(self, data: Any) -> Any:
        whole = data[: len(data) - len(data) % self.dtype.itemsize].view(self.dtype)
        return whole.as_strided(self.shape, self.strides, self.offset)

    def real(self) -> Any:
        return self.over(self.contents.data)

    def fill(self, values: Any) -> None:
        """Gives the contents their data. A dim with a stride of 0 is written once."""
        self.contents.data = torch.zeros(self.contents.nbytes, dtype=torch.uint8, device="cpu")
        once = tuple(slice(None if stride else 1) for stride in self.strides)
        self.real()[once].copy_(values[once])


class _Step:
    """A call of an operator; or, with no arguments, a function that gives a tensor's values."""

    __slots__ = (
        "arguments", "inputs", "is_assumed", "is_learned", "name", "number", "operator", "results",
        "seed", "writes",
    )  # fmt: skip

    def __init__(self, number: int, operator: Callable[..., Any] | None, name: str = "") -> None:
        self.number, self.operator, self.name = number, operator, name
        """A step with no operator has its results drawn."""
        self.seed = number
        self.arguments: tuple[Any, dict[str, Any]] = (), {}
        self.inputs: list[_Contents] = []
        self.results: list[tuple[int, _View]] = []
        """The new tensors, each with its place among all that the operator returns."""
        self.writes: dict[_Contents, _View] = {}
        """For the earlier contents of each tensor that it writes to, that tensor afterwards."""
        self.is_learned = False
        """Whether the weights have a part in it."""
        self.is_assumed = operator is None

    def outputs(self) -> list[_View]:
        return [*(view for _, view in self.results), *self.writes.values()]


class _Traits(NamedTuple):
    name: str
    written: tuple[tuple[int, str], ...]
    """The place and the name of each argument whose values it changes."""
    is_product: bool
    is_random: bool


@functools.cache
def _traits_of(operator: Any) -> _Traits:
    name, tags = operator.overloadpacket.__name__, operator.tags
    arguments = () if torch.Tag.inplace_view in tags else enumerate(operator._schema.arguments)
    written = [(i, each.name) for i, each in arguments if getattr(each.alias_info, "is_write", 0)]
    is_product = bool(_PRODUCTS.search(name)) or operator.namespace != "aten"
    return _Traits(name, (*written,), is_product, torch.Tag.nondeterministic_seeded in tags)


def _seed_of(traits: _Traits, views: list[_View]) -> int:
    """A random operator draws from the generator, whose state a checkpoint puts back."""
    if traits.is_random and not traits.is_product:
        with really():
            return int(torch.randint(_SEEDS, (), device="cpu"))
    operands = ((x.contents.seed, x.offset, *x.shape, *x.strides) for x in views)
    return hash((zlib.crc32(traits.name.encode()), *operands))


def _has_storage(tensor: Any) -> bool:
    return isinstance(tensor, FakeTensor) and tensor.layout is torch.strided


class Tape:
    """The operators of one run. Its methods are called with the function modes off."""

    def __init__(self, example: int) -> None:
        self.example, self._count = example, 0
        self._contents: weakref.WeakKeyDictionary[Any, _Contents] = weakref.WeakKeyDictionary()
        self._kept: list[_Contents] = []

    # Recording

    def _step(self, operator: Callable[..., Any] | None, name: str = "") -> _Step:
        self._count += 1
        return _Step(self._count, operator, name)

    def _renew(self, tensor: Any, step: _Step) -> _View:
        storage = tensor.untyped_storage()
        self._contents[storage] = _Contents(storage.nbytes(), step)
        view: _View = self._view(tensor)
        return view

    def _view(self, tensor: Any) -> Any:
        """A real tensor, such as a global one, stands for itself."""
        if not _has_storage(tensor):
            return tensor
        if (contents := self._contents.get(tensor.untyped_storage())) is None:
            return self.give(tensor, None)
        return _View(contents, tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset())

    def give(
        self,
        tensor: Any,
        values: Callable[[], Any] | None,
        is_assumed: bool = True,
        is_learned: bool = False,
    ) -> _View:
        """Says how to get the values of a tensor that no operator made. None has them drawn."""
        step = self._step(values)
        step.is_assumed, step.is_learned = is_assumed or values is None, is_learned
        step.results.append((0, self._renew(tensor, step)))
        return step.results[0][1]

    def give_input(self, tensor: Any, hint: examples.Hint) -> None:
        arguments = tensor.shape, tensor.dtype, self.example, self._count, hint
        self.give(tensor, functools.partial(examples.of_input, torch, *arguments))

    def record(self, operator: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        """A view needs no step, since it has the contents of its storage."""
        traits = _traits_of(operator)
        results = enumerate(tensors_in([result]))
        new = [(i, x) for i, x in results if _has_storage(x)]
        new = [(i, x) for i, x in new if x.untyped_storage() not in self._contents]
        targets = (args[i] if i < len(args) else kwargs.get(name) for i, name in traits.written)
        written = [*filter(_has_storage, tensors_in(targets))]
        if not new and not written:
            return
        step = self._step(operator, traits.name)
        kwargs = {key: value for key, value in kwargs.items() if key != "generator"}
        step.arguments = mapped((args, kwargs), torch.Tensor, self._view)
        views: list[_View] = []
        mapped(step.arguments, _View, views.append)
        step.inputs, step.seed = [view.contents for view in views], _seed_of(traits, views)
        step.is_learned = any(each.is_learned for each in step.inputs)
        step.is_assumed = traits.is_random or any(each.is_assumed for each in step.inputs)
        if traits.is_product and step.is_learned:
            step.operator, step.arguments, step.inputs = None, ((), {}), []
        step.results = [(i, self._renew(x, step)) for i, x in new]
        for tensor in written:
            before = self._view(tensor).contents
            if before.step is not step:  # Two of them may share a storage.
                step.writes[before] = self._renew(tensor, step)

    # Working values out

    def values(self, tensor: Any) -> tuple[Any, bool]:
        """A real tensor with the values, and whether any were assumed. `really` must be on."""
        view = self._view(tensor)
        if not isinstance(view, _View):
            if isinstance(tensor, FakeTensor):
                raise NeedsValues("a sparse tensor gets no values")
            return tensor, False
        contents = view.contents
        if contents.nbytes > examples.MOST_BYTES:
            if tensor.nbytes > examples.MOST_BYTES:
                raise NeedsValues("the tensor is too large to be given values")
            return self._drawn(view, contents.step), True
        self._forget_large()
        for step, is_computed in reversed(self._plan(contents)):
            self._run(step, is_computed)
        return view.real(), contents.is_assumed

    def _plan(self, wanted: _Contents) -> list[tuple[_Step, bool]]:
        """The steps that are needed, latest first, and whether each can be afforded."""
        plan, budget = [], _MOST_BYTES_COMPUTED
        steps = {wanted.step.number: wanted.step} if wanted.data is None else {}
        pending = [-number for number in steps]
        while pending:
            step = steps[-heapq.heappop(pending)]
            touched = [*step.inputs, *(view.contents for view in step.outputs())]
            is_small = all(each.nbytes <= examples.MOST_BYTES for each in touched)
            is_computed = step.operator is not None and is_small and budget > 0
            budget -= sum(each.nbytes for each in touched if each.step is step)
            plan.append((step, is_computed))
            for each in step.inputs if is_computed else ():
                if each.data is None and each.step.number not in steps:
                    steps[each.step.number] = each.step
                    heapq.heappush(pending, -each.step.number)
        return plan

    def _run(self, step: _Step, is_computed: bool) -> None:
        outputs = [view for view in step.outputs() if view.contents.nbytes <= examples.MOST_BYTES]
        self._kept += [view.contents for view in outputs]
        if is_computed:
            # Made-up values may be refused, as an index that is out of range is.
            with contextlib.suppress(RuntimeError, IndexError, ValueError, TypeError):
                self._compute(step)
                for view in outputs:
                    view.contents.is_assumed |= any(each.is_assumed for each in step.inputs)
                return
        for view in outputs:
            view.fill(self._drawn(view, step))
            view.contents.is_assumed = True

    def _drawn(self, view: _View, step: _Step) -> Any:
        if step.name == "any":  # Such a test mostly looks for what should not be there.
            return torch.zeros(view.shape, dtype=view.dtype, device="cpu")
        example = max(self.example, 1) if view.dtype.is_floating_point else self.example
        return examples.draw(torch, view.shape, view.dtype, example, self._seed(step))

    def _seed(self, step: _Step) -> int:
        return step.seed % _SEEDS * examples.COUNT + self.example

    def _compute(self, step: _Step) -> None:
        assert step.operator
        for before, after in step.writes.items():
            after.contents.data = before.data.clone()

        def real(view: _View) -> Any:
            return view.over(step.writes.get(view.contents, view).contents.data)

        args, kwargs = mapped(step.arguments, _View, real)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._seed(step))
            results = tensors_in([step.operator(*args, **kwargs)])
        for place, view in step.results:
            view.fill(self._adjusted(step, results[place]))

    def _adjusted(self, step: _Step, result: Any) -> Any:
        if step.name.startswith(("empty", "new_empty")):
            return result.zero_()
        if step.name == "rand" and result.numel() == 1:  # A layer that may be dropped is kept.
            return result.fill_(_MEDIAN)
        # No made-up data holds a special token or an outlier, so a count of them would seem fixed.
        # So each later example has exceptions to a comparison that always came out alike.
        is_open = step.name in _COMPARISONS and step.is_assumed and result.numel() > 1
        if self.example and is_open and (result.all() or not result.any()):
            result = result.contiguous()
            result.view(-1)[-self.example :].logical_not_()
        return result

    def _forget_large(self) -> None:
        if sum(each.nbytes for each in self._kept) > _MOST_BYTES_KEPT:
            for each in self._kept:
                each.data = None if each.nbytes > _ALWAYS_KEPT else each.data
            self._kept = []
