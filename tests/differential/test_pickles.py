"""Weights inside pickled objects, and beside dtypes that we lack, as the real tools write them."""

import collections
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import stridewise
import torch
from torch import nn

PROGRAM = Path(sys.executable).with_name("stridewise")
PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
FOREIGN = ["float8_e8m0fnu", "float4_e2m1fn_x2", "float8_e4m3fnuz", "float8_e5m2fnuz", "complex32"]


def run(*words):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, check=True)


def listed(path):
    return json.loads(run("inspect", "--json", path).stdout)


def facts(tensors):
    return [(name, x.dtype, x.shape, x.tolist()) for name, x in tensors.items()]


def assert_holds(path, expected):
    """Both inspect and convert find exactly these tensors."""
    assert [x["name"] for x in listed(path)["tensors"]] == list(expected)
    run("convert", path, path.with_name("out.safetensors"))
    converted = safetensors.torch.load_file(path.with_name("out.safetensors"))
    assert sorted(facts(converted)) == sorted(facts(expected))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(400).bfloat16())
        self.register_buffer("kept", torch.arange(3))
        self.register_buffer("cache", torch.ones(5), persistent=False)
        self.register_buffer("absent", None)
        self.plain = torch.ones(7)
        self.body = nn.Sequential(nn.Conv2d(2, 3, 2, bias=False), nn.ReLU(), nn.BatchNorm2d(3))
        self.body.to(memory_format=torch.channels_last)
        self.heads = nn.ModuleDict({"a": nn.Linear(20, 30), "b": nn.LSTM(2, 2)})
        self.again = self.body[2]
        self.extra = nn.ParameterList([self.gain])
        # The first of these is pickled inside the second, and so is finished before its child.
        self.inner, self.outer = nn.PReLU(), nn.Sequential()
        self.outer.append(self.inner)
        self.inner.owners = [self.outer, self]


@pytest.mark.parametrize(("protocol", "zipped"), [(1, False), (2, False), (2, True), (5, True)])
def test_a_whole_module_gives_its_state_dict(tmp_path, protocol, zipped):
    model, path = Network(), tmp_path / "model.pth"
    torch.save(model, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert_holds(path, model.state_dict())
    assert "Network" in run("convert", path, tmp_path / "weights.pt").stderr
    weights = torch.load(tmp_path / "weights.pt", weights_only=True)
    assert facts(weights) == facts(model.state_dict())
    Network().load_state_dict(weights)
    assert stridewise.load(path, "kept").tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"Network[\s\S]*stridewise convert"):
        stridewise.load(path)


def test_a_module_in_a_checkpoint_has_its_state_dict_as_its_state(tmp_path):
    model = torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 3), nn.ReLU()))
    torch.save({"model": model, "step": torch.tensor(3)}, tmp_path / "a.pt")
    names = {f"model.{name}": x for name, x in model.state_dict().items()}
    assert_holds(tmp_path / "a.pt", names | {"step": torch.tensor(3)})
    with pytest.warns(UserWarning, match="state_dict"):
        state = stridewise.load(tmp_path / "a.pt")["model"].pickled_state
    assert state["0.bias"].tolist() == model.state_dict()["0.bias"].tolist()


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("whole", [False, True])
def test_pickle_dump_of_tensors(tmp_path, protocol, whole):
    model = Network()
    model.register_buffer("view", torch.rand(40, 30)[3:, ::2].T)
    if torch.__version__ >= "2.14":  # The oldest that is supported cannot pickle this dtype.
        model.register_buffer("wide", torch.arange(600).to(torch.uint16))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(model if whole else model.state_dict(), protocol))
    assert_holds(tmp_path / "a.pkl", model.state_dict())


def test_a_tensor_that_was_saved_twice_is_one_object(tmp_path):
    x = torch.ones(2)
    torch.save([x, x, x.detach()], tmp_path / "a.pt")
    for loaded in torch.load(tmp_path / "a.pt"), stridewise.load(tmp_path / "a.pt"):
        assert [y is loaded[0] for y in loaded] == [True, True, False]


class OnDevice:
    """Pickles as Tensor.__reduce_ex__ does on a device without storages, such as a TPU."""

    def __init__(self, function, copy, dtype):
        self.reduced = getattr(torch._utils, function), (copy, dtype, "cpu", False)

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("zipped", [False, True])
def test_checkpoints_from_tpus(tmp_path, zipped):
    values, path = torch.randn(300, 250), tmp_path / "a.pt"
    old, new = "_rebuild_device_tensor_from_numpy", "_rebuild_device_tensor_from_cpu_tensor"
    saved = {
        "narrowed": OnDevice(old, values.numpy(), torch.bfloat16),
        "turned": OnDevice(old, values[:3, :4].contiguous().numpy().T, torch.float32),
        "scalar": OnDevice(old, np.array(7), torch.int64),
    }
    if has_new := hasattr(torch._utils, new):
        saved["part"] = OnDevice(new, values[2:5, 1:], torch.float16)
        saved["same"] = OnDevice(new, values[0], torch.float32)
    torch.save(saved, path, _use_new_zipfile_serialization=zipped)
    expected = {name: x.reduced[0](*x.reduced[1]) for name, x in saved.items()}
    for mmap in False, True:
        loaded = stridewise.load(path, mmap=mmap)
        assert {type(x) for x in loaded.values()} == {stridewise.Tensor}
        assert facts({name: torch.from_dlpack(x) for name, x in loaded.items()}) == facts(expected)
    assert_holds(path, expected)
    run("convert", path, tmp_path / "b.pt")
    assert facts(torch.load(tmp_path / "b.pt")) == facts(expected)
    assert listed(path)["unused_bytes"] == (4 * (values.numel() - 3 * 249 - 250) if has_new else 0)


def save_legacy(tensors, path):
    torch.save(tensors, path, _use_new_zipfile_serialization=False)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("save", [torch.save, save_legacy])
def test_dtypes_that_we_lack_bar_nothing_else(tmp_path, save):
    lacking = {
        name: torch.zeros(2, 8, dtype=torch.uint8).view(getattr(torch, name))
        for name in FOREIGN
        if hasattr(torch, name)
    }
    path = tmp_path / "a.pt"
    save(collections.OrderedDict(**lacking, w=torch.ones(2)), path)
    report = listed(path)
    rows = {x["name"]: (x["dtype"], x["shape"], x["bytes"]) for x in report["tensors"]}
    assert rows.pop("w") == ("float32", [2], 8)
    assert rows == {name: (name, list(x.shape), x.nbytes) for name, x in lacking.items()}
    assert report["unused_bytes"] == 0
    said = run("convert", path, tmp_path / "b.safetensors").stderr
    assert all(name in said for name in lacking)
    assert list(safetensors.torch.load_file(tmp_path / "b.safetensors")) == ["w"]
    with pytest.warns(UserWarning, match="which Stridewise lacks"):
        loaded = stridewise.load(path)
    assert loaded.pop("w").tolist() == [1, 1]
    assert [x.pickled_name for x in loaded.values()] == list(lacking)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("save", [torch.save, save_legacy])
@pytest.mark.parametrize("dtype", ["qint8", "quint8", "qint32", "quint4x2"])
def test_a_quantized_tensor_bars_nothing_else(tmp_path, save, dtype):
    quantized = torch.quantize_per_tensor(torch.rand(3, 4), 0.1, 0, getattr(torch, dtype))
    save({"q": quantized, "w": torch.ones(2)}, tmp_path / "a.pt")
    report = listed(tmp_path / "a.pt")
    assert [(x["dtype"], x["shape"]) for x in report["tensors"][1:]] == [(dtype, [3, 4])]
    assert report["tensors"][1]["bytes"] == quantized.untyped_storage().nbytes()
    assert stridewise.load(tmp_path / "a.pt", "w").tolist() == [1, 1]
    with pytest.raises(ValueError, match="dequantize"):
        stridewise.load(tmp_path / "a.pt", "q")
