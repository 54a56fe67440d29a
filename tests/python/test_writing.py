"""Where saves, reports and pictures go, and what is left when they fail."""

import errno
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import stridewise as torch
from stridewise._diagnosis.rendering import write_atomically

PROGRAM = Path(sys.executable).with_name("stridewise")
NOBODY = 65534
needs_proc = pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")

WRITERS = {
    "tensor": lambda path: torch.save({"a": torch.arange(30000)}, path, format="npz"),
    "report": lambda path: write_atomically(path, "é" * 100000),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=WRITERS)
def write(request):
    return WRITERS[request.param]


@pytest.fixture
def content(write):
    write("plain")
    written = Path("plain").read_bytes()
    os.remove("plain")
    return written


@needs_proc
@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd", "link"])
def test_a_descriptor_is_written_where_it_stands(write, content, folder):
    os.symlink("/dev/fd", "link")
    with tempfile.TemporaryFile(dir=".", buffering=0) as file:
        file.write(b"before")
        write(f"{folder}/{file.fileno()}")
        file.write(b"after")
        file.seek(0)
        assert file.read() == b"before" + content + b"after"
    assert os.listdir() == ["link"]


def test_a_descriptor_that_cannot_be_written_is_refused(write):
    reading, writing = os.pipe()
    with pytest.raises(OSError, match="Bad file descriptor"):
        write(f"/dev/fd/{reading}")
    os.close(reading)
    with pytest.raises(OSError, match="Broken pipe"):
        write(f"/dev/fd/{writing}")
    os.close(writing)
    with pytest.raises(OSError, match="Bad file descriptor"):
        write(f"/dev/fd/{writing}")


def test_a_named_pipe_and_a_device_stay_what_they_are(write, content):
    os.mkfifo("pipe")
    writer = threading.Thread(target=write, args=["pipe"])
    writer.start()
    assert Path("pipe").read_bytes() == content
    writer.join()
    write(os.devnull)
    assert Path("pipe").is_fifo()
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_descriptor_that_fills_up_gets_every_byte(write, content, kind):
    reading, writing = os.pipe() if kind == "pipe" else (s.detach() for s in socket.socketpair())

    def send():
        with open(writing, "wb"):
            write(f"/dev/fd/{writing}")

    sender = threading.Thread(target=send)
    sender.start()
    with open(reading, "rb") as file:
        assert file.read() == content
    sender.join()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ([sys.executable, "-m", "stridewise", "--json", "/dev/stdout", "p.py"], b"epoch 1\n{"),
        ([sys.executable, "s.py"], b"epoch 1\n\x93NUMPY"),
        ([PROGRAM, "explain", "ones(2)", "--svg", "/dev/stdout"], b"<svg"),
        ([PROGRAM, "convert", "a.npy", "/dev/stdout", "--format", "npz"], b"PK\3\4"),
    ],
)
def test_standard_output_is_appended_to(command, output):
    Path("p.py").write_text("print('epoch 1')")
    Path("s.py").write_text(
        "import p, stridewise; stridewise.save(stridewise.ones(1), '/dev/stdout', format='npy')"
    )
    np.save("a.npy", np.ones(1))
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run(command, stdout=log, check=True)
    assert Path("log").read_bytes().startswith(b"earlier\n")
    assert output in Path("log").read_bytes()


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_link_and_its_files_mode_are_kept(write, content, mode):
    Path("real").write_text("old")
    os.chmod("real", mode)
    os.symlink("real", "link")
    write("link")
    assert (os.readlink("link"), Path("real").read_bytes()) == ("real", content)
    assert stat.S_IMODE(os.stat("real").st_mode) == mode


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's form of the list")
def test_an_access_control_list_is_kept(write):
    entries = [(0x01, 6, -1), (0x02, 4, NOBODY), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("a").write_text("old")
    try:
        os.setxattr("a", "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("the file system has no such lists")
    write("a")
    assert os.getxattr("a", "system.posix_acl_access") == acl


@needs_root
@pytest.mark.parametrize("folder_mode", [0o777, 0o1777, 0o755])
def test_another_users_file_stays_theirs(write, content, folder_mode):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, folder_mode)
        shared, private = Path(folder, "shared"), Path(folder, "private")
        for path, mode in (shared, 0o666), (private, 0o644):
            path.write_text("old")
            path.chmod(mode)
        os.seteuid(NOBODY)
        try:
            write(shared)
            with pytest.raises(PermissionError):
                write(private)
        finally:
            os.seteuid(0)
        assert (shared.stat().st_uid, shared.read_bytes()) == (0, content)
        assert private.read_text() == "old"
        assert sorted(os.listdir(folder)) == ["private", "shared"]
        os.chown(shared, NOBODY, NOBODY)
        write(shared)
        assert (shared.stat().st_uid, shared.stat().st_gid) == (NOBODY, NOBODY)


def test_the_longest_name_can_be_replaced(write, content):
    name = b"\xe9" * os.pathconf(".", "PC_NAME_MAX")
    write(name)
    write(name)
    assert Path(os.fsdecode(name)).read_bytes() == content


def test_a_missing_folder_is_named():
    with pytest.raises(FileNotFoundError, match='the folder "runs/7" does not exist'):
        torch.save(torch.ones(1), "runs/7/a.pt")
    Path("p.py").touch()
    command = [sys.executable, "-m", "stridewise", "--json", "runs/a.json", "p.py"]
    assert b"runs' does not exist" in subprocess.run(command, capture_output=True).stderr


def test_a_limit_on_file_size_is_named():
    command = ["sh", "-c", f"ulimit -f 1; exec '{PROGRAM}' eval 'ones(9999)' -o a.npy"]
    assert b"ulimit -f" in subprocess.run(command, capture_output=True).stderr
    assert not os.listdir()


# Interruptions


@pytest.fixture
def alarm():
    """Raises KeyboardInterrupt soon, as Ctrl-C would."""
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.01)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("waits_for", ["a reader", "room", "room behind a descriptor"])
def test_a_wait_on_a_pipe_is_interrupted(write, alarm, waits_for):
    os.mkfifo("pipe")
    ends = [] if waits_for == "a reader" else [os.open("pipe", os.O_RDWR)]
    with pytest.raises(KeyboardInterrupt):
        alarm()
        write(f"/dev/fd/{ends[0]}" if "descriptor" in waits_for else "pipe")
    for end in ends:
        assert os.get_blocking(end)
        os.close(end)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors", "a.pt"])
def test_an_interrupted_save_leaves_the_old_file(alarm, name):
    Path(name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        alarm()
        torch.save(torch.ones(1).expand(2**27), name)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_an_endless_save_is_interrupted_before_its_first_byte(alarm):
    with pytest.raises(KeyboardInterrupt):
        alarm()
        torch.save(torch.ones(1).expand(2**50), os.devnull, format="npz")


def test_an_interruption_amid_the_objects_is_not_lost():
    class Interrupted:
        @property
        def __class__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        torch.save([Interrupted()], "a.pt")


# An input that changes under convert


@pytest.mark.parametrize(
    ("change", "words"), [("cut", b"truncated"), ("rewritten", b"changed or replaced")]
)
def test_convert_fails_if_its_input_changes(change, words):
    np.save("in.npy", np.ones(4_000_000, np.float32))
    os.utime("in.npy", (0, 0))
    command = [PROGRAM, "convert", "in.npy", "/dev/stdout", "--format", "safetensors"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.read(1)
        if change == "cut":
            os.truncate("in.npy", 1000)
        else:
            np.save("in.npy", np.zeros(4_000_000, np.float32))
        message = child.communicate()[1]
    assert child.returncode == 1
    assert b'cannot load "in.npy"' in message
    assert words in message


def test_a_file_object_that_would_block_is_an_error():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with open(writing, "wb", buffering=0) as file, pytest.raises(OSError) as caught:
        torch.save(torch.ones(10**6), file)
    os.close(reading)
    assert caught.value.errno == errno.EAGAIN
