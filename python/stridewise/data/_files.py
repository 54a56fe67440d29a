"""Finding files, and reading one as a sample."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from typing import Any

from stridewise import _core

Path = str | os.PathLike[str]

_IMAGES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp")


def find(files: Path | Iterable[Path]) -> list[str]:
    if not isinstance(files, (str, os.PathLike)):
        return [os.fspath(path) for path in files]
    pattern = os.fspath(files)
    if os.path.exists(pattern):
        pattern = glob.escape(pattern) + (os.sep + "**") * os.path.isdir(pattern)
    if found := sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True))):
        return found
    raise FileNotFoundError(f"no file matches {os.fspath(files)!r}")


def read_file(path: Path) -> Any:
    """What `stridewise.load` gives; or for an image, which needs Pillow, uint8 RGB of (3, H, W)."""
    if not os.fspath(path).lower().endswith(_IMAGES):
        return _core.load(path)
    try:
        pillow = __import__("PIL.Image").Image
    except ImportError:
        raise ImportError("reading an image needs Pillow: pip install pillow") from None
    with pillow.open(path) as image:
        pixels = _core.frombuffer(bytearray(image.convert("RGB").tobytes()), dtype=_core.uint8)
        return pixels.view(image.height, image.width, 3).permute(2, 0, 1)
