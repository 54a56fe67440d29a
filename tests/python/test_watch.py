"""watch() and no_copies() on Stridewise's own tensors."""

import json
import threading

import pytest
import stridewise as torch
from stridewise._diagnosis.rendering import render


def kinds_of(code):
    with torch.watch() as report:
        exec(code, scope := {"torch": torch})
    del scope
    return [finding["kind"] for finding in report.findings]


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("torch.rand(6, 8, 3).view(3, 6, 8)", "scrambled-axes"),
        ("torch.rand(8, 1) - torch.rand(8)", "suspect-broadcast"),
        ("x = torch.rand(4, 4); x / x.sum(1)", "suspect-broadcast"),
        ("x = torch.zeros(3, 4); x.T.reshape(-1)[0] = 1", "lost-write"),
        ("x = torch.zeros(3, 4); flat = x.T.flatten(); flat += 1", "lost-write"),
        ("x = torch.zeros(3); x[x == 0][0] = 1", "lost-write"),
        ("torch.zeros(5).expand(3, 5)[0, 1] = 7", "aliased-write"),
        ("torch.rand(5, 3)[:, :1].resize_(5).tolist()", "resize-reinterprets"),
        ("row = torch.zeros(1024, 512)[0].detach()", "pinned-storage"),
        ("torch.zeros(64, 64).T.contiguous().clone()", "needless-copy"),
        ("torch.zeros(64, 64).T.contiguous().view(8, 8, 64)", "needless-copy"),
        ("torch.zeros(3).resize_(100)", "storage-moved"),
    ],
)
def test_a_fault_gets_its_finding(code, kind):
    assert kinds_of(code) == [kind]


@pytest.mark.parametrize(
    "code",
    [
        "a = torch.rand(8); a[:, None] * a",
        "x = torch.rand(4, 4); x / x.sum(0) / x.sum(1, keepdim=True)",
        "x = torch.zeros(3, 4); flat = x.T.reshape(-1); flat[0] = 1; flat.sum()",
        "torch.zeros(3, 4).T.reshape(-1)[0] = 1",
        "x = torch.rand(4, 4); x[:, 1:] = x[:, :-1]",
        "torch.rand(5, 3)[:, :1].resize_(5).zero_().tolist()",
        "data = torch.zeros(1024, 512); row = data[0].detach()",
        "torch.empty(6, 8, 3, device='meta').view(3, 6, 8)",
    ],
)
def test_sound_code_gets_none(code):
    assert kinds_of(code) == []


def test_the_ledger_and_the_peak():
    x = torch.zeros(100, 100).T
    with torch.watch() as report:
        for _ in range(3):
            x.reshape(-1)
        x[0].clone()
    x.contiguous()
    lines = [(c["site"]["source"], c["calls"], c["bytes"], c["hidden"]) for c in report.copies]
    assert lines == [("x.reshape(-1)", 3, 120_000, True), ("x[0].clone()", 1, 400, False)]
    assert report.peak_bytes == 40_000


def test_findings_are_counted_once_a_line_and_can_be_silenced():
    x = torch.rand(6, 8, 3)
    with torch.watch() as outer, torch.watch(ignore=["scrambled-axes"]) as inner:
        for _ in range(2):
            x.view(3, 6, 8), x.view(3, 8, 6)
        x.view(3, 6, 8)  # stridewise: ignore
        x.view(3, 6, 8)  # stridewise: ignore[lost-write, scrambled-axes]
        x.view(3, 6, 8)  # stridewise: ignore[lost-write]
    assert [finding["count"] for finding in outer.findings] == [4, 1]
    assert inner.findings == []
    with pytest.raises(ValueError, match="not a kind"):
        torch.watch(ignore=["scrambled"])


def test_no_copies_forbids_hidden_copies_on_its_thread():
    x, results = torch.zeros(2, 3).T, []
    with torch.no_copies():
        x.clone()
        thread = threading.Thread(target=lambda: results.append(x.reshape(6)))
        thread.start()
        thread.join()
        with pytest.raises(RuntimeError) as caught:
            x.reshape(6)
    assert (caught.value.finding["kind"], caught.value.finding["cause"]["op"]) == (
        "hidden-copy",
        "T",
    )
    assert len(results) == 1 and x.reshape(6).shape == (6,)


@pytest.mark.parametrize(
    "code",
    [
        "x.tril()",
        "x.T.triu(1)",
        "x.scatter(0, index[None], 1.0)",
        "x.nonzero()",
        "x.repeat_interleave(index, 1)",
    ],
)
def test_making_a_result_is_no_hidden_copy(code):
    scope = {"x": torch.rand(2, 3), "index": torch.tensor([1, 0, 1])}
    expected = eval(code, scope).tolist()
    with torch.no_copies():
        assert eval(code, scope).tolist() == expected


def test_an_event_cannot_view_memory_that_a_real_tensor_lacks():
    view, real = 1, torch.frombuffer(bytearray(8), dtype=torch.float32)
    with pytest.raises(RuntimeError, match="must be a shadow"):
        torch._core._event("view", view, [real], (), (1000,), (1,), 0, torch.float32, 4000)


def test_merged_reports_name_other_modules_once():
    def merged(*lines):
        return json.loads(render([{"findings": [], "copies": lines}], "json"))["copies"]

    site = {"op": "clone", "code": "clone()", "file": "", "line": 0}
    line = {"calls": 1, "bytes": 8, "reason": "a copy was asked for"}
    a, b, c = (line | {"site": site | {"module": name}} for name in "abc")
    (line,) = merged(*merged(a, b), c)
    assert (line["site"]["module"], line["calls"]) == ("a and others", 3)


def test_a_tensor_like_another_is_made_without_a_copy_or_a_write():
    model = torch.zeros(3, 4).T
    with torch.watch() as report:
        made = [torch.zeros_like(model), torch.rand_like(model), torch.randint_like(model, 9)]
    assert report.copies == []
    assert [(x.stride(), x._version) for x in made] == [((1, 4), 0)] * 3


def test_a_softmax_in_another_dtype_enters_its_conversion_in_the_ledger():
    x = torch.zeros(3, 4)
    with torch.watch() as report:
        x.softmax(1, dtype=torch.float32), x.log_softmax(1, dtype=torch.float64)
    assert [(c["bytes"], c["reason"]) for c in report.copies] == [(96, "the dtype changes")]
