"""Both ResNet-18 examples give PyTorch's logits.

The weights and the photograph are seeded noise, unless RESNET18_WEIGHTS names a .safetensors file
and RESNET18_PHOTOGRAPH a .npy file.
"""

import os
import sys

import numpy as np
import pytest
import stridewise
import torch

from ..project.manual import BUILD, ROOT, run

PROGRAMS = {
    "c": [BUILD / "examples/resnet18"],
    "python": [sys.executable, ROOT / "examples/resnet18.py"],
}


def write_noise(model, weights, photograph):
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 4:
            torch.nn.init.kaiming_normal_(tensor)
        elif tensor.dim() == 1:
            tensor.uniform_(0.5, 1).sub_(0.75 * name.endswith(("bias", "mean")))
    stridewise.save({k: stridewise.from_dlpack(v) for k, v in model.state_dict().items()}, weights)
    np.save(photograph, torch.randint(256, (300, 451, 3), dtype=torch.uint8).numpy())


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """The two files, and what the Python example's own code makes of them under PyTorch."""
    folder = tmp_path_factory.mktemp("resnet18")
    example = {"__name__": "resnet18"}
    exec((ROOT / "examples/resnet18.py").read_text().replace("stridewise", "torch"), example)
    torch.manual_seed(0)
    model = example["ResNet18"]().eval()
    weights, photograph = folder / "model.safetensors", folder / "photograph.npy"
    write_noise(model, weights, photograph)
    weights = os.environ.get("RESNET18_WEIGHTS", weights)
    photograph = os.environ.get("RESNET18_PHOTOGRAPH", photograph)
    model.load_state_dict({k: torch.from_dlpack(v) for k, v in stridewise.load(weights).items()})
    with torch.no_grad():
        logits = model(example["prepare"](torch.from_numpy(np.load(photograph))))[0]
    return weights, photograph, logits.numpy()


@pytest.mark.parametrize("language", PROGRAMS)
def test_logits(language, case, tmp_path):
    weights, photograph, expected = case
    printed = run(*PROGRAMS[language], weights, photograph, tmp_path / "logits.npy")
    assert expected.std() > 0.1
    assert abs(np.load(tmp_path / "logits.npy") - expected).max() < 1e-3
    classes = [int(line.split()[1]) for line in printed.splitlines()]
    assert classes == np.argsort(-expected)[:5].tolist()
