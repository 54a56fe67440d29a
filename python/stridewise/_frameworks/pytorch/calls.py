"""One of PyTorch's calls, with the shadows of its tensors."""

from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis.sites import Site
from stridewise._doctor.guard import is_forbidden_copy
from stridewise._frameworks.pytorch import (
    shadows,  # noqa: F401 (It lends what a Call is made with.)
)
from stridewise._frameworks.pytorch.operations import Operation, Role
from stridewise.errors import StridewiseError


class _Fields(NamedTuple):
    """These are the fields of py_torch_call."""

    function: Any
    operation: Operation
    site: Site
    args: Any
    kwargs: dict[str, Any]
    tensors: list[Any]
    """Those among the arguments, other than `out`."""
    inputs: list[Shadow]
    """The shadows of the tensors that have one."""


class Call(_Fields):
    """It is made before the call runs, which may change a layout."""

    __slots__ = ()

    def __new__(
        cls, function: Any, operation: Operation, site: Site, args: Any, kwargs: dict[str, Any]
    ) -> "Call":
        call: Call = _core._torch_call(function, operation, site, args, kwargs)
        return call

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def sees_everything(self) -> bool:
        """Whether the call has tensors, and each has a shadow."""
        return 0 < len(self.inputs) == len(self.tensors)

    def replay(self) -> Any:
        """Runs the same call on the shadows, or returns None if the engine lacks the operation."""
        return _core._torch_replay(self, self.operation.role is Role.RELAYOUT)


is_basic = _core._torch_is_basic
"""Whether indexing with something gives a view."""


def _is_integer(item: Any) -> bool:
    """An array or a tensor of no dims indexes as a number does."""
    return getattr(item, "ndim", 1) == 0 and "bool" not in str(item.dtype)


def _is_refusal(error: BaseException) -> bool:
    """Whether an error of a replay only means that the engine cannot follow the call."""
    return isinstance(error, StridewiseError) and not is_forbidden_copy(error)


_core._lend(Call=Call, engine=vars(_core), is_integer=_is_integer, is_refusal=_is_refusal)
