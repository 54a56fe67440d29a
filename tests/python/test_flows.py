"""The flows of findings about Stridewise's own tensors, and their way through JSON."""

import json
from pathlib import Path

import pytest
import stridewise as torch
from stridewise import nn
from stridewise._diagnosis.rendering import render, render_finding

RELEASED = Path(__file__).parents[1] / "data" / "released" / "0.1.0"


def finding_of(fails):
    with torch.watch(), pytest.raises(RuntimeError) as caught:
        fails()
    return caught.value.finding


def marked_sizes(flow):
    return [[step["shape"][dim] for dim in step["marked"]] for step in flow["steps"]]


def wrong_flatten():
    return nn.Linear(99, 2)(torch.rand(2, 5, 7, 3).permute(0, 3, 1, 2)[:, :, :4].flatten(1))


def test_the_input_leads_and_the_weight_follows():
    given, weight = finding_of(wrong_flatten)["flows"]
    assert marked_sizes(given) == [[5, 7, 3], [3, 5, 7], [3, 4, 7], [84]]
    assert [step["sources"] for step in given["steps"][1::2]] == [
        [[0], [3], [1], [2]],
        [[0], [1, 2, 3]],
    ]
    assert (weight["name"], marked_sizes(weight)[-1]) == ("its weight", [99])


def test_the_operands_of_a_product_or_a_join_are_named_as_in_the_reason():
    a, b = torch.rand(2, 3), torch.rand(4, 5)
    for fails, names in [
        (lambda: a @ b, {"the left": [2, 3], "the right": [4, 5]}),
        (lambda: torch.cat([a, a, b]), {"entry 0": [2, 3], "entry 2": [4, 5]}),
    ]:
        finding = finding_of(fails)
        assert {flow["name"]: flow["steps"][-1]["shape"] for flow in finding["flows"]} == names
        assert all(name in finding["because"] for name in names)


def test_an_axis_is_followed_through_a_merge_without_its_neighbour():
    def fails():
        merged = torch.rand(2, 3, 5).view(6, 5)
        return merged.view(2, 3, 5).transpose(1, 2) + torch.rand(4)

    flows = {len(flow["steps"]): flow for flow in finding_of(fails)["flows"]}
    assert marked_sizes(flows[4]) == [[3], [6], [3], [3]]


def test_a_size_is_followed_into_the_operand_that_lent_it():
    def fails():
        return (torch.rand(2, 3) @ torch.rand(7, 3).T) @ torch.rand(5, 4)

    flows = {len(flow["steps"]): flow for flow in finding_of(fails)["flows"]}
    assert [step["shape"] for step in flows[3]["steps"]] == [[7, 3], [3, 7], [2, 7]]
    assert marked_sizes(flows[3]) == [[7], [7], [7]]


def test_a_dtype_is_followed_into_the_operand_that_lent_it():
    def fails():
        return nn.Linear(3, 2)(torch.rand(4, 3) * torch.ones(3, dtype=torch.float64))

    steps = finding_of(fails)["flows"][0]["steps"]
    assert [(step["shape"], step["dtype"]) for step in steps] == [
        ([3], "float64"),
        ([4, 3], "float64"),
    ]


def test_a_view_marks_what_is_left_over_on_each_side():
    (flow,) = finding_of(lambda: torch.rand(8, 4, 5, 5).view(-1, 99))["flows"]
    assert marked_sizes(flow) == [[4, 5, 5]]
    assert (flow["wanted"], flow["wanted_marked"]) == ([-1, 99], [1])


def test_only_a_fault_in_the_strides_shows_them_and_the_storage():
    strided = finding_of(lambda: torch.rand(2, 3, 4).transpose(1, 2).view(2, 12))
    assert strided["flows"][0]["steps"][-1]["strides"] == [12, 1, 4]
    assert "over its storage" in render_finding(strided, "html")
    sized = finding_of(lambda: torch.rand(2, 3).T @ torch.rand(5, 4))
    assert not any("strides" in step for flow in sized["flows"] for step in flow["steps"])
    assert "over its storage" not in render_finding(sized, "html")


def test_an_error_outside_a_watch_pays_for_no_flow():
    with pytest.raises(RuntimeError) as caught:
        wrong_flatten()
    assert "flows" not in caught.value.finding


def test_flows_survive_any_number_of_merges():
    finding = finding_of(wrong_flatten)
    once = render_finding(finding, "json")
    assert render([json.loads(once)], "json") == once
    merged = json.loads(once)["findings"][0]
    for before, after in zip(finding["flows"], merged["flows"], strict=True):
        assert all("nn.Linear(99, 2)" in step["place"].pop("source") for step in after["steps"])
        assert before == after


def test_a_long_history_is_folded_around_what_matters():
    def fails():
        x = torch.rand(2, 9, 5)[:, :7]
        for _ in range(100):
            x = x.transpose(0, 2).relu()
        return x.transpose(1, 2) @ torch.rand(9, 4)

    page = render_finding(finding_of(fails), "html")
    assert page.count('class="boxes"') <= 16 and "cut dim 1 from 9 to 7" in page


def test_code_scanning_gets_the_path_of_each_side():
    log = json.loads(render_finding(finding_of(wrong_flatten), "sarif"))
    given, _ = log["runs"][0]["results"][0]["codeFlows"]
    texts = [each["location"]["message"]["text"] for each in given["threadFlows"][0]["locations"]]
    assert texts[1] == "permute(0, 3, 1, 2) gives shape (2, 3, 5, 7)" and "linear" in texts[-1]


@pytest.mark.parametrize(
    "damage",
    [
        {"shape": []},
        {"shape": [1] * 65},
        {"shape": [-5, 2**63 - 1, 0, 1], "strides": [-(2**63)] * 4},
        {"sources": [[63, 64, -1]] * 4, "marked": [63, 99]},
        {"sources": []},
        {"omitted": 2**63 - 1},
    ],
)
def test_a_damaged_step_leaves_the_rest_of_the_finding(damage):
    finding = finding_of(wrong_flatten)
    finding["flows"][0]["steps"][1] |= damage
    for form in "html", "json", "sarif":
        assert finding["message"] in render_finding(finding, form)


@pytest.mark.parametrize("flows", [3, [3], [{"steps": [3], "name": "", "property": "size"}]])
def test_flows_of_another_form_are_refused(flows):
    with pytest.raises((KeyError, TypeError)):
        render_finding(finding_of(wrong_flatten) | {"flows": flows}, "html")


def test_a_report_from_before_flows_shows_its_table_and_its_lines():
    report = json.loads((RELEASED / "doctor.json").read_text())
    page = render([report], "html")
    assert "<details open><summary>The whole history" in page
    assert report["findings"][0]["since"] in page


def test_the_inner_steps_of_a_long_call_are_folded_under_its_line():
    def fails():
        x = torch.rand(2, 6, 8)
        y = x.view(12, 8).relu().view(2, 6, 2, 4).permute(0, 2, 1, 3).mT.mT.transpose(1, 2).relu()
        return y.flatten(2).sum(-1) @ torch.rand(8, 3)

    page = render_finding(finding_of(fails), "html")
    assert "8 steps: view, relu, permute, mT, &hellip;" in page and ">y = x.view(12, 8)" in page
    assert 'aria-label="shape (12, 8)' not in page


def test_an_accidental_broadcast_shows_both_sides():
    with torch.watch() as report:
        (nn.Linear(3, 1)(torch.rand(8, 3)) - torch.rand(8)).mean()
    column, row = report.findings[0]["flows"]
    assert (marked_sizes(column)[-1], row["steps"][-1]["shape"]) == ([1], [8])


def test_a_reduction_that_dropped_its_dims_marks_the_size_that_is_out_of_line():
    x = torch.rand(4, 3, 6, 8)
    flows = finding_of(lambda: x - x.mean(dim=(0, 2, 3)))["flows"]
    assert [marked_sizes(flow)[-1] for flow in flows] == [[3], [8]]
