#!/usr/bin/env python3
"""Time ResNet-18 and the layers over images beside eager PyTorch, and check their results.

The method is that of peers.py. ResNet-18 is the code of examples/resnet18.py under both libraries,
with the same seeded weights.
"""

from __future__ import annotations

import argparse
import functools
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from peers import Case, Worker, floats, measure
from tables import figure, print_table

EXAMPLE = Path(__file__).parents[1] / "examples/resnet18.py"


@functools.cache
def resnet18(library: ModuleType) -> Any:
    example: dict[str, Any] = {"__name__": "resnet18"}
    exec(EXAMPLE.read_text().replace("stridewise", library.__name__), example)
    model, rng = example["ResNet18"]().eval(), np.random.default_rng(0)
    for tensor in model.state_dict().values():
        if tensor.dim() > 1:
            values = rng.standard_normal(tuple(tensor.shape), np.float32) / tensor[0].numel() ** 0.5
            tensor.copy_(library.from_numpy(values))
    model.state_dict()["fc.bias"].zero_()
    return model


def classify(library: ModuleType, images: Any) -> Any:
    with library.no_grad():
        return resnet18(library)(images)


def in_both_orders(name: str, code: str, x: tuple[int, ...], **others: Any) -> list[Case]:
    """A row-major input, and then a channels_last one. `code` has {} for the input."""
    n, c, h, w = x
    return [
        Case(name, floats(x=x, **others), code.format("x"), ""),
        Case(name, floats(x=(n, h, w, c), **others), code.format("x.permute(0, 3, 1, 2)"), ""),
    ]


def layer(name: str, call: str, x: tuple[int, ...], **others: Any) -> list[Case]:
    return in_both_orders(f"{name} of {x}", f"m.nn.functional.{call}", x, **others)


MAPS = 8, 64, 56, 56
ROWS = [
    *(
        in_both_orders(
            f"ResNet-18, batch {n}", "__import__('layers').classify(m, {})", (n, 3, 224, 224)
        )
        for n in (1, 8)
    ),
    layer("conv 3x3", "conv2d({}, w, padding=1)", MAPS, w=(64, 64, 3, 3)),
    layer("conv 3x3", "conv2d({}, w, padding=1)", (8, 512, 7, 7), w=(512, 512, 3, 3)),
    layer("conv 1x1", "conv2d({}, w)", (8, 256, 56, 56), w=(64, 256, 1, 1)),
    layer("conv 7x7, stride 2", "conv2d({}, w, None, 2, 3)", (8, 3, 224, 224), w=(64, 3, 7, 7)),
    layer("depthwise 3x3", "conv2d({}, w, padding=1, groups=64)", MAPS, w=(64, 1, 3, 3)),
    layer(
        "transposed 4x4, stride 2",
        "conv_transpose2d({}, w, None, 2, 1)",
        (4, 128, 32, 32),
        w=(128, 64, 4, 4),
    ),
    layer("max pool 3x3, stride 2", "max_pool2d({}, 3, 2, 1)", MAPS),
    layer("batch norm", "batch_norm({}, s, s, s, s)", MAPS, s=(64,)),
    layer("bilinear to 96x96", "interpolate({}, 96, mode='bilinear')", MAPS),
]


def cells(case: Case, workers: list[Worker]) -> list[str]:
    ours, theirs = measure(case, workers)
    return [figure(ours * 1e3), figure(theirs * 1e3), f"{theirs / ours:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    only = parser.parse_args().only
    workers = [Worker("stridewise"), Worker("torch")]
    try:
        rows = [
            [first.name, *cells(first, workers), *cells(last, workers)]
            for first, last in ROWS
            if only in first.name
        ]
    finally:
        for worker in workers:
            worker.process.kill()
    columns = ["PyTorch", "Faster"]
    print_table(["Milliseconds", "Row-major", *columns, "channels_last", *columns], rows)


if __name__ == "__main__":
    main()
