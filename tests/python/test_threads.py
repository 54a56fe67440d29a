"""Other threads, and other processes."""

import contextlib
import ctypes
import functools
import multiprocessing
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import stridewise as torch


@contextlib.contextmanager
def in_background(work):
    """Repeats `work` on a thread that gives up the GIL only where `work` does."""
    stop, interval = threading.Event(), sys.getswitchinterval()

    def repeat():
        for _ in range(2000):
            if not stop.is_set():
                work()

    thread = threading.Thread(target=repeat)
    sys.setswitchinterval(60)
    try:
        thread.start()
        yield thread
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)


def test_a_large_copy_releases_the_gil_and_pins_its_memory():
    x, out = torch.ones(1024, 1024), torch.empty(1024, 1024)
    with in_background(lambda: out.copy_(x.T)), pytest.raises(RuntimeError) as caught:
        x.detach().resize_(2048, 1024)
    assert caught.value.finding["kind"] == "not-resizable"


def test_a_tensor_may_lose_its_storage_while_another_thread_copies_it():
    x, results = torch.ones(512, 512).T, set()
    with in_background(lambda: results.update(np.unique(x.contiguous().numpy()[::64]))):
        for _ in range(200):
            x.set_(torch.ones(512, 512).T)
    assert results == {1}


@contextlib.contextmanager
def signalled(handler):
    """Runs `handler` whenever the process has computed for a few more milliseconds."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def interrupt_once(*_):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    raise KeyboardInterrupt


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("endless", ["x.sum()", "x @ x", "x.equal(x)", "x.topk(2)", "x.std()"])
def test_ctrl_c_ends_a_long_operation(endless, is_watched):
    x = torch.ones(1).expand(10**14)
    with torch.watch() if is_watched else contextlib.nullcontext():
        with pytest.raises(KeyboardInterrupt), signalled(interrupt_once):
            eval(endless)
        assert x[:100_000].sum().item() == 100_000


def test_ctrl_c_ends_the_reading_of_a_long_list():
    """The first item trips the signal from compiled code, where Python cannot answer it."""
    reached = []
    trip = functools.partial(ctypes.pythonapi.PyErr_SetInterruptEx, int(signal.SIGUSR1))

    class First:
        __index__ = staticmethod(trip)

    class Last:
        __index__ = staticmethod(functools.partial(reached.append, True))

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            torch.tensor([First(), *range(1000), Last()])
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert not reached


def test_a_signal_handler_may_compute_amid_an_operation():
    x, sums = torch.ones(1).expand(10**14), []

    def handle(*_):
        sums.append((torch.ones(700, 700).T + 1).sum().item())
        if len(sums) == 3:
            interrupt_once()

    with pytest.raises(KeyboardInterrupt), signalled(handle):
        x @ x
    assert set(sums) == {2 * 700 * 700}


@pytest.mark.parametrize(
    "code",
    [
        # The package is imported on another thread.
        "t = threading.Thread(target=__import__, args=['stridewise']); t.start(); t.join(); wait()",
        # A thread that forks is the main one of the child.
        "import stridewise\n"
        "def fork():\n"
        "    if os.fork() == 0: wait(); os._exit(0)\n"
        "    os.wait()\n"
        "t = threading.Thread(target=fork); t.start(); t.join()",
    ],
)
def test_ctrl_c_reaches_whichever_thread_is_the_main_one(code):
    prelude = """
import os, signal, threading
def wait():
    import stridewise
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        stridewise.ones(1).expand(10**14).sum()
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""
    done = subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, timeout=60)
    assert done.stdout == b"interrupted\n"


def test_python_may_exit_while_daemon_threads_multiply():
    code = """
import threading, time, stridewise
x = stridewise.ones(1).expand(600, 10**9)
def serve(depth):
    while True: x[:, :depth] @ x[:, :depth].T
for depth in 10, 900, 10**9:
    threading.Thread(target=serve, args=[depth], daemon=True).start()
time.sleep(0.1)
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def transposed_corner():
    corner = torch.arange(2**20).view(1024, 1024).T.contiguous()[-1, :2].tolist()
    assert corner == [1023, 2047]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_pool_works_after_fork():
    transposed_corner()
    child = multiprocessing.get_context("fork").Process(target=transposed_corner, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def sum_and_add_through_the_copy_engine(results):
    x = torch.ones(301, 670, 35, dtype=torch.float16).permute(2, 0, 1)
    deep = x[::2, :, ::2].expand(8, -1, -1, -1).sum((0, 2), dtype=torch.float32)
    results.extend([np.unique(deep.numpy()).tolist(), (x.contiguous() + x).max().item()])


def compute_on_a_small_stack():
    results = []
    threading.stack_size(64 << 10)
    thread = threading.Thread(target=sum_and_add_through_the_copy_engine, args=(results,))
    thread.start()
    thread.join()
    assert results == [[8 * 301], 2]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_deepest_loops_fit_the_stack_that_the_manual_asks_for():
    child = multiprocessing.get_context("fork").Process(target=compute_on_a_small_stack)
    child.start()
    child.join(60)
    assert child.exitcode == 0
