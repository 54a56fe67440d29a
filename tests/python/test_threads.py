"""Other threads, and other processes."""

import contextlib
import multiprocessing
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
    threading.stack_size(512 << 10)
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
