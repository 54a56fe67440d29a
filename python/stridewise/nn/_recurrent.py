"""LSTM and GRU."""

from __future__ import annotations

import math
from typing import Any

from stridewise import _core, errors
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
        if proj_size and not (self._GATES == 4 and 0 < proj_size < hidden_size):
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
            for suffix in ("", "_reverse")[: 1 + bidirectional]:
                for name, shape in self._shapes(layer).items():
                    self._weight_names.append(f"{name}_l{layer}{suffix}")
                    self._add_weight(self._weight_names[-1], shape, device, dtype)
        self.reset_parameters()

    def _shapes(self, layer: int) -> dict[str, tuple[int, ...]]:
        rows, outputs = self._GATES * self.hidden_size, self.proj_size or self.hidden_size
        inputs = outputs * (1 + self.bidirectional) if layer else self.input_size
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

    def _check(self, input: Tensor, states: list[Tensor], shapes: list[tuple[int, ...]]) -> None:
        pairs = zip(states, shapes, strict=True)
        misfit = next(((state, shape) for state, shape in pairs if state.shape != shape), None)
        if input.size(-1) == self.input_size and not misfit:
            return
        from stridewise._doctor import findings, layers, native

        name, kind = _running.name_of(self), type(self).__name__
        weight = native.as_built(self, self.weight_ih_l0)
        finding = layers.expect(f"{kind}(...)", name, "features", (input, -1), (weight, 1))
        if misfit and not finding:
            finding = layers.expect_state(f"{kind}(...)", name, *misfit)
        assert finding
        raise findings.as_error(finding, errors.RuntimeError)

    def _prepare(
        self, input: Tensor, states: list[Tensor] | None, widths: list[int]
    ) -> tuple[Tensor, list[Tensor]]:
        """The input and the first states, checked, and each with a batch dim."""
        if input.dim() not in (2, 3):
            expects = f"{_running.name_of(self)} expects 2 or 3 dims"
            raise ValueError(f"{expects} and gets an input of shape {tuple(input.shape)}")
        batch = [input.size(int(not self.batch_first))] if input.dim() == 3 else []
        shapes = [(self.num_layers * (1 + self.bidirectional), *batch, width) for width in widths]
        states = states or [input.new_zeros(shape) for shape in shapes]
        self._check(input, states, shapes)
        if batch:
            return input, states
        return input.unsqueeze(int(not self.batch_first)), [state.unsqueeze(1) for state in states]

    def _options(self) -> tuple[Any, ...]:
        weights = [getattr(self, name) for name in self._weight_names]
        options = self.num_layers, self.dropout, self.training, self.bidirectional, self.batch_first
        return weights, bool(self.bias), *options

    def _finish(self, input: Tensor, output: Tensor, *states: Tensor) -> list[Tensor]:
        if input.dim() == 3:
            return [output, *states]
        return [output.squeeze(int(not self.batch_first)), *(state.squeeze(1) for state in states)]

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
        batched, states = self._prepare(input, None if hx is None else list(hx), widths)
        output, h, c = self._finish(input, *_core.lstm(batched, states, *self._options()))
        return output, (h, c)


class GRU(_Recurrent):
    """Gated recurrent units over (T, N, features), or (N, T, features) with batch_first."""

    _GATES = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if hx is not None and not isinstance(hx, Tensor):
            raise TypeError(f"the state of {_running.name_of(self)} is one tensor")
        batched, states = self._prepare(input, None if hx is None else [hx], [self.hidden_size])
        output, h = self._finish(input, *_core.gru(batched, states[0], *self._options()))
        return output, h
