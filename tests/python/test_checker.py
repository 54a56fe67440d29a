"""The checker on Stridewise's own modules, and the reading of its inputs."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import stridewise as torch
from stridewise import nn, summary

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
    assert "which needs values" in repr(summary(Reading, "2,3"))


def test_a_batch_is_cut_from_arrays():
    result = summary(nn.Linear(4, 2), dataset=(torch.zeros(100, 4), torch.zeros(100)))
    assert result and result.trials[0]["shapes"] == [[32, 4]]
