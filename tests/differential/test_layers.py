"""The dense layers against PyTorch's, on seeded random shapes, layouts, dtypes and mistakes."""

import random
import warnings

import pytest
import stridewise
import torch

FLOATS = [torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16]
TOLERANCE = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
SIZES = [1, 1, 2, 3, 4, 5, 8, 17, 33]


class Draw(random.Random):
    """The source of one case's operands."""

    def __init__(self, seed):
        super().__init__(seed)
        torch.manual_seed(self.getrandbits(32))
        self.dtype = self.choice(FLOATS)

    def chance(self, probability):
        return self.random() < probability

    def size(self):
        return 0 if self.chance(0.02) else self.choice(SIZES)

    def shape(self, least, most):
        return [self.size() for _ in range(self.randint(least, most))]

    def slip(self, size):
        return size + 2 * self.chance(0.03)

    def scatter(self, values):
        """The same values in a random memory order, perhaps with gaps."""
        if self.chance(0.4):
            return values
        order = self.sample(range(values.dim()), values.dim())
        room = values.new_zeros([values.shape[d] for d in order] + [self.choice([1, 1, 2])])
        return room[..., -1].permute([order.index(d) for d in range(values.dim())]).copy_(values)

    def floats(self, *shape, scale=1.0):
        return self.scatter((torch.randn(shape, dtype=torch.float64) * scale).to(self.dtype))

    def maybe(self, *shape):
        return self.floats(*shape) if self.chance(0.6) else None

    def integers(self, high, *shape):
        return self.scatter(torch.randint(max(high, 1), shape))


def linear(d):
    shape, out = d.choice([d.shape(1, 4), [d.randint(1, 20), d.randint(60, 130)]]), d.size()
    weight = d.floats(out, d.slip(shape[-1]), scale=0.2)
    return "F.linear", [d.floats(*shape), weight, d.maybe(d.slip(out))], {}


def embedding(d):
    rows = d.choice(SIZES)
    indices = d.integers(d.slip(rows), *d.shape(0, 3)).to(d.choice([torch.int64, torch.int32]))
    return "F.embedding", [indices, d.floats(rows, d.choice(SIZES))], {}


def layer_norm(d):
    shape = d.shape(1, 3) + d.choice([[], [], [2500]])
    shape = shape[-2:] if 2500 in shape else shape
    tail = [d.slip(size) for size in shape[-d.randint(1, len(shape)) :]]
    arguments = [d.floats(*shape, scale=3), tail, d.maybe(*map(d.slip, tail)), d.maybe(*tail)]
    return d.choice(["F.layer_norm", "m.layer_norm"]), arguments, {"eps": d.choice([1e-2, 0.1])}


def group_norm(d):
    groups = d.choice([1, 2, 3])
    channels = d.slip(groups * d.choice([2, 3, 16]))
    x = d.floats(d.choice([0, 1, 2, 5]), channels, *d.shape(0, 2), scale=3)
    if x.dim() == 4 and d.chance(0.3):
        x = x.contiguous(memory_format=torch.channels_last)
    arguments = [x, groups, d.maybe(d.slip(channels)), d.maybe(d.slip(channels))]
    return d.choice(["F.group_norm", "m.group_norm"]), arguments, {"eps": d.choice([1e-2, 0.1])}


def softmax(d):
    shape = d.choice([d.shape(0, 4)] * 4 + [[3, 2500], [1100, 70], [2, 5, 300]])
    x = d.floats(*shape, scale=d.choice([1, 40]))
    if d.chance(0.3):
        x.masked_fill_(torch.rand(shape) < 0.2, d.choice([-torch.inf] * 3 + [torch.inf, torch.nan]))
    dim = d.slip(d.randrange(-max(len(shape), 1), max(len(shape), 1)))
    name = d.choice(["F.", "m.", "m.Tensor."]) + d.choice(["softmax", "log_softmax"])
    return name, [x, dim], {"dtype": torch.float64} if d.chance(0.1) else {}


def activation(d):
    x, inplace = d.floats(*d.shape(0, 4), scale=d.choice([1, 5, 50])), {"inplace": d.chance(0.5)}
    return d.choice(
        [
            ("F.gelu", [x], {"approximate": d.choice(["none", "tanh"])}),
            ("F.gelu", [x], {}),
            ("F.silu", [x], inplace),
            ("F.relu", [x], inplace),
            ("F.leaky_relu", [x, d.choice([0.01, 0.25, -2])], inplace),
            ("F.dropout", [x, d.choice([0, 1, 1.5])], inplace),
            ("F.dropout", [x, 0.5, False], inplace),
        ]
    )


def attention(d):
    batch = [d.choice([1, 2, 3, 4]) for _ in range(d.choice([0, 1, 2, 2, 2, 3]))]
    queries, keys = d.choice([d.shape(2, 2)] * 6 + [[150, 600], [1, 1100], [530, 140]])
    features = d.choice(SIZES)
    shared = [d.choice([size] * 8 + [1]) for size in batch[d.chance(0.1) :]]
    options = {"is_causal": d.chance(0.3), "scale": d.choice([None, 0.3])}
    if batch and batch[-1] == 4 and d.chance(0.5):
        shared, options["enable_gqa"] = [*batch[:-1], 2], True
    operands = [
        d.floats(*batch, queries, features),
        d.floats(*shared, keys, d.slip(features)),
        d.floats(*shared, keys, d.choice([features, features, 6])),
    ]
    if not options["is_causal"] and d.chance(0.5):
        scores = [d.choice([size] * 3 + [1]) for size in (*batch, queries, keys)]
        mask = d.floats(*scores[d.randint(0, len(batch)) :])
        options["attn_mask"] = d.choice([mask, mask > 0, mask > 2.5])
    return "F.scaled_dot_product_attention", operands, options


def recurrent(d):
    name, layers, directions = d.choice(["lstm", "gru"]), d.randint(1, 3), d.randint(1, 2)
    steps, batch = d.choice([[d.choice(SIZES[:7]), d.choice(SIZES)]] * 6 + [[40, 30]])
    features, units, biases, batch_first = *d.choices(SIZES, k=2), d.chance(0.8), d.chance(0.5)
    features, units = d.choice([(features, units)] * 4 + [(70, 66)])
    outputs = units - 1 if name == "lstm" and units > 1 and d.chance(0.2) else units
    gates, parameters = units * (4 if name == "lstm" else 3), []
    for cell in range(layers * directions):
        shapes = [
            (gates, features if cell < directions else directions * outputs),
            (gates, outputs),
        ]
        shapes += [(gates,)] * (2 * biases) + [(outputs, units)] * (outputs != units)
        parameters += [d.floats(*shape, scale=0.1) for shape in shapes]
    x = d.floats(*((batch, steps) if batch_first else (steps, batch)), features)
    states = [d.floats(layers * directions, batch, size) for size in (outputs, units)]
    options = [biases, layers, 0.5, False, directions == 2, batch_first]
    return f"m.{name}", [x, states if name == "lstm" else states[0], parameters, *options], {}


def reduction(d):
    return {"reduction": d.choice(["mean", "sum", "none"] * 10 + ["total"])}


def mse_loss(d):
    shape = d.shape(0, 3)
    other = [d.choice([d.slip(size)] * 9 + [1]) for size in shape[d.chance(0.1) :]]
    return "F.mse_loss", [d.floats(*shape, scale=0.3), d.floats(*other, scale=0.3)], reduction(d)


def class_loss(d):
    shape = [d.choice(SIZES[:8]) for _ in range(d.randint(1, 4))]
    shape = d.choice([shape] * 8 + [[40, 700], [0, 3]])
    classes, positions = shape[len(shape) > 1], shape[:1] + shape[2:] if len(shape) > 1 else []
    name, options = d.choice(["F.cross_entropy"] * 3 + ["F.nll_loss"]), reduction(d)
    if d.chance(0.5):
        options["weight"] = d.floats(d.slip(classes)).abs() + 0.5
    if name == "F.cross_entropy" and d.chance(0.5):
        options["label_smoothing"] = 0.1
    if name == "F.cross_entropy" and d.chance(0.3):
        target = d.scatter(d.floats(*shape).softmax(int(len(shape) > 1)))
    else:
        target = d.integers(d.slip(classes), *map(d.slip, positions))
        options["ignore_index"] = d.choice([-100, 0, 1])
    return name, [d.floats(*shape, scale=3), target], options


def convert(value, tensor, dtype=lambda own: own):
    if isinstance(value, list):
        return [convert(item, tensor, dtype) for item in value]
    if isinstance(value, dict):
        return {key: convert(item, tensor, dtype) for key, item in value.items()}
    if isinstance(value, torch.dtype):
        return dtype(value)
    return tensor(value) if isinstance(value, torch.Tensor) else value


def our_dtype(dtype):
    return getattr(stridewise, str(dtype)[6:])


def duplicate(x):
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype).copy_(x)


def on_cpu(x):
    return stridewise.from_dlpack(duplicate(x))


def on_meta(x):
    return stridewise.empty_strided(x.shape, x.stride(), dtype=our_dtype(x.dtype), device="meta")


def widened(x):
    return x.to(torch.float64 if x.is_floating_point() else x.dtype, copy=True)


def outcome(library, case, tensor):
    """The results, or the class of the exception."""
    name, arguments, options = case
    function = eval(name, {"m": library, "F": library.nn.functional})
    arguments, options = convert(
        [arguments, options], tensor, our_dtype if library is stridewise else lambda own: own
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*arguments, **options)
    except (IndexError, ValueError, RuntimeError) as error:
        return next(
            kind for kind in (IndexError, ValueError, RuntimeError) if isinstance(error, kind)
        )
    return result if isinstance(result, tuple) else (result,)


def layouts(results):
    if isinstance(results, type):
        return results
    return [
        (
            str(x.dtype),
            tuple(x.shape),
            [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1 and x.numel()],
        )
        for x in results
    ]


@pytest.mark.parametrize(
    "family",
    [
        linear,
        embedding,
        layer_norm,
        group_norm,
        softmax,
        activation,
        attention,
        recurrent,
        mse_loss,
        class_loss,
    ],
)
def test_results_layouts_and_refusals_are_pytorchs(family):
    for number in range(150):
        draw = Draw(f"{family.__name__}/{number}")
        case = family(draw)
        label = f"case {number}: {convert(list(case), lambda x: (x.dtype, x.shape, x.stride()))}"
        ours, theirs = outcome(stridewise, case, on_cpu), outcome(torch, case, duplicate)
        assert layouts(ours) == layouts(theirs), label
        if theirs is not IndexError:  # which may depend on the values
            assert layouts(outcome(stridewise, case, on_meta)) == layouts(ours), label
        if isinstance(theirs, type):
            continue
        for got, exact in zip(ours, outcome(torch, case, widened), strict=True):
            got = torch.from_dlpack(got)
            slack = TOLERANCE[draw.dtype] * (1 + 3 * (family is linear))
            torch.testing.assert_close(
                got, exact.to(got.dtype), rtol=slack, atol=slack, equal_nan=True, msg=label
            )


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_keeps_its_digits_in_the_tail(approximate):
    x = torch.linspace(-9, 9, 20001)
    ours = stridewise.nn.functional.gelu(stridewise.from_dlpack(x), approximate=approximate)
    wide = x.double()
    inner = (8 / torch.pi) ** 0.5 * (wide + 0.044715 * wide**3)
    exact = wide * (torch.erfc(-wide / 2**0.5) / 2 if approximate == "none" else inner.sigmoid())
    torch.testing.assert_close(torch.from_dlpack(ours).double(), exact, rtol=2e-5, atol=1e-30)


def test_every_function_is_where_pytorch_has_it():
    names = {name for name in dir(stridewise.nn.functional) if name[0].isalpha()}
    assert {"linear", "softmax"} <= names <= set(dir(torch.nn.functional))


@pytest.mark.parametrize("count", [1, 1025, 100_003, 8_400_001])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_long_squared_error_counts_each_element_once(count, dtype):
    x, y = torch.rand(2, count, dtype=dtype, generator=torch.Generator().manual_seed(count))
    ours = [stridewise.from_numpy(operand.numpy()) for operand in (x, y)]
    actual = stridewise.nn.functional.mse_loss(*ours, reduction="sum").item()
    expected = torch.nn.functional.mse_loss(x.double(), y.double(), reduction="sum").item()
    assert actual == pytest.approx(expected, rel=1e-6 if dtype == torch.float32 else 1e-12)
