"""Files that PyTorch, NumPy and safetensors write are read alike, and they read what we write."""

import collections
import random

import numpy as np
import pytest
import safetensors.torch
import stridewise
import torch

DTYPES = sorted({str(v)[6:] for v in vars(stridewise).values() if type(v) is stridewise.dtype})
NOT_NUMPYS = {"bfloat16", "float8_e4m3fn", "float8_e5m2"}


def views(seed, dtypes=DTYPES):
    """Random views of each dtype, several to a storage."""
    chance, made = random.Random(seed), {}
    for name in dtypes:
        base = (torch.arange(120) % 7).to(getattr(torch, name)).view(4, 5, 6)
        for i in range(5):
            x = base.permute(chance.sample(range(3), 3))
            made[f"{name}/é.{i}"] = chance.choice(
                [x, x[1:], x[:, ::2], x[1, 2, 3], x[:, :0], x[:1].expand(3, -1, -1), base[2]]
            )
    return made


def facts(x, layout=False):
    x = torch.from_dlpack(x) if isinstance(x, stridewise.Tensor) else x
    return x.dtype, x.shape, x.tolist(), layout and x.numel() and x.stride()


def all_facts(tensors, layout=False):
    return {name: facts(x, layout) for name, x in tensors.items()}


def sharing(tensors):
    first = {}
    return [
        (first.setdefault(x.untyped_storage().data_ptr(), name), x.storage_offset())
        for name, x in tensors.items()
    ]


def ours(tensors):
    """The same views, over storages of our own."""
    bases = {}
    for x in tensors.values():
        whole = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())
        bases.setdefault(whole.data_ptr(), stridewise.from_dlpack(whole))
    return {
        name: bases[x.untyped_storage().data_ptr()].as_strided(
            x.shape, x.stride(), x.storage_offset()
        )
        for name, x in tensors.items()
    }


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_reading_torch_save(tmp_path, protocol, zipped, mmap):
    tensors, path = views(protocol), tmp_path / "a"
    torch.save(tensors, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    loaded = stridewise.load(path, mmap=mmap)
    assert all_facts(loaded, layout=True) == all_facts(tensors, layout=True)
    assert sharing(loaded) == sharing(tensors)


@pytest.mark.parametrize("mmap", [False, True])
def test_reading_safetensors(tmp_path, mmap):
    tensors = views(0, sorted(set(DTYPES) - {"complex128"}))
    apart = {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}
    safetensors.torch.save_file(apart, tmp_path / "a", {"😀": '"\n'})
    assert all_facts(stridewise.load(tmp_path / "a", mmap=mmap)) == all_facts(tensors)
    assert stridewise.load_metadata(tmp_path / "a") == {"😀": '"\n'}


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reading_npz(tmp_path, save, mmap):
    tensors = views(0, sorted(set(DTYPES) - NOT_NUMPYS)) | {"large": torch.rand(700, 1000).T}
    save(tmp_path / "a.npz", **{name: x.numpy() for name, x in tensors.items()})
    assert all_facts(stridewise.load(tmp_path / "a.npz", mmap=mmap)) == all_facts(tensors)


@pytest.mark.parametrize("seed", range(6))
def test_pytorch_reads_ours(tmp_path, seed):
    tensors = views(seed)
    stridewise.save(ours(tensors), tmp_path / "a.pt")
    loaded = torch.load(tmp_path / "a.pt", weights_only=True, mmap=seed % 2 == 0)
    assert all_facts(loaded) == all_facts(tensors)
    largest = {}
    for x in loaded.values():
        place = x.untyped_storage().data_ptr(), x.untyped_storage().nbytes()
        largest[place] = max(largest.get(place, 0), x.nbytes)
    assert all(nbytes <= used for (_, nbytes), used in largest.items())


def test_safetensors_and_numpy_read_ours(tmp_path):
    tensors = views(1, sorted(set(DTYPES) - {"complex128"}))
    stridewise.save(ours(tensors), tmp_path / "a.safetensors", metadata={"a": "b"})
    assert all_facts(safetensors.torch.load_file(tmp_path / "a.safetensors")) == all_facts(tensors)
    assert safetensors.safe_open(tmp_path / "a.safetensors", "pt").metadata() == {"a": "b"}
    tensors = views(2, sorted(set(DTYPES) - NOT_NUMPYS)) | {"large": torch.rand(700, 1000)[:, 1:]}
    stridewise.save(ours(tensors), tmp_path / "a.npz")
    loaded = {name: torch.from_numpy(x) for name, x in np.load(tmp_path / "a.npz").items()}
    assert all_facts(loaded) == all_facts(tensors)


def test_training_resumes_from_a_checkpoint_that_we_rewrote(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.BatchNorm2d(3))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5])
    model(torch.rand(2, 2, 4, 4)).sum().backward()
    optimizer.step()
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}
    saved = {name: part.state_dict() for name, part in parts.items()}
    plain = [2**70, 1j, b"\xff", b"", bytearray(b"a"), {1}, torch.Size([1]), torch.int8]
    saved["plain"] = [*plain, torch.device("cuda:1")]
    torch.save(saved, tmp_path / "a.pt")
    stridewise.save(stridewise.load(tmp_path / "a.pt"), tmp_path / "b.pt")
    back = torch.load(tmp_path / "b.pt", weights_only=True)
    assert repr(back) == repr(saved)
    assert back["model"]._metadata == saved["model"]._metadata
    assert back["model"]["0.weight"].stride() == model[0].weight.stride()
    for name, part in parts.items():
        part.load_state_dict(back[name])


def test_pytorchs_own_objects_are_saved(tmp_path):
    weights = torch.nn.BatchNorm1d(2).state_dict(keep_vars=True)
    weights["conjugate"] = torch.tensor([1j]).conj()
    stridewise.save(weights, tmp_path / "a.safetensors")
    assert all_facts(safetensors.torch.load_file(tmp_path / "a.safetensors")) == all_facts(weights)


def test_numpys_generator_resumes_and_results_are_tuples(tmp_path):
    source, resumed = np.random.RandomState(1), np.random.RandomState(2)
    saved = {"rng": source.get_state(), np.int64(3): torch.arange(4).max(0)}
    torch.save(saved, tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    loaded = stridewise.load(tmp_path / "a.pt")
    resumed.set_state(loaded["rng"])
    assert resumed.rand() == source.rand()
    assert [x.item() for x in loaded[3]] == [3, 3]


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *args):
        raise NotImplementedError


def test_a_wrapper_subclass_keeps_the_tensors_that_it_wraps(tmp_path):
    wrapper = torch.Tensor._make_wrapper_subclass(Wrapper, (2,))
    wrapper.inner = torch.ones(2)
    torch.save({"w": wrapper}, tmp_path / "a.pt")
    assert stridewise.load(tmp_path / "a.pt", "w.inner").tolist() == [1, 1]


class Settings(dict):
    pass


def test_tensors_are_found_in_subclasses_and_beside_modules(tmp_path):
    marked = torch.ones(2)
    marked.note = "words"
    lists = collections.defaultdict(list, a=[marked])
    content = Settings(lists=lists, loss=torch.nn.MSELoss(), plan=torch.empty(2, 3, device="meta"))
    torch.save(content, tmp_path / "a.pt")
    with pytest.warns(UserWarning, match="MSELoss"):
        loaded = stridewise.load(tmp_path / "a.pt")
    assert loaded["lists"]["a"][0].tolist() == [1, 1]
    assert (loaded["plan"].is_meta, loaded["plan"].shape) == (True, (2, 3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.eye(2).to_sparse_csr(), "sparse"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (lambda: torch.ones(2, dtype=torch.complex32), "complex32"),
        (lambda: {"model": torch.nn.Linear(1, 1), "best": np.ones(1)}, "state_dict"),
    ],
)
def test_what_is_no_dense_tensor_is_named(tmp_path, make, words):
    torch.save(make(), tmp_path / "a.pt")
    with pytest.raises(ValueError, match=words):
        stridewise.load(tmp_path / "a.pt")


def test_pytorch_loads_what_was_shared_as_shared(tmp_path):
    ring = ([], collections.OrderedDict())
    ring[0].append(ring)
    ring[1]._metadata = {"self": ring[1]}
    weight = torch.arange(6.0).view(2, 3)
    stridewise.save([ring, weight, weight, weight.T[1:]], tmp_path / "a.pt")
    ring, first, second, view = torch.load(tmp_path / "a.pt", weights_only=True)
    assert ring[0][0] is ring
    assert ring[1]._metadata["self"] is ring[1]
    assert first is second
    assert view.data_ptr() == first[0, 1:].data_ptr()
    assert torch.equal(view, weight.T[1:])
