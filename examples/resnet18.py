#!/usr/bin/env python3
"""Classify a photograph with ResNet-18, and print its five likeliest ImageNet classes.

The weights are those of timm/resnet18.a1_in1k, or any with the same names. The photograph is a
.npy file of uint8 with shape (H, W, 3) or, if Pillow and NumPy are installed, any image file.
"""

from __future__ import annotations

import argparse

import stridewise as torch
from stridewise import nn
from stridewise.nn import functional

SHORT_SIDE, CROP = 235, 224
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Block(nn.Module):
    def __init__(self, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(in_channels, channels, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(
                nn.Conv2d(in_channels, channels, 1, stride, bias=False), nn.BatchNorm2d(channels)
            )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y))
        y += self.downsample(x)
        return y.relu_()


def stage(in_channels: int, channels: int, stride: int) -> nn.Sequential:
    return nn.Sequential(Block(in_channels, channels, stride), Block(channels, channels, 1))


class ResNet18(nn.Module):
    def __init__(self, classes: int = 1000) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = stage(64, 64, 1)
        self.layer2 = stage(64, 128, 2)
        self.layer3 = stage(128, 256, 2)
        self.layer4 = stage(256, 512, 2)
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(512, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.maxpool(self.bn1(self.conv1(x)).relu_())
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


def read_photograph(path: str) -> torch.Tensor:
    if path.endswith(".npy"):
        return torch.load(path)
    import numpy
    from PIL import Image

    return torch.from_numpy(numpy.array(Image.open(path).convert("RGB")))


def prepare(photograph: torch.Tensor) -> torch.Tensor:
    """From (H, W, 3) bytes to a batch of one: resized, cropped at its centre and normalised."""
    x = photograph.permute(2, 0, 1)[None].float()
    size = [side * SHORT_SIDE // min(x.shape[2:]) for side in x.shape[2:]]
    x = functional.interpolate(x, size, mode="bicubic", antialias=True)
    top, left = ((side - CROP) // 2 for side in size)
    x = x[:, :, top : top + CROP, left : left + CROP]
    return (x / 255 - torch.tensor(MEAN)[:, None, None]) / torch.tensor(DEVIATION)[:, None, None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", help="a .safetensors file or a PyTorch checkpoint")
    parser.add_argument("photograph")
    parser.add_argument("logits", nargs="?", help="a .npy file to save all the logits in")
    args = parser.parse_args()
    model = ResNet18().eval()
    model.load_state_dict(torch.load(args.weights))
    logits = model(prepare(read_photograph(args.photograph)))[0]
    for logit, label in zip(*logits.topk(5), strict=True):
        print(f"class {label.item():3}  logit {logit.item():.3f}")
    if args.logits:
        torch.save(logits, args.logits)


if __name__ == "__main__":
    main()
