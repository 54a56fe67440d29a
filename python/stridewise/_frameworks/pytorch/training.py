"""A step of training on fake tensors: the backward pass, the optimizer, and the memory of both.

The watch counts what calls return and save, and misses the temporaries inside most nodes of the
backward pass. Those can decide the peak, so here storages are counted as the operators make them.
"""

import functools
import itertools
import weakref
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from stridewise._diagnosis.stores import Place
from stridewise._frameworks.assumptions import Assumptions
from stridewise._frameworks.optimizers import Parts, UnusableOptimizer
from stridewise._frameworks.pytorch import nodes
from stridewise._frameworks.pytorch.fakes import Answering
from stridewise._frameworks.pytorch.shadows import tensors_in


def _scratch(operator: Any, args: Any) -> int:
    """Most kernels need little. A convolution's backward pass copies the gradient and the input
    into an order of its own, unless their channels are last."""
    is_convolution = operator is torch.ops.aten.convolution_backward.default
    return int(args[0].nbytes + args[1].nbytes) if is_convolution and args[1].is_contiguous() else 0


class Storages:
    """The bytes of the storages that are alive, and the most that they have been.

    The model's output counts as alive to the end, as it is if the loop has a variable for it.
    """

    def __init__(self) -> None:
        self.nbytes = self.peak = self.peak_without_output = 0
        self.only_for_output = 0
        """The part of `nbytes` that nothing but such a variable would keep alive."""
        self._output: set[int] = set()
        self._clock, self._peak_time = itertools.count(1), 0
        self._births: dict[int, tuple[int, weakref.ref[Any]]] = {}

    def note(self, operator: Any, args: Any, result: Any) -> None:
        for tensor in tensors_in([result]):
            if tensor.layout is torch.strided and id(tensor.untyped_storage()) not in self._births:
                self._add(tensor.untyped_storage())
        if (nbytes := self.nbytes + _scratch(operator, args)) > self.peak:
            self.peak, self._peak_time = nbytes, next(self._clock)
        self.peak_without_output = max(self.peak_without_output, nbytes - self.only_for_output)

    def note_output(self, tensors: list[Any]) -> None:
        storages = (id(x.untyped_storage()) for x in tensors if x.layout is torch.strided)
        self._output = self._births.keys() & storages

    def _add(self, storage: Any) -> None:
        key, nbytes, time = id(storage), storage.nbytes(), next(self._clock)

        def remove(_: object) -> None:
            del self._births[key]
            if key in self._output:
                self._output.remove(key)
                self.only_for_output += nbytes
            else:
                self.nbytes -= nbytes

        self._births[key] = time, weakref.ref(storage, remove)
        self.nbytes += nbytes

    def bytes_at_peak(self, tensors: Iterable[Any]) -> int:
        """How much of these living tensors had been made by the peak."""
        storages = {id(x.untyped_storage()): x.untyped_storage().nbytes() for x in tensors}
        born = (key for key in storages if key in self._births)
        return sum(storages[key] for key in born if self._births[key][0] <= self._peak_time)


def _stand_in_loss(output: Any) -> Any:
    """It has the temporaries of a cross-entropy: one of the output's size, and two gradients."""
    if output.numel() <= 1 or output.is_complex():
        return output.sum().real
    return output.log_softmax(-1).select(-1, 0).sum()


class Progress:
    """Knows the forward call whose gradient the backward pass is computing."""

    def __init__(self) -> None:
        self.place: Place | None = None

    def follow(self, roots: list[Any]) -> None:
        graph = nodes.walk(nodes.nodes_of(roots))
        for node in graph:
            places = map(nodes.place_of, nodes.path_from(node, graph))
            node.register_prehook(functools.partial(self._enter, next(filter(None, places), None)))

    def _enter(self, place: Place | None, _: object) -> None:
        self.place = place


def _leaves_behind(tensors: list[Any]) -> set[Any]:
    return {node for node in nodes.walk(nodes.nodes_of(tensors)) if type(node) is nodes.LEAF}


def loss_of(outputs: list[Any], progress: Progress) -> Any:
    """Outputs with no dims are losses. Another output gets a stand-in if it depends on a parameter
    that they do not, as it does beside a router's auxiliary loss."""
    tracked = [x for x in outputs if x.requires_grad]
    if not tracked:  # This fails, and the doctor explains where the output lost its graph.
        outputs[0].backward(torch.empty_like(outputs[0]))
    if losses := [x for x in tracked if x.dim() == 0]:
        trained = _leaves_behind(losses)
        losses += [x for x in tracked if x.dim() and not _leaves_behind([x]) <= trained]
    losses = losses or tracked
    progress.follow(losses)
    return functools.reduce(torch.add, map(_stand_in_loss, losses))


def lacks_gradient(parameter: Any) -> bool:
    return bool(parameter.requires_grad and parameter.is_leaf and parameter.grad is None)


class Optimizer:
    """Measures an optimizer by running it, on one parameter of each shape."""

    def __init__(self, name: str, make: Callable[..., Any] | None) -> None:
        self.name, self._make = name, make
        self._costs: dict[tuple[Any, Any], tuple[int, int]] = {}

    def _measure(self, shape: Any, dtype: Any) -> tuple[int, int]:
        assert self._make
        storages = Storages()
        answering = Answering(Assumptions(0, {}), storages.note)
        with FakeTensorMode(allow_non_fake_inputs=True), answering:
            parameter = torch.nn.Parameter(torch.empty(shape, dtype=dtype, device="cpu"))
            parameter.grad = torch.empty_like(parameter)
            before = storages.nbytes
            try:
                optimizer = self._make([parameter])
                optimizer.step()
            except Exception as error:
                why = f"{type(error).__name__}: {error}"
                raise UnusableOptimizer(f"{self.name} cannot make a step: {why}") from error
            return storages.nbytes - before, storages.peak - storages.nbytes

    def cost(self, parameters: Iterable[tuple[Any, Any]]) -> tuple[int, int]:
        """The bytes of its state for parameters of these shapes and dtypes, and of the temporaries
        of its step, which on the CPU takes one parameter at a time."""
        counts = Counter(parameters if self._make else ())
        for key in counts.keys() - self._costs.keys():
            self._costs[key] = self._measure(*key)
        state = sum(count * self._costs[key][0] for key, count in counts.items())
        return state, max((self._costs[key][1] for key in counts), default=0)


class Step:
    """The memory of a step that follows others, and that began by clearing the gradients."""

    def __init__(
        self, storages: Storages, parameters: list[Any], is_routed: bool, weight_bytes: int
    ) -> None:
        """It is made just after the backward pass. If values chose the layers that ran, then
        earlier steps have given the optimizer state for the others too."""
        trained = [each for each in parameters if each.is_leaf and each.grad is not None]
        gradients = [each.grad for each in trained if each.grad.layout is torch.strided]
        trained += filter(lacks_gradient, parameters if is_routed else ())
        self._trained = [(each.shape, each.dtype) for each in trained]
        self._without_output = (
            storages.peak_without_output,
            storages.nbytes - storages.only_for_output,
        )

        def parts(nbytes: int, gradient_bytes: int) -> Parts:
            rest = max(nbytes - weight_bytes - gradient_bytes, 0)
            return Parts(weight_bytes, gradient_bytes, 0, rest)

        self._in_passes = parts(storages.peak, storages.bytes_at_peak(gradients))
        self._in_update = parts(storages.nbytes, sum(each.nbytes for each in gradients))

    def peak(self, optimizer: Optimizer) -> tuple[Parts, int]:
        """The parts of the peak; and its bytes if the loop keeps only the loss."""
        state, temporaries = optimizer.cost(self._trained)
        in_passes = self._in_passes._replace(optimizer_state=state)
        in_update = self._in_update._replace(optimizer_state=state + temporaries)
        passes, update = self._without_output
        return max(in_passes, in_update, key=sum), state + max(passes, update + temporaries)
