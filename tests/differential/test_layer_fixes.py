"""A function, its module, and the doctor on PyTorch's module explain a mismatch in one way."""

import pytest
import stridewise
import stridewise.nn.functional as F
import torch

ERRORS = RuntimeError, ValueError


def convolution(layer, x):
    return F.conv2d(x, layer.weight, layer.bias)


def normalization(layer, x):
    return F.batch_norm(x, layer.running_mean, layer.running_var, layer.weight, layer.bias)


# Each case is a layer, its arguments, its function, the input's shape, and the first fix.
CASES = {
    "grey": ("Conv2d", (3, 4, 3), convolution, (2, 1, 8, 8), "input.expand(-1, 3, -1, -1)"),
    "alpha": ("Conv2d", (3, 5, 3), convolution, (2, 4, 8, 8), "input.narrow(1, 0, 3)"),
    "last": ("Conv2d", (3, 4, 3), convolution, (2, 8, 8, 3), "input.permute(0, 3, 1, 2)"),
    "no channels": ("Conv2d", (1, 4, 3), convolution, (6, 8, 8), "input.unsqueeze(1)"),
    "low rank": ("Conv2d", (1, 4, 3), convolution, (8, 8), "input.unsqueeze(0)"),
    "high rank": ("Conv2d", (3, 4, 3), convolution, (1, 2, 3, 8, 8), "input.squeeze(0)"),
    "small": ("Conv2d", (3, 4, 5), convolution, (2, 3, 3, 3), "padding=2"),
    "norm": ("BatchNorm2d", (6,), normalization, (2, 4, 4, 6), "input.permute(0, 3, 1, 2)"),
    "groups": (
        "GroupNorm",
        (2, 6),
        lambda layer, x: F.group_norm(x, 2, layer.weight),
        (2, 4, 4, 6),
        "input.permute(0, 3, 1, 2)",
    ),
    "features": (
        "Linear",
        (6, 2),
        lambda layer, x: F.linear(x, layer.weight),
        (2, 6, 5),
        "input.movedim(1, 2)",
    ),
}


def ours(call):
    with pytest.raises(ERRORS) as caught:
        call()
    return caught.value.finding


def doctors(call):
    with pytest.raises(ERRORS), stridewise.watch() as report:
        call()
    (finding,) = report.findings
    return finding


def codes(finding):
    return [fix["code"] for fix in finding["fixes"]]


@pytest.mark.parametrize("case", CASES)
def test_all_three_offer_the_same_fix_and_blame_the_input(case):
    name, arguments, function, shape, fix = CASES[case]

    def run(library):
        return getattr(library.nn, name)(*arguments).eval()(library.zeros(shape))

    layer = getattr(stridewise.nn, name)(*arguments)
    plain = ours(lambda: function(layer, stridewise.zeros(shape)))
    module, doctor = ours(lambda: run(stridewise)), doctors(lambda: run(torch))
    assert codes(plain)[0] == fix and codes(module) == codes(doctor) == [fix]
    assert module["message"] == doctor["message"] and module["message"].startswith(name)
    assert [each["cause"]["op"] for each in (plain, module, doctor)] == ["zeros"] * 3
    if fix.startswith("input"):
        getattr(torch.nn, name)(*arguments)(eval(fix, {"input": torch.zeros(shape)}))


@pytest.mark.parametrize(("library", "explain"), [(stridewise, ours), (torch, doctors)])
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda nn: [nn.Conv2d(3, 1, 1), nn.Conv2d(3, 4, 1)], (2, 3, 8, 8)),
        (lambda nn: [nn.Conv2d(3, 16, 1), nn.Conv2d(8, 4, 1)], (2, 3, 8, 8)),
        (lambda nn: [nn.ReLU(), nn.Linear(8, 4)], (8, 4)),
    ],
    ids=["one channel from a layer", "a height by chance", "a batch by chance"],
)
def test_a_layer_built_for_another_size_is_blamed_and_gets_no_fix(library, explain, make, shape):
    finding = explain(lambda: library.nn.Sequential(*make(library.nn))(library.zeros(shape)))
    assert finding["cause"]["op"] in ("Conv2d", "Linear") and finding["fixes"] == []
    assert finding["site"]["module"] == "Sequential.1"


def test_a_state_with_its_batch_first_gets_the_same_fix():
    def run(library):
        library.nn.GRU(4, 6, 2, batch_first=True)(library.zeros(3, 5, 4), library.zeros(3, 2, 6))

    module, doctor = ours(lambda: run(stridewise)), doctors(lambda: run(torch))
    assert module["message"] == doctor["message"] and codes(module) == codes(doctor) != []


def test_a_mismatch_under_autocast_is_still_about_sizes():
    def run():
        with torch.autocast("cpu"):
            torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Linear(5, 2))(torch.zeros(2, 4))

    assert doctors(run)["message"].startswith("Sequential.1 expects 5 features and gets 3")


@pytest.mark.parametrize(
    ("name", "arguments", "shape", "message", "cause"),
    [
        ("Conv3d", (3, 4, 1), (2, 5, 6, 6, 6), "expects 3 channels and gets 5", "Conv3d"),
        (
            "Conv3d",
            (4, 4, 1, 1, 0, 1, 2),
            (2, 6, 7, 7, 4),
            "expects 4 channels and gets 6",
            "zeros",
        ),
        ("PReLU", (3,), (2, 5, 6), "expects 3 channels and gets 5", "PReLU"),
        ("RMSNorm", (3,), (2, 5), "expects 3 features and gets 5", "RMSNorm"),
        ("RNN", (3, 4), (6, 2, 5), "expects 3 features and gets 5", "RNN"),
        ("GRUCell", (3, 4), (2, 5), "expects 3 features and gets 5", "GRUCell"),
    ],
)
def test_layers_that_the_engine_lacks_follow_its_policy(name, arguments, shape, message, cause):
    finding = doctors(lambda: getattr(torch.nn, name)(*arguments)(torch.zeros(shape)))
    assert finding["message"].startswith(f"{name} {message}") and finding["cause"]["op"] == cause
