"""What is saved can be read again, or the save is refused."""

import collections
import io
import os
import pickle
import struct
import subprocess
import sys
import threading
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import stridewise as torch

PROGRAM = Path(sys.executable).with_name("stridewise")
ONE = torch.ones(1)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def load(content):
    return torch.load(io.BytesIO(content))


def unpickled(content):
    return pickle.loads(zipfile.ZipFile(io.BytesIO(content)).read("archive/data.pkl"))


def nested(levels):
    value = [1]
    for _ in range(levels - 1):
        value = [value]
    return value


def doubled(value, levels):
    for _ in range(levels):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    ("value", "name", "metadata", "words"),
    [
        ({"caf\udce9": ONE}, "a.npz", None, "not UTF-8"),
        ({"caf\udce9": ONE}, "a.safetensors", None, "not UTF-8"),
        ({"a": ONE}, "a.safetensors", {"caf\udce9": ""}, "not UTF-8"),
        ({"a": ONE}, "a.safetensors", {"a": "\ud800"}, "not UTF-8"),
        ({"a": ONE}, "a.safetensors", {"a\0": ""}, "NUL"),
        ({"a": ONE}, "a.safetensors", {"a": "b\0c"}, "NUL"),
        ({"a\0b": ONE}, "a.npz", None, "NUL"),
        ({"a" * 65532: ONE}, "a.npz", None, "limit is 65535"),
        ({"a": ONE, "a.npy": ONE}, "a.npz", None, "NumPy would take"),
        (torch.empty(2**62, 0), "a.npy", None, "format's limit"),
        (torch.empty(2**62, 0), "a.safetensors", None, "format's limit"),
        (nested(201), "a.pt", None, "limit of 200"),
        (doubled([ONE], 40), "a.pt", None, "limit"),
        ({frozenset([1]): 2}, "a.pt", None, "hashed"),
        (2**3000, "a.pt", None, "255 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_not_be_loaded_is_refused(value, name, metadata, words):
    with pytest.raises(ValueError, match=words):
        torch.save(value, name, metadata=metadata)
    assert not os.listdir()


@pytest.mark.parametrize("form", ["npz", "safetensors", "pt"])
def test_odd_names_return(form):
    names = [
        "",
        "é😀\uffff",
        '"\\\n\x7f',
        "/a/",
        "../a",
        "._a",
        "__MACOSX/._b",
        "b.npy",
        "a/data.pkl",
    ]
    names += ["a\0b", "caf\udce9", "\ud83d\ude00"] if form == "pt" else []
    content = saved({name: torch.tensor(i) for i, name in enumerate(names)}, format=form)
    readers = [load, lambda content: np.load(io.BytesIO(content))] if form == "npz" else [load]
    for read in readers:
        assert [(name, int(x)) for name, x in read(content).items()] == [
            (name, i) for i, name in enumerate(names)
        ]


def test_odd_metadata_returns():
    metadata = {"": "", "json": '{"a": [[' * 100, "é\n": '\\"\x01\u2028😀'}
    torch.save({}, "a.safetensors", metadata=metadata)
    assert torch.load_metadata("a.safetensors") == metadata


def test_bytes_of_any_length_return():
    values = [(bytes(range(256)) * 5)[:length] for length in range(0, 1280, 7)]
    assert unpickled(saved(values)) == values


def test_the_deepest_nesting_returns():
    assert load(saved(nested(200))) == nested(200)


def members_by_local_headers(content):
    file, members = io.BytesIO(content), {}
    while file.read(4) == b"PK\3\4":
        flags, crc, packed, size, name, extra = struct.unpack("<2xH6x3I2H", file.read(26))
        name = file.read(name + extra)[:name].decode()
        members[name] = file.read(size)
        assert (flags & 8, packed, crc) == (0, size, zlib.crc32(members[name]))
    return members


@pytest.mark.parametrize("form", ["npz", "pt"])
def test_a_zip_can_be_read_by_its_local_headers(form):
    value = {"small": ONE, "none": torch.ones(0), "large": torch.arange(60000)[::2], "é": ONE + 1}
    torch.save(value, f"a.{form}")
    content = Path(f"a.{form}").read_bytes()
    assert saved(value, format=form) == content
    with zipfile.ZipFile(f"a.{form}") as archive:
        assert members_by_local_headers(content) == {n: archive.read(n) for n in archive.namelist()}
        assert {member.create_system for member in archive.infolist()} == {3}  # unzip needs Unix


def test_the_checksum_holds_while_another_thread_writes_the_tensor():
    array, done = np.zeros(1_000_000), threading.Event()

    def train():
        while not done.is_set():
            np.add(array, 1, out=array)

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        for i in range(3):
            torch.save({"w": array}, f"{i}.npz")
    finally:
        done.set()
        trainer.join()
    assert [np.load(f"{i}.npz")["w"].shape for i in range(3)] == [array.shape] * 3


def test_a_tensor_that_changes_on_its_way_to_a_stream_is_refused():
    weight = torch.zeros(3_000_000)

    class Stream:
        def write(self, content):
            weight.add_(1)

    with pytest.raises(RuntimeError, match='"w" changed while'):
        torch.save({"w": weight}, Stream())


# Sharing


@pytest.mark.parametrize(
    "shared",
    [
        list(range(3000)),
        tuple(range(3000)),
        set(range(3000)),
        dict.fromkeys(range(3000)),
        collections.OrderedDict.fromkeys(range(3000)),
        collections.Counter(range(3000)),
        "a" * 9000,
        b"a" * 9000,
        bytearray(9000),
        torch.ones(9000)[::2],
        np.ones(3000, ">f8"),
    ],
    ids=lambda shared: type(shared).__name__,
)
def test_an_object_is_saved_once(shared):
    content = saved([{"a": shared} for _ in range(20)])
    assert len(content) < 1.1 * len(saved(shared))
    first, *_, last = (item["a"] for item in load(content))
    assert first.data_ptr() == last.data_ptr() if torch.is_tensor(first) else first is last


def test_objects_that_are_made_on_demand_are_not_confused():
    class Fresh(collections.UserDict):
        def __getitem__(self, key):
            return [key]

    assert load(saved(Fresh.fromkeys(range(50)))) == {i: [i] for i in range(50)}


@pytest.mark.parametrize("read", [load, unpickled])
def test_cycles_and_doubling_return(read):
    ring = ([], {})
    ring[0].append(ring)
    ring[1]["self"] = ring[1]
    ring, wide = read(saved((ring, doubled([], 100))))
    assert ring[0][0] is ring
    assert ring[1]["self"] is ring[1]
    assert wide[0] is wide[1]


def test_another_librarys_views_stay_tied():
    array = np.arange(6000.0).reshape(2, -1)
    content = saved([array[1], array.T, array[:, ::2], array[:]])
    assert len(content) < 1.1 * array.nbytes
    loaded = load(content)
    assert [x.tolist() for x in loaded] == [
        x.tolist() for x in (array[1], array.T, array[:, ::2], array)
    ]
    assert len({x.untyped_storage().data_ptr() for x in loaded}) == 1


@pytest.mark.parametrize("form", ["npz", "safetensors", "pt"])
def test_arrays_that_dlpack_refuses(form):
    arrays = {
        "read-only": np.broadcast_to(np.arange(3), (2, 3)),
        "swapped": np.arange(6, dtype=">c8").reshape(2, 3).T,
        "unaligned": np.frombuffer(bytes(range(17)), "<i4", offset=1),
        "field": np.array([(1, 2), (3, 4)], "u1,f4")["f1"],
    }
    loaded = load(saved(arrays, format=form))
    assert {k: x.tolist() for k, x in loaded.items()} == {k: x.tolist() for k, x in arrays.items()}


# Conversions that lose values


def convert(arrays, dtype):
    np.savez("a.npz", **arrays)
    command = [PROGRAM, "convert", "a.npz", "b.safetensors", "--dtype", dtype]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize(
    ("values", "dtype", "warning"),
    [
        ([0.03, -0.4, 1.0], "int8", "2 of 3 values (2 fractions)"),
        ([np.nan, np.inf, 300.0, 7.0], "int8", "3 of 4 values (2 out of range, 1 NaN)"),
        ([-1, 255, 256], "uint8", "2 of 3 values (2 out of range)"),
        ([-1, 2**63 - 1], "uint64", "1 of 2 values (1 out of range)"),
        (np.array([2**63, 1], np.uint64), "int64", "1 of 2 values (1 out of range)"),
        ([2.0**63, -(2.0**63)], "int64", "1 of 2 values (1 out of range)"),
        ([0, 1, 2], "bool", "1 of 3 values (1 out of range)"),
        ([1j, 2], "int32", "1 of 2 values (1 imaginary part)"),
        ([1e5, 0.1, np.inf], "float16", "1 of 3 values (1 out of range)"),
        ([-128.0, 127.0, -0.0], "int8", None),
        ([True, False], "int8", None),
        ([0.1, np.nan], "bfloat16", None),
    ],
)
def test_convert_counts_what_it_loses(values, dtype, warning):
    expected = f'warning: {dtype} loses {warning}, in tensor "w"\n' if warning else ""
    assert convert({"w": values}, dtype) == expected


def test_convert_sums_up_the_losses_of_many_tensors():
    lines = convert({str(i): [0.5, 1] for i in range(30)}, "int8").splitlines()
    assert len(lines) == 11
    assert "loses 20 of 40 values (20 fractions), in 20 more" in lines[-1]
