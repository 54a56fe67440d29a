"""The checker on real PyTorch modules."""

import copy
import functools
import importlib.util
import itertools
import json
import linecache

import pytest
import torch
from stridewise import summary
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from ..python.checker_cases import SOURCE, Cases, only_error, sizes_that_work


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    path = tmp_path_factory.mktemp("checker") / "torch_models.py"
    text = SOURCE.replace("import stridewise as torch", "import torch")
    path.write_text(text.replace("from stridewise", "from torch"))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class TestPyTorchs(Cases):
    pass


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_the_table_is_what_a_real_run_gives(models, order):
    model, seen = models.UNet(depth=2).to(memory_format=order), []
    rows = summary(model, "2,3,8,12").layers[1:]
    for module in model.modules():
        module.register_forward_hook(lambda _, args, y: seen.append([[*y.shape], [*y.stride()]]))
    model(torch.zeros(2, 3, 8, 12))
    assert [[row["outputs"][0]["shape"], row["outputs"][0]["strides"]] for row in rows] == seen


def test_the_sizes_that_work_are_those_that_really_run(models):
    def runs(size):
        try:
            return model(torch.zeros(1, 1, size, size)) is not None
        except RuntimeError:
            return False

    model = models.wrong_flatten().eval()
    found = summary(model, "1,1,9,9").working_sizes[0]
    assert [*filter(runs, range(1, 40))] == [*range(found["least"], found["most"] + 1)]


def real_peak(model, x, loss, optimizer):
    """What PyTorch's allocator holds at most in two steps, by its profiler."""
    with torch.profiler.profile(profile_memory=True) as profile:
        model, x = copy.deepcopy(model), x.clone()
        optimizer = optimizer(model.parameters())
        for _ in range(2):
            optimizer.zero_grad()
            loss(model(x)).backward()
            optimizer.step()
    events = [
        each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"
    ]
    events.sort(key=lambda each: each.start_ns())
    return max(itertools.accumulate(each.nbytes() for each in events)), optimizer


def cross_entropy(output):
    scores = output.flatten(0, -2)
    return F.cross_entropy(scores, torch.zeros(len(scores), dtype=torch.int64))


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("Classifier()", (32, 1, 28, 28)),
        ("UNet(depth=3)", (2, 3, 48, 48)),
        ("Transformer(128, layers=3)", (4, 50)),
        ("Transformer(128, layers=3)", (1, 4)),
    ],
)
def test_the_peak_in_training_is_that_of_a_real_run(models, expression, shape):
    model = eval(expression, vars(models))
    x = torch.rand(shape) if len(shape) == 4 else torch.randint(500, shape)
    peak, _ = real_peak(model, x, cross_entropy, torch.optim.AdamW)
    result = summary(model, x, train=True)
    assert result and result.peak_bytes == pytest.approx(peak, rel=0.15)
    assert sum(result.peak_parts.values()) == result.peak_bytes
    assert all(parameter.grad is None for parameter in model.parameters())


def test_the_peak_of_a_loop_that_keeps_the_output_and_of_one_that_does_not(tmp_path):
    model = nn.Sequential(nn.Embedding(2000, 4), nn.Linear(4, 2000))
    x, kept = torch.randint(2000, (2, 64)), []

    def keeping(output):
        kept[:] = [output]
        return cross_entropy(output)

    result = summary(model, x, train=True)
    result.save_json(tmp_path / "report.json")
    lean = json.loads((tmp_path / "report.json").read_text())["peak_bytes_without_output"]
    for peak, loss in (lean, cross_entropy), (result.peak_bytes, keeping):
        assert peak == pytest.approx(real_peak(model, x, loss, torch.optim.AdamW)[0], rel=0.05)
    assert "if the loop keeps only the loss" in repr(result)


def test_an_expert_that_gets_no_token_has_optimizer_state(models):
    model = models.Experts()
    result = summary(model, "1,1,8", train=True)
    assert "unused" in repr(result)
    assert result.peak_parts["optimizer_state"] >= 2 * sum(x.nbytes for x in model.parameters())


def test_batch_norm_fails_a_batch_of_one_only_if_that_was_asked_for():
    model = nn.Sequential(nn.Flatten(), nn.Linear(12, 4), nn.BatchNorm1d(4))
    result = summary(model, "B,3,4", train=True)
    assert result and [trial["sizes"]["B"] for trial in result.trials] == [2, 7]
    result = summary(model, "B=2/1,3,4", train=True)
    assert only_error(result)["when"] == "B=1, but not when B=2"


def test_no_sizes_are_sought_for_a_fault_that_none_cures(models):
    def with_one_sample(fc, x):
        assert len(x) > 1
        return fc(x)

    for function in overwriting, with_one_sample, lambda fc, x: fc.misspelt(x):
        model, shapes = models.Running(function), set()
        model.register_forward_pre_hook(lambda _, args, seen=shapes: seen.add(args[0].shape[1:]))
        assert not summary(model, "B=2/1,4", train=True) and shapes == {(4,)}


@pytest.mark.parametrize(
    ("choice", "make"),
    [
        (None, torch.optim.AdamW),
        ("sgd", torch.optim.SGD),
        ("SGD(momentum=0.9)", functools.partial(torch.optim.SGD, momentum=0.9)),
        (torch.optim.RMSprop, torch.optim.RMSprop),
    ],
)
def test_the_parts_of_the_peak(choice, make):
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(4)))
    model[0].requires_grad_(False)
    _, optimizer = real_peak(model, torch.rand(1000, 64), cross_entropy, make)
    state = sum(
        x.nbytes for each in optimizer.state.values() for x in each.values() if x is not None
    )
    parts = summary(model, "1000,64", train=True, optimizer=choice).peak_parts
    assert (parts["parameters"], parts["optimizer_state"]) == (4 * 65 * 64 * 4, state)
    assert summary(model, "1,64", optimizer="none").peak_parts["gradients"] == 3 * 65 * 64 * 4


@pytest.mark.parametrize("choice", ["Adamant", "SGD(", "SGD(speed=1)", "LBFGS", 3])
def test_an_optimizer_that_cannot_be_used_is_refused(choice):
    with pytest.raises(ValueError, match=r"optimizer|cannot make a step"):
        summary(nn.Linear(2, 2), "2,2", optimizer=choice)


def overwriting(fc, x):
    y = fc(x).sigmoid()
    y += 1  # blamed
    return y


def detaching(fc, x):
    y = fc(x).detach()  # blamed
    return y * 2


def choosing(fc, x):
    return fc(x).argmax(1)  # blamed


def with_no_derivative(fc, x):
    y = torch.special.zeta(fc(x), x)  # blamed
    return y * 2


def test_an_output_beside_an_auxiliary_loss_is_trained_too(models):
    class Balanced(models.Running):
        def forward(self, x):
            return overwriting(self.fc, x), self.function(x).mean()

    finding = only_error(summary(Balanced(nn.Linear(4, 2)), "2,4", train=True))
    assert finding["kind"] == "modified-in-place"


@pytest.mark.parametrize("function", [overwriting, detaching, choosing, with_no_derivative])
def test_faults_of_the_backward_pass(models, function):
    model = models.Running(function)
    with pytest.raises(RuntimeError):
        model(torch.rand(2, 4)).sum().backward()
    assert summary(model, "2,4")
    cause = only_error(summary(model, "2,4", train=True))["cause"]
    assert linecache.getline(cause["file"], cause["line"]).endswith("# blamed\n")


def test_layers_that_no_gradient_reaches_are_named(models):
    model = nn.Sequential(models.Running(detaching), nn.Linear(4, 2))
    assert "no grad  Sequential.0.fc:" in repr(summary(model, "2,4", train=True))


def sorted_by_expert(fc, x):
    choices = fc(x).topk(2).indices.flatten()
    counts = choices.bincount(minlength=4).tolist()
    parts = x.repeat_interleave(2, 0)[choices.argsort()].split(counts)
    kinds, repeats = choices.unique(return_counts=True)
    return torch.cat([*map(fc, parts)]) * kinds.repeat_interleave(repeats)[:, None]


def packed(fc, x, lengths):
    rows = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    rows = rows._replace(data=fc(rows.data))
    return x + nn.utils.rnn.pad_packed_sequence(rows, batch_first=True)[0]


def from_sizes(fc, x):
    places = torch.arange(len(x))
    places[0] = 1
    return fc(x[places % 3 == 0])[:, : int(places[:3].sum().numpy()) - 1]


def grouped(fc, x):
    offsets = fc(x).argmax(1).bincount(minlength=4).cumsum(0).int()
    return F.grouped_mm(x, fc.weight.expand(4, 4, 4).contiguous(), offs=offsets)


def sampling(fc, x):
    assert f"{x.mean():.2f}"
    return torch.distributions.Normal(x, fc(x) + 3).rsample() + torch.rand(()).item()


def checkpointed(fc, x):
    def routed(x):
        (rows,) = torch.where(fc(x)[:, 0] + torch.randn(len(x)) > 0)
        return x.index_add(0, rows, fc(x[rows]) * x[rows])

    for _ in range(3):
        x = checkpoint(routed, fc(x), use_reentrant=False)
    return x


@pytest.mark.parametrize(
    "function", [sorted_by_expert, packed, from_sizes, grouped, sampling, checkpointed]
)
def test_models_that_need_values_give_the_real_shape(models, function):
    if function is grouped and not hasattr(F, "grouped_mm"):
        pytest.skip("this PyTorch has no grouped_mm")
    model, inputs, texts = models.Running(function), [torch.rand(10, 4)], ["10,4"]
    if function is packed:
        inputs, texts = [torch.rand(2, 5, 4), torch.tensor([3, 5])], ["2,5,4", "2:int64"]
    shape, state = list(model(*inputs).shape), torch.get_rng_state()
    for train in False, True:
        result = summary(model, *texts, train=train)
        assert result and result.layers[-1]["outputs"][0]["shape"] == shape, result
        assert bool(result.assumptions) == (function is not from_sizes)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "write",
    [
        lambda x, mask, rows, y: x.index_add_(0, rows, y),
        lambda x, mask, rows, y: x.index_copy(0, rows, y),
        lambda x, mask, rows, y: x.__setitem__(rows, y),
        lambda x, mask, rows, y: x.__setitem__(mask, y),
        lambda x, mask, rows, y: x.__setitem__(mask, y[0]),
        lambda x, mask, rows, y: x.__setitem__(mask[1:], 0),
        lambda x, mask, rows, y: x.index_put((rows,), y, accumulate=True),
    ],
)
@pytest.mark.parametrize("change", [torch.clone, torch.Tensor.double, lambda y: y[:, :3]])
def test_an_experts_output_is_written_as_it_really_is(models, monkeypatch, write, change):
    def routed(fc, x):
        mask = fc(x).argmax(1) > 0
        write(x, mask, mask.nonzero()[:, 0], change(fc(x[mask])))
        return x

    monkeypatch.setattr("stridewise.check._search.sizes_that_work", lambda *_: [])
    model = models.Running(routed)
    nn.init.eye_(model.fc.weight)
    result = summary(model, "40,4")
    try:
        model(10 * torch.randn(40, 4))
    except (RuntimeError, IndexError):
        assert only_error(result)
    else:
        assert result, result


@pytest.mark.parametrize(
    "function",
    [
        lambda fc, x: F.cross_entropy(x, x.argmax(1).int()),
        lambda fc, x: F.binary_cross_entropy(x, x.long()),
        lambda fc, x: F.conv1d(x.double(), torch.ones(2, 3, 1)),
    ],
)
def test_dtypes_that_only_the_real_kernels_refuse(models, function):
    with pytest.raises(RuntimeError):
        function(None, torch.rand(3, 4))
    assert only_error(summary(models.Running(function), "3,4"))


def test_the_shift_of_relative_attention_is_no_scramble(models):
    def shifted(fc, queries, keys):
        x = torch.einsum("ibnd,jbnd->bnij", queries, keys)
        batch, heads, rows, columns = x.shape
        x = x.reshape(batch, heads, columns, rows)[:, :, 1:]
        return x.reshape(batch, heads, rows, columns - 1)

    result = summary(models.Running(shifted), "13,B,4,12", "26,B,4,12")
    assert result and not result.findings


def test_a_count_that_made_up_data_never_has_is_no_error(models):
    def with_images(fc, ids):
        return torch.cat([ids[ids == 32000].view(2, 3), ids], 1)

    result = summary(models.Running(with_images), "2,9:int64")
    assert not result and not result.findings
    ids = torch.tensor([[32000] * 3 + [5] * 6] * 2)
    assert summary(models.Running(with_images), ids)


class Pruned(nn.Module):
    def __init__(self, kept):
        super().__init__()
        self.fc = nn.Linear(kept, 2)
        self.register_buffer("keep", torch.arange(9) % 3 == 0)

    def forward(self, x):
        return self.fc(x[:, self.keep])


def test_a_buffer_has_its_real_values():
    for result in summary(Pruned(3), "2,9"), summary(Pruned, "2,9", args=[3]):
        assert result and not result.assumptions
    assert "4 features and gets 3" in only_error(summary(Pruned, "2,9", args=[4]))["message"]


def test_a_guard_on_a_huge_tensor_allocates_nothing(models):
    assert summary(models.Guarded, (2**30, 20, 4))


def test_indices_of_floats_fail_as_they_really_do(models):
    for function in (
        lambda fc, i: F.one_hot(i, 4),
        lambda fc, i: F.embedding(i, fc.weight),
        lambda fc, i: fc.weight.index_select(0, i),
        lambda fc, i: i.bincount(),
    ):
        with pytest.raises((RuntimeError, IndexError)):
            models.Running(function)(torch.zeros(3))
        finding = only_error(summary(models.Running(function), "3"))
        assert finding["fixes"][0]["code"] == '"3:int64"'


class OnGpu(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4).cuda()
        self.table = [torch.ones(4, device="cuda")]

    def forward(self, x):
        return self.fc(x.to("cuda:1")) + torch.zeros(4, device="cuda") + self.table[0]


def test_a_model_for_a_gpu_needs_none():
    assert summary(OnGpu, "B,4")


def test_pytorchs_larger_layers():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 1)
    result = summary(encoder, "B,T=5/9,16", src_key_padding_mask="B,T:bool")
    assert result and not result.findings
    assert sum(row["parameters"] for row in result.layers) == result.parameters
    result = summary(encoder, "2,5,12")
    assert "expects 16 features and gets 12" in only_error(result)["message"]
    assert sizes_that_work(result) == ["dim 2 of the input must be 16"]


def test_each_kind_of_layer_is_caught_and_repaired():
    layers = nn.Conv2d(4, 6, 1), nn.BatchNorm2d(5), nn.GroupNorm(1, 7), nn.PReLU(9), nn.LayerNorm(9)
    layers += nn.ConvTranspose2d(5, 4, 1), nn.Conv2d(8, 8, 1, groups=8), nn.Linear(11, 2)
    result = summary(nn.Sequential(*layers), "2,2,3,3")
    assert [f["site"]["module"] for f in result.findings] == [f"Sequential.{i}" for i in range(8)]


def test_a_product_of_two_dtypes_fails_as_it_really_does():
    assert "float64" in only_error(summary(nn.Linear(3, 4), "2,3:float64"))["message"]


class Crops(torch.utils.data.Dataset):
    def __len__(self):
        return 10

    def __getitem__(self, i):
        image = torch.rand(3, 32, 32)
        return image[:, :16, :16], i % 3


def test_a_dataset_gives_the_inputs_and_their_history():
    loader = torch.utils.data.DataLoader(Crops(), batch_size=4, shuffle=True)
    fitting, wider = (nn.Sequential(nn.Flatten(), nn.Linear(3 * n * n, 3)) for n in (16, 32))
    state = torch.get_rng_state()
    for dataset, batch in (loader, 4), (Crops(), 2):
        result = summary(fitting, dataset=dataset)
        assert result and result.trials[0]["shapes"] == [[batch, 3, 16, 16]]
        assert "return image[:, :16, :16]" in repr(summary(wider, dataset=dataset))
    assert torch.equal(state, torch.get_rng_state())
    assert summary(fitting, dataset=(torch.zeros(50, 3, 16, 16), torch.zeros(50)))
    assert summary(fitting, dataset=[{"input": torch.zeros(5, 768), "label": torch.zeros(5)}])
    with pytest.raises(TypeError, match="not both"):
        summary(fitting, "B,768", dataset=loader)


def test_what_cannot_be_checked_is_refused():
    with pytest.raises(TypeError, match="lazy"):
        summary(nn.LazyLinear(3), "2,3")
    assert type(torch.zeros(1)) is torch.Tensor and not torch._C._len_torch_function_stack()


def test_building_a_model_does_not_overwrite_its_checkpoint(tmp_path):
    def make():
        torch.save((model := nn.Linear(3, 4)).state_dict(), path)
        return model

    (path := tmp_path / "weights.pt").write_text("trained")
    assert summary(make, "2,3") and path.read_text() == "trained"
    assert torch.save is torch.serialization.save
