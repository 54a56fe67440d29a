"""A million operations, most of them failing, must leave memory and reference counts flat."""

import contextlib
import copy
import ctypes
import functools
import gc
import io
import operator
import pickle
import resource
import sys

import stridewise as torch

OPERATIONS = 1_000_000
INDEX = torch.tensor([1, 0])
OTHER = torch.ones(2, 3)
ARGUMENTS = [(), (1,), (0, 1), (OTHER,), ((3, 2),), (0, INDEX), ("no", None)]


class HeapUse(ctypes.Structure):
    _fields_ = [
        ("before", ctypes.c_size_t * 7),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    ]


def heap_bytes():
    """What malloc has handed out, where the C library can say."""
    report = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if report is None:
        return 0
    report.restype = HeapUse
    return report().used


def call_method(name, arguments, x):
    found = getattr(x, name)
    return found(*arguments) if callable(found) else found


def through_a_file(x):
    file = io.BytesIO()
    torch.save({"x": x, "step": [1, "a"]}, file)
    torch.load(io.BytesIO(file.getvalue()))
    torch.load(io.BytesIO(file.getvalue()[:-30]))


def under_a_watch(x):
    with torch.watch() as watch:
        x.T.reshape(-1).fill_(1)
    return str(watch)


def with_the_finding(x):
    try:
        x.T.view(-1)
    except RuntimeError as error:
        return error.finding, pickle.dumps(error)


def every_operation():
    """Functions of one new tensor."""
    calls = [
        functools.partial(call_method, name, arguments)
        for name in dir(torch.Tensor)
        if not name.startswith("_")
        for arguments in ARGUMENTS
    ]
    layers = [layer for name, layer in vars(torch.nn.functional).items() if name[0].islower()]
    calls += [lambda x, f=f: f(x) for f in layers] + [lambda x, f=f: f(x, OTHER) for f in layers]
    for other in 2, OTHER, INDEX, "no", [0, 5], (..., None), OTHER > 0:
        for use in operator.add, operator.imul, operator.matmul, operator.lt, operator.getitem:
            calls.append(lambda x, use=use, other=other: use(x, other))
        calls.append(lambda x, other=other: operator.setitem(x, other, 1))
        calls.append(lambda x, other=other: torch.cat([x, other]))
        calls.append(lambda x, other=other: torch.tensor([other, other]))
    return [
        *calls,
        *(repr, list, float, memoryview, copy.deepcopy, torch.from_dlpack, torch.explain),
        *(through_a_file, under_a_watch, with_the_finding),
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: x.__dlpack__(),
        lambda x: torch.frombuffer(bytearray(8), dtype=x.dtype),
        lambda x: torch.empty(1 << 60),
    ]


def run(calls, rounds):
    failures = 0
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        for _ in range(rounds):
            for call in calls:
                try:
                    call(OTHER.clone())
                except Exception:
                    failures += 1
    return failures


def measure():
    sys._clear_type_cache()  # it keeps the names of attributes that were looked up
    gc.collect()
    shared = [OTHER, INDEX, torch.float32, torch.Tensor]
    if sys.version_info < (3, 12):  # from then on these are immortal, and their counts may drift
        shared += None, True, False, NotImplemented
    return {
        "heap": heap_bytes(),
        "objects": sys.getallocatedblocks(),
        "references": sum(map(sys.getrefcount, shared)),
        "peak KiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }


def test_a_million_operations_leave_memory_flat():
    calls = every_operation()
    rounds = -(-OPERATIONS // len(calls))
    run(calls, 20)
    measure()
    before = measure()
    failures = run(calls, rounds)
    growth = {name: value - before[name] for name, value in measure().items()}
    assert 0.1 < failures / OPERATIONS < 0.9
    # One block or reference lost by any one call would add `rounds` of them.
    assert growth["heap"] < 16 * rounds, growth
    assert growth["objects"] < rounds / 2, growth
    assert abs(growth["references"]) < rounds / 2, growth
    assert growth["peak KiB"] < 4096, growth
