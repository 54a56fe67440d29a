"""What the doctor says of graphs, and that following them leaves the program as it was."""

import contextlib
import gc
import threading
import weakref
from unittest import mock

import pytest
import stridewise
import torch
from stridewise._frameworks.pytorch import nodes, plans  # noqa: F401 (It lends the sorts of nodes.)
from torch import nn


def test_an_overwritten_value_names_the_line_that_saved_it():
    with pytest.raises(RuntimeError, match="inplace"), stridewise.watch() as report:
        y = torch.rand(3, requires_grad=True).sigmoid()
        y += 1
        y.sum().backward()
    (finding,) = report.findings
    assert finding["cause"]["source"] == "y += 1"
    assert [each["place"]["op"] for each in finding["related"]] == ["sigmoid"]


def test_a_reused_graph_names_its_variable_and_the_pass_that_freed_it():
    with pytest.raises(RuntimeError, match="second time"), stridewise.watch() as report:
        cell, state = nn.RNNCell(2, 2), torch.zeros(1, 2)
        for _ in range(2):
            state = cell(torch.rand(1, 2), state)
            state.sum().backward()
    (finding,) = report.findings
    assert finding["because"].startswith("state was computed before the last backward pass")
    assert [each["place"]["op"] for each in finding["related"]] == ["backward"]


def test_a_kept_loss_is_offered_its_detach():
    with stridewise.watch() as report:
        net, history = nn.Linear(2, 1), {"losses": []}
        for _ in range(14):
            loss = net(torch.rand(2)).square().sum()
            loss.backward()
            history["losses"].append(loss)
    (finding,) = report.findings
    assert [fix["code"] for fix in finding["fixes"]] == ["loss.detach()"]


def test_a_kept_graph_is_found_among_more_lines_than_are_remembered(monkeypatch):
    def run_new_lines(weight):
        for _ in range(10):
            eval("weight * 2", {"weight": weight})

    def train():
        net, losses = nn.Linear(2, 1), []
        for _ in range(14):
            run_new_lines(net.weight)
            loss = net(torch.rand(2)).square().sum()
            loss.backward()
            losses.append(loss)

    monkeypatch.setattr(nodes, "_FEW_SOURCES", 8)
    monkeypatch.setattr(nodes.counts, "most_sources", 8)
    with stridewise.watch() as report:
        train()
        assert len(nodes.sources) < 20
    assert [finding["kind"] for finding in report.findings] == ["memory-growth"]


def test_the_search_for_kept_graphs_keeps_nothing_alive():
    gc.disable()
    try:
        with stridewise.watch():
            net = nn.Linear(2, 2)
            outputs = [net(torch.rand(2)).tanh() for _ in range(30)]
            references = [weakref.ref(each.untyped_storage()) for each in outputs]
            del outputs
            assert not any(reference() is not None for reference in references)
    finally:
        gc.enable()


def test_the_search_runs_none_of_the_programs_code():
    class Touchy:
        def __getattribute__(self, name):
            touched.append(name)
            return super().__getattribute__(name)

    touched, held = [], [Touchy()]
    with stridewise.watch():
        net = nn.Linear(2, 2)
        for _ in range(14):
            held.append(net(torch.rand(2)))
    assert touched == []


def test_the_search_leaves_a_running_eval_its_variables():
    def run(weight):
        code, kept = compile("weight * 2 + weight", "<string>", "eval"), []
        for _ in range(14):
            kept.append(eval(code))
        return kept[-1].tolist()

    with stridewise.watch():
        assert run(torch.ones(1, requires_grad=True)) == [3]


def test_a_call_by_keywords_alone_is_no_fault_of_the_doctors(capsys):
    with stridewise.watch():
        torch.detach(input=torch.ones(2))
    assert "fault of its own" not in capsys.readouterr().err


def test_a_gradient_of_a_computed_tensor_walks_no_further_back():
    x = torch.rand(3, requires_grad=True)
    for _ in range(50):
        x = x * 0.9
    energy = x.square().sum()
    with mock.patch.object(nodes, "leaf_of", wraps=nodes.leaf_of) as visited:
        assert len(nodes.prepare_pass([energy], [x])) == 2
    assert visited.call_count == 3


@pytest.mark.parametrize("has_pass", [False, True])
def test_a_long_graph_is_freed_on_a_small_stack(has_pass):
    """Were it freed by recursion, this would end in a segmentation fault."""
    weight = torch.rand(2, requires_grad=True)
    reference, held = weakref.ref(weight.untyped_storage()), [weight * 1]
    with contextlib.nullcontext() if has_pass else stridewise.watch():
        for _ in range(4000):
            held[0] = held[0] + 1
    if has_pass:
        with stridewise.watch():
            held[0].sum().backward()
    del weight
    usual = threading.stack_size(512 * 1024)
    try:
        (thread := threading.Thread(target=held.clear)).start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert reference() is None
