"""What the doctor says of dtypes, devices, indices and memory."""

import numpy as np
import pytest
import stridewise
import torch
import torch.nn.functional as F
from stridewise._frameworks.pytorch import operands, shadows
from torch import nn
from torch._subclasses import fake_tensor
from torch.overrides import handle_torch_function


@pytest.fixture(autouse=True)
def no_faults_of_its_own(capsys):
    yield
    assert "fault of its own" not in capsys.readouterr().err


def error_of(program, raised=(RuntimeError, IndexError, TypeError), **options):
    with pytest.raises(raised), stridewise.watch(**options) as report:
        program()
    (finding,) = [each for each in report.findings if each["severity"] != "note"]
    return finding


@pytest.mark.parametrize(
    ("program", "fixes"),
    [
        (lambda: nn.Linear(2, 2)(torch.from_numpy(np.ones(2))), ["from_numpy(...).float()"]),
        (lambda: F.nll_loss(torch.rand(2, 2), torch.arange(2).float()), ["long()"]),
        (lambda: torch.rand(2)[torch.ones(2)], ["index.bool()"]),
        (lambda: torch.rand(4)[torch.arange(3.0)], ["index.long()"]),
        (lambda: torch.rand(4)[torch.arange(3) / 2], []),
        (lambda: F.binary_cross_entropy(torch.rand(2, 2).argmax(1), torch.rand(2)), []),
        (lambda: torch.rand(2).bfloat16().numpy(), ["input.float()"]),
        (lambda: torch.from_numpy(np.array([1, 2.5], object)), ['array.astype("float32")']),
        (lambda: torch.from_numpy(np.array([1, "a"], object)), []),
    ],
)
def test_a_conversion_is_offered_only_if_it_keeps_the_meaning(program, fixes):
    finding = error_of(program)
    assert finding["kind"] == "dtype-mismatch"
    assert [fix["code"] for fix in finding["fixes"]] == fixes


def test_trials_change_no_tensor_and_draw_no_random_number():
    def program():
        torch.manual_seed(0)
        counts, norm = torch.arange(4), nn.BatchNorm1d(2)
        for attempt in counts.normal_, lambda: norm(torch.ones(3, 2).double()):
            with pytest.raises(RuntimeError):
                attempt()
        return counts.tolist(), norm.running_mean.tolist(), torch.rand(2).tolist()

    with stridewise.watch():
        watched = program()
    assert watched == program()


def raising(error):
    """A function that the doctor sees as one of PyTorch's, and that raises as a GPU would."""

    def kernel(x):
        if torch.overrides.has_torch_function([x]):
            return handle_torch_function(kernel, [x], x)
        raise error

    return kernel


def test_a_function_that_may_do_more_than_compute_is_not_repeated():
    calls = []

    def send(x):
        if torch.overrides.has_torch_function([x]):
            return handle_torch_function(send, [x], x)
        calls.append(x.dtype)
        raise RuntimeError("unsupported dtype")

    error_of(lambda: send(torch.arange(2)))
    assert calls == [torch.int64]


def test_a_gpu_is_named_and_the_tensor_left_behind_is_blamed():
    def program():
        with fake_tensor.FakeTensorMode(), shadows.including(fake_tensor.FakeTensor):
            torch.zeros(2, device="cuda") + torch.ones(2)

    finding = error_of(program)
    assert finding["message"] == "add gets tensors on two devices, cpu and cuda:0"
    assert finding["cause"]["op"] == "ones"


def test_a_message_that_only_mentions_a_device_is_not_about_it():
    kernel = raising(
        RuntimeError("expand(torch.cuda.FloatTensor{[2, 3]}, size=[2]): too few sizes")
    )
    assert error_of(lambda: kernel(torch.ones(2, 3, device="meta")))["kind"] != "device-mismatch"


def test_an_index_has_its_position_and_both_origins():
    finding = error_of(lambda: nn.Embedding(4, 2)(torch.arange(6).view(2, 3)))
    assert (
        "holds 4 at [1, 1]; its 6 values run from 0 to 5, and 2 of them are" in finding["because"]
    )
    assert finding["cause"]["op"] == "Embedding"


def test_a_wrong_shape_is_not_taken_for_a_wrong_class():
    scores, target = torch.rand(2, 3, 9), torch.full((2, 3), 8)
    assert error_of(lambda: F.cross_entropy(scores, target))["kind"] == "size-mismatch"


@pytest.mark.parametrize("checks", [False, True])
def test_indices_are_checked_before_the_call_only_on_request(checks, monkeypatch):
    monkeypatch.setattr(operands, "_is_checked_at_once", lambda call: False)
    x, index = torch.rand(2, 3), torch.tensor([[0], [3]])
    raised = IndexError if checks else RuntimeError  # The second is PyTorch's own.
    finding = error_of(lambda: x.gather(1, index), raised, check_indices=checks)
    assert finding["kind"] == "index-out-of-range"


def test_the_check_passes_every_index_that_pytorch_takes(monkeypatch):
    monkeypatch.setattr(operands, "_is_checked_at_once", lambda call: False)
    x, last = torch.rand(2, 3, 5), torch.tensor([-1, 4])
    along = last.view(1, 1, 2)
    try:
        x.take_along_dim(along, 2)
    except RuntimeError:  # An older release takes no negative index here.
        along = along.abs()
    with stridewise.watch(check_indices=True) as report:
        x[..., last], x[None, :, :, [4]], x[x[..., 0] > -1, last[:1]], x[True, 1, 2, last], x[[]]
        x.take(last * 7), x.index_fill(2, last, 0), x.index_put((last[:1],), x[0])
        x.take_along_dim(along, 2), x[[[0, 1], [2, 2]][0]]
        F.cross_entropy(x[0], torch.tensor([4, -100, 0])), F.one_hot(last.abs())
        F.nll_loss(x[0], torch.tensor([4, 255, 0]), ignore_index=255)
        torch.embedding(x[0].T, last.abs()), F.embedding(last.abs(), weight=x[0].T)
        F.embedding_bag(last.abs()[None], x[0].T), torch.gather(input=x, dim=0, index=x.long())
    assert not [finding for finding in report.findings if finding["severity"] == "error"]


def test_a_late_assertion_points_to_the_option():
    kernel = raising(RuntimeError("CUDA error: device-side assert triggered"))
    finding = error_of(lambda: kernel(torch.ones(2)))
    assert (finding["since"], finding["fixes"][0]["code"]) == ("", "--check-indices")


def test_an_ordinary_request_blames_the_line_that_holds_the_memory():
    kernel = raising(
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 64 bytes.")
    )

    def program():
        kept = [torch.empty(2**18) for _ in range(5)]
        kernel(kept[0])

    finding = error_of(program)
    assert (finding["kind"], finding["cause"]["op"]) == ("out-of-memory", "empty")
    assert finding["since"] == "holds 5.0 MiB in 5 tensors"
