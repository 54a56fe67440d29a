"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, Self, TypeVar

from stridewise import _core
from stridewise._core import Tensor
from stridewise._diagnosis.sites import name_modules
from stridewise.nn import _loading, _running
from stridewise.nn._hooks import Hook, call_with_hooks
from stridewise.nn.parameter import Parameter

_T = TypeVar("_T")
_ALIAS_OF_STATE = 1  # SW_ALIAS_STATE
_MEMORY_KINDS = {"_parameters": 1, "_buffers": 5}  # These are values of sw_memory_kind.
_TABLES = "_parameters", "_buffers", "_modules"


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _unique(pairs: Iterable[tuple[str, _T | None]], on: bool = True) -> Iterator[tuple[str, _T]]:
    seen = set()
    for name, value in pairs:
        if value is not None and not (on and id(value) in seen):
            seen.add(id(value))
            yield name, value


class Module:
    """A layer or a model, as in PyTorch. A subclass defines `forward`; there is no backward."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _forward_pre_hooks: list[Hook]
    _forward_hooks: list[Hook]

    def __init__(self) -> None:
        vars(self).update(
            {table: {} for table in _TABLES},
            training=True,
            _non_persistent_buffers_set=set(),
            _forward_pre_hooks=[],
            _forward_hooks=[],
        )

    # Calling

    def _no_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward(), so it cannot be called")

    forward: Callable[..., Any] = _no_forward

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        state = _running.state
        outer = state.module
        if outer is None:
            state.names = name_modules(self) if self._modules else {}
        outer_name = _core._set_module(_running.name_of(self))
        state.module = self
        try:
            if self._forward_hooks or self._forward_pre_hooks:
                return call_with_hooks(self, args, kwargs)
            return self.forward(*args, **kwargs)
        finally:
            state.module = outer
            _core._set_module(outer_name)

    __call__ = _call_impl

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """Call hook(module, args) before forward. What it returns, unless None, replaces args."""
        return Hook(self._forward_pre_hooks, hook, prepend, with_kwargs)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> Hook:
        """Call hook(module, args, output) after forward. It may return another output."""
        return Hook(self._forward_hooks, hook, prepend, with_kwargs, always_call)

    def register_full_backward_hook(self, hook: object, prepend: bool = False) -> NoReturn:
        """Not supported."""
        raise NotImplementedError("backward is not supported: Stridewise has no autograd")

    register_backward_hook = register_full_backward_pre_hook = register_full_backward_hook

    # Members

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for table in _TABLES:
            if name in own.get(table, ()):
                return own[table][name]
        hint = "" if "_modules" in own else ": call super().__init__() first"
        message = f"{type(self).__name__!r} object has no attribute {name!r}{hint}"
        raise AttributeError(message, name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__
        if isinstance(value, (Parameter, Module)):
            table = "_parameters" if isinstance(value, Parameter) else "_modules"
            if name in own.get("_parameters", ()):
                table = "_parameters"
            elif name not in own.get(table, ()) and self._holds(name):
                delattr(self, name)
        else:
            table = next((each for each in _TABLES if name in own.get(each, ())), "")
        if table:
            self._register(table, name, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for table in _TABLES:
            if name in self.__dict__.get(table, ()):
                del self.__dict__[table][name]
                self._non_persistent_buffers_set.discard(name)
                return
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        members = [name for table in _TABLES for name in vars(self).get(table, ())]
        return sorted(name for name in (*super().__dir__(), *members) if not name[0].isdigit())

    def _holds(self, name: str) -> bool:
        own = self.__dict__
        return name in own or any(name in own.get(table, ()) for table in _TABLES)

    def _register(self, table: str, name: str, value: Any) -> None:
        kind = {"_parameters": Parameter, "_buffers": Tensor, "_modules": Module}[table]
        if table not in self.__dict__:
            raise AttributeError(f"call super().__init__() before assigning {name!r}")
        if not isinstance(name, str):
            raise TypeError(f"a name must be a string, not {type(name).__name__}")
        if value is not None and not isinstance(value, kind):
            given = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
            if isinstance(value, type) and issubclass(value, kind):
                given = f"the class itself: write {value.__name__}()"
            raise TypeError(f"{name!r} must be a Stridewise {kind.__name__} or None, not {given}")
        if not name or "." in name:
            raise KeyError(f"{name!r} cannot be a name: it is empty or has a dot")
        if name not in self.__dict__[table] and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        self.__dict__[table][name] = value
        if isinstance(value, Tensor):
            _core._holds([value], _MEMORY_KINDS[table])

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, as assigning one does."""
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that `to` converts, and that is in the state_dict if it is persistent."""
        self._register("_buffers", name, tensor)
        left_out = self._non_persistent_buffers_set
        (left_out.discard if persistent else left_out.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child, as assigning one does."""
        self._register("_modules", name, module)

    register_module = add_module

    def _member(self, target: str, kind: type[_T]) -> _T:
        path, _, name = target.rpartition(".")
        member = getattr(self.get_submodule(path), name)
        if not isinstance(member, kind):
            raise AttributeError(f"{target!r} is not a {kind.__name__}")
        return member

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path."""
        return self._member(target, Module) if target else self

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. With `strict`, one must be there already."""
        if not target or not isinstance(module, Module):
            raise ValueError("set_submodule takes a path that is not empty, and a Module")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._member(target, Parameter)

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        if name not in self.get_submodule(path)._buffers:
            raise AttributeError(f"{target!r} is not a buffer")
        return self._member(target, Tensor)

    # Walking the tree

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly in this one, each once."""
        return _unique(self._modules.items())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all those in it, parents first, with their paths."""
        seen, pending = set() if memo is None else memo, [(prefix, self)]
        while pending:
            path, module = pending.pop()
            if module is None or module in seen:
                continue
            if remove_duplicate:
                seen.add(module)
            yield path, module
            if children := module._modules:
                pending += [(_joined(path, k), child) for k, child in reversed(children.items())]

    def _named(self, table: str, prefix: str, recurse: bool, unique: bool) -> Iterator[Any]:
        owners = self.named_modules(None, prefix, unique) if recurse else [(prefix, self)]
        members = ((_joined(p, k), v) for p, owner in owners for k, v in vars(owner)[table].items())
        return _unique(members, unique)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their paths."""
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their paths."""
        return self._named("_buffers", prefix, recurse, remove_duplicate)

    def children(self) -> Iterator[Module]:
        """The modules directly in this one."""
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module and all those in it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, each once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers, each once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module in this one, children first, and on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Modes

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and below. It affects dropout and batch norm."""
        if not isinstance(mode, bool):
            raise ValueError(f"the mode must be True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """train(False)."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set the label of every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Does nothing, as there are no gradients."""

    # State

    def get_extra_state(self) -> Any:
        """Override this and set_extra_state to keep any object in the state_dict."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Takes what get_extra_state gave."""
        raise NotImplementedError(f"{type(self).__name__} does not define set_extra_state()")

    def _own_state(self) -> list[str]:
        members = *self._parameters.items(), *self._buffers.items()
        left_out = self._non_persistent_buffers_set
        names = [name for name, value in members if value is not None and name not in left_out]
        has_extra = type(self).get_extra_state is not Module.get_extra_state
        return [*names, _loading.EXTRA_STATE] if has_extra else names

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """The parameters and the persistent buffers by path. They are shared, not copied."""
        state = OrderedDict() if destination is None else destination
        for name in self._own_state():
            if name == _loading.EXTRA_STATE:
                state[prefix + name] = self.get_extra_state()
            else:
                value = getattr(self, name)
                state[prefix + name] = value if keep_vars else value.detach()
                if not keep_vars:
                    _core._alias(state[prefix + name], _ALIAS_OF_STATE)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _loading.IncompatibleKeys:
        """Copy values in, or with `assign` take the tensors themselves. All load, or none."""
        return _loading.load(self, state_dict, strict, assign)

    # Converting

    def _apply(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Converts all before it changes any. A tensor that is tied stays tied."""
        owners = list(self.modules()) if recurse else [self]
        tables = [vars(owner)[table] for owner in owners for table in _TABLES[:2]]
        tensors = {id(old): old for table in tables for old in table.values() if old is not None}
        converted = {key: convert(old) for key, old in tensors.items()}
        for key, old in tensors.items():
            if isinstance(old, Parameter):
                converted[key] = _refilled(old, converted[key])
        for table in tables:
            table.update({k: converted[id(old)] for k, old in table.items() if old is not None})
        return self

    def to(self, *args: Any, memory_format: Any = None, **kwargs: Any) -> Self:
        """Convert in place, as Tensor.to does. A dtype is for the floating-point tensors only."""
        target = _core.empty(0).to(*args, **kwargs).dtype
        if not (target.is_floating_point or target.is_complex):
            raise TypeError(f"a module takes only a floating-point or complex dtype, not {target}")

        def convert(tensor: Tensor) -> Tensor:
            if tensor.is_floating_point() or tensor.is_complex():
                result: Tensor = tensor.to(*args, **kwargs)
            else:
                result = tensor.to(tensor.new_empty(0).to(*args, **kwargs).device)
            has_format = memory_format is not None and tensor.dim() in (4, 5)
            return result.to(memory_format=memory_format) if has_format else result

        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Move to a device without the values, as from meta."""
        return self._apply(lambda tensor: _core.empty_like(tensor, device=device), recurse)

    def _cast(self, dtype: _core.dtype) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def type(self, dst_type: Any) -> Self:
        """Convert every parameter and buffer, integers too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def float(self) -> Self:
        """Convert the floating-point tensors to float32."""
        return self._cast(_core.float32)

    def double(self) -> Self:
        """Convert the floating-point tensors to float64."""
        return self._cast(_core.float64)

    def half(self) -> Self:
        """Convert the floating-point tensors to float16."""
        return self._cast(_core.float16)

    def bfloat16(self) -> Self:
        """Convert the floating-point tensors to bfloat16."""
        return self._cast(_core.bfloat16)

    def cpu(self) -> Self:
        """to("cpu")."""
        return self.to("cpu")

    def cuda(self, device: object = None) -> Self:
        """Fails: there is no GPU support."""
        return self.to("cuda")

    # Printing

    def extra_repr(self) -> str:
        """What stands between the parentheses of the repr, before the children."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra, children = self.extra_repr(), self._child_lines()
        body = "\n".join([extra, *children] if extra else children)
        if children or "\n" in extra:
            body = ("\n" + body).replace("\n", "\n  ") + "\n"
        return f"{type(self).__name__}({body})"


def _refilled(old: Parameter, values: Tensor) -> Parameter:
    """`old` with these values; or a new parameter, as a tensor cannot change dtype or device."""
    if values is old:
        return old
    if (values.dtype, values.device) == (old.dtype, old.device):
        old.data = values
        return old
    new = values.as_subclass(type(old))
    assert isinstance(new, Parameter)
    vars(new).update(vars(old))
    return new
