"""stridewise.nn against torch.nn: signatures, reprs, state, initialisation, outputs and hooks."""

import inspect
import math
from collections import OrderedDict

import pytest
import stridewise
import torch
from stridewise import nn

SEQUENCE, IMAGE, STEPS = (2, 4, 9), (2, 4, 7, 9), (3, 5, 4)
LAYERS = {
    "Linear(9, 5)": SEQUENCE,
    "Linear(9, 5, bias=False)": (9,),
    "Conv1d(4, 6, 3, stride=2, padding=1, groups=2)": SEQUENCE,
    "Conv1d(4, 6, 4, padding='same', padding_mode='replicate')": SEQUENCE,
    "Conv2d(4, 6, (3, 2), dilation=2, bias=False)": IMAGE,
    "Conv2d(4, 6, 3, padding='same')": IMAGE[1:],
    "Conv2d(4, 6, 3, padding=(1, 2), padding_mode='reflect')": IMAGE,
    "Conv2d(4, 6, 3, padding=1, padding_mode='circular')": IMAGE,
    "ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2)": IMAGE,
    "ConvTranspose1d(4, 6, 3, 2, dilation=2)": SEQUENCE,
    "PixelUnshuffle(2)": (2, 4, 6),
    "MaxPool1d(2)": SEQUENCE,
    "MaxPool2d(3, 2, 1, ceil_mode=True)": IMAGE,
    "AvgPool1d(3, padding=1, count_include_pad=False)": SEQUENCE,
    "AvgPool2d((2, 3), divisor_override=2)": IMAGE,
    "AdaptiveAvgPool1d(4)": SEQUENCE,
    "AdaptiveAvgPool2d((None, 2))": IMAGE,
    "AdaptiveAvgPool2d(1)": IMAGE,
    "BatchNorm1d(4, momentum=None)": SEQUENCE,
    "BatchNorm1d(4, affine=False)": (6, 4),
    "BatchNorm2d(4)": IMAGE,
    "GroupNorm(2, 4)": IMAGE,
    "GroupNorm(1, 4, bias=False)": IMAGE,
    "GroupNorm(4, 4, affine=False)": IMAGE,
    "LayerNorm(9)": SEQUENCE,
    "LayerNorm((7, 9), bias=False)": IMAGE,
    "LayerNorm([9], elementwise_affine=False)": IMAGE,
    "Embedding(50, 8, padding_idx=-1)": SEQUENCE,
    "LSTM(4, 6)": STEPS,
    "LSTM(4, 6, 2, batch_first=True, bidirectional=True)": STEPS,
    "LSTM(4, 6, 2, bias=False, proj_size=3)": STEPS[1:],
    "GRU(4, 6, 2, bidirectional=True)": STEPS,
    "GRU(4, 6, batch_first=True)": STEPS[1:],
    "LeakyReLU()": IMAGE,
    "LeakyReLU(0.2, True)": IMAGE,
    "NLLLoss(ignore_index=2, reduction='sum')": SEQUENCE,
    "MSELoss(reduction='sum')": SEQUENCE,
    "CrossEntropyLoss(label_smoothing=0.1, ignore_index=2)": SEQUENCE,
    **dict.fromkeys(["ReLU()", "ReLU(True)", "SiLU()", "SiLU(True)", "Sigmoid()", "Tanh()"], IMAGE),
    **dict.fromkeys(["GELU()", "GELU('tanh')", "Softmax(1)", "Softmax()", "LogSoftmax(-1)"], IMAGE),
    **dict.fromkeys(["Dropout(0.0)", "Identity(3)", "Flatten()", "Unflatten(1, (2, 2))"], IMAGE),
    **dict.fromkeys(["PixelShuffle(2)", "Upsample(scale_factor=2)"], IMAGE),
    "Upsample((5, 12), mode='bilinear', align_corners=True)": IMAGE,
    **dict.fromkeys(["ZeroPad2d(1)", "ConstantPad2d((1, 2, 0, 1), 3.5)"], IMAGE),
    **dict.fromkeys(["ReflectionPad2d(2)", "ReplicationPad2d((1, 0, 2, 1))"], IMAGE),
    **dict.fromkeys(["ZeroPad1d(1)", "ConstantPad1d((1, 2), 3)"], SEQUENCE),
    **dict.fromkeys(["ReflectionPad1d(2)", "ReplicationPad1d((1, 0))"], SEQUENCE),
}
pytestmark = pytest.mark.filterwarnings("ignore")


def both(expression):
    return [eval(expression, vars(each) | {"OrderedDict": OrderedDict}) for each in (nn, torch.nn)]


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = tuple(ours.values()), tuple(theirs.values())
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        torch.testing.assert_close(torch.from_dlpack(ours), theirs.detach(), rtol=1e-4, atol=1e-5)


def inputs_for(expression):
    x = torch.randn(LAYERS[expression])
    if expression.startswith("Embedding"):
        return [torch.randint(50, x.shape)]
    if expression.startswith(("CrossEntropy", "NLL")):
        return [x, torch.randint(4, (2, 9))]
    return [x, torch.randn_like(x)] if "Loss" in expression else [x]


CLASSES = {name for name in vars(nn) if name[0].isupper()}


def test_every_layer_is_compared():
    containers = {"Module", "Sequential", "ModuleList", "ModuleDict", "Parameter", "ParameterList"}
    compared = {expression.partition("(")[0] for expression in LAYERS}
    assert compared == CLASSES - containers


def parameters_of(function):
    listed = inspect.signature(function).parameters.values()
    return [(each.name, each.default, each.kind) for each in listed]


def test_the_signatures_are_pytorchs():
    for name in CLASSES - {"LSTM", "GRU", "Parameter"}:
        theirs = parameters_of(getattr(torch.nn, name).__init__)
        if theirs[1][0] != "args" or name in ("Identity", "Sequential"):
            assert parameters_of(getattr(nn, name).__init__) == theirs, name
    for name, function in vars(nn.init).items():
        if inspect.isfunction(function):
            assert hasattr(torch.nn.init, name) != (name in ("_xavier_std", "_kaiming_std"))
            assert name[0] == "_" or parameters_of(function) == parameters_of(
                vars(torch.nn.init)[name]
            )
    assert [
        name for name in dir(nn.Module) if name[0] != "_" and not hasattr(torch.nn.Module, name)
    ] == []


@pytest.mark.parametrize("expression", LAYERS)
def test_a_layer_prints_loads_and_computes_alike(expression):
    torch.manual_seed(0)
    ours, theirs = both(expression)
    assert repr(ours) == repr(theirs)
    for name, tensor in theirs.state_dict().items():
        tensor.copy_(torch.rand(tensor.shape) - 0.5 * ("var" not in name))
    assert repr(ours.load_state_dict(theirs.state_dict())) == "<All keys matched successfully>"
    for training in "BatchNorm" not in expression, False:
        inputs = inputs_for(expression)
        got = ours.train(training)(*(stridewise.from_dlpack(x.clone()) for x in inputs))
        assert_same(got, theirs.train(training)(*inputs))
        assert_same(ours.state_dict(), theirs.state_dict())


def assert_alike_in_distribution(ours, theirs):
    ours, theirs = torch.from_dlpack(ours).double(), theirs.detach().double()
    levels = torch.tensor([0.05, 0.25, 0.5, 0.75, 0.95], dtype=torch.double)
    gap = (ours.quantile(levels) - theirs.quantile(levels)).abs().max()
    assert ours.shape == theirs.shape and gap <= 12 * theirs.std(correction=0) / math.sqrt(
        ours.numel()
    )


@pytest.mark.parametrize(
    "expression",
    [
        *["Linear(50, 800)", "Conv1d(8, 800, 5)", "Conv2d(8, 800, 3, groups=2)", "LayerNorm(8)"],
        *["ConvTranspose2d(4, 800, 2)", "Embedding(100, 80)", "BatchNorm2d(8)", "GRU(9, 200)"],
        "LSTM(20, 200, proj_size=30)",
    ],
)
def test_layers_start_from_the_same_distributions(expression):
    torch.manual_seed(0), stridewise.manual_seed(0)
    for pair in zip(*(each.state_dict().values() for each in both(expression)), strict=True):
        assert_alike_in_distribution(*pair)


@pytest.mark.parametrize(
    "call",
    [
        *["uniform_(x, -3, 2)", "normal_(x, 1, 2)", "trunc_normal_(x, 0.5, 2, -1, 3)", "ones_(x)"],
        *["trunc_normal_(x, std=0.02)", "trunc_normal_(x, a=1, b=1.5)", "constant_(x, 3)"],
        *["xavier_uniform_(x, calculate_gain('tanh'))", "xavier_normal_(x)", "eye_(x[0])"],
        *["kaiming_uniform_(x, a=2)", "kaiming_normal_(x, mode='fan_out', nonlinearity='relu')"],
    ],
)
def test_init_draws_from_the_same_distributions(call):
    torch.manual_seed(0), stridewise.manual_seed(0)
    libraries = stridewise, torch
    assert_alike_in_distribution(
        *(eval(call, vars(each.nn.init) | {"x": each.empty(200, 20, 5)}) for each in libraries)
    )


def build_tree(library):
    nn = library.nn

    class Tree(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(OrderedDict(conv=nn.Conv2d(2, 2, 1), norm=nn.BatchNorm2d(2)))
            self.scale = nn.Parameter(library.ones(2), requires_grad=False)
            self.blocks = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2), nn.ReLU()])
            self.heads = nn.ModuleDict({"a": nn.Linear(2, 2), "again": self.blocks[0]})
            self.extras = nn.ParameterList([library.ones(2, 3)])
            self.blocks[1].weight = self.blocks[0].weight
            self.register_buffer("steps", library.arange(2))
            self.register_buffer("cache", library.ones(2), persistent=False)
            self.register_parameter("absent", None)
            self.add_module("nothing", None)

        def extra_repr(self):
            return "two\nlines"

    return Tree()


def describe(model):
    tensors = *model.named_parameters(), *model.named_buffers()
    return [
        repr(model),
        list(model.state_dict(prefix="p.")),
        [(k, str(v.dtype), v.stride(), v.is_meta, v.requires_grad) for k, v in tensors],
        [(k, v.training) for k, v in model.named_modules(remove_duplicate=False)],
        [k for k, _ in model.named_parameters("p", remove_duplicate=False)],
        [k for k, _ in (*model.named_children(), *model.named_buffers(recurse=False))],
    ]


@pytest.mark.parametrize(
    "statement",
    [
        *["m.eval(); m.stem.train()", "m.half()", "m.to(lib.float64)", "m.to(lib.ones(1).half())"],
        *["m.to(memory_format=lib.channels_last)", "m.stem.to('meta')", "m.to(lib.int32)"],
        *["m.requires_grad_(False)", "m.train('no')", "del m.scale, m.steps, m.stem", "m.missing"],
        *["m.scale = None", "m.scale = lib.ones(2)", "m.scale = nn.ReLU()", "m.stem = 3"],
        *["m.steps = lib.ones(3)", "m.steps = 3", "m.steps = nn.Parameter(lib.ones(1))"],
        *["m.x = 1; m.x = nn.ReLU()", "m.stem = nn.Parameter(lib.ones(1))", "m.stem = None"],
        *["m.register_buffer('a.b', None)", "m.register_buffer('scale', None)"],
        *["m.add_module('train', nn.ReLU())", "m.register_buffer('cache', lib.ones(1))"],
        *["m.blocks.insert(1, nn.Tanh())", "del m.blocks[0]", "m.blocks = m.blocks[1:]"],
        *["m.blocks += [nn.Tanh()]", "m.blocks[-1] = nn.Tanh()", "m.blocks[3]", "m.blocks.pop(1)"],
        *["m.stem = m.stem[1:]", "m.stem.append(nn.ReLU())", "m.stem = m.stem + m.stem"],
        *["m.stem = m.stem * 2", "del m.stem[0]", "m.blocks.append(3)", "m.heads.pop('a')"],
        *["m.heads.update([('b', nn.Tanh())])", "m.set_submodule('stem.norm', nn.ReLU())"],
        *["out = m.get_submodule('heads.a')", "out = m.get_parameter('stem.conv.bias').shape"],
        *["m.get_parameter('steps')", "out = m.get_buffer('steps')", "m.get_submodule('scale')"],
        *["out = m.scale", "out = nn.Parameter(lib.ones(2))", "m.load_state_dict({})"],
        "out = m.load_state_dict({'scale': lib.ones(2), 'z': 1}, strict=False)",
        "m.load_state_dict({k: v.double() for k, v in m.state_dict().items()}, assign=True)",
        "out = []; m.apply(lambda each: out.append(type(each).__name__))",
    ],
)
def test_modules_change_alike(statement):
    def outcome(library):
        scope = {"m": build_tree(library), "lib": library, "nn": library.nn}
        try:
            exec(statement, scope)
        except Exception as error:
            return next(k.__name__ for k in type(error).__mro__ if k.__module__ == "builtins")
        return repr(scope.get("out")), describe(scope["m"])

    assert outcome(stridewise) == outcome(torch)


def test_hooks_run_alike():
    def story(library):
        layer, log = library.nn.Identity(), []
        layer.register_forward_pre_hook(lambda m, args: args[0] + 1)
        layer.register_forward_pre_hook(
            lambda m, args, kwargs: ((args[0] * 2,), kwargs), prepend=True, with_kwargs=True
        )
        layer.register_forward_hook(lambda m, args, out: log.append((args, out)), always_call=True)
        with layer.register_forward_hook(lambda m, a, k, out: -out, prepend=True, with_kwargs=True):
            log.append(layer(3))
        log.append(layer(3))
        with pytest.raises(TypeError):
            layer(3, unknown=1)
        return log

    assert story(stridewise) == story(torch)


def test_a_transposed_convolution_takes_an_output_size():
    ours, theirs = both("ConvTranspose2d(2, 2, 3, 2, 1)")
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(1, 2, 4, 4)
    assert_same(ours(stridewise.from_dlpack(x), (8, 7)), theirs(x, (8, 7)))
    with pytest.raises(ValueError, match="7 to 8, not 9"):
        ours(stridewise.from_dlpack(x), (9, 7))
