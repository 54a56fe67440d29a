"""Sharing memory with NumPy through buffers and DLPack, and who keeps whom alive."""

import array
import ctypes
import gc
import hashlib
import io
import subprocess
import sys
import weakref

import numpy as np
import pytest
import stridewise as torch

DTYPES = ["?", "u1", "i1", "i2", "i4", "i8", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
NEEDS_DLPACK_1 = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy has DLPack 1 from 2.1"
)


class OldProducer:
    """Speaks DLPack as it was before version 1."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


IMPORTS = [
    torch.from_numpy,
    torch.as_tensor,
    torch.from_dlpack,
    lambda a: torch.from_dlpack(OldProducer(a)),
]
EXPORTS = [torch.Tensor.numpy, np.asarray, np.from_dlpack, lambda x: np.from_dlpack(OldProducer(x))]


@pytest.mark.parametrize(("take", "give"), list(zip(IMPORTS, EXPORTS, strict=True)))
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_layout_goes_both_ways_without_a_copy(take, give, dtype):
    whole = np.arange(24).astype(dtype).reshape(2, 3, 4)
    for part in whole, whole.T, whole[:, ::-1, 1::2], whole[1, 2, 3, ...], whole[:, :0]:
        x = take(part)
        back = give(x)
        assert x.tolist() == part.tolist()
        np.testing.assert_array_equal(back, part, strict=True)
        assert not part.size or (back.ctypes.data, back.strides) == (part.ctypes.data, part.strides)


@pytest.mark.parametrize("take", IMPORTS)
def test_a_tensor_keeps_its_array_alive_and_no_longer(take):
    source = np.arange(4.0)
    reference, view = weakref.ref(source), take(source)[1:]
    del source
    gc.collect()
    assert view.tolist() == [1, 2, 3] and reference() is not None
    del view
    assert reference() is None


@pytest.mark.parametrize("give", [*EXPORTS, memoryview, torch.to_dlpack])
def test_memory_cannot_move_while_it_is_exported(give):
    x = torch.arange(4.0)
    exported = give(x)
    with pytest.raises(RuntimeError) as caught:
        x.resize_(1000)
    assert caught.value.finding["kind"] == "not-resizable"
    assert x.resize_(2).shape == (2,)
    del exported, caught
    assert x.resize_(1000)[:4].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("give", EXPORTS)
def test_an_export_outlives_changes_to_its_tensor(give):
    x = torch.arange(6.0).view(2, 3)
    exported = give(x)
    x.t_().set_()
    del x
    assert exported.tolist() == [[0, 1, 2], [3, 4, 5]]


@NEEDS_DLPACK_1
def test_read_only_memory_stays_read_only():
    source = np.arange(4.0)
    source.flags.writeable = False
    for x in torch.from_numpy(source), torch.from_dlpack(source):
        with pytest.raises(RuntimeError, match="read-only"):
            x[0] = 1
        assert not x.numpy().flags.writeable and not np.from_dlpack(x).flags.writeable
        with pytest.raises(BufferError, match="read-only"):
            x.__dlpack__()
        with pytest.raises(TypeError):
            io.BytesIO(b"x").readinto(x)


def test_a_consumer_that_needs_contiguous_bytes_is_refused_others():
    x = torch.arange(6, dtype=torch.uint8).view(2, 3)
    assert hashlib.sha256(x).digest() == hashlib.sha256(bytes(range(6))).digest()
    assert memoryview(x.T).tobytes() == bytes([0, 3, 1, 4, 2, 5])
    with pytest.raises(BufferError, match="contiguous"):
        hashlib.sha256(x.T)


def test_other_buffers_are_read_by_kind_and_size():
    assert torch.as_tensor((ctypes.c_int64 * 2)(1, -2)).tolist() == [1, -2]
    assert torch.as_tensor(array.array("H", [7])).dtype == torch.uint16
    data = bytearray(8)
    torch.frombuffer(data, dtype=torch.int16, count=1, offset=2).fill_(-1)
    assert data == b"\0\0\xff\xff\0\0\0\0"


def test_a_capsule_is_used_once():
    capsule = torch.to_dlpack(torch.arange(3).bfloat16())
    assert torch.from_dlpack(capsule).tolist() == [0, 1, 2]
    with pytest.raises(RuntimeError, match="used already"):
        torch.from_dlpack(capsule)


@NEEDS_DLPACK_1
def test_a_copy_can_be_asked_for():
    x = torch.zeros(3)
    assert not np.shares_memory(np.from_dlpack(x, copy=True), x.numpy())
    assert not np.shares_memory(np.array(x), x.numpy())
    assert not torch.shares_memory(torch.from_dlpack(x, copy=True), x)


def test_exchanges_that_are_alive_at_exit_do_no_harm():
    code = """
import numpy as np, stridewise as torch
ring = [np.from_dlpack(torch.from_numpy(np.ones(3))), torch.from_dlpack(torch.ones(3).numpy())]
ring += [ring, torch.to_dlpack(ring[1])]
"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_long_chain_of_loans_is_freed_without_deep_recursion():
    code = """
import stridewise as torch
x = torch.zeros(2)
for _ in range(200_000):
    x = torch.as_tensor(memoryview(x))
del x
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("scalar", [np.datetime64("2020"), np.timedelta64(1, "s")])
def test_a_date_is_not_taken_for_its_bytes(scalar):
    with pytest.raises(TypeError, match=type(scalar).__name__):
        torch.tensor(scalar, dtype=torch.int64)


def test_a_product_with_an_array_is_a_tensor():
    matrix = np.arange(4, dtype=np.float32).reshape(2, 2)
    product = torch.tensor(matrix) @ matrix
    assert isinstance(product, torch.Tensor) and product.tolist() == (matrix @ matrix).tolist()


def unaligned(a):
    moved = np.ndarray(a.shape, a.dtype, bytearray(a.nbytes + 1), offset=1)
    moved[...] = a
    return moved


def swapped(a):
    return a.astype(a.dtype.newbyteorder())


def in_records(a):
    records = np.zeros(a.shape, [("value", a.dtype), ("tag", "u1")])
    records["value"] = a
    return records["value"]


def read_only(a):
    return np.broadcast_to(a, a.shape)


AWKWARD = [unaligned, swapped, in_records, lambda a: unaligned(swapped(a))]


@pytest.mark.parametrize("awkward", AWKWARD)
@pytest.mark.parametrize("dtype", DTYPES)
def test_an_array_that_cannot_be_shared_is_copied(awkward, dtype):
    values = np.arange(24).reshape(2, 3, 4)
    whole = awkward((values * (1 + 2j) if dtype[0] == "c" else values).astype(dtype))
    for part in whole, whole.T, whole[:, ::-1, None, 1::2], whole[1, 2, 3, ...], whole[:, :0]:
        for x in torch.tensor(part), torch.as_tensor(part):
            np.testing.assert_array_equal(x.numpy(), part.astype(dtype), strict=True)
            assert x.numpy().flags.writeable


@pytest.mark.parametrize("awkward", [*AWKWARD, read_only])
def test_such_an_array_serves_wherever_it_is_only_read(awkward):
    x, values = torch.arange(3.0), awkward(np.array([2, 0, 1], "f4"))
    assert (x + values).tolist() == (values + x).tolist() == [2, 1, 3]
    assert x[awkward(np.array([2, 0]))].tolist() == [2, 0]
    assert torch.tensor([values, values]).tolist() == [[2, 0, 1]] * 2
    x[:] = values
    assert x.tolist() == [2, 0, 1]
    layer = torch.nn.Linear(3, 1, bias=False)
    layer.load_state_dict({"weight": values[None]})
    assert layer.weight.tolist() == [[2, 0, 1]]
    (batch,) = torch.data.from_sequence([values[None]] * 2).center_crop((1, 3)).batch(2)
    assert batch.tolist() == [[[2, 0, 1]]] * 2


@pytest.mark.parametrize("awkward", AWKWARD)
def test_a_write_is_refused_and_not_lost_in_a_copy(awkward):
    target = awkward(np.zeros(3, "f4"))
    with pytest.raises(ValueError, match="unaligned or byte-swapped"):
        torch.add(torch.ones(3), 1, out=target)
    with pytest.raises(RuntimeError, match="read-only"):
        torch.flatten(target).fill_(1)


def test_an_array_whose_buffer_lacks_its_dtype_comes_through_dlpack():
    class Brain(np.ndarray):
        def __dlpack__(self, **keywords):
            return torch.ones(2).bfloat16().__dlpack__(**keywords)

    assert torch.as_tensor(np.zeros(2, "M8[s]").view(Brain)).dtype == torch.bfloat16
