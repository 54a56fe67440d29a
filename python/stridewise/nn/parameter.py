"""Tensors that a module registers when they are assigned to it."""

from typing import Self

from stridewise._core import Tensor, empty


class Parameter(Tensor):
    """A tensor that counts among a module's parameters. It shares the storage of `data`.

    `requires_grad` is only a label, kept so that code which freezes or counts parameters runs.
    """

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"a Parameter is made from a Stridewise tensor, not {type(data)}")
        parameter = (empty(0) if data is None else data).as_subclass(cls)
        parameter.requires_grad = requires_grad
        return parameter

    requires_grad = True

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set the label."""
        self.requires_grad = requires_grad
        return self

    def __repr__(self) -> str:
        text = super().__repr__()
        return "Parameter containing:\n" + (
            f"{text[:-1]}, requires_grad=True)" if self.requires_grad else text
        )
