"""Linear and Embedding."""

from typing import Any, Self

from stridewise._core import Tensor
from stridewise.nn import functional as F
from stridewise.nn import init
from stridewise.nn._weights import Weighted
from stridewise.nn.parameter import Parameter


class Linear(Weighted):
    """input @ weight.T + bias, over the last dim."""

    in_features: int
    out_features: int

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in_features=in_features, out_features=out_features)
        self._add_weight("weight", (out_features, in_features), device, dtype)
        self._add_weight("bias", (out_features,), device, dtype, bias)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Embedding(Weighted):
    """A table of vectors, looked up by integer indices."""

    num_embeddings: int
    embedding_dim: int

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        shape = num_embeddings, embedding_dim
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"padding_idx {padding_idx} is not among {num_embeddings} embeddings")
        if _weight is not None and _weight.shape != shape:
            raise ValueError(
                f"the weight has shape {tuple(_weight.shape)}, and should have {shape}"
            )
        self.padding_idx = padding_idx and padding_idx % num_embeddings
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is None:
            self._add_weight("weight", shape, device, dtype)
            self.reset_parameters()
        else:
            self.weight = Parameter(_weight)
        self.weight.requires_grad = not _freeze

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *options: Any, **named: Any
    ) -> Self:
        """A layer over an existing matrix. The other arguments start at padding_idx."""
        if embeddings.dim() != 2:
            raise ValueError(f"the embeddings must be a matrix, not {tuple(embeddings.shape)}")
        named |= {"_weight": embeddings, "_freeze": freeze}
        return cls(embeddings.size(0), embeddings.size(1), *options, **named)

    def reset_parameters(self) -> None:
        """Draw from the standard normal distribution; the padding's row is 0."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight[self.padding_idx].zero_()

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type)

    def extra_repr(self) -> str:
        defaults = {"padding_idx": None, "max_norm": None, "norm_type": 2}
        defaults |= {"scale_grad_by_freq": False, "sparse": False}
        return f"{self.num_embeddings}, {self.embedding_dim}{self._changed(defaults)}"
