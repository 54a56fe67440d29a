"""Files, without PyTorch. scripts/record_files.py says what the recorded ones hold."""

import argparse
import collections
import io
import json
import os
import pickle
import pty
import signal
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import stridewise as torch

RECORDED = Path(__file__).parents[1] / "data/files"
PROGRAM = Path(sys.executable).with_name("stridewise")
VALUES = [None, True, -3, 70000, 2**70, 0.5, 1j, "é", b"\xff\0", bytearray(b"a"), {4}]


def zipped(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def checkpoint(pickled):
    return zipped({"a/data.pkl": pickled})


def safetensors(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def described(begin, end, shape=None, dtype="U8"):
    return {"dtype": dtype, "shape": shape or [end - begin], "data_offsets": [begin, end]}


def load(content):
    return torch.load(io.BytesIO(content))


def through_memory(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return load(file.getvalue())


@pytest.mark.parametrize("name", ["checkpoint.pt", "protocol_5.pt"])
def test_a_checkpoint_has_its_containers_and_values(name):
    loaded = torch.load(RECORDED / name, "cpu", weights_only=True)
    assert type(loaded["model"]) is collections.OrderedDict
    assert [(type(v), v) for v in loaded["values"]] == [(type(v), v) for v in VALUES]
    assert loaded["torch"] == [torch.Size([2, 3]), torch.bfloat16, torch.device("cuda:1")]
    assert list(loaded["milestones"].elements()) == [30, 30]
    assert [x.tolist() for x in loaded["state"][0][1]] == [[1 - 2j, 3 + 4j], [-2, 4]]
    assert (loaded["args"].pickled_name, loaded["args"].rate) == ("argparse.Namespace", 0.25)
    assert vars(pickle.loads(pickle.dumps(loaded["args"]))) == {"rate": 0.25}


def test_nothing_is_run(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    loaded = load(checkpoint(pickle.dumps(Call(), 2)))
    assert type(loaded) is torch.Placeholder
    assert loaded.pickled_args == (str(tmp_path / "made"),)
    assert not (tmp_path / "made").exists()


def test_a_placeholder_hides_no_attribute_and_obeys_none():
    settings = {"name": "run", "args": [1], "state": "new", "__array_interface__": {}}
    ordered = collections.OrderedDict()
    vars(ordered).update(settings)
    loaded, ordered = load(checkpoint(pickle.dumps([argparse.Namespace(**settings), ordered], 2)))
    assert (loaded.name, loaded.args, loaded.state) == ("run", [1], "new")
    assert vars(loaded) == settings
    assert not hasattr(loaded, "__array_interface__")
    assert not hasattr(ordered, "__array_interface__")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_numpy_values_in_a_checkpoint(protocol, tmp_path, monkeypatch):
    cube = np.arange(24).reshape(2, 3, 4)
    arrays = [cube.T, cube.transpose(1, 2, 0), cube[:, ::2], cube[:0], np.array(1.5), cube > 3]
    arrays += [cube.astype(dtype) for dtype in ("u1", ">i2", "f2", ">c8", "u8")]
    scalars = [np.float64(0.1), np.float16(2), np.int8(-1), np.uint64(2**63), np.True_]
    scalars += [np.complex64(1 - 2j)]
    others = [np.array(["a"]), np.array([None]), np.datetime64("2020"), np.zeros(1, "i4,i4")]
    (tmp_path / "a").write_bytes(checkpoint(pickle.dumps([arrays, scalars, others], protocol)))
    loaded = torch.load(tmp_path / "a", mmap=True)
    for ours, theirs in zip(loaded[0], arrays, strict=True):
        assert (type(ours), ours.dtype.name) == (np.ndarray, theirs.dtype.name)
        assert (ours.shape, ours.tolist()) == (theirs.shape, theirs.tolist())
        assert ours.flags.writeable
    assert [(type(x), x) for x in loaded[1]] == [(type(x.item()), x.item()) for x in scalars]
    assert {type(x) for x in loaded[2]} == {torch.Placeholder}
    assert torch.load(tmp_path / "a", "meta")[0][0].shape == (4, 3, 2)
    monkeypatch.setitem(sys.modules, "numpy", None)
    assert torch.load(tmp_path / "a")[0][0].stride() == (1, 4, 12)


def test_arrays_cannot_multiply_the_bytes_of_a_pickle():
    reduced = np.ones(1000).__reduce__()

    class Copy:
        def __reduce__(self):
            return reduced

    loaded = load(checkpoint(pickle.dumps([Copy(), Copy()], 3)))
    assert [type(x) for x in loaded] == [np.ndarray, torch.Placeholder]


def test_sharing_and_cycles_survive():
    inner = []
    ring = (inner,)
    inner.append(ring)
    wide = []
    for _ in range(100):
        wide = [wide, wide]
    ring, wide = load(checkpoint(pickle.dumps([ring, wide], 2)))
    assert ring[0][0] is ring
    assert wide[0] is wide[1]


def test_one_tensor_is_loaded_by_name():
    assert torch.load(RECORDED / "views.pt", "corner").tolist() == [[6, 7], [10, 11]]
    assert torch.load(RECORDED / "views.pt", "meta")["turned"].is_meta
    assert not torch.load(RECORDED / "views.pt", lambda storage, place: storage)["cut"].is_meta
    with pytest.raises(RuntimeError, match="no GPU"):
        torch.load(RECORDED / "views.pt", "cuda:0")


def test_a_name_given_by_keyword_is_never_a_device(tmp_path):
    torch.save({"meta": torch.ones(1), "x": torch.ones(2)}, tmp_path / "a.npz")
    assert torch.load(tmp_path / "a.npz", name="meta").tolist() == [1]
    with pytest.raises(TypeError, match="is a string"):
        torch.load(tmp_path / "a.npz", name=0)


def test_a_member_that_is_no_tensor_is_skipped_with_a_warning():
    with pytest.warns(UserWarning, match=r'"labels\.npy".*strings'):
        assert list(torch.load(RECORDED / "stored.npz")) == ["grid", "turned"]


def test_shards_load_through_their_index(tmp_path):
    index = RECORDED / "model.safetensors.index.json"
    loaded = {name: x.tolist() for name, x in torch.load(index, mmap=True).items()}
    assert loaded == {"a": [[0, 1, 2], [3, 4, 5]], "b": 1.5, "none": []}
    assert torch.load_metadata(index) == {"format": "pt"}
    torch.save({"b": torch.ones(1)}, tmp_path / "b.safetensors")
    for shard, words in {
        "../b.safetensors": "own folder",
        str(tmp_path / "b.safetensors"): "own folder",
        "absent.safetensors": 'shard "absent.safetensors" is missing',
        "b.safetensors": 'lacks tensor "a"',
        "index.json": "it is JSON",
    }.items():
        (tmp_path / "index.json").write_text(json.dumps({"weight_map": {"a": shard}}))
        with pytest.raises(torch.StridewiseError, match=words):
            torch.load(tmp_path / "index.json")


def test_an_index_with_the_magic_of_tar_in_a_name_loads(tmp_path):
    name = "x" * (257 - len('{"weight_map": {"m')) + "mustard"
    torch.save({name: torch.ones(1)}, tmp_path / "a.safetensors")
    text = json.dumps({"weight_map": {name: "a.safetensors"}})
    assert text.index("ustar") == 257
    (tmp_path / "index.json").write_text(text)
    assert list(torch.load(tmp_path / "index.json")) == [name]


def test_what_is_saved_returns():
    weight = torch.arange(6).view(2, 3)
    plain = [*VALUES, -(2**63), 2**63, b"", "\ud800", (), {(1, 2): 3}, torch.Size([2]), torch.half]
    back = through_memory({"plain": plain, 7: (weight, weight.T, weight[::-1], np.float32(2))})
    assert [(type(v), v) for v in back["plain"]] == [(type(v), v) for v in plain]
    assert back[7][1].data_ptr() == back[7][0].data_ptr()
    assert (back[7][2].tolist(), back[7][3]) == ([[3, 4, 5], [0, 1, 2]], 2.0)
    flat = through_memory({"a": {"b": [weight]}, "c": np.ones(2)}, format="safetensors")
    assert {name: x.shape for name, x in flat.items()} == {"a.b.0": (2, 3), "c": (2,)}


@pytest.mark.parametrize(
    ("value", "name", "error", "words"),
    [
        ({"a": {"step": 3}}, "a.safetensors", TypeError, 'only tensors, and "a.step"'),
        ({"a": [{"b": 1}, object()]}, "a.pt", TypeError, "cannot write .* under the key 'a'"),
        (torch.ones(1), "a.h5", ValueError, "extension"),
        ({"a": torch.ones(1).bfloat16()}, "a.npz", TypeError, r"no bfloat16[\s\S]*\.safetensors"),
        (torch.ones(1, dtype=torch.complex128), "a.safetensors", TypeError, r"as \.pt"),
        ([torch.ones(1), torch.ones(1)], "a.npy", ValueError, "one tensor"),
        ({"a.0": torch.ones(1), "a": [torch.ones(1)]}, "a.npz", ValueError, "two tensors"),
        ({"__metadata__": torch.ones(1)}, "a.safetensors", ValueError, "reserved"),
        ({"a\0b": torch.ones(1)}, "a.safetensors", ValueError, "NUL"),
        ({"a": torch.ones(1, device="meta")}, "a.pt", RuntimeError, "meta"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, value, name, error, words):
    (tmp_path / name).write_text("old")
    with pytest.raises(error, match=words):
        torch.save(value, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["model", "last.pt.tmp", "a.pkl"])
def test_any_other_name_gets_pytorchs_format(tmp_path, name):
    torch.save({"a": 1}, tmp_path / name, pickle_protocol=4, _use_new_zipfile_serialization=False)
    assert torch.load(tmp_path / name) == {"a": 1}


def test_file_objects(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        torch.save(torch.arange(3), file)
    assert np.load(tmp_path / "a.npy").tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="closed file"):
        torch.save(torch.ones(1), file)
    with pytest.raises(TypeError, match="binary file"):
        torch.load(io.StringIO("text"))
    torch.save(torch.ones(1), buffer := io.BytesIO())
    with pytest.raises(ValueError, match=r"seek\(0\)"):
        torch.load(buffer)


def doubling_tuples():
    return checkpoint(b"}N" + b"2\x86" * 100 + b"Ns.")


def overlapping_members():
    content = zipped({"a.npy": bytes(1000)})
    start, end = content.index(b"PK\1\2"), content.index(b"PK\5\6")
    record = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 2, 2, 2 * (end - start), start, 0)
    return content[:end] + content[start:end] + record


def inflated_claim():
    content = bytearray(zipped({"a.npy": bytes(10)}, zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 2**31)
    return bytes(content)


def tensor_pickle(size, count):
    storage = b"(U\7storagectorch\nByteStorage\nU\x010NK%btQ" % bytes([count])
    return b"ctorch._utils\n_rebuild_tensor\n(%bK\0K%b\x85K\1\x85tR." % (storage, bytes([size]))


BAD_FILES = {
    "starts at byte 3": safetensors({"a": described(0, 2), "b": described(3, 4)}, b"1234"),
    "starts at byte 1": safetensors({"a": described(0, 2), "b": described(1, 3)}, b"123"),
    "after its last tensor": safetensors({"a": described(0, 2)}, b"123"),
    "does not fill": safetensors({"a": described(0, 2, [2**62, 4])}, b"12"),
    "promises 1000000000000 bytes": safetensors({"a": described(0, 10**12)}),
    "needs a dtype": safetensors({"a": described(0, 1, [1.0])}, b"1"),
    "too short": safetensors({})[:5],
    "too short for any": b"PK",
    "perhaps truncated": (RECORDED / "legacy.pt").read_bytes()[:9],
    "nothing but zeros": bytes(20000),
    "XML page": b'<?xml version="1.0"?><Error>AccessDenied</Error>',
    "server's message": b"Entry not found",
    '"a" has the dtype "F4"': safetensors({"a": described(0, 1, [2], "F4")}, b"1"),
    "duplicate": safetensors(b'{"a": {}, "a": {}}'),
    "end expected": safetensors(b"{}\0"),
    "unexpected token": safetensors(b'{"__metadata__": null,}'),
    "colon expected": safetensors(b"{1: 2}"),
    "not all strings": safetensors({"__metadata__": {"a": 1}}),
    "limit of 32 levels": safetensors(b'{"a":' + b"[" * 10000),
    "limit of 200 levels": checkpoint(b"N" + b"\x85" * 100000 + b"."),
    "same containers": doubling_tuples(),
    "more memory": checkpoint(
        b"c__builtin__\nset\nq\0](" + b"K\1" * 20000 + b"e\x85q\1" + b"h\0h\1R" * 20000 + b"."
    ),
    "pickle is damaged": checkpoint(b"Nr\xff\xff\xff\x7f."),
    "pickle stops": checkpoint(b"\x8d" + struct.pack("<Q", 2**60)),
    "cannot be hashed": checkpoint(b"}]Ns."),
    "do not fit its storage": zipped({"a/data.pkl": tensor_pickle(3, 2), "a/data/0": b"12"}),
    "should have 3 bytes": zipped({"a/data.pkl": tensor_pickle(3, 3), "a/data/0": b"12"}),
    "TorchScript": zipped({"a/data.pkl": b"N.", "a/constants.pkl": b"N."}),
    "other files": zipped({"report.txt": b"words"}),
    "only deflate": zipped({"a.npy": b"1"}, zipfile.ZIP_BZIP2),
    "directory is damaged": overlapping_members(),
    "cannot unpack": inflated_claim(),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(words):
    with pytest.raises(ValueError, match=words):
        load(BAD_FILES[words])


def test_a_big_endian_checkpoint_is_swapped():
    pickled = tensor_pickle(2, 2).replace(b"Byte", b"Short")
    members = {"a/data.pkl": pickled, "a/data/0": b"\1\0\0\2", "a/byteorder": b"big"}
    assert load(zipped(members)).tolist() == [256, 2]


@pytest.mark.parametrize("order", ["012", "210", "102"])
def test_storages_may_lie_in_any_order(order):
    tensors = [tensor_pickle(1, 1)[:-1].replace(b"U\x010", b"U\x01%d" % i) for i in (0, 1, 0, 2)]
    members = {"b/data/0": "elsewhere", "a/data.pkl": b"(%bt." % b"".join(tensors)}
    loaded = load(zipped(members | {f"a/data/{key}": bytes([int(key)]) for key in order}))
    assert [x.item() for x in loaded] == [0, 1, 0, 2]
    assert loaded[0].data_ptr() == loaded[2].data_ptr()


@pytest.mark.parametrize("name", ["a.pt", "a.npz", "a.safetensors"])
def test_small_and_large_reads_take_turns(tmp_path, name):
    sizes = np.random.default_rng(0).integers(0, 700, 300).tolist()
    saved = {str(i): torch.arange(i, i + n, dtype=torch.int32) for i, n in enumerate(sizes)}
    torch.save(saved, tmp_path / name)
    assert all(torch.equal(x, saved.pop(key)) for key, x in torch.load(tmp_path / name).items())
    assert not saved


def test_more_members_than_a_plain_zip_can_count():
    one = torch.ones(1)
    file = io.BytesIO()
    torch.save([one] * 66000, file, format="npz")
    assert len(zipfile.ZipFile(file).namelist()) == len(load(file.getvalue())) == 66000


# The program


def run(*words, **options):
    return subprocess.run([PROGRAM, *words], capture_output=True, check=False, **options)


def test_inspect_reads_a_pipe_and_reports_as_json():
    content = (RECORDED / "views.pt").read_bytes()
    report = json.loads(run("inspect", "--json", "/dev/stdin", input=content).stdout)
    assert (report["unused_bytes"], report["file_bytes"]) == (64, len(content))
    assert [x["contiguous"] for x in report["tensors"]] == [True, False, False, True]
    assert [x["storage"] for x in report["tensors"]] == [0, 0, 0, 1]
    assert report["storages"][1] == {"bytes": 80, "unused_bytes": 64, "tensors": ["cut"]}
    failed = run("inspect", "--json", RECORDED / "sparse.pt")
    assert (failed.returncode, json.loads(failed.stdout)["findings"][0]["kind"]) == (1, "bad-file")


def test_names_stay_text_on_a_terminal(tmp_path):
    torch.save({"\033[2J\n": torch.ones(1)}, tmp_path / "a.safetensors", metadata={"\033": "\033"})
    shown = run("inspect", tmp_path / "a.safetensors").stdout
    assert b"\033" not in shown
    assert rb"\x1b[2J\x0a" in shown


def test_convert_chooses_and_converts(tmp_path):
    torch.save(
        {"m": {"w": torch.tensor(1.5), "n": torch.arange(2)}, "x": torch.ones(1)}, tmp_path / "a.pt"
    )
    done = run("convert", "a.pt", "b.npz", "--dtype", "half", "--only", "m.*", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, b"")
    arrays = {name: (x.dtype, x.tolist()) for name, x in np.load(tmp_path / "b.npz").items()}
    assert arrays == {"m.w": (np.float16, 1.5), "m.n": (np.int64, [0, 1])}
    assert b"matches no" in run("convert", "a.pt", "b.npz", "--only", "m", cwd=tmp_path).stderr
    assert run("convert", "a.pt", "b.npz", "--dtype", "flaot", cwd=tmp_path).returncode == 2


def test_convert_joins_pytorchs_shards_and_says_whose_they_were(tmp_path):
    torch.save({"a": torch.ones(1)}, tmp_path / "a.bin")
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": {"a": "a.bin"}}))
    run("convert", tmp_path / "index.json", tmp_path / "all.safetensors")
    assert torch.load_metadata(tmp_path / "all.safetensors") == {"format": "pt"}


def test_convert_unpacks_a_large_member_through_a_scratch_file(tmp_path):
    array = np.arange(9_000_000, dtype=">i8").reshape(3000, 3000).T
    np.savez(tmp_path / "a.npz", a=array)
    assert run("convert", "a.npz", "b.safetensors", cwd=tmp_path).returncode == 0
    np.testing.assert_array_equal(torch.load(tmp_path / "b.safetensors", "a").numpy(), array)


def test_an_interrupted_conversion_shows_its_bar_and_leaves_the_old_file(tmp_path):
    pickled = tensor_pickle(1, 1).replace(b"K\1\x85K\1\x85", b"J\0\0\0\x7f\x85K\0\x85")
    (tmp_path / "a.pt").write_bytes(zipped({"a/data.pkl": pickled, "a/data/0": b"1"}))
    (tmp_path / "b.npy").write_text("old")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [PROGRAM, "convert", "a.pt", "b.npy"], cwd=tmp_path, stderr=terminal
    ) as child:
        os.close(terminal)
        shown = os.read(screen, 100)
        child.terminate()
    os.close(screen)
    assert b"% of 2.0 GiB" in shown
    assert child.returncode == -signal.SIGTERM
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.pt", "b.npy"]
    assert (tmp_path / "b.npy").read_text() == "old"


def test_an_error_survives_being_raised_under_the_packages_own_code(tmp_path):
    with pytest.raises(FileNotFoundError):
        torch.data.read_file(tmp_path / "missing.npy")
