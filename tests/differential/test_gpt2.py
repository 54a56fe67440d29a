"""examples/gpt2.py against GPT-2 written out in PyTorch, on small seeded weights."""

import json
import runpy
from pathlib import Path

import pytest
import stridewise
import torch

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/gpt2.py"))
WORDS, PLACES, WIDTH, LAYERS, HEADS = 97, 40, 48, 2, 4


def reference(weights, tokens):
    def affine(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x, name):
        return torch.layer_norm(x, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"])

    length = tokens.size(1)
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][:length]
    for h in (f"h.{number}" for number in range(LAYERS)):
        parts = affine(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn").split(WIDTH, 2)
        q, k, v = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        scores = q @ k.mT / q.size(3) ** 0.5 + torch.full((length, length), -torch.inf).triu(1)
        x = x + affine((scores.softmax(3) @ v).transpose(1, 2).flatten(2), f"{h}.attn.c_proj")
        wide = affine(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        x = x + affine(torch.nn.functional.gelu(wide, approximate="tanh"), f"{h}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """The weights, and the example's model from a folder laid out as the real one is."""
    shapes = {"wte.weight": (WORDS, WIDTH), "wpe.weight": (PLACES, WIDTH)}
    shapes |= {"ln_f.weight": (WIDTH,), "ln_f.bias": (WIDTH,)}
    parts = {"ln_1": (1,), "ln_2": (1,), "attn.c_attn": (1, 3), "attn.c_proj": (1, 1)}
    parts |= {"mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for number in range(LAYERS):
        shapes[f"h.{number}.attn.bias"] = 1, 1, PLACES, PLACES  # a mask, which goes unused
        for name, widths in parts.items():
            shapes[f"h.{number}.{name}.weight"] = [WIDTH * each for each in widths]
            shapes[f"h.{number}.{name}.bias"] = [WIDTH * widths[-1]]
    torch.manual_seed(0)
    weights = {name: torch.randn(shape) * 0.4 for name, shape in shapes.items()}
    folder = tmp_path_factory.mktemp("gpt2")
    ours = {name: stridewise.from_dlpack(tensor) for name, tensor in weights.items()}
    stridewise.save(ours, folder / "model.safetensors")
    config = {"vocab_size": WORDS, "n_positions": PLACES, "n_embd": WIDTH, "n_layer": LAYERS}
    config |= {"n_head": HEADS, "layer_norm_epsilon": 1e-5}
    (folder / "config.json").write_text(json.dumps(config))
    return weights, EXAMPLE["load"](folder)


def test_the_logits_are_pytorchs(checkpoint):
    weights, model = checkpoint
    tokens = torch.randint(WORDS, (3, 21), generator=torch.manual_seed(1))
    logits = torch.from_dlpack(model(stridewise.from_dlpack(tokens)))
    torch.testing.assert_close(logits, reference(weights, tokens), rtol=0, atol=1e-4)


def test_generating_from_the_cache_is_generating_from_the_start(checkpoint):
    weights, model = checkpoint
    tokens = [5, 80, 11]
    for _ in range(12):
        tokens.append(int(reference(weights, torch.tensor([tokens]))[0, -1].argmax()))
    assert len(set(tokens[3:])) > 1
    assert list(EXAMPLE["generate"](model, tokens[:3], 12)) == tokens[3:]
