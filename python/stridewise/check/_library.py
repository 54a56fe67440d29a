"""What the checker needs of a library, and Stridewise's answer. _pytorch.py has PyTorch's."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from stridewise import _core
from stridewise._doctor import sites
from stridewise._doctor.merging import Json
from stridewise.errors import StridewiseError
from stridewise.nn import _running
from stridewise.nn.parameter import Parameter

Rescue = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any], Exception], Any]
"""Takes a failed call's name, function, args, kwargs and error. Gives a result, or the error."""

_INCLUDE_META = 2  # sw_watch_mode


@contextlib.contextmanager
def _layouts_only(on: bool) -> Iterator[None]:
    before = _core._set_layouts_only(on)
    try:
        yield
    finally:
        _core._set_layouts_only(before)


class Library:
    name = "stridewise"
    module: Any = _core
    has_autograd = False
    layers_know_their_lines = True

    @contextlib.contextmanager
    def building(self, only_layers: bool) -> Iterator[None]:
        """New tensors have no values: all of them, or only the weights of the library's layers."""
        with _layouts_only(not only_layers), _running.changed(weights_on_meta=True):
            yield

    def check_supported(self, model: Any) -> None:
        """Raises TypeError for a model that cannot be run without data."""

    def built_at(self, module: Any) -> sites.Position | None:
        place: sites.Position | None = vars(module).get("_built")
        return place

    @contextlib.contextmanager
    def running(self, rescue: Rescue, train: bool) -> Iterator[Json]:
        """Watches a run with no data. The dict that it gives ends up with the watch's report."""
        report: Json = {}
        watch = _core._Watch(_INCLUDE_META)
        settings = _running.changed(rescue=rescue, is_rehearsal=True, module=None, names={})
        try:
            with _layouts_only(True), settings:
                yield report
        finally:
            report |= json.loads(watch.json())
            watch.stop()

    def empty(self, shape: Any, strides: Any, dtype: str, site: sites.Site, spelling: str) -> Any:
        """A tensor with no values, whose history starts at `site`."""
        with sites.recording_at(*site, spelling):
            return _core.empty_strided(shape, strides, dtype=getattr(_core, dtype), device="meta")

    def stand_in(self, tensor: Any, site: sites.Site, spelling: str) -> Any:
        strides, dtype = [*map(abs, tensor.stride())], str(tensor.dtype).removeprefix("torch.")
        twin = self.empty(tensor.shape, strides, dtype, site, spelling)
        return Parameter(twin, tensor.requires_grad) if isinstance(tensor, Parameter) else twin

    def shadow(self, tensor: Any) -> _core.Tensor | None:
        return tensor if isinstance(tensor, _core.Tensor) else None

    def explain(self, error: Exception) -> Json | None:
        return error.finding if isinstance(error, StridewiseError) else None

    def needs_values(self, error: Exception) -> bool:
        return _running.needs_values(error)
