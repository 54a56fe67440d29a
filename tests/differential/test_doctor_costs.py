"""The peak and the ledger of a watch over PyTorch, against its allocator and its profiler."""

import contextlib
import copy
import itertools

import pytest
import stridewise
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


@pytest.fixture(autouse=True)
def no_faults_of_its_own(capsys):
    yield
    assert "fault of its own" not in capsys.readouterr().err


def nbytes(tensors):
    return sum(tensor.nbytes for tensor in tensors)


def state_of(optimizer):
    return [x for state in optimizer.state.values() for x in state.values() if x is not None]


def language_model():
    layer = nn.TransformerEncoderLayer(64, 2, 256, batch_first=True)
    blocks = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return nn.Sequential(nn.Embedding(512, 64), blocks, nn.Linear(64, 512), nn.Flatten(0, 1))


def step(model, optimizer, rows):
    ids = torch.randint(512, (rows, 64))
    F.cross_entropy(model(ids), ids.flatten()).backward()
    optimizer.step()
    optimizer.zero_grad()


def train(rows):
    model = language_model()
    optimizer = torch.optim.AdamW(model.parameters())
    step(model, optimizer, rows)
    step(model, optimizer, rows)
    return model, optimizer


def allocators_peak(run):
    with torch.profiler.profile(profile_memory=True) as profile:
        run()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


def test_the_peak_of_training_is_the_allocators():
    with stridewise.watch() as report:
        model, optimizer = train(8)
    assert report.peak_bytes == pytest.approx(allocators_peak(lambda: train(8)), rel=0.03)
    held = report.memory_by_kind
    assert sum(held.values()) == report.peak_bytes
    assert held["parameters"] == nbytes(model.parameters())
    assert held["optimizer_state"] == nbytes(state_of(optimizer))
    assert held["other"] < 0.01 * report.peak_bytes
    saved = [x for x in report.memory_by_line if x["site"]["op"] == "cross_entropy"]
    assert [(x["kind"], x["bytes"] // 512 // 512) for x in saved] == [("activations", 4)]


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}])
def test_weights_keep_their_kinds_when_converted_copied_and_loaded(options):
    with stridewise.watch() as report:
        model = nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64)).double()
        twin = copy.deepcopy(model[0])
        model.load_state_dict({k: v + 1 for k, v in model.state_dict().items()}, assign=True)
        optimizer = torch.optim.AdamW(model.parameters(), **options)
        model(torch.rand(2, 64, dtype=torch.float64)).sum().backward()
        optimizer.step()
        torch.empty(2**20)
    assert report.memory_by_kind == {
        "parameters": nbytes(model.parameters()) + nbytes(twin.parameters()),
        "gradients": nbytes(model.parameters()),
        "optimizer_state": nbytes(state_of(optimizer)),
        "buffers": nbytes(model.buffers()),
        "activations": 0,
        "other": 2**22,
    }


def test_a_model_and_an_optimiser_from_before_the_watch_count_from_its_start():
    model, optimizer = train(1)
    with stridewise.watch() as report:
        step(model, optimizer, 16)
    held = report.memory_by_kind
    assert held["activations"] > report.peak_bytes / 2
    assert held["parameters"] == nbytes(model.parameters())
    assert held["optimizer_state"] == nbytes(state_of(optimizer))
    assert sum(held.values()) == report.peak_bytes


@pytest.mark.parametrize("reentrant", [False, True])
def test_plain_leaves_are_parameters_and_checkpoints_are_not_run_again(reentrant):
    runs = []

    def block(x):
        runs.append(None)
        return (x @ weight).tanh()

    with stridewise.watch() as report:
        weight = torch.rand(64, 64, requires_grad=True)
        hidden = nn.Linear(64, 64, bias=False)(torch.rand(2**14, 64))
        checkpoint(block, hidden, use_reentrant=reentrant).sum().backward()
    assert len(runs) == 2
    assert report.memory_by_kind["parameters"] == 2 * weight.nbytes


def test_the_gradients_of_a_loss_outside_any_layer_are_activations():
    with stridewise.watch() as report:
        data = torch.rand(1024, 8)
        nn.Linear(8, 64)(data).square().mean().backward()
    assert any(line["site"]["op"].endswith(".backward") for line in report.memory_by_line)
    assert report.memory_by_kind["other"] == pytest.approx(data.nbytes, abs=16)


@pytest.mark.parametrize(("device", "remark"), [("cpu", ""), ("meta", " (meta)")])
def test_a_watched_storage_is_shown_on_its_own_device(device, remark):
    with stridewise.watch():
        text = str(stridewise.explain(torch.zeros(2, 3, device=device)))
    assert f"in a storage of 24 bytes{remark}\n" in text


def test_the_hooks_go_with_the_watch():
    from torch.optim.optimizer import _global_optimizer_post_hooks as hooks

    before = dict(hooks)
    with stridewise.watch():
        assert hooks != before
    assert hooks == before


def copies_made(run):
    with torch.profiler.profile() as profile:
        run()
    return sum(event.name == "aten::clone" for event in profile.events())


def hidden_lines(run):
    with stridewise.watch() as report:
        run()
    return [line for line in report.copies if line["hidden"]]


def test_leaving_out_contiguous_before_a_product_saves_the_copy():
    x, weight = torch.rand(4, 32), torch.rand(16, 32, requires_grad=True)
    (line,) = hidden_lines(lambda: (x @ weight.t().contiguous()).square().sum().backward())
    assert (line["cause"]["op"], line["fixes"][0]["code"]) == ("t", "t()")
    assert copies_made(lambda: x @ weight.t().contiguous()) == 1
    assert copies_made(lambda: x @ weight.t()) == 0


@pytest.mark.parametrize(
    "use",
    [
        lambda x, flat: flat.max(0).indices.item(),
        lambda x, flat: flat.tolist(),
        lambda x, flat: torch.equal(flat, torch.arange(48.0)),
        lambda x, flat: torch.zeros(48).add_(flat).tolist(),
        lambda x, flat: torch.zeros(48).__setitem__(slice(None), flat),
        lambda x, flat: (x.zero_(), flat.sum().item())[1],
    ],
)
def test_a_reshape_is_left_out_only_if_the_program_would_not_notice(use):
    def run(flatten, use):
        x = torch.arange(48.0).view(8, 6).t().clone(memory_format=torch.contiguous_format)
        flat = flatten(x.t())
        return flat.sum().item(), use(x, flat)

    with contextlib.suppress(RuntimeError):
        assert run(lambda x: x, use) != run(torch.flatten, use)
    (summed,) = hidden_lines(lambda: run(torch.flatten, lambda x, flat: None))
    (used,) = hidden_lines(lambda: run(torch.flatten, use))
    assert "fixes" in summed and "fixes" not in used


def test_a_copy_is_kept_only_while_its_source_stays_the_same():
    def accumulate(read):
        weight = torch.rand(6, 8, requires_grad=True)
        optimizer = torch.optim.SGD([weight], 0.1)
        for _ in range(2):
            for _ in range(4):
                weight.square().sum().backward()
                read(weight).t().reshape(-1)
            optimizer.step()

    (of_weight,) = hidden_lines(lambda: accumulate(torch.detach))
    assert of_weight["avoidable_bytes"] == of_weight["bytes"] * 6 // 8
    assert "until its source changes" in of_weight["fixes"][0]["effect"]
    (of_gradient,) = hidden_lines(lambda: accumulate(lambda weight: weight.grad))
    assert "fixes" not in of_gradient


def test_one_contiguous_serves_layers_that_each_copy_their_input():
    layers = [nn.Linear(8, 8) for _ in range(3)]

    def project(prepare):
        x = prepare(torch.rand(2, 8, 6).transpose(1, 2))
        return [layer(x) for layer in layers]

    (line,) = hidden_lines(lambda: project(lambda x: x))
    assert line["fixes"][0]["code"] == "transpose(1, 2).contiguous()"
    assert (line["calls"], 3 * line["avoidable_bytes"]) == (3, 2 * line["bytes"])
    assert copies_made(lambda: project(torch.Tensor.contiguous)) == 1


def test_attention_and_a_changing_tensor_get_no_fix():
    def attend():
        q = torch.rand(2, 6, 4, 8).transpose(1, 2)
        return (q.softmax(-1) * 2).transpose(1, 2).contiguous().view(2, 6, 32)

    def refill():
        exported = torch.zeros(6, 8)
        array = exported.numpy()
        borrowed = torch.from_numpy(array)
        for _ in range(4):
            array += 1
            exported.t().reshape(-1)
            borrowed.t().reshape(-1)

    lines = hidden_lines(attend) + hidden_lines(refill)
    assert len(lines) == 4 and all("cause" in line and "fixes" not in line for line in lines)


def test_a_conversion_may_be_kept_unless_the_program_edits_it():
    x = torch.rand(6, 8)
    (read,) = hidden_lines(lambda: [x.double().sum() for _ in range(4)])
    (edited,) = hidden_lines(lambda: [x.double().add_(1).sum() for _ in range(4)])
    assert read["fixes"][0]["code"] == "input.to(torch.float64)" and "fixes" not in edited


def test_a_weight_that_each_convolution_reorders_may_be_reordered_once():
    layer, images = nn.Conv2d(8, 8, 3), torch.rand(2, 6, 6, 8).permute(0, 3, 1, 2)
    (line,) = hidden_lines(lambda: [layer(images) for _ in range(4)])
    assert line["fixes"][0]["code"] == "weight.contiguous(memory_format=torch.channels_last)"
    layer.to(memory_format=torch.channels_last)
    assert copies_made(lambda: layer(images)) == 0


def test_a_copy_in_a_kernel_is_timed_on_an_equivalent_or_not_at_all():
    small, large = torch.rand(8, 8).t(), torch.rand(256, 256).t()
    lines = hidden_lines(lambda: (large.softmax(1), small.log_softmax(1)))
    assert [line.get("equivalent_calls") for line in lines] == [1, None]
    assert ["seconds" in line for line in lines] == [True, False]
    assert copies_made(lambda: hidden_lines(lambda: large.softmax(1))) == 1
