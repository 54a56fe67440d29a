"""stridewise.data with PyTorch's datasets and models, and with Pillow's images."""

import numpy as np
import pytest
import torch
from stridewise import data


def test_a_pytorch_dataset_is_checked_against_a_pytorch_model():
    dataset = torch.utils.data.TensorDataset(torch.randn(6, 3, 40, 40), torch.arange(6))
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 2))
    source = data.from_sequence(dataset)
    with pytest.raises(
        RuntimeError, match=r"(?s)expects 3072 .* center_crop\(16\) gave it 16 x 16"
    ):
        source.center_crop(16).batch(4).check(model)
    assert source.center_crop(32).batch(4).check(model)
    images, labels = map(torch.from_dlpack, next(iter(source.center_crop(32).batch(4))))
    assert torch.equal(images, dataset[:4][0][..., 4:36, 4:36]) and labels.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "nearest"])
def test_images_are_read_and_resized_as_pillow_does(tmp_path, mode):
    pillow = pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(0).integers(60, 200, (45, 63, 3), dtype=np.uint8)
    pillow.fromarray(pixels).save(tmp_path / "noise.png")
    (ours,) = data.from_files(tmp_path).resize(25, mode)
    theirs = pillow.fromarray(pixels).resize((35, 25), getattr(pillow.Resampling, mode.upper()))
    difference = np.asarray(ours.permute(1, 2, 0)).astype(int) - np.asarray(theirs)
    assert np.abs(difference).max() <= (mode != "nearest")
