"""Running one of Stridewise's own models with no data. A meta tensor is its own shadow."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from stridewise import _core, nn
from stridewise._diagnosis import claims, sites
from stridewise._diagnosis.findings import Json
from stridewise._frameworks import examples, samples
from stridewise._frameworks.assumptions import Assumptions, NeedsValues
from stridewise._frameworks.layouts import dtype_name
from stridewise._frameworks.model import ModuleTree, Observer
from stridewise._frameworks.repairs import FailedCall
from stridewise.errors import StridewiseError
from stridewise.nn import _running

_INCLUDE_META = 2  # of sw_watch_mode
_SUBSCRIPTS = "__getitem__", "__setitem__"


@contextlib.contextmanager
def _layouts_only(on: bool) -> Iterator[None]:
    before = _core._set_layouts_only(on)
    try:
        yield
    finally:
        _core._set_layouts_only(before)


def _answer(call: FailedCall, assumptions: Assumptions) -> Any:
    """The result of a call that needs values. Nothing is known of how its operands were made, so
    each gets values of its own, which are the same for all of one shape and dtype."""

    def with_values(value: Any) -> Any:
        if not isinstance(value, _core.Tensor):
            return samples.map_items(value, with_values)
        if value.nbytes > examples.MOST_BYTES:
            raise NeedsValues("the tensor is too large to be given values")
        return examples.draw(_core, value.shape, value.dtype, assumptions.example, seed=0)

    def positions(index: Any) -> tuple[Any, ...]:
        if not isinstance(index, _core.Tensor) or index.dtype is not _core.bool:
            return (index,)
        return tuple(map(_core._meta_twin, _core.where(with_values(index))))

    if call.name == "item" and call.args[0].dtype is _core.bool:
        # A true test leads into more code, unless it looks for what should not be there.
        claim = claims.Claim(call.args[0], claims.Property.DTYPE, "")
        origin = claims.explain("", "dtype-mismatch", "", [claim], blames_first=True)["cause"]
        return assumptions.condition(origin["op"] not in ("isnan", "isinf"))
    with _layouts_only(False):
        if call.name in _SUBSCRIPTS:
            x, index, *assigned = call.args
            index = sum(map(positions, index if isinstance(index, tuple) else (index,)), ())
            result = x[index]
            assumptions.size(tuple(result.shape))
            if assigned:
                x[index] = assigned[0]
            return result
        result = call.function(*with_values(call.args), **with_values(call.kwargs))
    if isinstance(result, bool):
        return assumptions.condition(result)
    if not isinstance(result, (_core.Tensor, tuple)):
        assumptions.number(result)
        return result
    pieces = [*map(_core.empty_like, result if isinstance(result, tuple) else (result,))]
    assumptions.size(tuple(pieces[0].shape))
    return tuple(pieces) if isinstance(result, tuple) else pieces[0]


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
            return isinstance(error, NeedsValues)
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
            if isinstance(error, StridewiseError) and "needs_values" in error.finding:
                try:
                    return _answer(FailedCall(*call), observer.assumptions)
                except StridewiseError as again:
                    if "needs_values" in again.finding or call[0] not in _SUBSCRIPTS:
                        return error  # The values may not suit the call.
                    error = again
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
