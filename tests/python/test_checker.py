"""The checker on Stridewise's own modules, and the reading of its inputs."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import stridewise as torch
from stridewise import nn, summary
from stridewise.check import Value
from stridewise.check._command import main

from . import checker_models
from .checker_cases import Cases


@pytest.fixture
def models():
    return checker_models


class TestOurs(Cases):
    pass


class Echo(nn.Module):
    def forward(self, *args, **kwargs):
        return args, kwargs


def shapes_tried(*inputs):
    return [trial["shapes"] for trial in summary(Echo, *inputs).trials]


def test_names_are_shared_and_vary_one_at_a_time():
    assert shapes_tried("B=2/3,T=5/4", ("T", 7)) == [
        [[2, 5], [5, 7]],
        [[3, 5], [5, 7]],
        [[2, 4], [4, 7]],
    ]
    assert shapes_tried("(N=1..512,)") == [[[512]], [[1]], [[2]], [[257]]]
    assert [shapes[0][1] for shapes in shapes_tried("T=9,B")] == [2, 1, 7]


def test_arguments_may_be_nested_and_need_not_be_tensors():
    state = torch.zeros(1, 2, device="meta"), torch.zeros(3, 2).T
    outputs = summary(Echo, "2,3:bool", state, None, 3, extra={"y": (4,)}).layers[-1]["outputs"]
    assert [(each["strides"], each["dtype"]) for each in outputs] == [
        ([3, 1], "bool"),
        ([2, 1], "float32"),
        ([1, 2], "float32"),
        ([1], "float32"),
    ]


@pytest.mark.parametrize(
    "text", ["3x4", "2,-1", "", "2,3:int7", "B=5..1", "B=1,B=2", "2:channels_last", "9" * 30]
)
def test_a_bad_input_is_refused(text):
    with pytest.raises(ValueError):
        summary(Echo, text)


def test_other_misuse_is_refused():
    for misuse, kind in [
        (lambda: summary(Echo, 2, 3), TypeError),
        (lambda: summary(3, "2"), TypeError),
        (lambda: summary(Echo(), "2", args=[1]), TypeError),
        (lambda: summary(Echo, "2", memory="lots"), ValueError),
        (lambda: summary(Echo, "2", train=True), ValueError),
    ]:
        with pytest.raises(kind):
            misuse()
    assert not torch.zeros(1).is_meta and not nn.Linear(1, 1).weight.is_meta


def test_a_layer_in_a_loop_has_one_row():
    class Loop(nn.Sequential):
        def forward(self, x):
            return torch.stack([self[0](step) for step in x.unbind(1)], 1)

    result = summary(Loop(nn.Linear(3, 4)), "B,500,3")
    assert [row["calls"] for row in result.layers] == [1, 500, 1]
    assert "Linear x 500  (B, 4)" in repr(result)


def test_the_example_resnet_at_a_batch_that_would_not_fit():
    model = runpy.run_path(str(Path(__file__).parents[2] / "examples/resnet18.py"))["ResNet18"]
    result = summary(model, (4096, 3, 224, 224))
    assert result and not result.findings and result.parameters == 11_689_512
    weights = 4 * (11_689_512 + 2 * 4800) + 8 * 20
    assert result.peak_bytes == weights + 4 * 4096 * (3 * 224**2 + 2 * 64 * 112**2)


def test_the_command_needs_no_pytorch():
    target = f"{checker_models.__file__}:wrong_flatten"
    command = [sys.executable, "-X", "importtime", "-m", "stridewise.check", target]
    done = subprocess.run([*command, "--input", "B,1,28,28"], capture_output=True, text=True)
    assert done.returncode == 1 and "H and W must be from 20 to 23" in done.stdout
    assert " torch\n" not in done.stderr


def test_explaining_a_fault_adds_no_weights_to_the_peak():
    weights = 4 * 1000 * 1000
    result = summary(nn.Linear, (1, 10), args=[1000, 1000, False])
    assert not result and result.peak_bytes < 1.1 * weights


def test_a_report_prints_in_a_deleted_folder(tmp_path, monkeypatch):
    class Reading(nn.Module):
        def forward(self, x):
            return x.sum().item()

    (folder := tmp_path / "gone").mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    assert "that the value read is" in repr(summary(Reading, "2,3"))


def test_a_batch_is_cut_from_arrays():
    result = summary(nn.Linear(4, 2), dataset=(torch.zeros(100, 4), torch.zeros(100)))
    assert result and result.trials[0]["shapes"] == [[32, 4]]


@pytest.fixture
def stepping(monkeypatch, capsys):
    """Runs the command on Stepping, and returns what that was called with, and the report."""
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.argv", [])

    def run(*inputs):
        options = [part for text in inputs for part in ("--input", text)]
        assert main([f"{checker_models.__name__}:Stepping", *options]) == 0
        given = checker_models.Stepping.calls.pop()
        return {k: v for k, v in given.items() if v is not None}, capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("steps=3", {"steps": 3}),
        ("steps=-3", {"steps": -3}),
        ("steps=1e-3", {"steps": 0.001}),
        ("steps=[1,2]", {"steps": [1, 2]}),
        ("steps=None", {}),
        ("use_cache=False", {"use_cache": False}),
        ("top_k=5", {"top_k": 5}),
        ("mode=fast", {"mode": "fast"}),
        ("mode=a photo, of a cat", {"mode": "a photo, of a cat"}),
        ("mode='B,3'", {"mode": "B,3"}),
        ("mode:=B,T", {"mode": "B,T"}),
        ("N:=3", {"N": 3}),
        (":=3", {"steps": 3}),
        ("True", {"steps": True}),
        ("batch.scale=2", {"batch": {"scale": 2}}),
    ],
)
def test_plain_values_on_the_command_line(stepping, text, given):
    assert repr(stepping("2,4", text)[0]) == repr(given)


def test_dicts_of_tensors_on_the_command_line(stepping):
    literal = 'batch={"image": "2,3:int64", "name": "cat", "more": {"n": 1}}'
    dotted = "batch.image:2,3:int64", "batch.name=cat", "batch.more.n=1"
    for inputs in [literal], dotted:
        given, report = stepping("2,4", *inputs)
        image = given["batch"].pop("image")
        assert (image.shape, image.dtype) == ((2, 3), torch.int64) and "batch.image" in report
        assert given == {"batch": {"name": "cat", "more": {"n": 1}}}


def test_a_name_and_a_number_is_never_read_in_silence(stepping):
    assert "steps=3 as the number 3, for forward's argument steps" in stepping("2,4", "steps=3")[1]
    assert "steps=3 as a tensor of shape (3,)" in stepping("steps=3")[1]
    assert "mode=2,3 as a tensor with no keyword" in stepping("2,4", "mode=2,3")[1]
    for text in "T=3", "T=3/3", "T=3..3", "steps:3", "steps:T=3", "T=3:float32":
        given, report = stepping("2,4", text)
        assert given["steps"].shape == (3,) and "took" not in report


@pytest.mark.parametrize(
    "texts", [["{1"], ["a={2}"], ["a=1.5", "a.b=2"], ["a:2", "a:3"], ["T=1.."]]
)
def test_bad_inputs_on_the_command_line(stepping, texts):
    with pytest.raises(SystemExit, match="2"):
        stepping("2,4", *texts)


def test_strings_are_told_from_shapes():
    def given(*inputs, **keywords):
        result = summary(checker_models.Stepping, *inputs, **keywords)
        return checker_models.Stepping.calls.pop(), repr(result)

    call, report = given("2,4", 3, mode="fast", batch={"text": "a cat", "dims": Value([2, 3])})
    assert call == {"steps": 3, "mode": "fast", "batch": {"text": "a cat", "dims": [2, 3]}}
    assert 'took     "fast" as a string' in report
    call, _ = given("B=2,words=5", steps="words", mode=Value("B"), batch="B", other="size,")
    assert (call["steps"].shape, call["mode"], call["batch"].shape) == ((5,), "B", (2,))
    assert call["other"].dim() == 1
    assert given("length")[1].startswith("Stepping with length=")


def test_blocks_that_repeat_are_folded(tmp_path):
    model = checker_models.Transformer(layers=12)
    model.blocks[5].mlp[2] = nn.Linear(100, 32)
    model.blocks[8] = checker_models.Block(32, 128)
    model.blocks[8].mlp = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))
    result = summary(model, "2,9")
    table = repr(result).partition("\n\n")[0].splitlines()
    assert {line.split(".")[1] for line in table if line.startswith("  blocks.")} == {"0", "5", "8"}
    each = sum(p.numel() for p in model.blocks[0].parameters())
    assert [line for line in table if "..." in line] == [
        f"  ... blocks.{low} to blocks.{high}: {count} more like blocks.0, "
        f"with {count * each:,} parameters"
        for low, high, count in [(1, 4, 4), (6, 7, 2), (9, 11, 3)]
    ]
    result.save_json(path := tmp_path / "report.json")
    assert len(json.loads(path.read_text())["layers"]) == 12 * 5 + 4
    assert "blocks.11.mlp.2" in result.text(fold=False)


def test_layers_that_alternate_are_folded():
    layers = [layer for _ in range(10) for layer in (nn.Linear(4, 4), nn.ReLU())]
    text = repr(summary(nn.Sequential(*layers), "2,4"))
    assert "Sequential.2 to Sequential.19: 18 more like Sequential.0 and Sequential.1" in text
