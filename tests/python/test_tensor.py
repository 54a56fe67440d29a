"""The Tensor type. NumPy is the reference here, and tests/differential compares with PyTorch."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import stridewise as torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


def counting(shape):
    array = np.arange(int(np.prod(shape))).reshape(shape)
    return torch.tensor(array), array


@seeded
@given(shapes, st.data())
def test_indexing_reads_and_writes_as_numpy(shape, data):
    x, array = counting(shape)
    index = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    assert x[index].tolist() == array[index].tolist()
    x[index] = array[index] = -1
    assert x.tolist() == array.tolist()


@seeded
@given(npst.arrays(st.sampled_from(["?", "i8", "f4", "c8"]), npst.array_shapes(min_dims=0)))
def test_nested_lists_round_trip(array):
    np.testing.assert_array_equal(torch.tensor(array.tolist()).numpy(), array, strict=True)


def test_sizes_come_as_varargs_a_sequence_or_a_keyword():
    x = torch.zeros(6)
    ways = [x.view(2, 3), x.view((2, 3)), x.view([2, -1]), x.view(size=torch.Size([2, 3]))]
    ways += [x.view(np.int32(2), torch.tensor(3)), x.view(range(2, 4))]
    assert [way.shape for way in ways] == [(2, 3)] * 6


def test_an_operation_with_nothing_to_do_returns_the_same_object():
    x = torch.zeros(6)
    same = [x.contiguous(), x.flatten(), x.to(torch.float32), x.to("cpu"), x.float(), x.cpu()]
    assert all(result is x for result in [*same, torch.flatten(x), torch.as_tensor(x)])
    assert torch.flatten(start_dim=0, input=x) is x
    assert x.to(torch.float32, copy=True) is not x


def test_reshape_can_refuse_or_insist_on_a_copy():
    x = torch.zeros(2, 3)
    assert torch.shares_memory(x.reshape(6, copy=False), x)
    assert not torch.shares_memory(x.reshape(6, copy=True), x)
    with pytest.raises(RuntimeError, match="without copying"):
        x.T.reshape(6, copy=False)


def test_an_overlapping_assignment_reads_its_source_first():
    x, array = counting((3, 4))
    x[:, 1:] = x[:, :-1]
    array[:, 1:] = array[:, :-1]
    assert x.tolist() == array.tolist()


def test_iteration_gives_views():
    x, array = counting((3, 2))
    assert [row.tolist() for row in x] == array.tolist()
    assert [row.tolist() for row in reversed(x)] == array[::-1].tolist()
    assert all(row._base is x for row in x)


def test_a_view_keeps_the_object_of_its_base():
    parameter = torch.nn.Parameter(torch.zeros(2, 3))
    parameter.label = "kept"
    alive = weakref.ref(parameter)
    view = parameter.T[0].chunk(2)[1]
    del parameter
    assert view._base is alive()
    assert view._base.label == "kept"
    assert view.detach()._base is view.view(torch.int32)._base is None
    del view
    assert alive() is None


def test_a_tensor_that_arrives_whole_is_the_base_of_its_views():
    for x in pickle.loads(pickle.dumps(torch.ones(2, 3))), torch.ones(2, 3) @ torch.ones(3):
        assert x._base is None
        assert x[1:][0]._base is x
        assert x.nonzero(as_tuple=True)[0]._base is not x


def test_a_seed_repeats_a_stream():
    def draw(seed):
        torch.manual_seed(seed)
        return torch.rand(5).tolist()

    assert draw(1) == draw(1) != draw(2)
    assert torch.rand(5, generator=torch.Generator().manual_seed(1)).tolist() == draw(1)


def test_a_meta_tensor_takes_no_memory():
    x = torch.empty(2**20, 2**20, device="meta").T.contiguous()
    assert (x.is_meta, x.stride(), x.data_ptr()) == (True, (2**20, 1), 0)


def test_a_subclass_in_a_cycle_with_its_view_is_collected():
    class Weight(torch.Tensor):
        pass

    weight = Weight(torch.zeros(2, 3))
    weight.transposed = weight.T
    reference = weakref.ref(weight)
    del weight
    gc.collect()
    assert reference() is None


def test_a_list_that_changes_while_it_is_read_does_no_harm():
    class Saboteur:
        def __index__(self):
            data.clear()
            return 1

    data = [Saboteur(), torch.tensor(2), 3]
    assert torch.tensor(data).tolist() == [1, 2, 3]


def test_files_are_saved_and_loaded(tmp_path):
    x, array = counting((2, 3, 4))
    path = tmp_path / "x.npy"
    torch.save(x.permute(2, 0, 1), path)
    np.testing.assert_array_equal(np.load(path), array.transpose(2, 0, 1))
    for mmap in (False, True):
        loaded = torch.load(path, mmap=mmap)
        assert loaded.tolist() == array.transpose(2, 0, 1).tolist()
        loaded.zero_()
    assert torch.load(str(path), map_location="meta").is_meta
