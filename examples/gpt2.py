"""GPT-2 with stridewise.nn: continues a text, always with the likeliest token.

    pip install huggingface_hub tokenizers
    python examples/gpt2.py "The capital of France is"

--model takes a name on the Hugging Face Hub, or a folder with the same files.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import stridewise as torch
from stridewise import Tensor, nn
from stridewise.nn import functional as F


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, device: str) -> None:
        super().__init__()
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width, device=device)
        self.c_proj = nn.Linear(width, width, device=device)

    def forward(self, x: Tensor, seen: list[Tensor]) -> Tensor:
        """`seen` holds the keys and values of any earlier tokens, and gains those of x."""
        query, key, value = self.c_attn(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if seen:
            key, value = torch.cat([seen[0], key], 2), torch.cat([seen[1], value], 2)
        seen[:] = key, value
        places = torch.arange(key.size(2), device=x.device)
        mask = places <= places[-x.size(1) :, None]
        mixed = F.scaled_dot_product_attention(query, key, value, mask)
        return self.c_proj(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int, device: str) -> None:
        super().__init__()
        self.c_fc = nn.Linear(width, 4 * width, device=device)
        self.c_proj = nn.Linear(4 * width, width, device=device)

    def forward(self, x: Tensor) -> Tensor:
        return self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, eps: float, device: str) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(width, eps, device=device)
        self.attn = Attention(width, heads, device)
        self.ln_2 = nn.LayerNorm(width, eps, device=device)
        self.mlp = FeedForward(width, device)

    def forward(self, x: Tensor, seen: list[Tensor]) -> Tensor:
        x = x + self.attn(self.ln_1(x), seen)
        return x + self.mlp(self.ln_2(x))


class GPT2(nn.Module):
    """The names of its parts are those in the checkpoint."""

    def __init__(
        self,
        vocabulary: int = 50257,
        positions: int = 1024,
        width: int = 768,
        layers: int = 12,
        heads: int = 12,
        eps: float = 1e-5,
        device: str = "cpu",
    ) -> None:
        super().__init__()
        self.wte = nn.Embedding(vocabulary, width, device=device)
        self.wpe = nn.Embedding(positions, width, device=device)
        self.h = nn.ModuleList(Block(width, heads, eps, device) for _ in range(layers))
        self.ln_f = nn.LayerNorm(width, eps, device=device)

    def forward(self, tokens: Tensor, cache: list[list[Tensor]] | None = None) -> Tensor:
        """The logits of the token after each of (batch, length). They follow those in `cache`."""
        cache = cache or [[] for _ in self.h]
        start = cache[0][0].size(2) if cache[0] else 0
        places = torch.arange(start, start + tokens.size(1), device=tokens.device)
        x = self.wte(tokens) + self.wpe(places)
        for block, seen in zip(self.h, cache, strict=True):
            x = block(x, seen)
        return F.linear(self.ln_f(x), self.wte.weight)


def load(folder: Path) -> GPT2:
    config = json.loads((folder / "config.json").read_text())
    keys = "vocab_size", "n_positions", "n_embd", "n_layer", "n_head", "layer_norm_epsilon"
    model = GPT2(*(config[key] for key in keys), device="meta")  # so no weights are drawn
    wanted, weights = model.state_dict(), {}
    for name, tensor in torch.load(folder / "model.safetensors").items():
        name = name.removeprefix("transformer.")
        if name in wanted:  # the file has its linear layers' weights as (in, out)
            weights[name] = tensor.t() if ".c_" in name else tensor
    model.load_state_dict(weights, assign=True)
    return model.eval()


def generate(model: GPT2, tokens: list[int], count: int) -> Iterator[int]:
    cache: list[list[Tensor]] = [[] for _ in model.h]
    for _ in range(count):
        tokens = [int(model(torch.tensor([tokens]), cache)[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    parser.add_argument("--model", default="openai-community/gpt2")
    args = parser.parse_args()
    if not args.text:
        parser.error("the text is empty")
    folder = Path(args.model)
    if not folder.is_dir():
        files = ["config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(snapshot_download(args.model, allow_patterns=files))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = tokenizer.encode(args.text).ids
    print(tokenizer.decode([*tokens, *generate(load(folder), tokens, args.tokens)]))


if __name__ == "__main__":
    main()
