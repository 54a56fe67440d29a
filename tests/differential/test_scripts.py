"""Small scripts must print under Stridewise exactly what they print under PyTorch."""

import contextlib
import copy
import io

import numpy as np
import pytest
import stridewise
import torch

SETUP = "x = torch.arange(6).view(2, 3); f = torch.arange(24.0).view(2, 3, 4)"

# Each line is the arguments of a print(), after the statements before its last semicolon.
SCRIPTS = """
x, x.T, x.shape, x.T.stride(), x.T.is_contiguous(), x.size(), x.size(-1), x.stride(0), len(x)
x.T.data_ptr() == x.data_ptr(), x.clone().T.data_ptr() == x.data_ptr()
x[1].data_ptr() - x.data_ptr(), x[1].storage().data_ptr() == x.storage().data_ptr()
x.T.reshape(6).storage().data_ptr() == x.storage().data_ptr(), x.T.view(3, 2)
x.T.view(6)
x.view(4, 2)
x.storage(), f[0, 0].storage(), x.byte().untyped_storage(), torch.empty(0).storage()
x.to("meta"), x.to("meta").storage(), x.to("meta").T.is_meta, torch.ones(2, device="meta").device
s = x.storage(); s[1] = 9; x, s[1], s.size(), s.nbytes(), len(s), list(s), s.tolist(), s.dtype
x.untyped_storage() is x.T.untyped_storage(), x.untyped_storage().size(), x.storage_offset()
y = x.view(6); x.resize_(4, 3); x.shape, y, y.untyped_storage().nbytes()
x.T.resize_(2, 2), x.resize_as_(f).shape
x.shape[1:], x.shape + (1,), (1,) + x.shape, x.shape * 2, x.shape.numel(), x.shape == (2, 3)
x.dtype, x.device, repr(x.device), x.layout, torch.channels_last, torch.device("cuda", 1)
torch.half.itemsize, torch.uint8.is_signed, torch.cfloat.is_complex, torch.long is torch.int64
y = x.clone(); [v._base is y for v in (y.T, y[0][1], y.detach(), y.T.flatten(), y.chunk(2)[1])]
y = x.clone(); y._base, y.view(torch.int32)._base, y.data._base, y.ravel()._base is y
f"{x[0, 1]} {f[0, 0, 1]:.2f} {x[0]}", int(x[1, 1]), float(x[1, 1]), bool(x[0, 0]), [5, 6][x[0, 1]]
x.float(), x.double(), x.half(), x.bool(), x.int(), x.char(), x.bfloat16(), x.cfloat(), x.to(float)
x.to(f), x.type_as(f), x.to("cpu", torch.int16), x.to(dtype=torch.half), x.T.to(copy=True).stride()
torch.tensor([1, 2.5]), torch.tensor([True, 2]), torch.tensor(1j), torch.tensor([]), torch.tensor(3)
torch.tensor([np.float64(1), 2]), torch.tensor(np.int16(1)), torch.tensor(range(3))
torch.tensor([x[0, 0], x[1, 1]]), torch.tensor([np.ones(2), np.ones(2)]), torch.tensor(x.T).stride()
torch.tensor([[1, 2], [3]])
torch.tensor("a")
torch.Tensor([1, 2]), torch.Tensor(2, 3).shape, torch.Tensor(), torch.LongTensor([[1]])
isinstance(f, torch.FloatTensor), isinstance(x, torch.FloatTensor), torch.is_tensor(x)
torch.arange(1, 2, 0.25), torch.arange(5, 0, -2), torch.arange(end=2), torch.arange(0, 3, step=2)
torch.eye(2, 3), torch.full((2,), 7), torch.full([1], 0.5), torch.ones(()), torch.zeros(size=(2, 0))
torch.ones_like(x.T), torch.zeros_like(x.T).stride(), torch.full_like(f[0], 2, dtype=torch.int8)
torch.rand_like(f.mT).stride(), torch.randint_like(x, 1), torch.randint(3, 4, (2,))
x.new_zeros(2), x.new_ones((1, 2), dtype=torch.bool), x.new_full((1,), 2.5), f.new_tensor([1])
torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last).stride()
f.split(3, dim=2), f.split([1, 2], 1), torch.split(x, split_size_or_sections=1), x.unbind(axis=1)
f.movedim(0, -1).shape, f.movedim((0, 1), (2, 0)).shape, f.swapaxes(0, 2).stride(), f.mT.stride()
f[None].squeeze().shape, f[None, :1].squeeze(0, 1).shape, torch.squeeze(f[:1], dim=0).shape
x[:, None].expand_as(f[..., :3]).stride(), x.view_as(x.T), x.T.reshape_as(x), x.unfold(1, 2, 1)
torch.view_as_complex(f[..., :2]), torch.view_as_real(x.cfloat()), f.view(torch.int32)[0, 0]
x[0] = 7; x[:, 1:] = torch.tensor([1, 2]); x[1, 0] = f[0, 0, 3]; x
y = torch.empty(0).set_(f.storage(), 2, (2, 2), (1, 4)); y, y.is_set_to(f), y.set_(f).is_set_to(f)
f.data = f[0]; f.requires_grad = False; f, f.requires_grad, f.grad, f.is_cuda, f.nbytes, f.ndim
y = copy.deepcopy(f[1].T); y, y.stride(), y.storage_offset(), y.data_ptr() == f[1].data_ptr()
torch.from_numpy(np.zeros((4, 3))[:1].T).stride(), x.T.numpy().strides, np.asarray(x), x.tolist()
torch.arange(10000.0).view(100, 100), torch.tensor([1e-6, 1.0]), torch.tensor([float("nan"), 1])
torch.set_printoptions(precision=1, threshold=4); s = str(f); torch.set_printoptions(profile="default"); s
x.type(), f.type(), f.bfloat16().type(), x.to("meta").type(), x.type(torch.half), x.type(x.dtype) is x
x.type(torch.FloatTensor), f.type("torch.IntTensor")[0], x.type(torch.Tensor), x.cfloat().type()
x.type("int")
x.dim_order(), f.permute(2, 0, 1).dim_order(), f[None].permute(0, 3, 1, 2).dim_order(), x[0, 0].dim_order()
[torch.finfo(t) for t in (torch.half, torch.bfloat16, torch.float, torch.cdouble, torch.float8_e5m2)]
i = torch.finfo(); i.eps, i.max, i.tiny, i.bits, i.resolution, torch.finfo(torch.float8_e4m3fn)
torch.iinfo(torch.int8), torch.iinfo(torch.uint16), torch.iinfo(torch.long).min, torch.iinfo(torch.int).bits
torch.iinfo(torch.bool)
x.is_signed(), x.byte().is_signed(), x.bool().is_signed(), x.is_leaf, x.is_sparse, x.get_device()
y = x.clone(); y._is_view(), y.T._is_view(), y.is_pinned(), torch.is_storage(y.storage())
x.as_strided_((2, 2), (1, 2), 1), x.swapaxes_(0, 1).stride(), f.swapdims_(0, 2).stride()
x.new(2, 3).shape, x.new([1.5]), x.new(), x.new(x.shape).dtype, x.new(x).data_ptr() == x.data_ptr()
torch.Tensor(np.int64(3)).shape, torch.Tensor(f.storage())[:2], torch.LongTensor(x.storage())
torch.FloatTensor(f).data_ptr() == f.data_ptr(), torch.FloatTensor(np.int32(2)).shape
torch.Tensor(2.0)
x.set_(f.storage())
x.set_(f.untyped_storage()).shape, torch.flatten(x=x) is x
s = x.storage(); s.resize_(10); s.size(), x.untyped_storage().resize_(96).nbytes(), x
s = x.storage().clone(); s[0] = 7; x.tolist(), x.storage().copy_(s), x, x.untyped_storage().clone()[0]
x.storage().copy_(x[0].clone().storage())
f.grad = None; f.grad, torch.no_grad()(lambda: 1)(), torch.no_grad().__enter__()
[torch.promote_types(a, b) for a in (x.dtype, torch.half) for b in (torch.uint8, torch.bfloat16)]
"""  # noqa: E501


def run(script, library):
    scope = {"torch": library, "np": np, "copy": copy}
    statements, _, shown = f"{SETUP}; {script}".rpartition(";")
    with contextlib.redirect_stdout(io.StringIO()) as output, torch.enable_grad():
        try:
            exec(f"{statements}; print({shown})", scope)
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            print(next(c for c in type(error).__mro__ if c.__module__ == "builtins"))
    return output.getvalue()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("script", SCRIPTS.strip().splitlines())
def test_a_script_prints_the_same(script):
    assert run(script, stridewise) == run(script, torch)
