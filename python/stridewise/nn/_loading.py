"""load_state_dict: everything is checked first, so a refused checkpoint changes nothing."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from stridewise import _core, errors
from stridewise._core import Tensor
from stridewise._diagnosis import findings, sites
from stridewise.nn import _running
from stridewise.nn.parameter import Parameter

if TYPE_CHECKING:
    from stridewise.nn._module import Module

EXTRA_STATE = "_extra_state"
_OPTIONAL = "num_batches_tracked"  # Older checkpoints lack it.
_MOST_LISTED = 6


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        missing, unexpected = self
        return f"_IncompatibleKeys(missing_keys={missing}, unexpected_keys={unexpected})"


class _Slot(NamedTuple):
    module: Module
    name: str


def _slots(root: Module) -> dict[str, _Slot]:
    return {
        f"{path}.{name}" if path else name: _Slot(module, name)
        for path, module in root.named_modules(remove_duplicate=False)
        for name in module._own_state()
    }


def _as_ours(value: Any) -> Any:
    """Other libraries' tensors are shared, not copied."""
    if isinstance(value, Tensor) or not hasattr(value, "__dlpack__"):
        return value
    return _core.as_tensor(value.detach() if hasattr(value, "detach") else value)


def _refusal_of(key: str, slot: _Slot, value: Any, assign: bool) -> str | None:
    if slot.name == EXTRA_STATE:
        return None
    own = getattr(slot.module, slot.name)
    if not isinstance(value, Tensor):
        return f"{key} is {type(value).__name__} in the checkpoint, and should be a tensor"
    if value.shape == own.shape or (own.dim() == 0 and value.shape == (1,)):
        if assign or value.is_meta == own.is_meta or _running.state.weights_on_meta:
            return None
        if own.is_meta:
            return f"{key} is on meta in the model, so it cannot hold values: pass assign=True"
        return f"{key} is on meta in the checkpoint, so it has no values"
    text = f"size mismatch for {key}: {tuple(value.shape)} in the checkpoint"
    text += f", {tuple(own.shape)} in the model"
    if value.dim() == 2 and value.shape[::-1] == own.shape:
        text += ", which is its transpose"
    if built := vars(slot.module).get("_built"):
        text += f"; {type(slot.module).__name__} was built at {built[0]}:{built[1]}"
    return text


def _listed(keys: list[str]) -> str:
    more = len(keys) - _MOST_LISTED
    return ", ".join(map(repr, keys[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def _common_prefix(longer: list[str], shorter: list[str]) -> str | None:
    """The prefix, such as "module.", that would turn most of `shorter` into keys of `longer`."""
    prefixes = (key.removesuffix(shorter[0]) for key in longer if key.endswith("." + shorter[0]))
    known, half = set(longer), len(shorter) / 2
    fitting = (p for p in prefixes if len(known & {p + key for key in shorter}) > half)
    return min(fitting, key=len, default=None)


def _advice(saved: Mapping[str, Any], missing: list[str], unexpected: list[str]) -> str:
    for key in unexpected:
        if missing and isinstance(saved[key], Mapping) and missing[0] in saved[key]:
            return f"the weights are one level down: load checkpoint[{key!r}]"
    if missing and unexpected:
        if prefix := _common_prefix(unexpected, missing):
            return f"the checkpoint's keys have {prefix!r} in front: remove it from each"
        if prefix := _common_prefix(missing, unexpected):
            return f"the model's keys have {prefix!r} in front: load into that submodule"
    return "strict=False loads the keys that match"


def _error(root: Module, problems: list[str], kind: str) -> errors.StridewiseError:
    from stridewise._diagnosis.rendering import as_error

    message = f"the checkpoint does not fit {type(root).__name__}, and nothing was loaded"
    place = findings.place_of(sites.find(), "load_state_dict")
    return as_error(findings.new(kind, message, "\n".join(problems), place), errors.RuntimeError)


def _store(slot: _Slot, value: Any, assign: bool) -> None:
    module, name = slot
    if name == EXTRA_STATE:
        module.set_extra_state(value)
        return
    own = getattr(module, name)
    value = value if value.shape == own.shape else value[0]
    if not assign:
        own.copy_(value.to("meta") if own.is_meta else value)
    elif isinstance(own, Parameter):
        kept = value if isinstance(value, Parameter) else Parameter(value)
        setattr(module, name, kept.requires_grad_(own.requires_grad))
    else:
        setattr(module, name, value)


def load(root: Module, saved: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    if not isinstance(saved, Mapping):
        hint = ": call its state_dict()" if hasattr(saved, "state_dict") else ""
        if isinstance(saved, (str, os.PathLike)):
            hint = ": read the file with load() first"
        raise TypeError(f"a state_dict is a mapping, not {type(saved).__name__}{hint}")
    slots = _slots(root)
    values = {
        key: saved[key] if slot.name == EXTRA_STATE else _as_ours(saved[key])
        for key, slot in slots.items()
        if key in saved
    }
    missing = [key for key, slot in slots.items() if key not in saved and slot.name != _OPTIONAL]
    unexpected = [key for key in saved if key not in slots]
    refusals = [text for k, v in values.items() if (text := _refusal_of(k, slots[k], v, assign))]
    problems = refusals[:_MOST_LISTED]
    if len(refusals) > _MOST_LISTED:
        problems.append(f"and so do {len(refusals) - _MOST_LISTED} more")
    if strict and (missing or unexpected):
        lists = {"missing from the checkpoint": missing, "unknown to the model": unexpected}
        problems += [f"{title}: {_listed(keys)}" for title, keys in lists.items() if keys]
        problems.append(_advice(saved, missing, [k for k in unexpected if isinstance(k, str)]))
    if problems:
        raise _error(root, problems, "size-mismatch" if refusals else "bad-argument")
    for key, value in values.items():
        _store(slots[key], value, assign)
    return IncompatibleKeys(missing, unexpected)
