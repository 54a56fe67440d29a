"""The command line's layers and load(), beside the same code in PyTorch."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import torch
from torch import nn

PROGRAM = Path(__file__).parents[2] / "build/stridewise"
SIGNAL, IMAGE, WORDS = "(2, 4, 9)", "(2, 4, 6, 8)", "(3, 5, 4)"

# Each has a layer, the shape of x, and perhaps other arguments than just x.
CASES = [
    ("Identity()", IMAGE),
    ("Linear(8, 3)", IMAGE),
    ("Linear(8, 3, bias=False, dtype=torch.float64)", IMAGE, "x.double()"),
    ("Embedding(7, 3, padding_idx=-1)", SIGNAL, "(x > 0) * 6"),
    ("Conv1d(4, 6, 3, stride=2, padding=2, groups=2, padding_mode='circular')", SIGNAL),
    ("Conv2d(4, 2, (3, 1), padding='same', dilation=2)", IMAGE),
    ("Conv2d(4, 2, 3, 1, (1, 2), bias=False, padding_mode='reflect')", IMAGE),
    ("Conv2d(4, 2, 3).to(memory_format=torch.channels_last)", IMAGE),
    ("ConvTranspose1d(4, 6, 3, 2, 1, 1, groups=2)", SIGNAL),
    ("ConvTranspose2d(4, 2, 2, stride=2, dilation=2)", IMAGE),
    ("MaxPool1d(2, ceil_mode=True)", SIGNAL),
    ("MaxPool2d(3, 2, 1, 2)", IMAGE),
    ("AvgPool1d(3, 2, 1, count_include_pad=False)", SIGNAL),
    ("AvgPool2d((2, 3), ceil_mode=True)", IMAGE),
    ("AdaptiveAvgPool1d(4)", SIGNAL),
    ("AdaptiveAvgPool2d((1, None))", IMAGE),
    *((f"{mode}Pad1d(2)", SIGNAL) for mode in ("Zero", "Reflection", "Replication")),
    *((f"{mode}Pad2d((1, 2, 0, 3))", IMAGE) for mode in ("Zero", "Reflection", "Replication")),
    ("Upsample(scale_factor=2, mode='bilinear', align_corners=True)", IMAGE),
    ("PixelShuffle(2)", IMAGE),
    ("PixelUnshuffle(2)", IMAGE),
    ("Flatten()", IMAGE, "x.mT"),
    ("Unflatten(1, (2, 2))", IMAGE),
    ("BatchNorm1d(4, affine=False)", "(5, 4)"),
    ("BatchNorm1d(4, track_running_stats=False).eval()", SIGNAL),
    ("BatchNorm2d(4)", IMAGE, "[m(x), m.eval(), x][2]"),
    ("BatchNorm2d(4, momentum=None)", IMAGE, "[m(x), m(x + 1), m.eval(), x][3]"),
    ("LayerNorm([6, 8], bias=False)", IMAGE),
    ("GroupNorm(2, 4)", IMAGE),
    *((f"{name}()", IMAGE, "x * 9") for name in ("ReLU", "ReLU6", "SiLU", "Sigmoid", "Tanh")),
    ("LeakyReLU(0.2, True)", IMAGE),
    ("GELU('tanh')", IMAGE),
    ("Softmax(-1)", IMAGE),
    ("LogSoftmax(dim=1)", IMAGE),
    ("Dropout(0.3).eval()", IMAGE),
    ("Dropout2d(1.0)", IMAGE),
    ("LSTM(4, 6, 2, batch_first=True, bidirectional=True)", WORDS),
    ("LSTM(4, 4, 3)", "(3, 4)", "x, (x, x * 2)"),
    ("GRU(4, 4, 3, bias=False)", WORDS, "x, x"),
    ("GRU(4, 2)", "(3, 4)"),
    ("MultiheadAttention(4, 2)", WORDS, "x, x[:2], x[1:], attn_mask=x[:, 0, :2]"),
    ("MultiheadAttention(4, 2, batch_first=True)", WORDS, "x, x, x, x[..., 0] > 1"),
    ("MSELoss(reduction='sum')", IMAGE, "x, x * 2"),
    ("NLLLoss(ignore_index=0)", "(5, 4)", "x, x.argmax(1)"),
    ("CrossEntropyLoss(torch.arange(4.0), label_smoothing=0.1)", "(5, 4)", "x, x.argmin(1)"),
    ("Sequential(nn.MaxPool2d(2), nn.Sequential(nn.Tanh(), nn.Flatten()))", IMAGE),
]
REFUSED = [
    "nn.Linear(10, 5)(torch.ones(3, 8))",
    "nn.Linear(-1, 5)",
    "nn.Conv2d(3, 8, 3, groups=2)",
    "nn.Conv2d(3, 8, 5)(torch.ones(1, 3, 4, 4))",
    "nn.BatchNorm2d(3)(torch.ones(2, 3, 4))",
    "nn.BatchNorm1d(3)(torch.ones(1, 3))",
    "nn.GroupNorm(3, 4)",
    "nn.Embedding(3, 4)(torch.ones(2))",
    "nn.LSTM(3, 4)(torch.ones(3))",
    "nn.GRU(3, 4, batch_first=True)(torch.ones(2, 5, 3), torch.ones(1, 5, 4))",
    "nn.MultiheadAttention(4, 3)",
    "nn.MultiheadAttention(4, 2)(torch.ones(3, 1, 4), torch.ones(3, 2, 4), torch.ones(3, 2, 4))",
    "torch.arange(3, requires_grad=True)",
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=120)


def value_of(code):
    done = run("eval", "--seed", "1", code, "-o", "result.pt")
    assert done.returncode == 0, done.stderr
    return torch.load("result.pt")


def our_names(layer):
    """What the command line calls each of the layer's parameters."""
    if isinstance(layer, nn.RNNBase):
        return {f"_flat_weights[{i}]": each for i, each in enumerate(layer.parameters())}
    if isinstance(layer, nn.MultiheadAttention):
        return {"in_proj_weight": layer.in_proj_weight, "_out_weight": layer.out_proj.weight}
    return dict(layer.named_parameters())


def parts_of(result, path=""):
    if isinstance(result, tuple):
        return [part for i, each in enumerate(result) for part in parts_of(each, f"{path}[{i}]")]
    return [(path, result)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_a_layer_gives_what_pytorchs_does(case):
    made, shape, arguments = (*case, "x")[:3]
    start, call = f"x = torch.randn{shape}; m = nn.{made}; ", f"m({arguments})"
    layer = eval(f"nn.{made}")
    for name, parameter in our_names(layer).items():
        parameter.detach().copy_(value_of(f"{start}m.{name}").view(parameter.shape))
    result = eval(call, {"m": layer, "x": value_of(f"{start}x"), "torch": torch})
    for path, wanted in parts_of(result):
        torch.testing.assert_close(value_of(start + call + path), wanted, rtol=1e-4, atol=1e-5)
        layout = f"{start}y = {call}{path}; y.shape, y.stride()"
        told = json.loads(run("explain", "--json", layout).stdout)["value"]
        assert told == str((tuple(wanted.shape), wanted.stride()))


def test_every_class_has_a_case():
    listed = re.findall(r"^nn\.(\w+)", run("operations").stdout, re.MULTILINE)
    assert set(listed) == {case[0].partition("(")[0] for case in CASES}


@pytest.mark.parametrize(
    ("made", "name"),
    [
        ("Linear(50, 200)", "weight"),
        ("Conv2d(8, 2000, 3, groups=2)", "bias"),
        ("ConvTranspose2d(60, 20, 3)", "weight"),
        ("Embedding(200, 50)", "weight"),
        ("GRU(50, 60)", "_flat_weights[1]"),
        ("MultiheadAttention(64, 2)", "in_proj_weight"),
    ],
)
def test_weights_start_as_spread_as_pytorchs(made, name):
    torch.manual_seed(1)
    wanted = our_names(eval(f"nn.{made}"))[name].std().item()
    assert value_of(f"nn.{made}.{name}.std()").item() == pytest.approx(wanted, rel=0.05)


@pytest.mark.parametrize("code", REFUSED)
def test_what_pytorch_refuses_is_refused(code):
    with pytest.raises((RuntimeError, ValueError, AssertionError)):
        eval(code)
    assert [run(command, code).returncode for command in ("explain", "eval")] == [1, 1]


@pytest.mark.parametrize(
    "code",
    [
        "torch.load('all.pt')['model']['fc.weight'].T",
        "torch.load('all.pt', 'cpu', weights_only=True)['list'][1][0]",
        "c = torch.load('all.pt', map_location='cpu'); s = c['state']; s[0]['step'] + c['list'][0]",
        "c = torch.load('all.pt'); c['model']['fc.weight'][0] = 9; c['model']['tied']",
        "c = torch.load('all.pt'); c['list'][0].zero_(); c['list'][0]",
        "c = torch.load('one.pt'); c['w'] * 2",
    ],
)
def test_keys_pick_from_a_file(code):
    weight = torch.arange(6.0).view(2, 3)
    model, state = {"fc.weight": weight, "tied": weight.T}, {0: {"step": torch.tensor(4)}}
    torch.save({"model": model, "list": [torch.ones(2), torch.eye(2)], "state": state}, "all.pt")
    torch.save({"w": weight}, "one.pt")
    *statements, last = code.split("; ")
    names = {"torch": torch}
    exec("\n".join(statements), names)
    torch.testing.assert_close(value_of(code), eval(last, names))
    assert run("explain", code).returncode == 0
    assert "name one of its tensors" in run("eval", "load('all.pt')['model']['w']").stderr
