"""The function mode of a run on fake tensors, which sees each call before the recorder does."""

import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from stridewise._diagnosis import trampoline
from stridewise._frameworks.assumptions import NeedsValues
from stridewise._frameworks.model import Observer
from stridewise._frameworks.pytorch import shadows
from stridewise._frameworks.pytorch.fakes import Answering
from stridewise._frameworks.pytorch.tape import really
from stridewise._frameworks.repairs import FailedCall

# These read the memory of a vector of integers, such as a packed sequence's batch sizes, with no
# operator. The numbers are the places of such arguments.
_READ_DIRECTLY: dict[str, tuple[int, ...]]
_READ_DIRECTLY = dict.fromkeys(["lstm", "gru", "rnn_tanh", "rnn_relu", "tensor_split"], (1,))
_READ_DIRECTLY |= {"_pack_padded_sequence": (1,), "_pad_packed_sequence": (1,), "ctc_loss": (2, 3)}
_EXPORTS = "numpy", "__array__"
_NEED_ONE_DTYPE = {"linear", "matmul", "mm", "bmm", "binary_cross_entropy"}
_NEED_ONE_DTYPE |= {f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)}


def on_device(device: str, function: Any, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """The same call, with any device that it names replaced: there may be no GPU here."""
    name = getattr(function, "__name__", "")
    if name in ("cuda", "cpu") and args:
        return torch.Tensor.to, (args[0], device), {}
    if name == "to" and len(args) > 1 and isinstance(args[1], (str, int, torch.device)):
        args = args[0], device, *args[2:]
    return function, args, kwargs | {"device": device} if kwargs.get("device") else kwargs


def _check_dtypes(name: str, args: Any) -> None:
    """Their fake kernels promote dtypes, which the real ones refuse to."""
    if name.strip("_") in _NEED_ONE_DTYPE:
        dtypes = [x.dtype for x in shadows.tensors_in(args[:2])]
        if len(set(dtypes)) == 2 and not torch._C._is_any_autocast_enabled():
            raise RuntimeError(f"{name} needs one dtype, and gets {dtypes[0]} and {dtypes[1]}")


def _pack(padded: Any, lengths: Any, batch_first: bool) -> tuple[Any, Any]:
    """PyTorch's function cannot run on fake tensors, so it gives only the sizes, on a real one."""
    steps = padded.transpose(0, 1) if batch_first else padded
    shape = steps.shape[:2]
    with really():
        rows, batch_sizes = torch._pack_padded_sequence(torch.zeros(shape), lengths, False)
        count = len(rows)
    return steps.flatten(0, 1)[:count].clone(), batch_sizes


def _unpack(
    rows: Any, batch_sizes: Any, batch_first: bool, _: float, total: int
) -> tuple[Any, Any]:
    count = len(rows)
    with really():
        tiny, lengths = torch._pad_packed_sequence(torch.zeros(count), batch_sizes, False, 0, total)
        length, batch = tiny.shape
    padding = rows.new_zeros(length * batch - count, *rows.shape[1:])
    padded = torch.cat([rows, padding]).unflatten(0, (length, batch))
    return padded.transpose(0, 1) if batch_first else padded, lengths


_SUBSTITUTES: dict[str, Any] = {"_pack_padded_sequence": _pack, "_pad_packed_sequence": _unpack}


class Rescuing(TorchFunctionMode):
    """Gives each call what it needs to run with no data, and the observer a turn if it fails."""

    def __init__(self, observer: Observer, answering: Answering) -> None:
        super().__init__()
        self.observer, self.answering = observer, answering

    def _made_fake(self, value: Any) -> Any:
        """A tensor that the model holds somewhere unusual was built on meta, like its weights."""
        if type(value) in (tuple, list):
            return type(value)(map(self._made_fake, value))
        if type(value) not in (torch.Tensor, torch.nn.Parameter) or not value.is_meta:
            return value
        fake = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype)
        with torch._C.DisableTorchFunction():
            self.answering.tape.give(fake, None)
        return fake

    def _exported(self, function: Any, args: Any, kwargs: Any) -> Any:
        if args[0].requires_grad and not kwargs.get("force"):
            raise RuntimeError("Can't call numpy() on Tensor that requires grad: detach it first")
        real = self.answering.read(args[0])
        with really():
            return function(real, *args[1:], **kwargs)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return function(*args)
        function, args, kwargs = on_device("cpu", function, self._made_fake(args), kwargs or {})
        if places := _READ_DIRECTLY.get(name):
            args = tuple(
                self.answering.read(x) if i in places and isinstance(x, torch.Tensor) else x
                for i, x in enumerate(args)
            )
        caller = trampoline.for_caller_of(sys._getframe())
        try:
            if name == "__format__" and args[0].dim() == 0:
                return format(args[0].item(), args[1])
            if name in _EXPORTS:
                return self._exported(function, args, kwargs)
            _check_dtypes(name, args)
            return caller(_SUBSTITUTES.get(name, function), args, kwargs)
        except NeedsValues:
            raise
        except Exception as error:
            # A real view raises RuntimeError, which the model may be ready to catch.
            is_view = name in ("view", "view_as") and type(error) is ValueError
            real = RuntimeError(str(error)) if is_view else error
        outcome = self.observer.rescue(FailedCall(name, function, args, kwargs), real)
        if outcome is real:
            raise real
        return outcome
