"""The fix that comes with a warning about axes gives the values that the program meant."""

import pytest
import stridewise
import torch
import torch.nn.functional as F


def patches(images, side):
    return F.unfold(images, side, stride=side).mT


def heads(x):
    return x.view(3, 4, 4, 6).transpose(1, 2).flatten(0, 1)


# Each row has a shape, a faulty program, the tensor that its fix is called on, and what was meant.
CASES = [
    ((8, 10, 3), lambda x: x.view(3, 8, 10), lambda x: x, lambda x: x.permute(2, 0, 1)),
    ((2, 8, 10, 3), lambda x: x.view(2, 3, 8, 10), lambda x: x, lambda x: x.permute(0, 3, 1, 2)),
    ((2, 3, 8, 10), lambda x: x.view(2, 8, 10, 3), lambda x: x, lambda x: x.permute(0, 2, 3, 1)),
    ((2, 3, 8, 12), lambda x: x.view(2, 6, 48), lambda x: x, lambda x: patches(x, 4)),
    (
        (2, 8, 12, 20),
        lambda x: x.view(2, 8, 3, 5, 4, 4),
        lambda x: x,
        lambda x: x.unfold(2, 4, 4).unfold(3, 4, 4),
    ),
    (
        (2, 8, 12, 3),
        lambda x: x.view(2, 6, 48),
        lambda x: x,
        lambda x: x.unfold(1, 4, 4).unfold(2, 4, 4).movedim(3, -1).reshape(2, 6, 48),
    ),
    (
        (2, 3, 12, 12),
        lambda x: x.unfold(2, 4, 4).unfold(3, 4, 4).reshape(2, 9, 48),
        lambda x: x.unfold(2, 4, 4).unfold(3, 4, 4),
        lambda x: patches(x, 4),
    ),
    (
        (2, 1, 4, 8, 6),
        lambda x: x.view(2, 24, 8),
        lambda x: x,
        lambda x: x.unfold(2, 2, 2).unfold(3, 2, 2).unfold(4, 2, 2).reshape(2, 24, 8),
    ),
    (
        (2, 12, 5, 5),
        lambda x: F.group_norm(x, 1).view(2, -1, 4),
        lambda x: x,
        lambda x: x.permute(0, 2, 3, 1).reshape(2, -1, 4),
    ),
    ((3, 4, 24), lambda x: heads(x).view(3, 4, 24), heads, lambda x: x),
    (
        (2, 6, 5),
        lambda x: x.view(12, 5).clone().view(6, 2, 5),
        lambda x: x.view(12, 5),
        lambda x: x.transpose(0, 1),
    ),
    (
        (1, 16, 40),
        lambda x: x.view(1, 4, 16, 10),
        lambda x: x,
        lambda x: x.view(1, 16, 4, 10).transpose(1, 2),
    ),
    (
        (3, 2, 5),
        lambda x: x.view(6, 5) + x[:, 0].repeat(2, 1),
        lambda x: x[:, 0],
        lambda x: x[:, :1].expand(3, 2, 5).reshape(6, 5),
    ),
]


@pytest.mark.parametrize(("shape", "faulty", "operand", "meant"), CASES)
def test_a_fix_gives_what_was_meant_and_no_warning(shape, faulty, operand, meant):
    x = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    with stridewise.watch() as report:
        faulty(x)
    (finding,) = (each for each in report.findings if each["severity"] == "warning")
    with stridewise.watch() as report:
        fixed = eval(f"given.{finding['fixes'][0]['code']}", {"given": operand(x)})
    assert torch.equal(fixed, meant(x))
    assert all(each["severity"] == "note" for each in report.findings)
