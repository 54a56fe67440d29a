"""explain() and why()."""

from __future__ import annotations

import sys

from stridewise import _core
from stridewise._core import Tensor
from stridewise._frameworks.layouts import is_array, meta_twin
from stridewise.errors import StridewiseError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Explanation:
    """Text that prints as itself, with a picture that Jupyter shows."""

    def __init__(self, text: str, svg: str | None) -> None:
        self.text = text.rstrip("\n")
        self.svg = svg

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str | None:
        return self.svg

    def _repr_html_(self) -> str:
        import html

        return f"<pre>{html.escape(self.text)}</pre>{self.svg or ''}"


class Outcome(Explanation):
    """What an operation would do. It is true if the operation would work."""

    def __init__(
        self,
        text: str,
        result: Tensor | None = None,
        bytes_copied: int = 0,
        finding: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(text, None if result is None else _core._show(result)[1])
        self.result = result
        """A meta tensor with the result's layout, or None if the operation would fail."""
        self.bytes_copied = bytes_copied
        self.finding = finding
        """Why the operation would fail, or None."""

    def __bool__(self) -> bool:
        return self.finding is None


def explain(x: object) -> Explanation:
    """Describe a tensor's layout, the steps that made it, and how it lies over its storage.

    `x` may also be a PyTorch tensor on any device, or a NumPy array. Those have their steps while
    a watch is open, as do the tensors of JAX, TensorFlow and Keras. No values are read.
    """
    text, picture = _core._show(_with_history(x))
    return Explanation(text, picture if is_array(x) else None)


def _with_history(x: object) -> Tensor:
    """A meta twin of `x`, which has the history that a watch has kept, if there is one."""
    adapters = sys.modules.get("stridewise._frameworks.base")  # Any watch has imported it.
    shadow: Tensor | None = adapters.shadow_of(x) if adapters else None
    if shadow is None:
        return meta_twin(x)
    if not is_array(x):  # It has no layout to read, and only a stand-in has no steps.
        return (
            _core._meta_twin(shadow) if any(shadow.stride()) or not shadow.dim() else meta_twin(x)
        )
    twin = meta_twin(x)
    return _core._meta_twin(shadow) if _layout_of(shadow) == _layout_of(twin) else twin


def _layout_of(x: Tensor) -> object:
    """What a shadow has in common with its tensor. The stride of a dim of size 1 means nothing."""
    strides = [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]
    return x.shape, strides, x.dtype, x.untyped_storage().nbytes()


def why(x: object, operation: str | Callable[..., object], /, *args: Any, **kwargs: Any) -> Outcome:
    """Say what an operation would do to `x`, without doing it: share, copy or fail, and why.

    `operation` is the name of a method or property, as in `why(x, "view", 6)`, or a function of
    the tensor, as in `why(x, lambda t: t.T.reshape(-1))`. `x` may also be a PyTorch tensor on any
    device, or a NumPy array, and gets PyTorch's rules either way.
    """
    before = _with_history(x) if is_array(x) else meta_twin(x)
    twin = _core._meta_twin(before)
    args = tuple(map(_as_ours, args))
    kwargs = {key: _as_ours(value) for key, value in kwargs.items()}
    try:
        result = _call(twin, operation, args, kwargs)
    except StridewiseError as error:
        return Outcome(f"error: {error}", finding=error.finding)
    if isinstance(result, tuple) and result and isinstance(result[0], Tensor):
        result = result[0]
    if not isinstance(result, Tensor):
        return Outcome(repr(result))
    import json

    text, report = _core._steps_between(before, result)
    return Outcome(text, result, sum(step["bytes_copied"] for step in json.loads(report)["steps"]))


def _as_ours(argument: object) -> object:
    """Tensors become meta twins, and PyTorch's dtypes and memory formats become ours."""
    if is_array(argument):
        return meta_twin(argument)
    if type(argument).__module__ == "torch":
        return getattr(_core, str(argument).removeprefix("torch."), argument)
    return argument


def _call(
    x: Tensor, operation: str | Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> object:
    if not isinstance(operation, str):
        from stridewise.nn import _running

        with _running.changed(is_rehearsal=True):
            return operation(x, *args, **kwargs)
    if not hasattr(Tensor, operation) and hasattr(_core, operation):
        return getattr(_core, operation)(x, *args, **kwargs)
    member = getattr(x, operation)
    return member(*args, **kwargs) if callable(member) else member
