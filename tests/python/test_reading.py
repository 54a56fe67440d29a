"""Reading: weights inside pickles, dtypes that we lack, many shards, pipes and interruptions."""

import argparse
import collections
import io
import json
import os
import pickle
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
PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
RAMP = np.arange(5000, dtype="float32").reshape(50, 100)


def load(content, *arguments):
    return torch.load(io.BytesIO(content), *arguments)


def run(*words, **options):
    return subprocess.run([PROGRAM, *words], capture_output=True, check=False, **options)


def listed(path, **options):
    return json.loads(run("inspect", "--json", path, **options).stdout)


def names(path, **options):
    return [x["name"] for x in listed(path, **options)["tensors"]]


def python(code, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr.decode()


# Pickles


class Settings(dict):
    pass


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("mmap", [False, True])
def test_pickle_dump_of_arrays(tmp_path, protocol, mmap):
    every_byte = np.tile(np.arange(256, dtype="u1"), 700)
    arrays = {"bytes": every_byte, "turned": RAMP.T, "big": RAMP.astype(">i2"), "none": RAMP[:0]}
    (tmp_path / "a").write_bytes(pickle.dumps(collections.OrderedDict(arrays), protocol))
    loaded = torch.load(tmp_path / "a", mmap=mmap)
    assert list(loaded) == names(tmp_path / "a") == list(arrays)
    for name, array in arrays.items():
        assert (type(loaded[name]), loaded[name].dtype.name) == (np.ndarray, array.dtype.name)
        np.testing.assert_array_equal(loaded[name], array)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_plain_values_in_every_protocol(protocol):
    edges = [s * 2**bits + i for s in (1, -1) for bits in (7, 31, 63, 64, 300) for i in (-1, 0, 1)]
    plain = [*edges, 0, True, False, None, 1e-300, -float("inf"), 1j, (), {1}, {"a": (1, [2])}]
    for text in "", "a\\u0041\n\r\0\x1aé€😀\ud800", "é\\\n" * 2000:
        plain += [text, text.encode(errors="replace"), bytearray(text.encode(errors="replace"))]
    ring = ([],)
    ring[0].append(ring)
    others = [ring, argparse.Namespace(rate=0.5), Settings({"k" * 2000: RAMP})]
    loaded, (ring, arguments, settings) = load(pickle.dumps([plain, others], protocol))
    assert [(type(v), v) for v in loaded] == [(type(v), v) for v in plain]
    assert ring[0][0] is ring
    assert (arguments.pickled_name, arguments.rate) == ("argparse.Namespace", 0.5)
    np.testing.assert_array_equal(settings["k" * 2000], RAMP)


def test_python_2_wrote_bytes_as_quoted_strings():
    data = b"'\"\\\n\t\r\0\xff" * 200
    pickled = (
        b"(dp1\nS'w'\np2\ncnumpy.core.multiarray\n_reconstruct\np3\n(cnumpy\nndarray\np4\n(I0\ntS'b'"
        b"\ntRp5\n(I1\n(L1600L\ntcnumpy\ndtype\np6\n(S'u1'\nI0\nI1\ntRp7\n(I3\nS'|'\nNNNI-1\nI-1\nI0"
        b"\ntbI00\nS%b\ntbsS'old'\n(iargparse\nNamespace\n(dS'a'\nI1\nsbs."
        % repr(data)[1:].encode()
    )
    loaded = load(pickled)
    assert (loaded["w"].tobytes(), loaded["old"].a) == (data, 1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_in_a_plain_pickle_is_run(tmp_path, protocol):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"call": Call(), "w": RAMP}, protocol))
    np.save(tmp_path / "a.npy", {"call": Call(), "w": RAMP})
    assert names(tmp_path / "a.pkl") == names(tmp_path / "a.npy") == ["w"]
    assert type(torch.load(tmp_path / "a.npy")["call"]) is torch.Placeholder
    assert not (tmp_path / "made").exists()


def test_a_long_string_may_be_an_array_and_a_plain_value_too():
    reduced = RAMP.__reduce__()

    class Array:
        def __reduce__(self):
            return reduced

    data, array = load(pickle.dumps([reduced[2][4], Array()], 2))
    assert data == array.tobytes() == RAMP.tobytes()


def test_pickles_after_the_first_are_mentioned():
    with pytest.warns(UserWarning, match="only the first pickle"):
        assert load(pickle.dumps([RAMP]) * 2)[0].shape == RAMP.shape


def test_arrays_do_not_count_towards_the_limit_on_a_pickle(tmp_path):
    size = 5 << 30
    pickled = pickle.dumps({"w": np.full(77, 7, "u1"), "last": np.arange(3)}, 3)
    pickled = pickled.replace(b"KM\x85", b"\x8a\x08%b\x85" % struct.pack("<q", size))
    before, after = pickled.split(b"CM" + b"\7" * 77)
    with open(tmp_path / "a.pkl", "wb") as file:
        file.write(before + b"\x8e" + struct.pack("<Q", size))
        file.seek(size, os.SEEK_CUR)
        file.write(after)
    assert [x["bytes"] for x in listed(tmp_path / "a.pkl")["tensors"]] == [size, 24]
    assert torch.load(tmp_path / "a.pkl", "last").tolist() == [0, 1, 2]


def module(children):
    """The pickle of a module, but for its end. `children` pushes keys and values."""
    return b"cm\nM\n)\x81(V_parameters\n}V_modules\n(%bddb" % children


def shared_children():
    pickled = module(b"") + b"q\0"
    return pickled + (module(b"Va\nh\0Vb\nh\0") + b"q\0") * 60


BAD_PICKLES = {
    "no tensor or array of numbers": pickle.dumps({"a": [1, 2]}),
    "buffer_callback": pickle.dumps([RAMP], 5, buffer_callback=lambda _: None),
    "data.pkl inside": zipfile.ZipFile(RECORDED / "views.pt").read("views/data.pkl"),
    "joblib.load": b"\x80\2cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81.",
    "limit of 1023 characters": b"(lp0\nL" + b"1" * 2000 + b"L\na.",
    "share their children": b"\x80\2" + shared_children() + b".",
    "limit of 200 levels": b"\x80\2" + (module(b"") + b"q\0" + (module(b"Va\nh\0") + b"q\0") * 300),
    "damaged before byte 16": b"(lp0\nV\\U00110000\na.",
    "damaged before byte 9": b"(lp0\nF1x\na.",
}


@pytest.mark.parametrize("words", BAD_PICKLES)
def test_a_bad_pickle_is_refused_with_its_cause(words):
    with pytest.raises(ValueError, match=words):
        load(BAD_PICKLES[words] + b".")


# NumPy's arrays of objects


def objects(*items, shape=-1):
    array = np.empty(len(items), object)
    array[:] = items
    return array.reshape(shape)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"a": {"w": RAMP}, "step": 3, "b": [RAMP[0]]}, {"a.w": RAMP, "b.0": RAMP[0]}),
        (objects(RAMP, RAMP[0]), {"0": RAMP, "1": RAMP[0]}),
        (objects(RAMP, None, RAMP[0], 1, shape=(2, 2)).T, {"0.0": RAMP, "0.1": RAMP[0]}),
        ({"a": objects({"w": RAMP}, "words")}, {"a.0.w": RAMP}),
    ],
)
def test_numpy_save_of_dicts_and_lists(tmp_path, value, expected):
    np.save(tmp_path / "a.npy", value)
    np.savez(tmp_path / "a.npz", m=value)
    np.savez_compressed(tmp_path / "b.npz", m=value)
    for name, prefix in ("a.npy", ""), ("a.npz", "m."), ("b.npz", "m."):
        assert run("convert", name, "out.npz", cwd=tmp_path).returncode == 0
        converted = {key: x.tolist() for key, x in np.load(tmp_path / "out.npz").items()}
        assert converted == {prefix + key: x.tolist() for key, x in expected.items()}
    assert names("/dev/stdin", input=(tmp_path / "a.npy").read_bytes()) == list(expected)


def test_arrays_in_numpys_files_load_as_tensors():
    loaded = torch.load(RECORDED / "objects.npy")
    assert (type(loaded["long"]), loaded["note"]) == (torch.Tensor, "é" * 600)


def test_objects_with_no_arrays_are_refused_or_skipped(tmp_path):
    np.save(tmp_path / "a.npy", objects([1, 2], [3]))
    with pytest.raises(ValueError, match="objects, with no array of numbers"):
        torch.load(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", labels={"a": 1}, void=np.zeros(2, "V1"), w=RAMP)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("cut.npy", (RECORDED / "objects.npy").read_bytes()[:-9])
    with pytest.warns(UserWarning, match="skipped member") as caught:
        assert list(torch.load(tmp_path / "a.npz")) == ["w"]
    for warning, words in zip(caught, ["objects", "void items", "truncated"], strict=True):
        assert words in str(warning.message)
    assert listed(tmp_path / "a.npz")["storage_bytes"] == RAMP.nbytes


def test_large_compressed_objects_go_through_a_scratch_file(tmp_path, monkeypatch):
    arrays = {name: np.full(24 << 20, i, "u1") for i, name in enumerate("abcd")}
    file = io.BytesIO()
    np.save(file, arrays)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("m.npy", file.getvalue())
    loaded = torch.load(tmp_path / "a.npz", mmap=True)["m"]
    assert all(np.array_equal(loaded[name].numpy(), x) for name, x in arrays.items())
    monkeypatch.setenv("TMPDIR", str(tmp_path / "gone"))
    with pytest.raises(OSError, match="set TMPDIR"):
        torch.load(tmp_path / "a.npz")


# Dtypes that we lack


def safetensors(*tensors):
    header, end = {}, 0
    for name, dtype, count, size in tensors:
        header[name] = {"dtype": dtype, "shape": [count], "data_offsets": [end, end := end + size]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(range(end))


@pytest.mark.parametrize(
    ("dtype", "count", "size"),
    [("F8_E8M0", 4, 4), ("F4", 8, 4), ("F6_E2M3", 4, 3), ("F8_E4M3FNUZ", 1, 1), ("LATER", 2, 7)],
)
def test_a_dtype_that_we_lack_is_listed_and_bars_no_other(tmp_path, dtype, count, size):
    path = tmp_path / "a.safetensors"
    path.write_bytes(safetensors(("scale", dtype, count, size), ("w", "U8", 1, 1)))
    report = listed(path)
    rows = [(x["name"], x["dtype"], x["shape"], x["bytes"]) for x in report["tensors"]]
    assert rows == [("w", "uint8", [1], 1), ("scale", dtype, [count], size)]
    assert report["unused_bytes"] == 0
    assert torch.load(path, "w").item() == size
    with pytest.raises(ValueError, match=f'"scale" has the dtype "{dtype}"'):
        torch.load(path, "scale")
    index = tmp_path / "index.json"
    index.write_text(json.dumps({"weight_map": {"scale": path.name, "w": path.name}}))
    with pytest.warns(UserWarning, match='"scale".* left out'):
        loaded = torch.load(index)
    assert (loaded["scale"].pickled_name, loaded["w"].item()) == (dtype, size)


def test_what_has_only_such_dtypes_is_listed_but_not_converted(tmp_path):
    (tmp_path / "a").write_bytes(safetensors(*[(f"t{i}", "F4", 2, 1) for i in range(25)]))
    report = listed(tmp_path / "a")
    assert (len(report["tensors"]), len(report["warnings"])) == (25, 10)
    assert "15 more" in report["warnings"][-1]
    assert run("convert", "a", "b.npz", cwd=tmp_path).returncode == 1
    assert not (tmp_path / "b.npz").exists()
    with pytest.raises(ValueError, match="does not fill"):
        load(safetensors(("a", "F4", 3, 2)))


def test_too_many_dims_are_a_limit_and_not_damage():
    text = json.dumps({"a": {"dtype": "U8", "shape": [1] * 65, "data_offsets": [0, 1]}}).encode()
    with pytest.raises(ValueError, match='"a" has more than the limit of 64 dims'):
        load(struct.pack("<Q", len(text)) + text + b"1")


def test_numpys_add_on_dtypes_in_a_pickle():
    """The add-on ml_dtypes pickles a dtype by its class."""

    def pickled(array, name):
        code = b"V%b\n" % array.dtype.str[1:].encode()
        return pickle.dumps({"x": array, "w": RAMP}, 0).replace(code, b"cml_dtypes\n%b\n" % name)

    loaded = load(pickled(np.array([0x3FC0], "u2"), b"bfloat16"))["x"]
    assert (loaded.dtype, loaded.tolist()) == (torch.bfloat16, [1.5])
    with pytest.warns(UserWarning, match='"x" has the dtype "float8_e8m0fnu"'):
        load(pickled(np.array([1], "u1"), b"float8_e8m0fnu"))


# Shards, pipes and what is missing


@pytest.mark.parametrize("mmap", ["", "yes"])
def test_there_may_be_more_shards_than_descriptors(tmp_path, mmap):
    shards = {f"t{i}": f"{i}.safetensors" for i in range(200)}
    for i, (name, shard) in enumerate(shards.items()):
        (tmp_path / shard).write_bytes(safetensors(("pad", "U8", i, i), (name, "U8", 1, 1)))
    (tmp_path / "index.json").write_text(json.dumps({"weight_map": shards}))
    code = """if True:
        import resource, subprocess, sys, stridewise
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        subprocess.run([sys.argv[1], "convert", "index.json", "all.pt"], check=True)
        for path in "index.json", "all.pt":
            loaded = stridewise.load(path, mmap=bool(sys.argv[2]))
            assert [x.item() for x in loaded.values()] == list(range(200))"""
    python(code, PROGRAM, mmap, cwd=tmp_path)


@pytest.mark.parametrize("name", ["foreign.safetensors", "foreign.pt", "model.pt"])
def test_a_conversion_that_leaves_something_out_does_not_replace_its_input(tmp_path, name):
    path, content = tmp_path / name, (RECORDED / name).read_bytes()
    path.write_bytes(content)
    done = run("convert", path, path, "--dtype", "bfloat16")
    assert done.returncode == 1 and b"would replace its own input" in done.stderr
    assert path.read_bytes() == content
    assert run("convert", path, path.with_stem("other")).returncode == 0


OPAQUE = {
    "strings": np.array(["cat", "dog"]),
    "records": np.zeros(2, "i4,f4"),
    "dates": np.array(["2020-01-01"], "datetime64[D]"),
    "objects": np.array([1, "a"], object),
    "masked": np.ma.array([1.0, 2.0], mask=[True, False]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("name", OPAQUE)
def test_a_conversion_warns_of_a_pickled_array_that_is_no_tensor(tmp_path, name, protocol):
    path = tmp_path / "in.pt"
    path.write_bytes(pickle.dumps({"w": RAMP, "meta": {name: OPAQUE[name]}}, protocol))
    assert isinstance(torch.load(path)["meta"][name], torch.Placeholder)
    for target in "out.npz", "out.pt":
        done = run("convert", path, tmp_path / target, text=True)
        assert done.returncode == 0 and done.stderr.count("warning") == 1
        assert f"meta.{name}" in done.stderr and "not written as an array" in done.stderr
    assert b"would replace its own input" in run("convert", path, path).stderr


def test_a_skipped_member_and_a_second_pickle_are_not_converted_away(tmp_path):
    np.savez(tmp_path / "a.npz", w=RAMP, classes=OPAQUE["strings"])
    (tmp_path / "b.pt").write_bytes(pickle.dumps([RAMP]) * 2)
    for name, lost in ("a.npz", b"classes"), ("b.pt", b"only the first pickle"):
        content = (tmp_path / name).read_bytes()
        done = run("convert", name, name, cwd=tmp_path)
        assert done.returncode == 1 and lost in done.stderr.partition(b"its own input")[2]
        assert (tmp_path / name).read_bytes() == content


def test_a_mask_is_not_saved_away(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="mask of the masked array under the key 'x'"):
        torch.save({"x": OPAQUE["masked"]}, tmp_path / "a.pt")
    torch.save(np.ma.array([1.0, 2.0]), tmp_path / "a.npy")
    assert np.load(tmp_path / "a.npy").tolist() == [1, 2]
    with pytest.raises(TypeError) as refusal:
        torch.save(np.ma.array(OPAQUE["records"]), tmp_path / "a.pt")
    assert isinstance(refusal.value, torch.StridewiseError)
    monkeypatch.setitem(sys.modules, "numpy.ma", None)
    torch.save(RAMP, tmp_path / "a.npy")


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r'folder ".*gone" does not exist'):
        torch.load(tmp_path / "gone/a.pt")
    content = (RECORDED / "views.pt").read_bytes()
    with pytest.raises(ValueError, match='record "data/1" is missing'):
        load(content.replace(b"data/1", b"data/7"))
    with pytest.raises(ValueError, match=r'record "data\.pkl" is missing'):
        load(content.replace(b"data.pkl", b"data.bak"))
    done = run("inspect", "/dev/stdin", input=content, env=os.environ | {"TMPDIR": "/gone"})
    assert b'temporary folder "/gone"' in done.stderr


@pytest.mark.parametrize("written", [None, 0, 100, 12000])
@pytest.mark.parametrize("save", [np.save, np.savez])
def test_a_signal_ends_the_wait_for_a_pipe(tmp_path, save, written):
    """The pipe has no writer, or one that stalls after so many bytes."""

    def give_up(number, frame):
        raise TimeoutError

    save(file := io.BytesIO(), RAMP)
    os.mkfifo(tmp_path / "pipe")
    writer = None if written is None else os.open(tmp_path / "pipe", os.O_RDWR)
    if written:
        os.write(writer, file.getvalue()[:written])
    before = signal.signal(signal.SIGALRM, give_up)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            torch.load(tmp_path / "pipe")
    finally:
        signal.signal(signal.SIGALRM, before)
        if writer is not None:
            os.close(writer)
