"""The doctor on PyTorch programs in a real Jupyter kernel, and at a real prompt of pdb's."""

from ..python.kernel import kernel_in
from ..python.prompt import stops_in, type_at_prompt

MODEL = """class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(12, 2)
    def forward(self, x):
        x = torch.nn.functional.relu(x)
        return self.head(x.flatten(1))
"""


def test_a_notebook_is_watched_whether_pytorch_comes_before_or_after(tmp_path):
    with kernel_in(tmp_path) as run:
        run("%load_ext stridewise")
        run("import torch")
        defined = run(MODEL)
        made = run("net = Net()\nbatch = torch.rand(2, 3, 4)[:, :2]")
        failed = run("net(batch)")
        assert [kind for kind, _ in failed.outputs][:2] == ["error", "stderr"]
        assert f"at       {defined.line(7)}" in failed.told and made.line(2) in failed.told
        assert "stridewise/" not in failed.text("error")
        shown = run("import stridewise\nstridewise.explain(batch)")
        assert f"{made.line(2)}  [:, :2]" in shown.text("result")

        run("%unload_ext stridewise")
        state = "torch._C._len_torch_function_stack(), hasattr(torch.save, '__wrapped__')"
        assert run(state).outputs == [("result", "(0, False)")]
        assert not run("net(batch)").told

        run("planes = torch.compile(lambda x: x.reshape(3, 6, 8))\nimage = torch.rand(6, 8, 3)")
        run("%load_ext stridewise")
        assert "compiled code ran eagerly" in run("torch.compile(torch.sin)(image).shape").told
        assert not run("torch.compile(torch.sin)(image).shape").told
        for _ in range(2):
            assert run("planes(image).shape").kinds == ["scrambled-axes"]

        loader = run("""
            rows, DataLoader = [torch.ones(3), torch.ones(4)], torch.utils.data.DataLoader
            list(DataLoader(rows, 2, num_workers=1, multiprocessing_context="fork"))
        """)
        assert loader.kinds == ["uneven-batch"] and loader.line(2) in loader.told


def test_steps_keep_out_of_the_doctor_and_the_post_mortem_has_histories(tmp_path):
    ending = "net, batch = Net(), torch.rand(2, 3, 4)[:, :2]\nloss = net.head.bias.sum()\n"
    ending += "breakpoint()\nbatch.softmax(0)\nloss.backward()\nnet(batch)\n"
    (tmp_path / "main.py").write_text(f"import torch\n{MODEL}{ending}")
    steps = [
        *["step"] * 40,
        "break main.py:7",
        "continue",
        "where",
        *["step"] * 40,
        "clear 1",
        "continue",
    ]
    commands = *steps, "stridewise.explain(x)", "quit"
    status, answers = type_at_prompt(tmp_path, "-m stridewise --pdb main.py", *commands)
    *stepping, opening, history, _ = answers
    assert not any("stridewise/" in each or "<stridewise>" in each for each in stepping)
    functions = {function for *_, function in stops_in(stepping)}
    assert {"backward", "forward", "relu"} <= functions
    assert not functions & {"handle_torch_function", "helper", "__enter__"}
    assert "find_torch_dispatch_rule" not in functions
    assert "error [size-mismatch]" in opening
    assert stops_in([opening]) == [("main.py", 8, "forward")]
    assert "main.py:9  [:, :2]" in history and "main.py:7  relu(" in history
    assert status == 1
