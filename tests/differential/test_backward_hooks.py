"""The watch follows a backward pass through hooks, and turns a dispatch mode on only where a node
may copy. A mode of the test's own, over the whole of an unwatched pass, says what it should see."""

import random

import pytest
import stridewise
import torch
from torch.utils._python_dispatch import TorchDispatchMode

STEPS = [
    lambda x, w: x.transpose(0, 1),
    lambda x, w: x.permute(2, 0, 1),
    lambda x, w: x.reshape(-1).reshape(x.shape),
    lambda x, w: x.flatten(1).unflatten(1, x.shape[1:]),
    lambda x, w: x.contiguous(),
    lambda x, w: x.clone(),
    lambda x, w: x + w,
    lambda x, w: x + x.transpose(0, 2),
    lambda x, w: x.unsqueeze(1).squeeze(1),
    lambda x, w: torch.cat([x[..., 2:], x[..., :2]], -1),
    lambda x, w: x * w.t(),
    lambda x, w: x.sum(1, keepdim=True).expand(x.shape),
    lambda x, w: x.double().float(),
    lambda x, w: x.tanh(),
]


class Copies(TorchDispatchMode):
    nbytes = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if operator in (torch.ops.aten.clone.default, torch.ops.aten._to_copy.default):
            self.nbytes += result.nbytes
        return result


def random_loss(seed):
    choose = random.Random(seed)
    torch.manual_seed(seed)
    leaves = torch.rand(4, 4, 4, requires_grad=True), torch.rand(4, 4, requires_grad=True)
    x = leaves[0] * 2
    for step in choose.choices(STEPS, k=8):
        x = step(x, leaves[1] * 2)
    return (x * torch.rand(4, 4, 4)).sum(), leaves


def copied_in_backward(report):
    return sum(each["bytes"] for each in report.copies if "backward" in each["site"]["op"])


def test_random_graphs_have_the_copies_and_the_gradients_of_an_unwatched_pass():
    copying = 0
    for seed in range(200):
        loss, plain = random_loss(seed)
        with Copies() as expected:
            loss.backward()
        with stridewise.watch() as report:
            loss, watched = random_loss(seed)
            loss.backward()
        assert copied_in_backward(report) == expected.nbytes, seed
        for a, b in zip(plain, watched, strict=True):
            assert a.grad is b.grad is None or torch.equal(a.grad, b.grad), seed
        copying += expected.nbytes > 0
    assert copying > 100


def test_a_retained_graph_is_hooked_once_and_runs_on_after_the_watch():
    x = torch.rand(4, 6, requires_grad=True)
    with stridewise.watch() as report:
        loss = ((x * 2).view(6, 4).t() * torch.rand(4, 6)).sum()
        for _ in range(3):
            loss.backward(retain_graph=True)
    assert [each["calls"] for each in report.copies] == [3]
    thrice = x.grad.clone()
    loss.backward()
    torch.testing.assert_close(x.grad, thrice * 4 / 3)
    assert torch._C._len_torch_dispatch_stack() == 0


def test_no_mode_is_left_on_when_an_inspected_node_fails():
    x = torch.rand(3, requires_grad=True)
    with stridewise.watch():
        y = x.exp()
        y.data = torch.rand(5)
        with pytest.raises(RuntimeError):
            y.backward(torch.rand(5))
        assert torch._C._len_torch_dispatch_stack() == 0


@pytest.mark.parametrize("is_leaf", [False, True])
def test_a_gradient_that_a_hook_has_edited_is_no_lost_write(is_leaf):
    def masked(gradient):
        edited = gradient.t().reshape(-1)
        edited[0] = 0
        return edited.view(3, 3).t()

    with stridewise.watch() as report:
        x = torch.rand(3, 3, requires_grad=True)
        for _ in range(2):
            y = x if is_leaf else x + 1
            with y.register_hook(masked):
                (y * torch.rand(3, 3)).sum().backward()
    assert report.findings == []


def test_a_gradient_that_is_a_view_is_put_down_to_its_layer():
    with stridewise.watch():
        layer = torch.nn.Linear(3, 5)
        layer(torch.rand(2, 3)).sum().backward()
        history = str(stridewise.explain(layer.weight.grad))
    assert "linear.backward()" in history and "not watched" not in history


def test_a_lost_write_in_a_functions_backward_is_found():
    class Masked(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            gradient.t().reshape(-1)[0] = 0
            return gradient

    with stridewise.watch() as report:
        (Masked.apply(torch.rand(3, 3, requires_grad=True)) * torch.rand(3, 3)).sum().backward()
    assert [finding["kind"] for finding in report.findings] == ["lost-write"]


def lacks_memory(x):
    return x[0].expand(2**29, 2**29)[0, :3]


def lacks_a_size(x):
    y = x * 2
    return y * y.exp(), setattr(y, "data", torch.ones(5))


@pytest.mark.parametrize(
    ("forward", "kind", "op"),
    [
        (lacks_memory, "out-of-memory", "getitem.backward"),
        (lacks_a_size, "bad-argument", "mul.backward"),
    ],
)
def test_a_node_that_fails_outside_the_dispatch_mode_names_its_forward_line(forward, kind, op):
    with pytest.raises(RuntimeError), stridewise.watch() as report:
        y = forward(torch.ones(3, requires_grad=True))
        y = y[0] if isinstance(y, tuple) else y
        (y.view(3) * torch.rand(3, requires_grad=True)).sum().backward()
    (finding,) = report.findings
    last_line = max(line for *_, line in forward.__code__.co_lines() if line)
    assert (finding["kind"], finding["site"]["line"]) == (kind, last_line)
    assert finding["site"]["op"] == op


def test_the_error_of_a_hook_is_not_put_down_to_a_node():
    def refuse(gradient):
        raise RuntimeError(f"{gradient.shape} is not deterministic")

    with pytest.raises(RuntimeError), stridewise.watch() as report:
        y = torch.rand(3, requires_grad=True).exp()
        y.register_hook(refuse)
        (y * 2).sum().backward()
    assert not any("backward" in each["site"]["op"] for each in report.findings)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_a_jagged_tensor_may_ask_for_its_sizes_in_an_inspected_node():
    def gradient():
        rows = torch.ones(2, 4, requires_grad=True), torch.ones(3, 4, requires_grad=True)
        jagged = torch.nested.as_nested_tensor(list(rows), layout=torch.jagged)
        torch.nn.functional.linear(jagged, torch.ones(4, 4)).relu().values().sum().backward()
        return rows[0].grad

    with stridewise.watch():
        watched = gradient()
    assert torch.equal(watched, gradient())


def test_compiled_autograd_is_given_no_hooks_and_may_call_earlier_ones(capsys):
    from torch._dynamo import compiled_autograd

    enable = getattr(compiled_autograd, "_enable", None) or compiled_autograd.enable
    hook_counts = []

    def compiler(graph):
        hook_counts.append(sum("call_hook" in str(node.target) for node in graph.graph.nodes))
        return graph

    x = torch.rand(3, 3, requires_grad=True)
    with stridewise.watch():
        fresh, hooked = (x * 2).sum(), (x * 3).sum()
        hooked.backward(retain_graph=True)
        with enable(compiler):
            fresh.backward()
            hooked.backward()
        assert torch._C._len_torch_dispatch_stack() == 0
    assert hook_counts[0] == 0 < hook_counts[1]
    assert torch.equal(x.grad, torch.full((3, 3), 8.0))
    assert "fault of its own" not in capsys.readouterr().err
