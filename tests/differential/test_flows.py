"""The flows of findings about PyTorch's tensors. The shapes are those that PyTorch itself gave."""

import pytest
import stridewise
import torch
from torch import nn
from torch.nn import functional as F


def flows_of_error(fails):
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        fails()
    return report.findings[0]["flows"]


def marked_sizes(flow):
    return [[step["shape"][dim] for dim in step["marked"]] for step in flow["steps"]]


def test_a_wrong_flatten_size_is_followed_back_through_the_layers():
    made = []

    def fails():
        layers = nn.Conv2d(3, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 5)
        made.append(torch.rand(2, 3, 12, 16))
        for layer in layers:
            made.append(layer(made[-1]))

    given, weight = flows_of_error(fails)
    assert [step["shape"] for step in given["steps"]] == [list(x.shape) for x in made]
    assert [step["marked"] for step in given["steps"]] == [[2, 3], [1, 2, 3], [1, 2, 3], [1]]
    assert "nn.Conv2d(3, 4, 3)" in given["steps"][1]["layer"]["source"]
    assert marked_sizes(weight) == [[36]]


def test_each_side_of_a_device_mismatch_has_its_device():
    flows = flows_of_error(lambda: torch.rand(4, 3, device="meta") + torch.arange(3).float())
    assert [(flow["property"], flow["steps"][-1]["device"]) for flow in flows] == [
        ("device", "cpu"),
        ("device", "meta"),
    ]


def test_a_scramble_shows_where_the_axis_really_went():
    with stridewise.watch() as report:
        nn.Linear(8, 12)(torch.rand(2, 7, 8)).view(2, 3, 7, 4)
    (flow,) = report.findings[0]["flows"]
    assert marked_sizes(flow)[:-1] == [[7], [7]] and flow["steps"][-1]["marked"] == [1, 2]


def test_a_softmax_that_a_later_call_shows_to_be_wrong_has_its_whole_history():
    with stridewise.watch() as report:
        scores = F.log_softmax(nn.Linear(6, 10)(torch.rand(8, 6)), dim=0)
        F.nll_loss(scores, torch.randint(10, (8,)))
    (flow,) = report.findings[0]["flows"]
    assert [step["place"]["op"] for step in flow["steps"]] == ["rand", "linear", "log_softmax"]
    assert marked_sizes(flow) == [[8], [8], [8]]
