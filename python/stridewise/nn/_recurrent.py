"""LSTM and GRU."""

import math
from typing import Any

from stridewise import _core
from stridewise._core import Tensor
from stridewise.nn import _running, init
from stridewise.nn._weights import Weighted


class _Recurrent(Weighted):
    _GATES: int
    input_size: int
    hidden_size: int
    num_layers: int
    proj_size: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if min(input_size, hidden_size, num_layers) <= 0:
            raise ValueError("input_size, hidden_size and num_layers must be positive")
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout is a probability, from 0 to 1, not {dropout}")
        if proj_size and not (isinstance(self, LSTM) and 0 < proj_size < hidden_size):
            raise ValueError("proj_size is only for an LSTM, and must be under its hidden_size")
        super().__init__(
            input_size=input_size,
            hidden_size=hidden_size,
            num_layers=num_layers,
            proj_size=proj_size,
        )
        self.bias, self.batch_first = bias, batch_first
        self.dropout, self.bidirectional = float(dropout), bidirectional
        self._weight_names = []
        for layer in range(num_layers):
            for suffix in ("", "_reverse") if bidirectional else ("",):
                for name, shape in self._shapes(layer).items():
                    self._weight_names.append(f"{name}_l{layer}{suffix}")
                    self._add_weight(self._weight_names[-1], shape, device, dtype)
        self.reset_parameters()

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    def _shapes(self, layer: int) -> dict[str, tuple[int, ...]]:
        rows, outputs = self._GATES * self.hidden_size, self.proj_size or self.hidden_size
        inputs = outputs * self._directions if layer else self.input_size
        shapes: dict[str, tuple[int, ...]] = {"weight_ih": (rows, inputs)}
        shapes["weight_hh"] = rows, outputs
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        if self.proj_size:
            shapes["weight_hr"] = self.proj_size, self.hidden_size
        return shapes

    def reset_parameters(self) -> None:
        """Draw everything evenly from within 1 / sqrt(hidden_size) of 0."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def flatten_parameters(self) -> None:
        """Does nothing: it is for GPUs."""

    def _run(self, function: Any, input: Tensor, hx: Any, widths: list[int]) -> list[Tensor]:
        """The output and the last states. `hx` is a list of the first states, or None for zeros."""
        _running.check_rank(self, input, (2, 3))
        batch_dim, is_batched = 0 if self.batch_first else 1, input.dim() == 3
        if not is_batched:
            for state in hx or ():
                if state.dim() != 2:
                    expects = f"{_running.name_of(self)} expects a state of 2 dims, like its input"
                    raise RuntimeError(f"{expects}, and gets one of shape {tuple(state.shape)}")
            input, hx = input.unsqueeze(batch_dim), hx and [state.unsqueeze(1) for state in hx]
        count = self.num_layers * self._directions
        hx = hx or [input.new_zeros(count, input.size(batch_dim), width) for width in widths]
        weights = [getattr(self, name) for name in self._weight_names]
        options = self.num_layers, self.dropout, self.training, self.bidirectional, self.batch_first
        first = hx if len(widths) > 1 else hx[0]
        output, *states = function(input, first, weights, bool(self.bias), *options)
        if is_batched:
            return [output, *states]
        return [output.squeeze(batch_dim), *(state.squeeze(1) for state in states)]

    def extra_repr(self) -> str:
        defaults = {"proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False}
        defaults |= {"dropout": 0, "bidirectional": False}
        return f"{self.input_size}, {self.hidden_size}{self._changed(defaults)}"


class LSTM(_Recurrent):
    """Long short-term memory over (T, N, features), or (N, T, features) with batch_first."""

    _GATES = 4

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        if hx is not None and (isinstance(hx, Tensor) or len(hx) != 2):
            raise TypeError(f"the state of {_running.name_of(self)} is a pair: (h, c)")
        widths = [self.proj_size or self.hidden_size, self.hidden_size]
        output, h, c = self._run(_core.lstm, input, None if hx is None else list(hx), widths)
        return output, (h, c)


class GRU(_Recurrent):
    """Gated recurrent units over (T, N, features), or (N, T, features) with batch_first."""

    _GATES = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if hx is not None and not isinstance(hx, Tensor):
            raise TypeError(f"the state of {_running.name_of(self)} is one tensor")
        output, h = self._run(_core.gru, input, None if hx is None else [hx], [self.hidden_size])
        return output, h
