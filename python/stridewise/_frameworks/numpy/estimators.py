"""Remembering the data that an estimator was fitted to, since later data must have its features.

An estimator is any object with a method such as `fit`, as in scikit-learn.
"""

import contextlib
import re
import weakref
from types import MethodType
from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import citations, claims
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.findings import Json
from stridewise._frameworks.arrays import Call
from stridewise._frameworks.taps import Operation

_FITS = "fit", "fit_transform", "fit_predict", "partial_fit"
_fitted: dict[int, tuple[Shadow, weakref.ref[Any]]] = {}


def _data(op: Operation, call: Call) -> Shadow | None:
    x = call.argument(0, "X") if type(op.function) is MethodType else None
    return x if isinstance(x, Shadow) and x.dim() == 2 else None


def note_fit(op: Operation, call: Call) -> None:
    if op.name in _FITS and (x := _data(op, call)) is not None:
        key, fitted = id(op.function.__self__), _fitted
        with contextlib.suppress(TypeError):  # It takes no weak reference.
            reference = weakref.ref(op.function.__self__, lambda _: fitted.pop(key, None))
            fitted[key] = _core._meta_twin(x), reference


def explain(op: Operation, call: Call, error: BaseException) -> Json | None:
    """A finding, if the error cites the widths of both the data and what was fitted to."""
    if (x := _data(op, call)) is None or id(op.function.__self__) not in _fitted:
        return None
    earlier, text = _fitted[id(op.function.__self__)][0], citations.gist(error)
    widths = x.size(1), earlier.size(1)
    if len(set(widths) & set(map(int, re.findall(r"\d+", text)))) < 2:
        return None
    message = f"{op.name} gets {widths[0]} features, and the estimator was fitted to {widths[1]}"
    sides = (x, "its data"), (earlier, "the data of the fit")
    claimed = [Claim(each, Property.SIZE, name, 1) for each, name in sides]
    return claims.explain(call.spelling, "size-mismatch", message, claimed)


def forget_all() -> None:
    _fitted.clear()
