"""stridewise.data: what each stage gives, and whom it blames."""

import pickle
import sys
from collections import namedtuple

import numpy as np
import pytest
import stridewise as torch
from stridewise import data, nn


def image(height, width, channels=3):
    return torch.arange(channels * height * width).view(channels, height, width).float()


def failure(pipeline):
    with pytest.raises(torch.errors.RuntimeError) as caught:
        list(pipeline)
    return caught.value.finding


def line():
    return sys._getframe(1).f_lineno


def test_nothing_runs_until_a_sample_is_asked_for():
    seen = []
    pipeline = data.from_sequence(range(10)).map(lambda i: seen.append(i) or i).shuffle().batch(4)
    batches = iter(pipeline)
    assert (len(pipeline), seen) == (3, [])
    assert next(batches).tolist() == seen
    assert repr(pipeline) == "from_sequence(...).map(<lambda>).shuffle().batch(4)"


def test_each_pass_has_a_new_order_that_a_seed_fixes():
    def passes(seed):
        pipeline = data.from_sequence(range(50)).shuffle(seed=seed)
        return list(pipeline), list(pipeline)

    first, second = passes(1)
    assert sorted(first) == sorted(second) == list(range(50)) and first != second
    assert passes(1) == (first, second) != passes(2)
    torch.manual_seed(5)
    unseeded = passes(None)
    assert passes(None) != unseeded
    torch.manual_seed(5)
    assert passes(None) == unseeded


def test_a_batch_has_the_structure_of_its_samples():
    pair = namedtuple("pair", "x more")
    samples = [pair(np.full(2, i), {"label": i, "name": f"n{i}", "ids": [i]}) for i in range(5)]
    first, _, last = data.from_sequence(samples).batch(2)
    assert first.x.tolist() == [[0, 0], [1, 1]] and last.x.shape == (1, 2)
    assert (first.more["label"].tolist(), first.more["ids"].tolist()) == ([0, 1], [[0], [1]])
    assert first.more["name"] == ["n0", "n1"]
    assert len(list(data.from_sequence(samples).batch(2, drop_last=True))) == 2
    assert list(data.from_sequence([]).shuffle().batch(2)) == []


def test_a_padded_batch_is_as_large_as_its_largest_sample():
    (tokens,) = data.from_sequence([[1, 2], [], [3, 4, 5]]).padded_batch(3, -1)
    assert (tokens.dtype, tokens.tolist()) == (torch.int64, [[1, 2, -1], [-1, -1, -1], [3, 4, 5]])
    (grids,) = data.from_sequence([torch.ones(1, 2), torch.ones(2, 1)]).padded_batch(2)
    assert grids.tolist() == [[[1, 1], [0, 0]], [[1, 0], [1, 0]]]


def test_crops_are_views_at_one_place_in_every_field():
    x = image(6, 9)
    (middle,) = data.from_sequence([x]).center_crop((2, 5))
    assert torch.equal(middle, x[:, 2:4, 2:7]) and torch.shares_memory(middle, x)
    corners = set()
    for part, mask, label in data.from_sequence([(x, x[0], 7)] * 200).random_crop(
        5, fields=(0, 1), seed=0
    ):
        assert torch.equal(part[0], mask) and torch.shares_memory(part, x) and label == 7
        corners.add(divmod(int(mask[0, 0]), 9))
    assert corners == {(top, left) for top in range(2) for left in range(5)}


def test_resize_keeps_the_dtype_and_the_proportions():
    ramp = torch.arange(0, 240, 4, dtype=torch.uint8).expand(3, 40, 60)
    (small,) = data.from_sequence([ramp]).resize(20)
    assert (small.shape, small.dtype) == ((3, 20, 30), torch.uint8)
    assert small[1, 5, 1:4].tolist() == [10, 18, 26]
    classes = torch.tensor([[2**60 + 1, 3]])
    (large,) = data.from_sequence([{"mask": classes}]).resize((1, 4), "nearest")
    assert large["mask"].tolist() == [[2**60 + 1, 2**60 + 1, 3, 3]]


def test_an_uneven_batch_names_the_sample_and_the_stage_that_sized_it():
    samples = [(image(30, 40), 0), (image(60, 80), 1), (image(40, 30), 2), (image(3, 4), 3)]
    resized, at = data.from_sequence(samples).resize(15), line()
    finding = failure(
        resized.map(lambda s: {"x": s[0].permute(1, 2, 0) / 2}).shuffle(seed=0).batch(4)
    )
    assert (finding["kind"], finding["site"]["op"]) == ("uneven-batch", "batch")
    assert "['x'] of sample 2, of shape (20, 15, 3)" in finding["message"]
    assert (finding["cause"]["code"], finding["cause"]["line"]) == ("resize(15)", at)
    assert finding["since"] == "turned shape (3, 40, 30) into (3, 20, 15)"


@pytest.mark.parametrize("odd", [image(4, 5), image(3, 6)])
def test_the_fixes_of_an_uneven_batch_work(odd):
    source = data.from_sequence([image(4, 4), odd, image(4, 4)])
    fixes = [fix["code"] for fix in failure(source.batch(3))["fixes"]]
    assert [len(next(iter(eval(f"source.{fix}", {"source": source})))) for fix in fixes] == [3, 3]


def test_samples_of_different_kinds_are_named():
    assert "sample 1" in failure(data.from_sequence([(1, 2), (1,), (3, 4)]).batch(3))["message"]
    assert "'b'" in failure(data.from_sequence([{"a": 1}, {"b": 1}]).batch(2))["because"]
    grey = data.from_sequence([image(4, 4), image(4, 4), image(4, 4)[0]])
    assert "it has 2 dims" in failure(grey.padded_batch(3))["because"]


def test_a_small_image_names_its_file(tmp_path):
    for name, width in ("a", 32), ("b\x1b", 12), ("c", 32):
        torch.save(image(32, width), tmp_path / f"{name}.npy")
    for files in tmp_path, tmp_path / "*.npy", sorted(tmp_path.iterdir()):
        finding = failure(data.from_files(files).map(torch.neg).random_crop(16))
        assert "b\\x1b.npy', of shape (3, 32, 12)" in finding["message"]
        assert (finding["kind"], finding["cause"]["op"]) == ("size-mismatch", "from_files")
    with pytest.raises(FileNotFoundError, match="no file matches"):
        data.from_files(tmp_path / "*.png")


@pytest.mark.parametrize("x", [image(9, 5), image(20, 20).permute(1, 2, 0), np.ones((20, 20, 3))])
def test_the_fix_of_a_small_image_works(x):
    source = data.from_sequence([x])
    (fix,) = failure(source.center_crop((8, 7)))["fixes"]
    assert next(iter(eval(f"source.{fix['code']}"))).shape == (3, 8, 7)


def test_an_error_of_the_users_gets_the_samples_name():
    with pytest.raises(ZeroDivisionError) as caught:
        list(data.from_sequence([1, 0]).map(lambda x: 1 / x))
    assert caught.value.__notes__[0].endswith("was working on sample 1")


@pytest.mark.parametrize(
    "misuse",
    [
        "batch(0)",
        "resize((1, 2, 3))",
        "resize(4, 'cubic')",
        "map(3)",
        "center_crop(2, fields=())",
        "resize(4, 4)",
        "shuffle(1000)",
        "padded_batch(2, None)",
    ],
)
def test_bad_arguments_are_refused_at_once(misuse):
    with pytest.raises((TypeError, ValueError)):
        eval(f"data.from_sequence([]).{misuse}")


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3, 4, 1), nn.Flatten(), nn.Linear(4 * 56 * 56, 10))


def test_a_check_finds_a_crop_of_the_wrong_size_from_a_few_samples():
    seen = []
    source = data.from_sequence(range(10**9)).map(lambda i: seen.append(i) or (image(230, 240), i))
    with pytest.raises(RuntimeError, match="expects 12544 features and gets 1024") as caught:
        source.shuffle().random_crop(64).batch(4096).check(network())
    assert "random_crop(64) gave it 64 x 64" in str(caught.value) and len(seen) == 8
    assert source.random_crop(224).batch(4096).map(lambda b: b[0] / 255).check(network())


def test_a_check_tries_the_last_batch_and_leaves_the_order_alone():
    class Pairs(nn.Module):
        def forward(self, x, y):
            return x.view(4, -1) + y.view(4, 1)

    def source():
        return data.from_sequence([(torch.full((3,), i), i) for i in range(9)]).shuffle(seed=1)

    checked = source()
    assert checked.batch(4, drop_last=True).check(Pairs(), fields=(0, 1))
    with pytest.raises(RuntimeError, match=r"cannot view \(1, 3\)"):
        checked.batch(4).check(Pairs(), fields=(0, 1))
    assert [label for _, label in checked] == [label for _, label in source()]


def test_a_folder_gives_only_the_files_that_can_be_read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "README.txt").write_text("photos")
    with pytest.raises(FileNotFoundError, match="no image or tensor files"):
        data.from_files("~")
    torch.save(image(2, 2), tmp_path / "a.npy")
    assert [x.shape for x in data.from_files("~")] == [(3, 2, 2)]
    assert len(data.from_files(tmp_path, read=str)) == 2


def test_deep_pixels_are_not_clipped(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    pixels = np.array([[0, 255, 256, 40000, 65535]], dtype="uint16")
    pillow.fromarray(pixels).save(tmp_path / "scan.png")
    assert data.read_file(tmp_path / "scan.png").tolist() == [(pixels >> 8).tolist()] * 3
    pillow.fromarray(pixels.astype("float32")).save(tmp_path / "depth.tif")
    with pytest.raises(ValueError, match="32-bit"):
        data.read_file(tmp_path / "depth.tif")


def test_colours_are_not_resized_as_a_width():
    finding = failure(data.from_sequence([np.ones((48, 64, 3))]).resize(8))
    assert "has its channels last" in finding["message"]


@pytest.mark.parametrize("value", [-100, 256, 0.5, float("nan")])
def test_a_padding_that_the_dtype_cannot_hold_is_refused(value):
    masks = data.from_sequence([torch.ones(n, dtype=torch.uint8) for n in (1, 2)])
    assert "cannot pad" in failure(masks.padded_batch(2, value))["message"]


@pytest.mark.parametrize("label", [7, np.int64(7), torch.tensor(7)])
def test_a_label_may_come_first(label):
    ((labels, images),) = data.from_sequence([[label, image(9, 9)]] * 2).center_crop(2).batch(2)
    assert (labels.tolist(), images.shape) == ([7, 7], (2, 3, 2, 2))


@pytest.mark.filterwarnings("error")
def test_a_pickled_pipeline_goes_on_with_the_same_passes():
    pipeline = data.from_sequence(range(20)).shuffle(seed=1)
    list(pipeline)
    assert list(pickle.loads(pickle.dumps(pipeline))) == list(pipeline)
