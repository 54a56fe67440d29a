"""Writes tests/data/files/: small files as NumPy, safetensors and PyTorch write them.

The tests that run without those libraries read them, and they seed the fuzzers.
Usage: .peers/bin/python scripts/record_files.py
"""

import argparse
import collections
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

FOLDER = Path(__file__).parents[1] / "tests/data/files"


def views() -> dict[str, torch.Tensor]:
    base = torch.arange(12, dtype=torch.int16).view(3, 4)
    return {"base": base, "turned": base.T, "corner": base[1:, 2:], "cut": torch.arange(10)[7:9]}


def checkpoint() -> dict[str, object]:
    signal = torch.tensor([1 + 2j, 3 - 4j])
    return {
        "model": collections.OrderedDict(weight=torch.nn.Parameter(torch.ones(2))),
        "state": {
            0: [torch.tensor([5], dtype=torch.uint16), (signal.conj(), signal.clone().conj().imag)]
        },
        "values": [None, True, -3, 70000, 2**70, 0.5, 1j, "é", b"\xff\0", bytearray(b"a"), {4}],
        "torch": [torch.Size([2, 3]), torch.bfloat16, torch.device("cuda:1")],
        "milestones": collections.Counter([30, 30]),
        "args": argparse.Namespace(rate=0.25),
    }


def record_torch() -> None:
    torch.save(views(), FOLDER / "views.pt")
    torch.save(views(), FOLDER / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save(checkpoint(), FOLDER / "checkpoint.pt")
    torch.save(checkpoint(), FOLDER / "protocol_5.pt", pickle_protocol=5)
    torch.save(torch.nn.ReLU(), FOLDER / "module.pt")
    torch.save(torch.eye(2).to_sparse(), FOLDER / "sparse.pt")
    with (
        zipfile.ZipFile(FOLDER / "views.pt") as stored,
        zipfile.ZipFile(FOLDER / "deflated.pt", "w", zipfile.ZIP_DEFLATED) as deflated,
    ):
        for name in stored.namelist():
            deflated.writestr(name, stored.read(name))


def record_pickles() -> None:
    """Legacy files without their first three pickles, as fuzz/pickle.c takes them."""
    others = [torch.nn.Linear(1, 1), torch.empty(2, device="meta"), frozenset([1])]
    cube = np.arange(8, dtype=">i2").reshape(2, 2, 2)
    arrays = [np.float32(1), cube.T, cube.astype("u1").transpose(1, 2, 0), torch.ones(1).max(0)]
    arrays.append(torch.nn.PReLU().state_dict())
    for name, value, protocol in (
        ("numpy", arrays, 2),
        ("numpy_5", arrays, 5),
        ("views", views(), 2),
        ("checkpoint", checkpoint(), 2),
        ("protocol_5", [checkpoint(), *others], 5),
    ):
        file = io.BytesIO()
        torch.save(value, file, pickle_protocol=protocol, _use_new_zipfile_serialization=False)
        file.seek(0)
        for _ in range(3):
            pickle.load(file)
        (FOLDER / f"{name}.pickles").write_bytes(file.read())


def record_numpy() -> None:
    grid = np.arange(6, dtype=">i4").reshape(2, 3)
    np.save(FOLDER / "fortran.npy", grid.T)
    np.savez(FOLDER / "stored.npz", grid=grid, turned=grid.T, labels=np.array(["a"]))
    np.savez_compressed(FOLDER / "deflated.npz", grid=grid, ramp=np.arange(50000) % 7)


def record_safetensors() -> None:
    first = {"a": torch.arange(6).view(2, 3), "none": torch.empty(0, 2)}
    safetensors.torch.save_file(first, FOLDER / "first.safetensors", {"format": "pt"})
    safetensors.torch.save_file({"b": torch.tensor(1.5).half()}, FOLDER / "second.safetensors")
    shards = {"a": "first.safetensors", "b": "second.safetensors", "none": "first.safetensors"}
    index = {"metadata": {"total_size": 50}, "weight_map": shards}
    (FOLDER / "model.safetensors.index.json").write_text(json.dumps(index) + "\n")


class OnTpu:
    """Pickles as a bfloat16 tensor on an XLA device did, up to PyTorch 2.5."""

    def __reduce__(self) -> tuple[object, ...]:
        values = np.arange(300, dtype="float32")
        rebuild = torch._utils._rebuild_device_tensor_from_numpy
        return rebuild, (values, torch.bfloat16, "xla:0", False)


def record_hidden_weights() -> None:
    """Each has a tensor of 300 elements, which is long enough to stay in a pickle's file."""
    model = torch.nn.Sequential(torch.nn.PReLU(1), torch.nn.PReLU(300))
    torch.save(model, FOLDER / "model.pt")
    torch.save({"short": torch.ones(1), "long": OnTpu()}, FOLDER / "tpu.pt")
    arrays = {"short": np.ones(2), "long": np.arange(300, dtype="float32"), "note": "é" * 600}
    np.save(FOLDER / "objects.npy", np.array(arrays))
    np.savez_compressed(FOLDER / "objects.npz", weights=np.array(arrays), plain=np.array([None]))
    plain = [0.5, -(2**70), True, "€", argparse.Namespace(a=1), collections.defaultdict(list)]
    mixed = {"short": np.ones(2), "long": torch.arange(300.0), "plain": plain}
    for protocol in 0, 2, 5:
        (FOLDER / f"protocol_{protocol}.pkl").write_bytes(pickle.dumps(mixed, protocol))


def record_foreign_dtypes() -> None:
    packed = torch.zeros(2, 3, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    scale = torch.ones(2).to(torch.float8_e8m0fnu)
    tensors = {"packed": packed, "bias": torch.ones(2), "scale": scale, "gain": torch.ones(1)}
    torch.save(tensors, FOLDER / "foreign.pt")
    safetensors.torch.save_file(tensors, FOLDER / "foreign.safetensors", {"format": "pt"})


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    record_torch()
    record_pickles()
    record_numpy()
    record_safetensors()
    record_hidden_weights()
    record_foreign_dtypes()
