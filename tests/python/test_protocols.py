"""DLPack's keywords, __array_interface__ and __array__, by the array API's and NumPy's rules."""

import ctypes
import pickle
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import stridewise as torch

READ_ONLY, IS_COPIED = 1, 2


def flags_of(capsule):
    """A versioned struct starts with a version, a context, a deleter and the flags."""
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
    )
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")[3]


class Producer:
    """Knows only some keywords, records how it is asked, and exports with `overrides`."""

    def __init__(self, source, known, **overrides):
        self.source, self.known, self.overrides, self.asked = source, known.split(), overrides, []

    def __dlpack__(self, **keywords):
        self.asked.append(keywords)
        if set(keywords) - set(self.known):
            raise TypeError("unexpected keyword")
        return self.source.__dlpack__(**keywords | self.overrides)


GENERATIONS = ["", "max_version", "max_version dl_device copy"]


@pytest.mark.parametrize(
    ("keywords", "kind"),
    [
        ({"stream": 1}, ValueError),
        ({"stream": -1}, ValueError),
        ({"dl_device": (2, 0)}, BufferError),
        ({"dl_device": (1, 1)}, BufferError),
        ({"dl_device": "cpu"}, TypeError),
        ({"max_version": (1,)}, TypeError),
        ({"copy": "never"}, ValueError),
    ],
)
def test_an_export_refuses_what_the_cpu_cannot_do(keywords, kind):
    with pytest.raises(kind):
        torch.ones(2).__dlpack__(**keywords)


@pytest.mark.parametrize("copy", [None, False, np.False_, True, np.True_, 1])
def test_an_export_says_whether_it_is_a_copy_or_read_only(copy):
    x = torch.frombuffer(bytes(4), dtype=torch.uint8)
    capsule = x.__dlpack__(stream=None, max_version=(1, 0), dl_device=(1, 0), copy=copy)
    assert flags_of(capsule) == (IS_COPIED if copy else READ_ONLY)
    assert torch.shares_memory(torch.from_dlpack(capsule), x) == (not copy)


def test_the_version_chooses_the_capsule():
    for version, name in ((0, 8), "dltensor"), ((2, 0), "dltensor_versioned"):
        assert f'"{name}"' in repr(torch.ones(2).__dlpack__(max_version=version))


def test_an_export_fails_with_the_class_of_its_cause():
    with pytest.raises(MemoryError):
        torch.ones(1).expand(2**58).__dlpack__(copy=True)
    with pytest.raises(BufferError):
        torch.ones(1, device="meta").__dlpack__(copy=True)
    with pytest.raises(ValueError, match="meta"):
        torch.ones(1, device="meta").__dlpack_device__()


@pytest.mark.parametrize("known", GENERATIONS)
@pytest.mark.parametrize("copy", [None, False, True])
@pytest.mark.parametrize("device", [None, "cpu", torch.device("cpu")])
def test_an_import_passes_its_keywords_on_and_does_without_them(known, copy, device):
    x = torch.arange(3)
    producer = Producer(x, known)
    imported = torch.from_dlpack(producer, device=device, copy=copy)
    assert imported.tolist() == [0, 1, 2] and torch.shares_memory(imported, x) == (not copy)
    first, last = producer.asked[0], producer.asked[-1]
    assert (first.get("dl_device"), first.get("copy")) == (device and (1, 0), copy)
    assert ("max_version" in last) == bool(known)


def test_an_import_never_copies_against_the_callers_word():
    copier = Producer(torch.ones(2), GENERATIONS[-1], copy=True)
    unaligned = np.zeros(9, "u1")[1:].view("f4")
    for source, device in (copier, None), (unaligned, None), (torch.ones(2), "meta"):
        with pytest.raises(BufferError, match="copy=False") as caught:
            torch.from_dlpack(source, device=device, copy=False)
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), ValueError)


@pytest.mark.parametrize("known", GENERATIONS)
@pytest.mark.parametrize("copy", [None, True])
def test_an_import_copies_unaligned_elements_and_lets_go_of_them(known, copy):
    source = np.ndarray((2, 3), "c8", bytearray(49), offset=1)[::-1].T
    source[...] = wanted = np.arange(6).reshape(3, 2) * (1 + 2j)
    reference, imported = weakref.ref(source), torch.from_dlpack(Producer(source, known), copy=copy)
    del source
    assert reference() is None and imported.add_(1).tolist() == (wanted + 1).tolist()


def test_an_import_passes_on_the_producers_refusal_and_names_a_missing_method():
    with pytest.raises(BufferError, match="byte order"):
        torch.from_dlpack(np.ones(2, ">f4"))
    with pytest.raises(AttributeError, match="__dlpack__"):
        torch.from_dlpack([1])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "c16"])
@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a[1],
        lambda a: a.T,
        lambda a: a[::-1, 1:, ::-2],
        lambda a: a[1, 2, 3, ...],
        lambda a: a[:, :0],
        lambda a: np.broadcast_to(a[0, 1], (5, 4)),
    ],
)
def test_numpy_reads_the_array_interface_of_any_layout(dtype, view):
    wanted = view(np.arange(24).astype(dtype).reshape(2, 3, 4))
    interface = torch.from_numpy(wanted).__array_interface__
    array = np.asarray(SimpleNamespace(__array_interface__=interface))
    np.testing.assert_array_equal(array, wanted, strict=True)
    assert not wanted.size or array.__array_interface__ == wanted.__array_interface__
    for key in "version", "shape", "typestr", "descr", "strides":
        assert interface[key] == wanted.__array_interface__[key]


def test_an_array_from_the_interface_pins_the_memory():
    x = torch.arange(6).view(2, 3)
    array = np.asarray(SimpleNamespace(__array_interface__=x[1, 1:].__array_interface__))
    with pytest.raises(RuntimeError, match="resize"):
        x.resize_(100)
    assert array.tolist() == [4, 5]
    del array
    assert x.resize_(100).shape == (100,)


def test_the_array_method_copies_as_it_is_told():
    x = torch.arange(4.0).view(2, 2).T
    for dtype in None, "f4":
        for copy in None, False, True:
            array = x.__array__(dtype, copy=copy)
            assert array.tolist() == x.tolist() and np.shares_memory(array, x.numpy()) == (not copy)
    assert x.__array__("i8").dtype == np.int64
    with pytest.raises(ValueError, match="copy=False"):
        x.__array__("i8", copy=False)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="ctypes has complex numbers from 3.14")
def test_pythons_own_complex_formats():
    for kind, dtype in ("c_float_complex", torch.complex64), ("c_double_complex", torch.complex128):
        x = torch.as_tensor((getattr(ctypes, kind) * 2)(1j, 2))
        assert (x.dtype, x.tolist()) == (dtype, [1j, 2])
