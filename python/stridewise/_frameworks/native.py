"""Running one of Stridewise's own models with no data. A meta tensor is its own shadow."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from stridewise import _core, nn
from stridewise._diagnosis import sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks.layouts import dtype_name
from stridewise._frameworks.model import ModuleTree, Observer
from stridewise._frameworks.repairs import FailedCall
from stridewise.errors import StridewiseError
from stridewise.nn import _running

_INCLUDE_META = 2  # of sw_watch_mode


@contextlib.contextmanager
def _layouts_only(on: bool) -> Iterator[None]:
    before = _core._set_layouts_only(on)
    try:
        yield
    finally:
        _core._set_layouts_only(before)


class NativeModel(ModuleTree):
    library, has_autograd = "stridewise", False
    module_type, tensor_type = nn.Module, _core.Tensor

    @staticmethod
    @contextlib.contextmanager
    def building(only_layers: bool) -> Iterator[None]:
        with _layouts_only(not only_layers), _running.changed(weights_on_meta=True):
            yield

    @staticmethod
    def needs_values(error: BaseException, is_building: bool = False) -> bool:
        if not isinstance(error, StridewiseError):
            return False
        # The extension refuses numpy() itself, so the engine does not mark that finding.
        return "needs_values" in error.finding or error.finding["site"]["op"] == "numpy"

    def explain(self, error: Exception) -> Json | None:
        return error.finding if isinstance(error, StridewiseError) else None

    def empty(self, shape: Any, strides: Any, dtype: str, site: sites.Site, spelling: str) -> Any:
        with sites.recording_at(site, spelling):
            return _core.empty_strided(shape, strides, dtype=getattr(_core, dtype), device="meta")

    def _stand_in(self, tensor: Any, site: sites.Site, spelling: str) -> Any:
        strides = [*map(abs, tensor.stride())]
        twin = self.empty(tensor.shape, strides, dtype_name(tensor.dtype), site, spelling)
        return (
            nn.Parameter(twin, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else twin
        )

    def _shadow(self, tensor: Any) -> _core.Tensor | None:
        return tensor if isinstance(tensor, _core.Tensor) else None

    def _built_at(self, module: Any, stored_at: sites.Position | None) -> sites.Position | None:
        return getattr(module, "_built", None)

    @contextlib.contextmanager
    def _watching(self, observer: Observer, train: bool) -> Iterator[Json]:
        def rescue(error: Exception, *call: Any) -> Any:
            return observer.rescue(FailedCall(*call), error)

        report: Json = {}
        watch = _core._Watch(_INCLUDE_META)
        settings = _running.changed(rescue=rescue, is_rehearsal=True, module=None, names={})
        try:
            with _layouts_only(True), settings:
                yield report
        finally:
            report |= json.loads(watch.json())
            watch.stop()


MODEL = NativeModel
