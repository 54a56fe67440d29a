"""The checker on real PyTorch modules."""

import importlib.util

import pytest
import torch
from stridewise import summary
from torch import nn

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


def test_training_counts_what_autograd_saves_and_the_gradients():
    model = nn.Sequential(*(nn.Linear(100, 100, bias=False) for _ in range(4)))
    weights = 4 * 100 * 100 * 4
    assert summary(model, "1000,100", train=True).peak_bytes == 2 * weights + 5 * 1000 * 400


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
