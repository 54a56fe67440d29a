"""stridewise.watch() around PyTorch code."""

import contextlib
import gc
import math
import pickle
import re
import threading
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest
import stridewise
import torch
import torch.nn.functional as F
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")
ERRORS = RuntimeError, ValueError, IndexError, AssertionError, TypeError, AttributeError
FILES = sorted(Path(__file__).with_name("doctor_cases").glob("*.txt"))
# What stands before the first heading of a file is its description.
TEXT = "".join(file.read_text().partition("\n\n")[2] for file in FILES)
CASES = re.findall(r"^== (\S+): ([^\n]*)\n(.*?)(?=^==|\Z)", TEXT, re.M | re.S)


@pytest.fixture(autouse=True)
def no_faults_of_its_own(capsys):
    yield
    assert "fault of its own" not in capsys.readouterr().err


@pytest.mark.parametrize(("kind", "title", "source"), CASES, ids=[case[1] for case in CASES])
def test_a_program_gets_its_finding(kind, title, source, tmp_path):
    # A name that is not UTF-8 must change no finding. PyTorch's own tracer cannot bear one.
    path = tmp_path / ("program.py" if "jit.trace" in source else "caf\udce9.py")
    path.write_text(source)
    scope = {"torch": torch, "nn": nn, "F": F, "np": np, "__name__": "program"}
    expected_errors = () if kind == "nothing" else ERRORS
    report = stridewise.watch()
    report._session.spans_program = True  # as under python -m stridewise
    with contextlib.suppress(*expected_errors), report:
        exec(compile(source, path, "exec"), scope)
    findings = [finding for finding in report.findings if finding["severity"] != "note"]
    assert [finding["kind"] for finding in findings] == [kind] * (kind != "nothing"), report
    assert all(finding["cause"]["source"].endswith("# cause") for finding in findings), report


def ledger(report):
    return sorted((c["site"]["op"], c["calls"], c["bytes"], c["hidden"]) for c in report.copies)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
def test_the_ledger_counts_copies_by_line(mode):
    x = torch.rand(8, 16, 32)
    with stridewise.watch() as report, mode():
        for _ in range(3):
            x.mT.reshape(8, -1), x.reshape(-1), x.contiguous(), x.float()
        x.clone(), x.half()
        x.transpose(0, 1) @ torch.rand(32, 4, requires_grad=mode is not torch.inference_mode)[
            :, ::2
        ]
    assert {("reshape", 3, 3 * x.nbytes, True), ("clone", 1, x.nbytes, False)} < set(ledger(report))
    assert ("half", 1, x.nbytes // 2, True) in ledger(report)
    assert {line[0] for line in ledger(report)} == {"reshape", "clone", "half", "matmul"}


def attention_step():
    ids = torch.arange(12).expand(4, 12)
    x = nn.Embedding(12, 32)(ids)
    heads = nn.Linear(32, 96, bias=False)(x).view(4, 12, 3, 2, 16).permute(2, 0, 3, 1, 4)
    mixed = (heads[0] @ heads[1].mT).softmax(-1) @ heads[2]
    merged = mixed.transpose(1, 2).reshape(4, 12, 32)
    scores = F.layer_norm(merged.mT, (12,)).flatten(0, 1)[:, ::2] @ torch.rand(6, 3)
    if scores.requires_grad:
        scores.square().sum().backward()


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
def test_the_ledger_has_the_copies_that_the_profiler_sees(mode):
    with torch.profiler.profile(record_shapes=True) as profile, mode():
        attention_step()
    dtypes = {e.correlation_id(): e.dtypes() for e in profile.profiler.kineto_results.events()}
    sizes = [
        math.prod(event.input_shapes[0]) * {"float": 4, "long int": 8}[dtypes[event.id][0]]
        for event in profile.events()
        if event.name == "aten::copy_" and event.input_shapes[0]
        if event.cpu_parent.name == "aten::clone"
    ]
    with stridewise.watch() as report, mode():
        attention_step()
    assert len(sizes) >= 7
    assert sum(line["calls"] for line in report.copies) == len(sizes), report
    assert sum(line["bytes"] for line in report.copies) == sum(sizes), report


def test_a_finding_names_its_module():
    model = nn.ModuleDict({"encoder": nn.Sequential(nn.Linear(4, 3), nn.Linear(5, 2))})
    model.forward = lambda x: model["encoder"](x)
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        model(torch.rand(2, 4))
    assert (
        report.findings[0]["message"] == "encoder.1 expects 5 features and gets 3, from encoder.0"
    )


def test_no_copies_fails_at_a_hidden_copy_only():
    x = torch.rand(4, 3).t()
    with stridewise.no_copies():
        x.clone(), x.t().reshape(-1)
        for hidden in x.contiguous, x.flatten, x.double, lambda: x.softmax(0):
            with pytest.raises(RuntimeError, match="hidden copy of"):
                hidden()


def train():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2), torch.randn(3, 5, 8)
    model(x).square().sum().backward()
    with torch.no_grad():
        fused = model.eval()(x, src_key_padding_mask=torch.arange(5) > torch.arange(3)[:, None])
    return fused, model.layers[0].linear1.weight.grad, torch.rand(3)


def test_values_and_random_numbers_are_those_of_a_plain_run():
    with stridewise.watch():
        watched = train()
    torch.testing.assert_close(watched, train())


def places_of_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", module=__name__)
        F.softmax(torch.ones(2, 2))
        assert (torch.ones(1, requires_grad=True) * 2).grad is None
        torch.add(torch.ones(2), 1, out=torch.ones(3))
    return [(warning.filename, warning.lineno) for warning in caught]


def test_warnings_come_from_the_lines_of_a_plain_run():
    with stridewise.watch():
        watched = places_of_warnings()
    assert len(watched) == 3
    assert watched == places_of_warnings()


def test_what_it_patches_can_be_pickled():
    with stridewise.watch():
        for function in torch.from_numpy, torch.save, torch.compile:
            assert pickle.loads(pickle.dumps(function)) is function
        pickle.dumps(torch.compile(nn.Linear(2, 2), disable=True))


def test_it_keeps_no_tensor_alive_and_leaves_nothing_behind():
    def state():
        stacks = torch._C._len_torch_function_stack(), torch._C._len_torch_dispatch_stack()
        return stacks, torch.from_numpy, torch.save, threading.Thread._bootstrap_inner

    before = state()
    gc.disable()
    try:
        with stridewise.watch() as report:
            x = nn.Linear(1000, 1000)(torch.rand(10, 1000)).t().reshape(-1)
            references = weakref.ref(x), weakref.ref(x.untyped_storage())
            del x
            assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
    assert state() == before
    assert 4_000_000 < report.peak_bytes < 4_200_000


def test_a_fault_of_its_own_is_reported_and_the_program_goes_on(monkeypatch, capsys):
    with stridewise.watch() as report:
        monkeypatch.setattr("stridewise._frameworks.pytorch.shadows.record", lambda *_: 1 / 0)
        assert [torch.ones(2).sum().item() for _ in range(2)] == [2, 2]
    assert capsys.readouterr().err.count("fault of its own") == 1
    assert "nothing wrong" not in repr(report) and "the doctor's own fault" in repr(report)
