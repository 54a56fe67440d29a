"""stridewise.dask, against NumPy: in this process, and on a cluster of two."""

import dask.array as da
import distributed
import numpy as np
import pytest
import stridewise as torch
from stridewise.dask import map_blocks

IMAGES = np.random.default_rng(0).integers(0, 256, (10, 6, 8, 3)).astype(np.float32)
WEIGHTS = np.arange(15, dtype=np.float32).reshape(3, 5)


def linear_layer():
    layer = torch.nn.Linear(3, 5, bias=False)
    layer.load_state_dict({"weight": WEIGHTS.T})
    return layer


def images(*chunks):
    return da.from_array(IMAGES, chunks=(*chunks, -1, -1, -1, -1)[:4])


@pytest.mark.parametrize(
    ("chunks", "function", "wanted"),
    [
        ((4, 4), lambda x: x * 2, IMAGES * 2),
        ((3, 3, 3), lambda x: x.permute(3, 2, 0, 1), IMAGES.transpose(3, 2, 0, 1)),
        ((2, 2), lambda x: x.transpose(0, 1).contiguous(), IMAGES.swapaxes(0, 1)),
        ((4,), lambda x: x.flatten(1).to(torch.uint8), IMAGES.reshape(10, -1).astype(np.uint8)),
        ((4,), lambda x: x.reshape(-1, 3), IMAGES.reshape(-1, 3)),
        ((5,), lambda x: x.view(5, 6, 24, 1), IMAGES.reshape(10, 6, 24, 1)),
        ((1,), lambda x: x.sum(dim=(1, 3)), IMAGES.sum((1, 3))),
        ((4, 4), lambda x: x[None, :, ::2], IMAGES[None, :, ::2]),
        ((5,), lambda x: x.sum(0, keepdim=True), IMAGES.reshape(2, 5, 6, 8, 3).sum(1)),
        ((), lambda x: x.amax(), IMAGES.max()),
        (((4, 0, 6),), lambda x: x > 9, IMAGES > 9),
        ((4,), lambda x: x @ torch.from_numpy(WEIGHTS) + torch.ones(5), IMAGES @ WEIGHTS + 1),
        ((4, 4), linear_layer(), IMAGES @ WEIGHTS),
    ],
)
def test_the_result_is_numpys_and_its_chunks_are_as_declared(chunks, function, wanted):
    result = map_blocks(function, images(*chunks))
    assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
    for place in np.ndindex(result.numblocks):
        declared = tuple(sizes[at] for sizes, at in zip(result.chunks, place, strict=True))
        assert result.to_delayed()[place].compute(scheduler="sync").shape == declared
    np.testing.assert_array_equal(result.compute(), wanted)


def test_nothing_is_copied_and_the_chunks_cannot_be_written():
    source = images(5).persist()
    chunk = source.to_delayed().flat[1].compute()
    result = map_blocks(lambda x: x.transpose(1, 2), source).to_delayed().flat[1].compute()
    assert np.shares_memory(result, chunk)
    assert chunk.flags.writeable
    assert not result.flags.writeable


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_chunks_may_be_unaligned_as_they_are_after_the_network(dtype):
    def receive(chunk):
        return np.frombuffer(b"?" + chunk.tobytes(), chunk.dtype, offset=1).reshape(chunk.shape)

    source = images(4).astype(dtype).map_blocks(receive, dtype=dtype)
    np.testing.assert_array_equal(map_blocks(lambda x: x * 2, source).compute(), IMAGES * 2)


def test_a_shape_error_in_the_last_chunk_is_explained_before_any_task():
    def never(chunk):
        raise AssertionError

    source = images(4).map_blocks(never, meta=IMAGES[:0])
    with pytest.raises(torch.StridewiseError) as caught:
        map_blocks(lambda x: x.view(4, 6, 24), source)
    assert caught.value.finding["kind"] == "element-count"
    assert caught.value.finding["site"]["file"] == __file__
    assert "(2, 6, 8, 3)" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("array", "function", "complaint"),
    [
        (images(4), lambda x: x.sum(0), r"removes it(.|\n)*rechunk\(\{0: -1\}\)"),
        (images(4, 3), lambda x: x.flatten(0, 1), "merges it with dim 0"),
        (images(4), lambda x: x.flatten(1) @ x.flatten(1).T, r"spreads it over dims \(0, 1\)"),
        (images(3), lambda x: x.squeeze(), "do not fit together"),
        (images(4), lambda x: x[0].add_(1), "writes to its chunk"),
        (images(4), lambda x: x.shape, "must return a tensor"),
        (images(4), lambda x: x.bfloat16(), "no bfloat16"),
        (images(4), lambda x: x[x > 0], "meta"),
        (images(4)[images(4) > 0], abs, "compute_chunk_sizes"),
        (da.ma.masked_less(images(4), 9), abs, "MaskedArray"),
        (da.from_array(np.array(["a"])), abs, "not strings"),
        (IMAGES, abs, "expected a Dask array"),
    ],
)
def test_refusals(array, function, complaint):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=complaint):
        map_blocks(function, array)


def test_two_processes_take_an_array_larger_than_their_memory(tmp_path):
    limit, count = 400 * 2**20, 2048
    shades = da.arange(count, chunks=16, dtype=np.float32)[:, None, None, None]
    photos = da.ones((count, 256, 256, 3), chunks=(16, -1, -1, -1), dtype=np.float32) * shades
    assert photos.nbytes > 3 * limit
    planes = map_blocks(lambda x: x.permute(0, 3, 1, 2).contiguous() + 1, photos)
    assert planes.chunksize == (16, 3, 256, 256)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(None, 2, 1, memory_limit=limit, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = set(client.nthreads())
        peaks = planes.max(axis=(1, 2, 3)).compute()
        assert set(client.nthreads()) == workers  # none was restarted for its memory
    assert len(workers) == 2
    np.testing.assert_array_equal(peaks, np.arange(count) + 1)
