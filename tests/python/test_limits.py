"""Small stacks, limits on memory, and OpenMP's binding of threads."""

import ctypes.util
import os
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest


def run(code, folder=None, **variables):
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "STRIDEWISE_NUM_"))
    }
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        cwd=folder,
        env=environment | variables,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


# Objects are made, compared and freed on the main thread, since Python does that by recursion.
ON_A_SMALL_STACK = """
import collections, os, pickle, threading
import stridewise as torch

threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))

def call(function, *arguments):
    outcome = []
    def work():
        try:
            outcome.append(function(*arguments))
        except Exception as error:
            outcome.append(error)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return outcome[0]

def nest(wrap, inner, depth):
    for _ in range(depth):
        inner = wrap(inner)
    return inner
"""


def test_the_most_dims_fit_a_small_stack():
    run(
        ON_A_SMALL_STACK
        + """
lists = nest(lambda item: [item], 7, 64)
x = call(torch.tensor, lists)
assert x.shape == (1,) * 64
assert call(x.tolist) == lists
assert call(repr, x) == repr(x)
assert call(lambda: pickle.loads(pickle.dumps(x))).shape == x.shape
assert call(x.__getitem__, ([0],) * 64).item() == 7
assert "nested" in str(call(torch.tensor, [[[lists]]]))
turned = torch.ones(30, 40).T
assert isinstance(call(turned.view, -1), RuntimeError)
assert isinstance(call(torch.nn.functional.linear, turned, turned.T), RuntimeError)
assert str(call(torch.explain, turned)) == str(torch.explain(turned))
"""
    )


def test_the_deepest_objects_are_saved_and_loaded_on_a_small_stack(tmp_path):
    run(
        ON_A_SMALL_STACK
        + """
leaf = torch.arange(90000.0).view(300, 300).T
for wrap, key in [
    (lambda item: [item], 0),
    (lambda item: (item,), 0),
    (lambda item: {"a": item}, "a"),
    (lambda item: collections.OrderedDict(a=item), "a"),
]:
    deep = nest(wrap, leaf, 200)
    assert call(torch.save, deep, "deep.pt") is None
    loaded = call(torch.load, "deep.pt")
    assert torch.equal(nest(lambda item: item[key], loaded, 200), leaf)
    assert "limit of 200" in str(call(torch.save, wrap(deep), "deeper.pt"))
    for name in "deep.safetensors", "deep.npz":
        assert call(torch.save, deep, name) is None
        assert torch.equal(*call(torch.load, name).values(), leaf)
""",
        tmp_path,
    )


def test_numpy_can_be_imported_for_the_deepest_array(tmp_path):
    deep = np.arange(3)
    for _ in range(199):
        deep = [deep]
    (tmp_path / "deep.pkl").write_bytes(pickle.dumps(deep))
    code = 'print(nest(lambda item: item[0], call(torch.load, "deep.pkl"), 199).sum())'
    assert run(ON_A_SMALL_STACK + code, tmp_path) == ["3"]


linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@linux
def test_the_cache_gives_way_under_a_limit_on_address_space(tmp_path):
    code = """
        import resource, stridewise as torch
        torch.set_num_threads(1)
        torch.save({"x": torch.zeros(10 << 20)}, "x.safetensors")
        for work in (
            lambda: torch.ones(11 << 20),
            lambda: torch.load("x.safetensors", mmap=True),
            lambda: torch.load("x.safetensors"),
        ):
            torch.empty_cache()
            blocks = [torch.empty(1 << 20) for _ in range(24)]
            del blocks
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            most = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (used + (4 << 20), most))
            result = work()
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            print("x.safetensors" in open("/proc/self/maps").read())
            del result
        """
    assert run(code, tmp_path) == ["False", "True", "False"]


@linux
@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="it needs GCC's OpenMP runtime")
@pytest.mark.parametrize("is_confined", [False, True])
def test_openmp_binds_its_own_thread_and_not_the_pool(is_confined):
    code = f"""
        import ctypes, os, sys
        import stridewise as torch
        if {is_confined}:
            os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        given = os.sched_getaffinity(0)
        if "OMP_PROC_BIND" not in os.environ:
            print(torch.get_num_threads())
            sys.exit()
        ctypes.CDLL("libgomp.so.1").omp_get_place_num()
        bound, others = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
        assert len(bound) == 1
        print(torch.get_num_threads())
        torch.set_num_threads(3)
        torch.ones(1 << 22).sum()
        workers = set(os.listdir("/proc/self/task")) - others
        assert [os.sched_getaffinity(int(worker)) for worker in workers] == [given, given]
        assert os.sched_getaffinity(0) == bound
        """
    assert run(code, OMP_PROC_BIND="true") == run(code)
