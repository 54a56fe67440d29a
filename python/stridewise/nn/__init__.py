"""Layers of neural networks, under PyTorch's names."""

from stridewise.nn import functional as functional
