"""Stridewise beside PyTorch: shared memory, shared names, and explaining PyTorch's tensors."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import stridewise
import torch

ROOT = Path(__file__).parents[2]
DTYPES = sorted({str(v)[6:] for v in vars(stridewise).values() if type(v) is stridewise.dtype})
OUR_OWN = {
    *["Placeholder", "load_metadata", "load_ipython_extension", "unload_ipython_extension"],
    *["Explanation", "Outcome", "StridewiseError", "empty_cache", "errors", "explain"],
    *["Report", "no_copies", "watch", "instruction_set", "shares_memory", "why"],
}


def test_each_name_is_pytorchs_or_unknown_to_it():
    def lacking(ours, theirs):
        return {name for name in dir(ours) if name[0].isalpha() and not hasattr(theirs, name)}

    assert lacking(stridewise, torch) - {"check", "data"} == OUR_OWN  # those come on first use
    assert lacking(stridewise.Tensor, torch.Tensor) == {"tobytes"}


@pytest.mark.parametrize("name", DTYPES)
def test_dlpack_goes_both_ways(name):
    theirs = torch.arange(24).to(getattr(torch, name)).view(2, 3, 4).permute(2, 0, 1)[1::2]
    ours = stridewise.from_dlpack(theirs)
    old = stridewise.from_dlpack(torch.to_dlpack(theirs))
    for x in ours, old, torch.from_dlpack(ours), torch.from_dlpack(stridewise.to_dlpack(ours)):
        assert (str(x.dtype), x.stride()) == (str(theirs.dtype), theirs.stride())
        assert (x.data_ptr(), x.tolist()) == (theirs.data_ptr(), theirs.tolist())


@pytest.mark.parametrize("first", DTYPES)
def test_dtypes_promote_alike(first):
    def promoted(library, second):
        try:
            return str(library.promote_types(getattr(library, first), getattr(library, second)))
        except RuntimeError:
            return "refused"

    assert [promoted(stridewise, n) for n in DTYPES] == [promoted(torch, n) for n in DTYPES]


def test_a_lazily_negated_tensor_arrives_negated():
    assert stridewise.from_dlpack(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_pytorchs_tensors_are_explained(device):
    x = torch.zeros(4, 2, 3, device=device, requires_grad=True)[1:].mT
    assert "(6, 1, 3)" in str(stridewise.explain(x))
    assert stridewise.why(x, "view", -1).finding["kind"] == "view-needs-copy"
    assert stridewise.why(x, "to", torch.half).bytes_copied == 36
    assert stridewise.why(x, "view_as", x).result.storage_offset() == 6


def test_the_dlpack_structs_are_those_of_the_header_that_pytorch_installs(tmp_path):
    tensor = ["data", "device.device_type", "device.device_id", "ndim", "shape", "strides"]
    tensor += ["dtype.code", "dtype.bits", "dtype.lanes", "byte_offset"]
    managed = ["dl_tensor", "manager_ctx", "deleter"]
    fields = {
        "DLTensor": tensor,
        "DLManagedTensor": managed,
        "DLManagedTensorVersioned": [*managed, "version.major", "version.minor", "flags"],
    }
    facts = ["DLPACK_MAJOR_VERSION", "DLPACK_FLAG_BITMASK_READ_ONLY", "kDLCPU", "kDLCUDAHost"]
    facts += ["DLPACK_FLAG_BITMASK_IS_COPIED", "kDLROCMHost", "kDLInt", "kDLUInt", "kDLFloat"]
    facts += ["kDLBfloat", "kDLComplex", "kDLBool", "kDLFloat8_e4m3fn", "kDLFloat8_e5m2"]
    for struct, names in fields.items():
        facts += [f"sizeof({struct})", *(f"offsetof({struct}, {name})" for name in names)]
        facts += [f"sizeof((({struct} *)0)->{name})" for name in names]
    body = "".join(f'printf("{fact} %d\\n", (int){fact});' for fact in facts)

    def measure(header):
        source = f'#include <stdio.h>\n#include <stddef.h>\n#include "{header}"\n'
        compiler = [os.environ.get("CC", "cc"), "-xc", "-", "-o", tmp_path / "probe"]
        subprocess.run(compiler, input=f"{source}int main(void) {{{body}}}", text=True, check=True)
        return subprocess.check_output(tmp_path / "probe", text=True)

    places = [Path(folder, "include/ATen/dlpack.h") for folder in (torch.__path__[0], sys.prefix)]
    theirs = next(place for place in places if place.exists())
    assert measure(ROOT / "include/stridewise/dlpack_abi.h") == measure(theirs)


def test_dims_are_ordered_alike():
    choose = random.Random(0).choices
    for rank in [1, 2, 3, 4, 4, 5] * 300:
        layout = choose([0, 1, 1, 2, 2, 3], k=rank), choose([0, 1, 1, 2, 3, 4, 6], k=rank)
        ours, theirs = stridewise.empty_strided(*layout), torch.empty_strided(*layout)
        assert ours.dim_order() == theirs.dim_order(), layout
