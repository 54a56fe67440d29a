"""The package in a second interpreter, in a second import, and while Python shuts down."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest


def run(code, *options):
    command = [sys.executable, *options, "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_subinterpreters_are_refused_before_and_after_the_main_one_imports():
    code = """
import sys
if sys.version_info >= (3, 13):
    import _interpreters as interpreters
    kinds = [lambda: interpreters.create("legacy"), lambda: interpreters.create("isolated")]
else:
    import _xxsubinterpreters as interpreters
    kinds = [lambda: interpreters.create(isolated=False), interpreters.create]
attempt = '''
try:
    import stridewise
except ImportError as error:
    print("subinterpreters" in str(error), flush=True)
'''
for _ in range(2):
    for create in kinds:
        other = create()
        interpreters.run_string(other, attempt)
        interpreters.destroy(other)
    import stridewise as torch
    try:
        torch.ones(3).view(2)
    except torch.StridewiseError:
        print(torch.ones(1), flush=True)
"""
    assert run(code) == "True\nTrue\ntensor([1.])\n" * 2


def test_a_second_import_shares_types_and_exceptions_with_the_first():
    code = """
import importlib, pickle, sys
import stridewise as old
for name in [name for name in sys.modules if name.startswith("stridewise")]:
    del sys.modules[name]
import stridewise as new
importlib.reload(new._core), importlib.reload(new)
assert new is not old and new.Tensor is old.Tensor and new.float32 is old.float32
try:
    pickle.loads(pickle.dumps(old.ones(3) + new.ones(3))).view(2)
except new.errors.RuntimeError as error:
    for each in error, pickle.loads(pickle.dumps(error)):
        print(isinstance(each, old.StridewiseError), isinstance(each, new.StridewiseError))
"""
    assert run(code) == "True True\n" * 2


EMBEDDER = """
#include <Python.h>

int main(int count, char **arguments) {
    for (int life = 0; life < 2; life++) {
        Py_Initialize();
        if (PyRun_SimpleString(arguments[count - 1]) < 0 || Py_FinalizeEx() < 0)
            return 1;
    }
}
"""


def test_an_embedder_that_restarts_python_is_refused_the_second_import(tmp_path):
    setting = sysconfig.get_config_var
    library = Path(setting("LIBDIR"), f"libpython{setting('LDVERSION')}.so")
    if not library.exists():
        pytest.skip("this Python has no shared library")
    program = tmp_path / "embedder"
    options = [f"-I{sysconfig.get_path('include')}", f"-Wl,-rpath,{library.parent}"]
    command = ["cc", *options, "-o", program, "-xc", "-", "-xnone", library]
    subprocess.run(command, input=EMBEDDER, text=True, check=True)
    code = """
try:
    import stridewise as torch
    print(torch.ones(2, dtype=torch.uint8).view(2))
except ImportError as error:
    print("Py_Finalize" in str(error))
"""
    places = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([program, code], env=os.environ | places, text=True)
    assert output == "tensor([1, 1], dtype=torch.uint8)\nTrue\n"


def test_python_exits_while_daemon_threads_compute_and_give_back_memory():
    code = """
import array, sys, threading, time, stridewise as torch
class Pause:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)  # the threads come back for the GIL while Python is shutting down
sys.pause = Pause()
works = [
    lambda: torch.exp(array.array("f", bytes(1 << 22))),
    lambda: torch.as_tensor(memoryview(bytearray((1 << 22) + 1))[1:].cast("f")),
    lambda: torch.from_dlpack(torch.as_tensor(memoryview(torch.ones(1 << 16)))).sum(),
]
started = threading.Barrier(len(works) + 1)
def repeat(work):
    started.wait()
    while True:
        work()
for work in works:
    threading.Thread(target=repeat, args=[work], daemon=True).start()
started.wait()
print(len([work() for work in works]))
"""
    assert run(code, "-X", "dev") == "3\n"
