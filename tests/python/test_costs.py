"""The causes and fixes of copies, and the lines at the peak, for Stridewise's own tensors."""

import json

import pytest
import stridewise as torch
from stridewise import nn
from stridewise._diagnosis.rendering import render


def ledger_of(code):
    scope = {"torch": torch, "x": torch.rand(6, 8), "cube": torch.rand(2, 6, 8)}
    scope["borrowed"] = torch.frombuffer(bytearray(192), dtype=torch.float32).view(6, 8)
    with torch.watch() as report:
        exec(code, scope)
    return [line for line in report.copies if line["hidden"]]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("x.t()[1:].reshape(-1)", "t()"),
        ("x[:, ::3].unsqueeze(0).contiguous()", "[:, ::3]"),
        ("cube[:, :5].narrow(2, 0, 4).flatten(1)", "narrow(2, 0, 4)"),
        ("cube[:, :5].narrow(2, 0, 4).flatten(0, 1)", "[:, :5]"),
        ("x.t().double()", None),
    ],
)
def test_a_copy_names_the_step_that_caused_its_layout(code, cause):
    (line,) = ledger_of(code)
    assert line.get("cause", {}).get("code") == cause


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        ("for _ in range(4): x.t().reshape(-1)", "t().contiguous()"),
        ("for _ in range(4): x.detach().t().reshape(-1)", "t().contiguous()"),
        ("for _ in range(4): x.double()", "input.to(torch.float64)"),
        ("for _ in range(4): x.t().reshape(-1); x.add_(1)", None),
        ("for _ in range(4): x.double().add_(1).sum()", None),
        ("for _ in range(4): (x + 1).t().reshape(-1)", None),
        ("for i in range(2): cube[i].t().reshape(-1)", None),
        ("for _ in range(4): borrowed.t().reshape(-1)", None),
        ("x @ x.t().contiguous()", "t()"),
        ("kept = x.t().contiguous(); x @ kept", "t()"),
        ("cube @ cube.mT.contiguous()", "mT"),
        ("x.t().contiguous().sum(0)", "t()"),
        ("x.t().reshape(-1).sum()", "t()"),
        ("x.t().reshape(4, 12).sum(0)", None),
        ("x.t().reshape(-1).argmax()", None),
        ("x.t().contiguous().view(-1)", None),
        ("y = x.t().contiguous(); x @ y; y.view(-1)", None),
        ("y = x.t().contiguous(); y.add_(1); x @ y", None),
        ("cube.transpose(0, 1).contiguous() @ torch.rand(8, 3)", None),
        ("x.t().reshape(-1).max()", "t()"),
        ("x.t().reshape(-1).max(0)", None),
        ("y = x.t().reshape(-1); y.sum(); y.tolist()", None),
        ("y = x.t().reshape(-1); y.sum(); torch.zeros(48).add_(y)", None),
        ("y = x.t().reshape(-1); y.sum(); torch.equal(y, torch.zeros(48))", None),
        ("y = x.t().contiguous(); x.zero_(); y.sum()", None),
        ("x = x + 1; y = x.t().contiguous(); x.zero_(); del x; y.sum()", None),
        ("x = x + 1; y = x.t().contiguous(); cube.zero_(); y.sum(); del y; x.zero_()", "t()"),
    ],
)
def test_a_fix_is_offered_only_if_it_saves_the_copy(code, fix):
    (line,) = ledger_of(code)
    assert [each["code"] for each in line.get("fixes", ())] == [fix] * (fix is not None)


@pytest.mark.parametrize(("between", "has_fix"), [("a.sum()", True), ("a.add_(1)", False)])
def test_another_lines_copy_may_serve_unless_it_was_edited(between, has_fix):
    _, second = ledger_of(f"a = x.double()\n{between}\nb = x.double()")
    assert ("fixes" in second) == has_fix


def test_copies_are_timed_unless_they_lie_inside_a_loop_or_have_no_data():
    x = torch.rand(6, 8).t()
    with torch.watch() as report:
        x.contiguous(), torch.empty(8, 6).copy_(x), x.softmax(0, dtype=torch.float64)
    timed = {line["site"]["op"]: line.get("timed_calls") for line in report.copies}
    assert timed == {"contiguous": 1, "copy_": 1, "softmax": None}
    assert sum(line.get("share", 0) for line in report.copies) <= 1.001
    assert "contiguous" not in repr(report)


def test_the_peak_is_split_by_kind_line_and_module():
    with torch.watch() as report:
        model = nn.Sequential(nn.Linear(100, 50), nn.BatchNorm1d(50)).double().eval()
        data = torch.zeros(1000, 100, dtype=torch.float64)
        model(data)
    held = {kind: nbytes for kind, nbytes in report.memory_by_kind.items() if nbytes}
    assert held == {
        "parameters": sum(each.nbytes for each in model.parameters()),
        "buffers": sum(each.nbytes for each in model.buffers()),
        "activations": 2 * 1000 * 50 * 8,
        "other": data.nbytes,
    }
    assert sum(line["bytes"] for line in report.memory_by_line) == report.peak_bytes
    first, *layers = (line["site"] for line in report.memory_by_line[:3])
    assert first["source"].startswith("data =")
    assert {site["module"] for site in layers} == {"Sequential.0", "Sequential.1"}


def test_a_storage_that_grows_after_the_peak_counts_at_its_old_size():
    with torch.watch() as report:
        x = torch.empty(10)
        torch.empty(1000)
        x.resize_(500)
    assert [line["bytes"] for line in report.memory_by_line] == [4000, 40]


def test_merged_processes_share_their_time_and_keep_their_peaks():
    place = {"op": "clone", "code": "clone", "file": "a.py", "line": 1}

    def process(name, seconds, peak, **more):
        line = {"site": place, "kind": "gradients", "device": "cpu", "bytes": peak, "tensors": 1}
        use = {"process": name, "seconds_per_sample": 1, "samples": [peak], "by_line": [line]}
        copy = {"site": place, "calls": 1, "bytes": 2**20, "reason": "", "timed_calls": 1}
        return {"copies": [copy | {"seconds": seconds}], "memory": [use | more]}

    first = process("rank 0", 1, 2**27, operation_seconds=2)
    second = process("rank 1", 2, 2**28, operation_seconds=10)
    merged = json.loads(render([first, second], "json"))
    assert merged["copies"][0]["share"] == 0.25
    assert json.loads(render([merged], "json")) == merged
    assert "at the peak of rank 1: gradients 256.0 MiB" in render([first, second], "text")
    on_device = process("rank 2", 1, 1, asynchronous=True)
    assert "share" not in json.loads(render([first, on_device], "json"))["copies"][0]
