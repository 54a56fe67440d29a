"""einops, Pillow and matplotlib take a tensor as they take the NumPy array of the same values."""

import subprocess
import sys

import einops
import numpy as np
import pytest
import stridewise as torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

BATCH = np.random.default_rng(0).integers(-2, 3, (2, 3, 4, 6)).astype(np.float32)
PLANES = np.random.default_rng(1).integers(0, 256, (3, 5, 7), dtype=np.uint8)
REDUCTIONS = ["sum", "mean", "prod", "min", "max"]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: einops.rearrange(x, "b c h w -> b h w c"),
        lambda x: einops.rearrange(x, "b c (h p) (w q) -> b (h w) (p q c)", p=2, q=3),
        lambda x: einops.rearrange([x, x + 1], "n b ... -> ... (b n)"),
        lambda x: einops.repeat(x, "b c h w -> n b c (h r) w", n=2, r=3),
        *[lambda x, name=name: einops.reduce(x, "b c (h 2) w -> c h", name) for name in REDUCTIONS],
        lambda x: einops.reduce(x > 1, "b c h w -> b 1 w", "any"),
        lambda x: einops.reduce(x > -2, "b c h w -> w b c", "all"),
        lambda x: einops.pack([x, x[:, 0]], "b * w")[0],
        lambda x: einops.unpack(x, [[1], [2, 1]], "b * h w")[1],
    ],
)
def test_einops(call):
    result, wanted = call(torch.from_numpy(BATCH)), call(BATCH)
    assert isinstance(result, torch.Tensor)
    np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-6, strict=True)


def test_einops_views_where_it_can_and_the_users_line_gets_the_blame():
    x = torch.from_numpy(BATCH)
    moved = einops.rearrange(x, "b c h w -> b h w c")
    assert moved.data_ptr() == x.data_ptr()
    assert torch.why(moved, "view", -1).finding["cause"]["file"] == __file__


@pytest.mark.parametrize("imports", ["einops, stridewise", "stridewise, einops"])
def test_einops_needs_no_setting_up_in_either_order(imports):
    code = f"import {imports}; print(einops.repeat(stridewise.arange(2), 'n -> (n 2)'))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"tensor([0, 0, 1, 1])\n"


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[0],
        lambda x: x[1, ::-1, ::2],
        lambda x: x.swapaxes(0, 2),
        lambda x: x[0] > 99,
    ],
)
def test_pillow(view):
    image, wanted = Image.fromarray(view(torch.from_numpy(PLANES))), Image.fromarray(view(PLANES))
    assert (image.mode, image.size, image.tobytes()) == (wanted.mode, wanted.size, wanted.tobytes())


def test_the_array_interface_pins_the_memory_and_is_absent_where_there_is_no_array():
    x = torch.zeros(2, 3)
    interface = x.T.__array_interface__
    assert (interface["typestr"], interface["strides"]) == ("<f4", (4, 12))
    with pytest.raises(RuntimeError, match="resize"):
        x.resize_(100)
    assert not hasattr(x.bfloat16(), "__array_interface__")
    assert not hasattr(x.to("meta"), "__array_interface__")


def test_an_image_becomes_a_tensor():
    pixels = PLANES.transpose(1, 2, 0)
    assert torch.as_tensor(np.asarray(Image.fromarray(pixels))).tolist() == pixels.tolist()


def drawn(planes, line):
    canvas = FigureCanvasAgg(Figure(figsize=(2, 1)))
    left, right = canvas.figure.subplots(1, 2)
    left.imshow(planes.swapaxes(0, 2))
    right.plot(line, line * line)
    right.scatter(line, line)
    right.hist(line)
    canvas.draw()
    return bytes(canvas.buffer_rgba())


def test_matplotlib():
    line = np.linspace(-1, 1, 18)[::2]
    assert drawn(torch.from_numpy(PLANES), torch.from_numpy(line)) == drawn(PLANES, line)
