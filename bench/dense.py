#!/usr/bin/env python3
"""Time the dense layers beside eager PyTorch, and check their results, as peers.py does."""

from __future__ import annotations

import argparse

from peers import Case, Worker, floats, measure
from tables import figure, print_table


def layer(name: str, call: str, x: tuple[int, ...], **others: tuple[int, ...]) -> Case:
    return Case(f"{name} of {x}", floats(x=x, **others), f"m.nn.functional.{call}", "")


def recurrent(name: str, batch: int, gates: int) -> Case:
    """100 steps of 128 features and 256 units. Centred weights stay out of saturation."""
    inputs = floats(x=(100, batch, 128), h=(1, batch, 256), u=(gates, 128), v=(gates, 256))
    states, parameters = "(h, h)" if name == "lstm" else "h", "[(w - 0.5) / 8 for w in (u, v)]"
    code = f"m.{name}(x, {states}, {parameters}, False, 1, 0.0, False, False, False)[0]"
    return Case(f"{name} of 100 steps, batch {batch}", inputs, code, "")


ATTEND = "scaled_dot_product_attention"
CASES = [
    layer("linear to 3072", "linear(x, w, b)", (4, 128, 768), w=(3072, 768), b=(3072,)),
    layer("linear to 3072", "linear(x, w, b)", (4, 768), w=(3072, 768), b=(3072,)),
    layer("layer_norm", "layer_norm(x, (768,), w, w)", (8, 512, 768), w=(768,)),
    layer("softmax", "softmax(x, -1)", (96, 256, 256)),
    layer("softmax over dim 1", "softmax(x, 1)", (8, 21, 128, 128)),
    layer("gelu", "gelu(x)", (512, 3072)),
    layer("gelu by tanh", "gelu(x, approximate='tanh')", (512, 3072)),
    layer("attention", f"{ATTEND}(x, x, x)", (2, 12, 512, 64)),
    layer("causal attention", f"{ATTEND}(x, x, x, is_causal=True)", (1, 12, 1024, 64)),
    layer("attention to 1024 keys", f"{ATTEND}(x, k, k)", (1, 12, 1, 64), k=(1, 12, 1024, 64)),
    recurrent("lstm", 32, 1024),
    recurrent("lstm", 1, 1024),
    recurrent("gru", 32, 768),
    layer("mse_loss", "mse_loss(x, y)", (512, 3072), y=(512, 3072)),
    layer("cross_entropy", "cross_entropy(x, m.arange(256))", (256, 50257)),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    only = parser.parse_args().only
    workers = [Worker("stridewise"), Worker("torch")]
    try:
        times = {case.name: measure(case, workers) for case in CASES if only in case.name}
    finally:
        for worker in workers:
            worker.process.kill()
    rows = [[n, figure(a * 1e3), figure(b * 1e3), f"{b / a:.2f}"] for n, (a, b) in times.items()]
    print_table(["Milliseconds", "Stridewise", "PyTorch", "Faster"], rows)


if __name__ == "__main__":
    main()
