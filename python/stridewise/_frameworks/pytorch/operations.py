"""What PyTorch's operations do, by name. The engine's catalog tells of those that it has."""

import enum
import functools
from typing import NamedTuple

from stridewise import _core


class Role(enum.Enum):
    IGNORED = "reads no values and makes no tensor"
    VIEW = "is run again on the shadow"
    RELAYOUT = "is run again on the shadow, in place"
    INDEX = "is a view, unless it indexes with tensors or lists"
    CONVERSION = "copies, unless there is nothing to change"
    ELEMENTWISE = "broadcasts its operands"
    LOSS = "broadcasts its operands, though it should not have to"
    REDUCTION = "takes dims away"
    WRITE = "changes its first argument's values"
    OTHER = "computes something"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _in_catalog(relative: str, parameter: str = "") -> frozenset[str]:
    """The engine's operations in the family of `relative` that take `parameter`, if it is given."""
    rows = _core._catalog()
    wanted = next(family for name, *_, family in rows if name == relative)
    return frozenset(
        name
        for name, *_, parameters, family in rows
        if family == wanted and (not parameter or parameter in (each[0] for each in parameters))
    )


def _out_of_place(names: frozenset[str]) -> frozenset[str]:
    return frozenset(name for name in names if not name.endswith("_"))


_VIEWS = _in_catalog("view")

# An operation has the first role under which it is listed.
_ROLES = {
    Role.IGNORED: _names(
        """shape size dim ndim ndimension numel nelement stride storage_offset dtype device layout
        is_contiguous is_floating_point is_complex is_cuda is_cpu is_meta is_mps is_xpu is_sparse
        is_sparse_csr is_mkldnn is_nested is_quantized is_leaf is_inference is_conj is_neg len hash
        requires_grad requires_grad_ grad grad_fn retain_grad retains_grad register_hook backward
        element_size itemsize nbytes get_device names _version _base detach detach_ data set
        _set_grad_enabled _has_compatible_shallow_copy_type _record_function_enter_new
        _record_function_exit _is_view result_type"""
    ),
    Role.VIEW: _out_of_place(_VIEWS) | {"contiguous", "clone"},
    Role.RELAYOUT: _VIEWS - {"set_"},
    Role.INDEX: _names("getitem"),
    Role.CONVERSION: _names(
        """to type type_as cpu cuda float double half bfloat16 int long short char byte bool cfloat
        cdouble"""
    ),
    Role.ELEMENTWISE: _out_of_place(_in_catalog("add", "other"))
    | _names(
        "pow masked_fill clamp clip fmax fmin lerp addcmul addcdiv atan2 hypot logaddexp xlogy"
    ),
    Role.LOSS: _names(
        """mse_loss l1_loss smooth_l1_loss huber_loss kl_div poisson_nll_loss binary_cross_entropy
        binary_cross_entropy_with_logits"""
    ),
    Role.REDUCTION: _in_catalog("sum", "keepdim")
    | _names(
        """nansum nanmean std_mean var_mean linalg_norm linalg_vector_norm aminmax median nanmedian
        mode logsumexp count_nonzero"""
    ),
}

_OPERATORS = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"}
_OPERATORS |= {"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
_OPERATORS |= {name: name for name in ("add", "sub", "mul", "div", "pow", "matmul")}

# These writes give every element one value.
FILLS = _names("fill_ zero_ zeros_ ones_ constant_")
ASSIGNMENTS = _names("copy_ setitem")
# These reduce one tensor, or compare two.
EXTREMES = _names("max min")
# These give a view if they can, and otherwise a copy.
MAY_COPY = _names("reshape reshape_as flatten ravel contiguous")
# These may use a NumPy array's memory.
BORROWERS = _names("from_numpy as_tensor asarray")
# The dims of the result whose sizes come from a weight or from the other operand.
SIZED_AFRESH = dict.fromkeys(_names("linear bilinear embedding matmul mm bmm addmm baddbmm"), (-1,))
SIZED_AFRESH |= dict.fromkeys(_names("lstm gru rnn_tanh rnn_relu"), (-1,))
for _n in 1, 2, 3:
    SIZED_AFRESH[f"conv{_n}d"] = SIZED_AFRESH[f"conv_transpose{_n}d"] = (-1 - _n,)
# These keep the shape, but an entry depends on its place or on other entries.
NOT_POINTWISE = _names("normalize tril triu cumsum cumprod roll flip sort")
# Each of these is one operator, whose kernel takes its operands as they lie.
TAKE_ANY_STRIDES = _names("cat stack neg exp log sqrt rsqrt sin cos tanh sigmoid relu silu gelu")
# These can copy even contiguous operands, after views of their own.
COPY_UNPROVOKED = _names(
    "matmul einsum tensordot bilinear multi_head_attention_forward scaled_dot_product_attention"
)
# These are autograd's names, less "Backward". The first take a gradient of any layout as it lies,
# and the kernels of the second may copy the operands that they have saved.
NEVER_COPY_GRADIENTS = _names(
    """Sub Rsub Mul Div Neg Pow Exp Log Sqrt Rsqrt Tanh Sigmoid Relu Silu Gelu Where MaskedFill Sum
    Mean Expand Transpose Permute Slice Select Cat Stack Split SplitWithSizes Unbind
    ScaledDotProductFlashAttentionForCpu"""
)
COPY_SAVED_OPERANDS = _names("Mm Addmm Bmm Baddbmm Convolution NativeLayerNorm Embedding")


class Operation(NamedTuple):
    name: str
    spelling: str
    role: Role
    backward: str
    """The spelling of its part in a backward pass."""


def _plain_name(name: str) -> str:
    """The method that an operator stands for: __rsub__ is sub, and __iadd__ is add_."""
    if not (name.startswith("__") and name.endswith("__")):
        return name
    name = name[2:-2]
    if name[0] in "ri" and name[1:] in _OPERATORS:
        return _OPERATORS[name[1:]] + ("_" if name[0] == "i" else "")
    if name in ("int", "float", "bool"):
        return "item"
    return _OPERATORS.get(name, name)


@functools.lru_cache(maxsize=4096)
def classify(raw_name: str) -> Operation:
    name = _plain_name(raw_name.partition(".")[0])
    role = next((role for role, names in _ROLES.items() if name in names), None)
    writes = name == "setitem" or (name.endswith("_") and name not in ("set_", "share_memory_"))
    spelling = {"getitem": "[...]", "setitem": "[...] = ..."}.get(name, f"{name}(...)")
    role = role or (Role.WRITE if writes else Role.OTHER)
    return Operation(name, spelling, role, f"{name}.backward()")


def is_elementwise(name: str) -> bool:
    return name == "copy_" or name.removesuffix("_") in _ROLES[Role.ELEMENTWISE]
