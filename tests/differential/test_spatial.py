"""Spatial layers beside PyTorch, on seeded random arguments and layouts."""

import math
import random

import pytest
import stridewise
import stridewise.nn.functional as ours
import torch
import torch.nn.functional as theirs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
DTYPES = [*TOLERANCES, torch.float32, torch.float32]
CASES = 250


class Maker(random.Random):
    """Makes the arguments of one call. One call in eight is large enough for blocks and threads."""

    def __init__(self, seed):
        super().__init__(seed)
        self.dtype, self.is_large = self.choice(DTYPES), self.random() < 0.125
        self.generator = torch.Generator().manual_seed(self.getrandbits(32))

    def tensor(self, *shape, scale=1.0):
        """Row-major, channels last, or in any order with gaps."""
        rank, luck = len(shape), self.random()
        order = list(range(rank))
        if luck < 0.2:
            self.shuffle(order)
        elif luck < 0.55 and rank > 2:
            order.append(order.pop(1))
        steps = [self.choice([1, 2]) if luck < 0.2 else 1 for _ in shape]
        stored = torch.randn([shape[d] * steps[d] for d in order], generator=self.generator)
        whole = (stored * scale).to(self.dtype).permute([order.index(d) for d in range(rank)])
        return whole[tuple(slice(None, None, step) for step in steps)]

    def images(self, dims, channels=None, batched=False):
        channels = channels or self.choice([1, 2, 3, 5, 17, 40])
        longest = (90 if dims == 2 else 9000) if self.is_large else 14
        sizes = [self.randint(1, longest) for _ in range(dims)]
        batch = [self.randint(1, 3)] * (batched or self.random() < 0.85)
        return self.tensor(*batch, channels, *sizes)

    def each(self, dims, low, high):
        return self.choice(
            [self.randint(low, high), [self.randint(low, high) for _ in range(dims)]]
        )

    def slip(self):
        return self.random() < 0.03


def convolution(m, dims, transposed):
    groups, inner, outer = m.choice([1, 1, 2, 5]), m.choice([1, 2, 3, 19]), m.choice([1, 2, 7, 53])
    if m.random() < 0.2:
        groups, inner, outer = m.choice([3, 16, 37]), 1, m.choice([1, 1, 2])
    kernel = [m.choice([1, 2, 3, 3, 5]) for _ in range(dims)]
    first, second = (inner, outer) if transposed else (outer, inner)
    weight = m.tensor(first * groups, second, *kernel, scale=0.3 / inner**0.5)
    bias = m.choice([None, m.tensor(outer * groups + m.slip())])
    options = {"stride": m.each(dims, 1, 3), "padding": m.each(dims, 0, 3), "groups": groups}
    options["dilation"] = m.choice([1, m.each(dims, 1, 4)])
    if transposed:
        options["output_padding"] = m.choice([0, m.each(dims, 0, 1)])
    elif m.random() < 0.3:
        options |= {"stride": 1 + m.slip(), "padding": m.choice(["same", "same", "valid"])}
    return (m.images(dims, inner * groups + m.slip()), weight, bias), options


def pooling(m, dims, **options):
    options |= {"stride": m.choice([None, m.each(dims, 1, 4)]), "padding": m.each(dims, 0, 1)}
    options["ceil_mode"] = m.random() < 0.5
    given = {name: value for name, value in options.items() if value is not None}
    return (m.images(dims), m.each(dims, 1, 5)), given


def max_pool(m, dims):
    (x, kernel), options = pooling(m, dims, dilation=m.each(dims, 1, 2))
    if dims == 2 and m.random() < 0.3:
        x.masked_fill_(x > 2, torch.nan).masked_fill_(x < -1, -torch.inf)
    return (x, kernel), options


def avg_pool(m, dims):
    divisor = m.choice([None, None, 3]) if dims == 2 else None
    return pooling(m, dims, count_include_pad=m.random() < 0.5, divisor_override=divisor)


def adaptive_avg_pool(m, dims):
    size = m.choice([1, m.each(dims, 1, 20), (None, 3) if dims == 2 else 3])
    return (m.images(dims), size), {}


def batch_norm(m):
    x = m.images(m.randint(0, 3) if not m.is_large else 2, batched=True)
    if m.random() < 0.3:
        m.dtype = torch.float32
    mean, variance, weight, bias = (m.tensor(x.shape[1] + m.slip()) for _ in range(4))
    optional = m.choice([None, weight]), m.choice([None, bias])
    return (x, mean, variance.abs() + 0.5, *optional), {"eps": m.choice([1e-5, 0.1])}


def pad(m):
    dims = m.randint(1, 2 if m.is_large else 3)
    mode = m.choice(["constant", "reflect", "replicate", "circular"])
    x = m.images(dims + m.slip() * (not m.is_large))
    # PyTorch's circular padding reads unset memory when it wraps round more than it has kept.
    least = 0 if mode == "circular" and min(x.shape[-dims:]) < 7 else -2
    amounts = [m.randint(least, 4) for _ in range(2 * dims)]
    return (x, amounts, mode), {"value": 1.5} if mode == "constant" else {}


def interpolate(m):
    mode = m.choice(
        ["nearest", "nearest-exact", "linear", "bilinear", "bilinear", "bicubic", "area"]
    )
    dims = {"linear": 1, "bilinear": 2, "bicubic": 2}.get(mode, m.randint(1, 2))
    options = {"mode": mode, "size": m.each(dims, 1, 150 if m.is_large else 30)}
    if m.random() < 0.4:
        factors = [m.choice([0.5, 0.7, 1, 1.5, 2, 2.3, 3]) for _ in range(dims)]
        options = {"mode": mode, "scale_factor": m.choice([factors, factors[0]])}
        options["recompute_scale_factor"] = m.choice([None, None, True])
    if "linear" in mode or mode == "bicubic":
        options["align_corners"] = m.choice([None, False, True])
        options["antialias"] = dims == 2 and m.random() < 0.3
    return (m.images(dims, batched=True),), options


def shuffle(m, widens):
    factor = m.randint(1, 3)
    channels, side = (factor**2, 1) if widens else (1, factor)
    sizes = [m.randint(1, 4) * size + m.slip() for size in (channels, side, side)]
    return (m.tensor(*[2] * m.choice([0, 1, 1, 3]), *sizes), factor), {}


LAYERS = {
    "conv1d": lambda m: convolution(m, 1, False),
    "conv2d": lambda m: convolution(m, 2, False),
    "conv_transpose1d": lambda m: convolution(m, 1, True),
    "conv_transpose2d": lambda m: convolution(m, 2, True),
    "max_pool1d": lambda m: max_pool(m, 1),
    "max_pool2d": lambda m: max_pool(m, 2),
    "avg_pool1d": lambda m: avg_pool(m, 1),
    "avg_pool2d": lambda m: avg_pool(m, 2),
    "adaptive_avg_pool1d": lambda m: adaptive_avg_pool(m, 1),
    "adaptive_avg_pool2d": lambda m: adaptive_avg_pool(m, 2),
    "batch_norm": batch_norm,
    "pad": pad,
    "interpolate": interpolate,
    "pixel_shuffle": lambda m: shuffle(m, True),
    "pixel_unshuffle": lambda m: shuffle(m, False),
}


def outcome(function, arguments, options, convert):
    converted = [convert(x) if isinstance(x, torch.Tensor) else x for x in arguments]
    try:
        return function(*converted, **options)
    except (RuntimeError, ValueError) as error:
        return ValueError if isinstance(error, ValueError) else RuntimeError


def on_meta(x):
    return stridewise.empty_strided(
        x.shape, x.stride(), dtype=stridewise.from_dlpack(x).dtype, device="meta"
    )


def widened(x):
    """PyTorch rounds 16-bit floats midway in some layers, and lacks others for them."""
    wide = torch.empty_strided(
        x.shape, x.stride(), dtype=torch.promote_types(x.dtype, torch.float32)
    )
    return wide.copy_(x)


def long_strides(x):
    return [stride for stride, size in zip(x.stride(), x.shape, strict=True) if size > 1]


def check(name, seed):
    arguments, options = LAYERS[name](Maker(f"{name} {seed}"))
    expected = outcome(getattr(theirs, name), arguments, options, widened)
    actual = outcome(getattr(ours, name), arguments, options, stridewise.from_dlpack)
    dry = outcome(getattr(ours, name), arguments, options, on_meta)
    described = [(x.shape, x.stride(), x.dtype) if torch.is_tensor(x) else x for x in arguments]
    call = f"seed {seed}: {name}{described} {options}"
    if isinstance(expected, type) or isinstance(actual, type):
        is_empty = any(not isinstance(x, type) and x.numel() == 0 for x in (expected, actual))
        assert is_empty or actual is dry is expected, call
        return False
    assert (dry.shape, dry.stride(), dry.dtype) == (actual.shape, actual.stride(), actual.dtype)
    actual, slack = torch.from_dlpack(actual), TOLERANCES[arguments[0].dtype]
    assert (actual.shape, actual.dtype) == (expected.shape, arguments[0].dtype), call
    assert not actual.numel() or long_strides(actual) == long_strides(expected), call
    if options.get("antialias") and actual.shape[-1] == 1:
        return False  # PyTorch then gives every row the first one's value
    assert actual.to(expected.dtype).allclose(expected, slack, slack, equal_nan=True), call
    return True


@pytest.mark.parametrize(
    "call",
    [
        "F.interpolate(x[0], (3, 3))",
        "F.interpolate(x[0], 3, mode='bilinear')",
        "F.interpolate(x)",
        "F.interpolate(x, 3, 2)",
        "F.interpolate(x, 3, mode='cubic')",
        "F.interpolate(x, 3, align_corners=False)",
        "F.interpolate(x, 3, antialias=True)",
        "F.interpolate(x, 3, recompute_scale_factor=True)",
        "F.interpolate(x, scale_factor=0.1)",
        "F.conv2d(x, x.double())",
        "F.conv2d(x, x, padding='full')",
        "F.conv2d(x, x, stride=(1, 1, 1))",
        "F.adaptive_avg_pool2d(x, (2,))",
        "F.batch_norm(x, None, None)",
        "F.batch_norm(x[:1, :, 0, 0], None, None, training=True)",
        "F.batch_norm(x, x[0, :, 0, 0], x[0, :, 0, 0], eps=-1)",
        "F.batch_norm(x.double(), x[0, :, 0, 0], x[0, :, 0, 0])",
        "F.pad(x, (1,))",
        "F.pad(x, (1, 1, 1, 1), 'reflect', 1)",
        "F.pad(x.byte(), (1, 1), value=300)",
    ],
)
def test_misuse(call):
    def attempt(functional, library):
        return outcome(eval, [call, {"F": functional, "x": library.zeros(2, 4, 6, 6)}], {}, None)

    assert attempt(ours, stridewise) is attempt(theirs, torch)


def test_batch_norm_trains_only_without_data():
    x = stridewise.zeros(2, 4, 6, 6).contiguous(memory_format=stridewise.channels_last)
    assert ours.batch_norm(x.to("meta"), None, None, training=True).stride() == x.stride()
    with pytest.raises(RuntimeError, match="not supported on real data"):
        ours.batch_norm(x, None, None, training=True)


def test_bytes_are_pooled_and_enlarged_exactly():
    x = torch.randint(256, (2, 3, 9, 8), generator=torch.Generator().manual_seed(0)).byte()
    for name, size in ("max_pool2d", 2), ("interpolate", 13):
        actual = getattr(ours, name)(stridewise.from_dlpack(x), size)
        assert torch.from_dlpack(actual).equal(getattr(theirs, name)(x, size))


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    assert sum(check(name, seed) for seed in range(CASES)) > CASES / 2


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("factor", [1.1, 2.1])
def test_a_factor_that_rounds_to_a_whole_one(mode, factor):
    for shape in [(3, 9), (3, 9, 9), (5, 9, 9), (3, 200, 9), (5, 200, 9), (5, 9, 200)]:
        for channels_are_last in False, True:
            x = torch.arange(math.prod(shape), dtype=torch.float32).view(1, *shape)
            x = x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_are_last else x
            wanted = theirs.interpolate(x, scale_factor=factor, mode=mode)
            got = ours.interpolate(stridewise.from_dlpack(x), scale_factor=factor, mode=mode)
            assert torch.equal(torch.from_dlpack(got), wanted), (shape, channels_are_last)
