"""pickle and copy."""

import copy
import pickle

import pytest
import stridewise as torch

# Written out by hand from the format's description: stored pickles must always load.
VERSION_1 = (
    b"\x80\x03cstridewise._core\n_rebuild_v1\n"
    b"(C\x08\x01\x00\x02\x00\x03\x00\xff\xffVint16\n(K\x02K\x02t(K\x01K\x02ttR."
)


class Weight(torch.Tensor):
    pass


def test_the_first_format_loads():
    x = pickle.loads(VERSION_1)
    assert (x.dtype, x.stride(), x.tolist()) == (torch.int16, (1, 2), [[1, 3], [2, -1]])


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.complex128], ids=str)
def test_every_layout_round_trips(protocol, dtype):
    whole = torch.arange(24).to(dtype).view(2, 3, 4)
    for x in (
        whole,
        whole.mT,
        whole[1, ::-2],
        whole[1, 1, 1],
        whole[:, :0],
        whole[0].expand(2, 3, 4),
    ):
        back = pickle.loads(pickle.dumps(x, protocol))
        assert (back.dtype, back.shape, back.tolist()) == (dtype, x.shape, x.tolist())
        back.zero_()
    assert pickle.loads(pickle.dumps(whole.mT, protocol)).stride() == (12, 1, 4)
    assert pickle.loads(pickle.dumps(whole.to("meta"), protocol)).is_meta


def test_a_slice_does_not_carry_its_storage():
    assert len(pickle.dumps(torch.zeros(1000, 1000)[:2, :2])) < 200


def test_protocol_5_copies_nothing_out_of_band():
    x, buffers = torch.rand(100, 200).T, []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(data) < 200
    assert pickle.loads(data, buffers=buffers).data_ptr() == x.data_ptr()
    raw = bytes(buffers[0])
    for awkward in raw, memoryview(bytearray(b"x" + raw))[1:]:
        assert pickle.loads(data, buffers=[awkward]).tolist() == x.tolist()
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(data, buffers=[raw[:-4]])


def test_the_small_types_round_trip():
    things = [torch.half, torch.channels_last, torch.strided, torch.device("cpu"), torch.Size([2])]
    for back in pickle.loads(pickle.dumps(things)), copy.deepcopy(things):
        assert back == things and list(map(type, back)) == list(map(type, things))


def test_a_deep_copy_keeps_views_together():
    x = torch.arange(6).view(2, 3)
    whole, row = copy.deepcopy([x, x[1]])
    row.zero_()
    assert (whole.tolist(), x[1].tolist()) == ([[0, 1, 2], [0, 0, 0]], [3, 4, 5])
    assert copy.copy(x).data_ptr() == x.data_ptr()


def test_a_subclass_keeps_its_type_and_attributes():
    weight = Weight(torch.ones(2))
    weight.tags = ["frozen"]
    for back in pickle.loads(pickle.dumps(weight)), copy.deepcopy(weight):
        assert (type(back), back.tags, back.tolist()) == (Weight, ["frozen"], [1, 1])
        assert back.tags is not weight.tags


class Labelled(torch.Tensor):
    __slots__ = ("__dict__", "label")

    def __new__(cls, data, label):
        return super().__new__(cls, data)

    def __init__(self, data, label):
        self.label, self.notes = label, [self]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_subclass_keeps_its_state_whatever_its_constructor_takes(clone):
    x = Labelled([1, 2], "a")
    y = clone(x)
    assert (type(y), y.tolist(), y.label) == (Labelled, [1, 2], "a")
    assert y.notes[0] is (x if clone is copy.copy else y)
