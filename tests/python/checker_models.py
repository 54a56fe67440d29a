"""Models for the checker's tests. With its imports replaced, this file is a PyTorch program too.

A comment marks each line that a finding should name.
"""

import stridewise as torch
from stridewise import nn
from stridewise.nn import functional as F


class Classifier(nn.Module):
    def __init__(self, channels=16, features=32 * 7 * 7, flatten=lambda x: x.flatten(1)):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 16, 3, padding=1)
        self.conv2 = nn.Conv2d(channels, 32, 3, padding=1)  # builds conv2
        self.norm = nn.BatchNorm2d(32)
        self.fc = nn.Linear(features, 10)  # builds fc
        self.flatten = flatten

    def forward(self, x):
        x = F.max_pool2d(self.conv1(x).relu(), 2)
        x = self.conv2(x)  # calls conv2
        x = F.max_pool2d(self.norm(x).relu(), 2)
        return self.fc(self.flatten(x))  # calls fc


def wrong_channels():
    return Classifier(channels=8)


def wrong_flatten():
    return Classifier(features=32 * 5 * 5)


def two_faults():
    return Classifier(channels=8, features=100)


def one_row():
    return Classifier(flatten=lambda x: x.view(1, -1))  # makes one row


def swallowing():
    return Classifier(flatten=lambda x: x.view(-1, 32 * 7 * 7))  # swallows


class UNet(nn.Module):
    def __init__(self, depth=3, pads=False):
        super().__init__()
        widths = [8 * 2**i for i in range(depth + 1)]
        self.stem, self.pads = nn.Conv2d(3, 8, 3, padding=1), pads
        self.down = nn.ModuleList(nn.Conv2d(w, 2 * w, 3, padding=1) for w in widths[:-1])
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.mix = nn.ModuleList(nn.Conv2d(2 * w, w, 3, padding=1) for w in widths[-2::-1])

    def forward(self, x):
        x, skips = self.stem(x), []
        for down in self.down:
            skips.append(x)
            x = down(F.max_pool2d(x, 2))
        for up, mix in zip(self.up, self.mix, strict=True):
            x, skip = up(x), skips.pop()
            if self.pads:
                x = F.pad(x, (0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)))
            x = mix(torch.cat([skip, x], 1))  # joins
        return x


class Tagger(nn.Module):
    def __init__(self, width=32, hidden=128, batch=None):
        super().__init__()
        self.batch = batch
        self.embed = nn.Embedding(1000, 32)
        self.lstm = nn.LSTM(width, 64, batch_first=True, bidirectional=True)  # builds lstm
        self.head = nn.Linear(hidden, 5)  # builds head

    def forward(self, words):
        state = torch.zeros(2, self.batch or words.size(0), 64)
        x, _ = self.lstm(self.embed(words), (state, state))  # calls lstm
        return self.head(x.reshape(-1, x.size(-1)))


class Tokens(nn.Module):
    def __init__(self, falls_back=False):
        super().__init__()
        self.falls_back, self.proj = falls_back, nn.Linear(8, 4)

    def forward(self, x):
        tokens = x.transpose(1, 2)  # transposes
        try:
            rows = tokens.view(-1, 8)  # views
        except RuntimeError:
            if not self.falls_back:
                raise
            rows = tokens.reshape(-1, 8)
        return self.proj(rows).view(x.size(0), -1, 4)


class Block(nn.Module):
    def __init__(self, width, inner):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(inner, width))

    def forward(self, x, mask):
        b, t, c = x.shape
        parts = self.qkv(self.norm(x)).split(c, dim=2)
        q, k, v = (part.view(b, t, 4, c // 4).transpose(1, 2) for part in parts)
        y = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        x = x + y.transpose(1, 2).reshape(b, t, c)
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self, width=32, layers=3, inner=None):
        super().__init__()
        self.embed = nn.Embedding(500, width)
        self.places = nn.Parameter(torch.randn(1, 100, width))
        self.blocks = nn.ModuleList(Block(width, inner or 4 * width) for _ in range(layers))
        self.head = nn.Linear(width, 500, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids, *, mask=None):
        x = self.embed(ids) + self.places[:, : ids.size(1)]  # adds places
        for block in self.blocks:
            x = block(x, None if mask is None else mask[:, None, None])
        return self.head(x)


class Positions(nn.Module):
    def __init__(self, limit=lambda places: places):
        super().__init__()
        self.table, self.limit = nn.Embedding(20, 4), limit

    def forward(self, x):
        places = torch.arange(x.size(1), device=x.device)  # counts
        return x + self.table(self.limit(places)[None])  # looks up


class Patches(nn.Module):
    def __init__(self):
        super().__init__()
        self.places = nn.Parameter(torch.zeros(9, 256))

    def forward(self, x):
        grid = x.unflatten(3, (-1, 16)).unflatten(2, (-1, 16)).transpose(3, 4)
        return grid.reshape(x.size(0), -1, 256) + self.places


class Squeezing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.fc = nn.Conv2d(3, 8, 5), nn.AdaptiveAvgPool2d(1), nn.Linear(8, 3)

    def forward(self, x):
        return self.fc(self.pool(self.conv(x)).squeeze())  # squeezes


OFFSETS = torch.ones(4)


class Stateful(nn.Module):
    """Computes with values as it is built, uses a global tensor, and changes as it runs."""

    def __init__(self):
        super().__init__()
        rates = torch.linspace(0, 0.5, 3).tolist()
        self.layers = nn.Sequential(nn.Linear(4, 4), *(nn.Dropout(rate) for rate in rates))
        self.seen, self.calls = [], 0

    def forward(self, x):
        self.seen.append(x)
        self.calls += 1
        assert x.size(1) <= 20, "at most 20 steps"
        return self.layers(x) + OFFSETS


class Guarded(nn.Module):
    """Made-up data passes its first guard, and fails the next two."""

    def __init__(self, width=4):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(width, 2)

    def forward(self, x):
        x = self.first(x)
        assert not x.isnan().any()  # guards against nan
        assert (x > 100).all(), "too small"  # guards by assert
        is_wild = bool((x.abs() < 100).any())  # guards by a variable
        if is_wild:
            raise ValueError("too wild")
        assert x.size(1) <= 20, "at most 20 steps"
        return self.second(x)


class Running(nn.Module):
    """Its forward is a function of a layer and the inputs."""

    def __init__(self, function):
        super().__init__()
        self.fc, self.function = nn.Linear(4, 4), function

    def forward(self, *args, **kwargs):
        return self.function(self.fc, *args, **kwargs)


def small_only(fc, x):
    largest = fc(x).max().item()
    is_small = abs(largest) < 1e-6
    assert is_small, "too large"  # refuses a number
    return x


def in_range(fc, x):
    least = x.min().item()
    if least < 0:
        raise ValueError("scale the input first")
    assert x.max().item() <= 1
    return fc(x)


def three_a_row(fc, x):
    return x[fc(x)[..., 0] > 0.5].view(x.size(0), 3, 4)  # needs a count


def until_a_test(fc, x):
    while (x.abs() < 1e9).all():
        x = fc(x)
    return x


def until_a_number(fc, x):
    while x.abs().max().item() < 1e9:  # waits for a number
        x = fc(x)
    return x


class Experts(nn.Module):
    def __init__(self, widths=(8,) * 6, outputs=(8,) * 6):
        super().__init__()
        self.router = nn.Linear(8, len(widths))
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 16), nn.Linear(16, output))
            for width, output in zip(widths, outputs, strict=False)
        )

    def forward(self, x):
        tokens = x.flatten(0, 1)
        choices, result = self.router(tokens).argmax(-1), torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            chosen = choices == number
            if chosen.any():
                part = tokens[chosen]  # routes
                result[chosen] = part + expert(part)  # adds an expert's
        return result.view(x.shape)


class Stepping(nn.Module):
    """Keeps what it was called with, where the checker does not undo it."""

    calls = []  # noqa: RUF012

    def forward(self, x, steps=None, mode=None, batch=None, **others):
        self.calls.append({"steps": steps, "mode": mode, "batch": batch, **others})
        return x
