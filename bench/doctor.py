"""What watching costs a PyTorch program: on a training step, on each operation, and in memory."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable

import stridewise
import torch
import torch.nn.functional as F
from tables import figure, print_table
from torch import nn

Work = Callable[[], object]


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.second(F.relu(self.first(x), inplace=True))
        y += self.shortcut(x)
        return F.relu(y, inplace=True)


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = 64, 64, 64, 128, 128, 256, 256, 512, 512
        self.stem = nn.Sequential(convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))
        self.blocks = nn.Sequential(*map(Block, widths, widths[1:]))
        self.head = nn.Linear(512, 1000)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(F.adaptive_avg_pool2d(self.blocks(self.stem(images)), 1).flatten(1))


class TinyTransformer(nn.Module):
    """Its tensors are so small that a step is nearly all calls."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, 4, 80, dropout=0, batch_first=True)
        self.encoder, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(width, 10)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(tokens).mean(1))


def training_step(model: nn.Module, inputs: torch.Tensor) -> Work:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    labels = torch.arange(len(inputs))

    def step() -> None:
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


def seconds(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def plain_and_watched(work: Work, calls: int, rounds: int) -> tuple[float, float]:
    """Least seconds a call, taking turns. Each watch is new, so it meets every tensor afresh."""
    work()
    plain, watched = [], []
    for _ in range(rounds):
        plain.append(seconds(work, calls))
        with stridewise.watch():
            watched.append(seconds(work, calls))
    return min(plain), min(watched)


def time_steps() -> None:
    steps = {
        "ResNet-18, batch 8, 224x224": training_step(ResNet18(), torch.rand(8, 3, 224, 224)),
        "Transformer, 2 layers of 48, 3x13 tokens": training_step(
            TinyTransformer(), torch.rand(3, 13, 48)
        ),
    }
    rows = []
    for name, step in steps.items():
        plain, watched = plain_and_watched(step, calls=1, rounds=5)
        rows.append([name, *map(figure, (plain * 1e3, watched * 1e3, watched / plain))])
    print_table(["Training step", "plain, ms", "watched, ms", "ratio"], rows)


def time_operations() -> None:
    x, y, layer = torch.rand(8, 16), torch.rand(8, 16), nn.Linear(16, 16)
    turned = x.t()
    operations: dict[str, Work] = {
        "x.shape": lambda: x.shape,
        "x.view(-1)": lambda: x.view(-1),
        "x[1:]": lambda: x[1:],
        "reshape that copies": lambda: turned.reshape(-1),
        "x + y": lambda: x + y,
        "x.copy_(y)": lambda: x.copy_(y),
        "x.sum(1)": lambda: x.sum(1),
        "x @ x.t()": lambda: x @ turned,
        "Linear": lambda: layer(x),
        "Linear, sum and backward": lambda: layer(x).sum().backward(),
    }
    rows = []
    for name, work in operations.items():
        plain, watched = plain_and_watched(work, calls=200, rounds=5)
        rows.append([name, figure(plain * 1e6), figure((watched - plain) * 1e6)])
    print_table(["Call", "plain, µs", "added, µs"], rows)


def resident_mib() -> float:
    gc.collect()
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS")) / 1024


def measure_memory() -> None:
    step = training_step(nn.Linear(8, 4), torch.rand(8, 4).t())
    rows = []
    with stridewise.watch():
        for count in range(1, 10_001):
            step()
            if count in (1_000, 10_000):
                rows.append([f"after {count:,} steps", f"{resident_mib():.2f}"])
    print_table(["Training a tiny model under the watch", "resident MiB"], rows)


if __name__ == "__main__":
    measure_memory()  # first, before freed blocks of the large model could hide growth
    time_operations()
    time_steps()
