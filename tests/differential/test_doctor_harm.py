"""Explaining a failure leaves no trace in the program, and runs none of its code."""

import contextlib
import pickle
import sys
import traceback
import warnings

import numpy as np
import pytest
import stridewise
import torch
from stridewise._doctor import guard
from stridewise._frameworks.pytorch import trials
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

ERRORS = AssertionError, IndexError, RuntimeError, TypeError, ValueError


@pytest.fixture(autouse=True)
def no_faults_of_its_own(capsys):
    yield
    assert "fault of its own" not in capsys.readouterr().err


def caught(function, *args):
    with pytest.raises(ERRORS):
        function(*args)


def report_of(program, raised=ERRORS, **options):
    with pytest.raises(raised), stridewise.watch(**options) as report:
        program()
    return report


def warnings_shown_once():
    with warnings.catch_warnings(record=True, action="default") as shown:
        for _ in range(3):
            warnings.warn("once", stacklevel=1)
            caught(torch.mm, torch.ones(2, 2), torch.ones(2, 2).double())
    return len(shown)


def counted_operations():
    with FlopCounterMode(display=False) as counter:
        caught(torch.mm, torch.ones(3, 3), torch.ones(3, 3).double())
    return counter.get_total_flops()


def numbers_of_a_generator():
    generator = torch.Generator().manual_seed(0)
    caught(torch.poisson, torch.ones(3).long(), generator)
    return generator.get_state().tolist()


def calls_of_methods():
    calls = []

    class Position:
        def __index__(self):
            calls.append("index")
            return 0

        def __float__(self):
            calls.append("float")
            return 0.0

    class Positions:
        def __len__(self):
            if sys.exception():  # PyTorch itself asks once more under any mode, before it fails.
                calls.append("len")
            return 1

        def __getitem__(self, number):
            return [7][number]

    caught(lambda: torch.ones(3, 3)[Position(), torch.ones(1)])
    caught(lambda: torch.ones(3)[Positions()])
    caught(torch.from_numpy, np.array([Position()]))
    return calls


@pytest.mark.parametrize(
    "program", [warnings_shown_once, counted_operations, numbers_of_a_generator, calls_of_methods]
)
def test_a_program_that_catches_an_error_sees_no_trial(program):
    with stridewise.watch():
        watched = program()
    assert watched == program()


@pytest.fixture
def results(monkeypatch):
    """The result of each trial."""
    seen, repeat = [], trials.repeat
    monkeypatch.setattr(trials, "repeat", lambda *args: seen.append(repeat(*args)) or seen[-1])
    return seen


def test_an_error_that_is_caught_again_costs_no_more_trials(results):
    x, counts = torch.ones(4, 4), []
    with stridewise.watch():
        for _ in range(3):
            caught(torch.mm, x, x.double())
            counts.append(len(results))
    assert counts[0] == counts[-1] > 0


def test_no_trial_makes_a_huge_result(results):
    report = report_of(lambda: torch.ones(10_000, 1) @ torch.ones(1, 10_000).double())
    assert report.findings[0]["kind"] == "dtype-mismatch"
    assert all(x.is_meta for x in results if isinstance(x, torch.Tensor))


class Proxy:
    @property
    def __class__(self):
        pytest.fail("the doctor ran a property")

    def split(self, x):
        return [x]


def test_a_module_is_searched_without_running_its_code():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.cycle = []
            self.cycle += [Proxy(), self.cycle]
            self.offset = torch.ones(2)
            self.weight = nn.Parameter(torch.ones(2, device="meta"))

        def parameters(self, recurse=True):
            pytest.fail("the doctor ran a method")

        def forward(self):
            return self.weight + self.offset

    assert report_of(lambda: Model()()).findings[0]["cause"]["code"] == "self.offset"


def test_the_source_is_read_without_running_its_code():
    def unpack():
        proxy, x = Proxy(), torch.ones(2)
        _, _ = proxy.split(x)

    def check():
        x, many = torch.ones(2), 2**40
        if x.dim() == 1 or x.shape * many:
            raise ValueError("a lone \udc80, and \0")

    assert [len(report_of(each).findings) for each in (unpack, check)] == [1, 1]


def test_a_failed_graph_is_replayed_without_the_programs_functions():
    calls = []

    @torch.compiler.allow_in_graph
    def logged(x):
        calls.append(x.shape)
        return x + 1

    def program():
        torch.compile(lambda x: logged(x) @ torch.ones(5, 2), backend="eager")(torch.ones(2, 3))

    assert report_of(program, keep_compiled=True).findings[0]["kind"] == "size-mismatch"
    assert len(calls) == 1


def test_endless_recursion_is_no_fault_of_a_tensor():
    def deeper(x):
        deeper(x + 1)

    with pytest.raises(RecursionError) as raised, stridewise.watch() as report:
        deeper(torch.ones(1))
    assert (raised.value.__context__, report.findings) == (None, [])


def test_a_missing_item_is_no_fault_of_the_tensors_that_are_there():
    def by_position():
        tensors = [torch.ones(2)]
        return tensors[3]

    def by_key():
        names, label = {1: "one"}, torch.tensor(1)
        return names[label]

    for program in by_position, by_key:
        (finding,) = report_of(program, LookupError).findings
        assert (finding["kind"], finding["since"]) == ("bad-argument", "")


def test_an_error_that_was_caught_is_not_taken_for_a_later_one():
    def program():
        with contextlib.suppress(IndexError):
            nn.Embedding(2, 2)(torch.tensor([5]))
        raise IndexError("index out of range in self")

    assert report_of(program).findings == []


def test_a_line_with_no_source_still_shows_its_tensors():
    code = compile("assert x.dim() == 3", "missing.py", "exec")
    (finding,) = report_of(lambda: exec(code, {"x": torch.ones(2, 3)})).findings
    assert finding["operands"] == "x: (2, 3)"


def test_no_tensor_is_said_to_be_involved_or_not_by_guess():
    def configure():
        raise ValueError("Parameter depth is missing")

    assert report_of(configure).findings == []
    assert "no tensor" not in repr(report_of(lambda: np.ones(2, int).__iadd__(np.ones(2))))


@contextlib.contextmanager
def always_warning():
    torch.set_warn_always(True)
    try:
        yield
    finally:
        torch.set_warn_always(False)


def uses_of_old_constructors():
    class Mixin:
        def __init__(self, *args):
            self.count = len(args)

    class Mixed(torch.Tensor, Mixin):
        pass

    class Eager(torch.Tensor):
        def __init__(self, *args):
            super().__init__(*args)

    kind, x = torch.FloatTensor, torch.arange(2)
    seen = [repr(kind), kind.__name__, kind.dtype, pickle.loads(pickle.dumps(kind)) is kind]
    seen += [x.type(kind).dtype, isinstance(x, kind), isinstance(x, torch.LongTensor)]
    seen += [kind([1]).tolist(), torch.Tensor([1]).tolist(), Mixed([1]).count]
    compiled = torch.compile(lambda x: x.type(kind) + kind([1]), backend="eager", fullgraph=True)
    seen += [compiled(x).tolist(), kind.__add__(x, x).tolist()]
    with warnings.catch_warnings(record=True, action="always") as shown, always_warning():
        torch.set_default_tensor_type(kind)
        torch.jit.trace(lambda x: kind(x) + 1, torch.ones(2), check_trace=False)
    seen += [each.filename for each in shown]
    for misuse in lambda: x.to(kind), lambda: kind(x), lambda: kind(cls=1), lambda: Eager([1]):
        with pytest.raises(TypeError) as caught:
            misuse()
        seen.append(str(caught.value))
    return seen


@pytest.mark.filterwarnings("ignore")
def test_the_old_constructors_act_as_they_do_unwatched():
    original, report = torch.FloatTensor, stridewise.watch()
    report._session.spans_program = report._session.keeps_compiled = True
    with report:
        assert torch.FloatTensor is not original
        watched = uses_of_old_constructors()
    assert watched == uses_of_old_constructors()
    assert torch.FloatTensor is original
    assert "__init__" not in vars(torch.Tensor)


def test_a_block_keeps_the_types_that_the_program_already_holds():
    original = torch.FloatTensor
    with stridewise.watch():
        assert pickle.loads(pickle.dumps(original)) is torch.FloatTensor is original


@pytest.mark.parametrize(
    "fail",
    [
        lambda: torch.rand(3, 4) @ torch.rand(5, 2),
        lambda: torch.nn.functional.cross_entropy(torch.rand(3, 4), torch.zeros(2).long()),
    ],
)
def test_a_final_traceback_has_the_frames_of_a_plain_run(fail):
    def frames(watch):
        with pytest.raises((RuntimeError, ValueError)) as caught, watch:
            fail()
        guard.hide_our_frames(caught.value)
        return [
            (each.name, each.lineno) for each in traceback.extract_tb(caught.value.__traceback__)
        ]

    assert frames(stridewise.watch()) == frames(contextlib.nullcontext())
