"""Finding files, and reading one as a sample."""

import glob
import os
from collections.abc import Iterable
from typing import Any

from stridewise import _core

Path = str | os.PathLike[str]

_IMAGES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp")
_TENSORS = (".bin", ".ckpt", ".npy", ".npz", ".pt", ".pth", ".safetensors")


def find(files: Path | Iterable[Path], only_readable: bool) -> list[str]:
    """With `only_readable`, a folder gives only the kinds of file that `read_file` is for."""
    if not isinstance(files, (str, os.PathLike)):
        return [os.fspath(path) for path in files]
    pattern = os.path.expanduser(files)
    is_folder = os.path.isdir(pattern)
    if os.path.exists(pattern):
        pattern = glob.escape(pattern) + (os.sep + "**" if is_folder else "")
    if not (found := sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))):
        raise FileNotFoundError(f"no file matches {os.fspath(files)!r}")
    if is_folder and only_readable:
        found = [path for path in found if path.lower().endswith(_IMAGES + _TENSORS)]
    if not found:
        raise FileNotFoundError(f"{os.fspath(files)!r} has no image or tensor files: pass read=")
    return found


def _rgb_bytes(image: Any) -> bytes:
    """Pillow would clip deeper pixels to 255, and so make most of them white."""
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 256)
    elif image.mode in ("I", "F"):
        raise ValueError(f"{image.filename!r} has 32-bit pixels, which uint8 cannot hold")
    return bytes(image.convert("RGB").tobytes())


def read_file(path: Path) -> Any:
    """What `stridewise.load` gives; or for an image, which needs Pillow, uint8 RGB of (3, H, W)."""
    if not os.fspath(path).lower().endswith(_IMAGES):
        return _core.load(path)
    try:
        pillow = __import__("PIL.Image").Image
    except ImportError:
        raise ImportError("reading an image needs Pillow: pip install pillow") from None
    with pillow.open(path) as image:
        pixels = _core.frombuffer(bytearray(_rgb_bytes(image)), dtype=_core.uint8)
        return pixels.view(image.height, image.width, 3).permute(2, 0, 1)
