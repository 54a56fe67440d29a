"""The checker's tests that hold for both libraries. `models` is checker_models.py in either."""

import json
import sys
from pathlib import Path

import pytest
from stridewise import summary
from stridewise.check._command import main

SOURCE = Path(__file__).with_name("checker_models.py").read_text()
SCRIPT = """
class Net(torch.nn.Module):
    def __init__(self, width=None):
        super().__init__()
        self.fc = make_layer(width or WIDTH)

    def forward(self, x):
        return self.fc(x)

def make_layer(width):
    return torch.nn.Linear(4, width)

WIDTH = 5
model = Net()
model.fc = make_layer(9)
for x in torch.randn(3, 8, 4):
    model.train()
    print(model(x).sum().item(), file=open("log.txt", "w"))
torch.save(model.state_dict(), "weights.pt")
"""


def line_that(comment):
    return next(n for n, line in enumerate(SOURCE.splitlines(), 1) if line.endswith(f"# {comment}"))


def lines_of(finding):
    return finding["site"]["line"], finding["cause"]["line"]


def only_error(result):
    assert not result and [finding["severity"] for finding in result.findings] == ["error"], result
    return result.findings[0]


def sizes_that_work(result):
    return [each["text"] for each in result.working_sizes]


class Cases:
    def test_a_wrong_channel_count(self, models):
        result = summary(models.wrong_channels, "B,1,28,28")
        finding = only_error(result)
        assert finding["message"] == "conv2 expects 8 channels and gets 16, from conv1"
        assert lines_of(finding) == (line_that("calls conv2"), line_that("builds conv2"))
        assert [row["name"] for row in result.layers if row["finding"] == 0] == ["conv2"]
        assert not result.working_sizes

    def test_a_height_that_equals_the_channels_is_not_taken_for_them(self, models):
        result = summary(models.Classifier(8, 32 * 4 * 4), (2, 1, 16, 16))
        assert lines_of(only_error(result))[1] == line_that("builds conv2")

    def test_a_wrong_flatten_size(self, models):
        result = summary(models.wrong_flatten(), (4, 1, 28, 28))
        finding = only_error(result)
        assert finding["message"] == "fc expects 800 features and gets 1568 = 32 x 7 x 7"
        assert lines_of(finding) == (line_that("calls fc"), line_that("builds fc"))
        assert sizes_that_work(result) == ["H and W must be from 20 to 23"]

    def test_one_run_lists_every_fault(self, models):
        result = summary(models.two_faults, "2,1,28,28")
        assert [each["site"]["module"] for each in result.findings] == ["conv2", "fc"]
        assert result.findings[0]["repair"] == "conv2 took 16 channels"
        assert result.layers[-1]["outputs"][0]["shape"] == [2, 10]

    def test_a_unet_on_an_odd_size(self, models):
        result = summary(models.UNet, "1,3,101,101", kwargs={"depth": 5})
        assert lines_of(only_error(result))[0] == line_that("joins")
        assert sizes_that_work(result) == ["H and W must be multiples of 32, such as 96 or 128"]

    def test_an_lstm_given_the_wrong_width(self, models):
        finding = only_error(summary(models.Tagger, "B=2,T=48", args=[48]))
        assert finding["message"] == "lstm expects 48 features and gets 32, from embed"
        assert lines_of(finding) == (line_that("calls lstm"), line_that("builds lstm"))
        finding = only_error(summary(models.Tagger(hidden=64), "2,5"))
        assert finding["message"] == "head expects 64 features and gets 128, from lstm"

    def test_a_state_made_for_one_batch_size(self, models):
        state, head = summary(models.Tagger(hidden=64, batch=1), "B=2/1,5").findings
        assert state["message"] == (
            "lstm expects the state to have shape (layers x directions, batch, feature) = "
            "(2, 2, 64), and gets (2, 1, 64)"
        )
        assert (state["when"], state["fixes"]) == ("B=2, but not when B=1", [])
        assert head["site"]["module"] == "head"

    def test_the_search_steps_over_sizes_that_patches_do_not_divide(self, models):
        assert sizes_that_work(summary(models.Patches, "2,1,96,96")) == ["H and W must be 48"]

    def test_a_size_that_fails_sooner_is_not_said_to_work(self, models):
        nn = models.nn
        layers = nn.Conv2d(3, 8, 3), nn.Conv2d(4, 8, 3), nn.Flatten(), nn.Linear(100, 2)
        result = summary(nn.Sequential(*layers), "2,3,8,8")
        assert len(result.findings) == 2 and not result.working_sizes

    def test_a_view_that_works_only_at_batch_1(self, models):
        assert summary(models.Tokens, "1,8,5")
        result = summary(models.Tokens, "B,8,5")
        finding = only_error(result)
        assert (finding["kind"], finding["when"]) == (
            "view-needs-copy",
            "B=2 or 7, but not when B=1",
        )
        assert lines_of(finding) == (line_that("views"), line_that("transposes"))
        assert [(t["sizes"]["B"], t["failed"]) for t in result.trials] == [(2, 1), (1, 0), (7, 1)]

    def test_a_view_that_assumes_one_row(self, models):
        finding = only_error(summary(models.one_row, "B,1,28,28"))
        assert finding["cause"]["line"] == line_that("makes one row")

    def test_a_view_that_swallows_the_batch(self, models):
        result = summary(models.swallowing, "2,1,56,56")
        finding = only_error(result)
        assert finding["message"] == "a batch of 2 becomes 8 rows before fc"
        assert finding["site"]["line"] == line_that("swallows")
        assert sizes_that_work(result) == ["H and W must be from 28 to 31"]

    def test_a_sequence_that_is_too_long(self, models):
        result = summary(models.Transformer, "2,T=1..512", kwargs={"layers": 1})
        assert lines_of(only_error(result))[0] == line_that("adds places")
        assert sizes_that_work(result) == ["T must be at most 100"]

    def test_more_positions_than_an_embedding_has(self, models):
        result = summary(models.Positions, "2,T=30,4")
        assert only_error(result)["message"] == "table has 20 embeddings and gets 30 positions"
        assert lines_of(result.findings[0]) == (line_that("looks up"), line_that("counts"))
        assert sizes_that_work(result) == ["T must be at most 20"]
        for limit in lambda places: places % 20, lambda places: places.clamp_(max=19):
            assert summary(models.Positions(limit), "2,30,4")

    def test_a_mistake_in_every_block_is_one_finding(self, models):
        assert only_error(summary(models.Transformer(inner=64), "2,9"))["count"] == 3

    def test_an_input_that_is_too_small(self, models):
        assert sizes_that_work(summary(models.Squeezing, "2,3,4,4")) == [
            "H and W must be at least 5"
        ]

    def test_an_image_with_its_channels_last(self, models):
        result = summary(models.Squeezing, "2,9,9,3")
        assert only_error(result)["fixes"][0]["code"] == "input.permute(0, 3, 1, 2)"
        assert result.layers[1]["outputs"][0]["shape"] == [2, 8, 5, 5]

    def test_a_squeeze_that_takes_the_batch(self, models):
        result = summary(models.Squeezing, "B,3,8,8")
        assert result and [f["site"]["line"] for f in result.findings] == [line_that("squeezes")]

    def test_the_models_own_assertion(self, models):
        result = summary(models.Stateful, "2,T=30,4")
        assert "at most 20 steps" in only_error(result)["message"]
        assert sizes_that_work(result) == ["T must be at most 20"]

    @pytest.mark.parametrize(
        ("expression", "inputs"),
        [
            ("Classifier()", {"x": "B,1,28,28"}),
            ("swallowing()", {"x": "B,1,28,28"}),
            ("UNet(pads=True)", {"x": "B,3,H=40/45,W=37"}),
            ("Tagger()", {"words": "B,T=1..6"}),
            ("Tokens(falls_back=True)", {"x": "B,8,T"}),
            ("Transformer(layers=1)", {"ids": "B,T=1..100", "mask": "B,T:bool"}),
            ("Stateful()", {"x": "B,5,4"}),
        ],
    )
    def test_a_sound_model_raises_no_alarm(self, models, expression, inputs):
        result = summary(lambda: eval(expression, vars(models)), **inputs)
        assert result and not result.findings and not result.working_sizes, result

    def test_guards_are_passed_and_each_assumption_is_told(self, models):
        result = summary(models.Guarded, "B,5,4")
        assert result and not result.findings
        assert [(each["line"], each["text"].split()[-1]) for each in result.assumptions] == [
            (line_that("guards against nan"), "False"),
            (line_that("guards by assert"), "True"),
            (line_that("guards by a variable"), "False"),
        ]
        assert "| assert not x.isnan().any()" in repr(result)
        assert repr(result).endswith("no faults, with values assumed at 3 lines")

    def test_faults_behind_guards_are_found(self, models):
        assert only_error(summary(models.Guarded(9), "2,5,4"))["site"]["module"] == "second"
        assert "at most 20 steps" in only_error(summary(models.Guarded, "2,21,4"))["message"]
        finding = only_error(summary(models.Running(models.in_range), "2,5"))
        assert finding["message"].startswith("fc expects 4 features and gets 5")

    @pytest.mark.parametrize(
        ("function", "comment"),
        [
            ("small_only", "refuses a number"),
            ("three_a_row", "needs a count"),
            ("until_a_number", "waits for a number"),
        ],
    )
    def test_what_only_real_values_decide_is_no_error(self, models, function, comment):
        result = summary(models.Running(getattr(models, function)), "2,50,4")
        assert not result and not result.findings
        assert f":{line_that(comment)}, which needs values" in repr(result)

    def test_a_loop_on_a_test_of_values_ends(self, models):
        assert summary(models.Running(models.until_a_test), "2,4")

    def test_a_mixture_of_experts(self, models):
        result = summary(models.Experts, "2,T=60/70,8")
        assert result and not result.findings and "unused" not in repr(result)
        assert line_that("routes") in [each["line"] for each in result.assumptions]
        assert result.layers[2]["outputs"][0]["names"] == ["?", None]
        assert "5 more like experts.0" in repr(result)

    def test_a_fault_in_one_expert(self, models):
        finding = only_error(summary(models.Experts(widths=(8, 9)), "2,9,8"))
        assert finding["message"].startswith("experts.1.0 expects 9 features and gets 8")
        finding = only_error(summary(models.Experts((8, 8), (8, 7)), "2,9,8"))
        assert finding["site"]["line"] == line_that("adds an expert's")

    def test_an_input_that_must_be_of_integers(self, models):
        def loss(fc, x, places, labels):
            return models.F.cross_entropy(fc(x).gather(1, places), labels)

        result = summary(models.Running(loss), "B,4", "B=2/3,3", labels="B")
        fixes = [finding["fixes"][0]["code"] for finding in result.findings]
        assert not result and fixes == ['"B=2/3,3:int64", labels="B:int64"']
        assert summary(models.Running(loss), "B,4", "B=2/3,3:int64", labels="B:int64")
        (finding,) = summary(models.Running(lambda fc, x: fc(x)), "2,4:float64").findings
        assert "int64" not in str(finding["fixes"])

    def test_the_command_gives_the_input_to_paste(self, models, capsys, monkeypatch):
        monkeypatch.setattr("sys.path", list(sys.path))
        monkeypatch.setattr("sys.argv", [])
        target = f"{models.__file__}:Running(lambda fc, x, rows: fc(x)[rows])"
        assert main([target, "--input", "5,4", "--input", "rows:N"]) == 1
        assert "--input rows:N:int64" in capsys.readouterr().out
        assert main([target, "--input", "5,4", "--input", "rows:N:int64"]) == 0

    def test_a_constructor_is_run_again_only_if_it_needs_values(self, models):
        def make(calls, fails):
            calls.append(None)
            if fails:
                raise ValueError("the metadata is missing")
            return models.nn.Linear(int(models.torch.ones(3).sum()), 2)

        calls = []
        assert summary(make, "2,3", args=[calls, False]) and len(calls) == 2
        with pytest.raises(ValueError, match="metadata"):
            summary(make, "2,3", args=[calls, True])
        assert len(calls) == 3

    def test_the_model_is_left_as_it_was(self, models):
        model = models.Stateful()
        weight = model.layers[0].weight
        values = weight.tolist()
        assert summary(model, "B,5,4")
        assert model.layers[0].weight is weight and weight.tolist() == values
        assert (model.seen, model.calls, model.training) == ([], 0, True)
        assert not model._forward_hooks and not model._forward_pre_hooks
        assert model(models.torch.ones(1, 5, 4)).isfinite().all()

    def test_the_table(self, models):
        example = models.torch.zeros(2, 8, 8, 3).permute(0, 3, 1, 2)
        rows = summary(models.UNet(depth=1), example).layers
        assert {row["outputs"][0]["order"] for row in rows} == {"channels_last"}
        assert (rows[1]["name"], rows[1]["parameters"], rows[1]["bytes"]) == ("stem", 224, 4096)
        result = summary(models.Transformer(layers=1).half(), "B,T=5/6")
        assert result.layers[-1]["outputs"][0]["names"] == ["B", "T", None]
        assert result.layers[-1]["outputs"][0]["dtype"] == "float16"
        assert sum(row["parameters"] for row in result.layers) == result.parameters

    def test_the_peak_is_that_of_the_tensors_alive_at_once(self, models):
        def make():
            return models.nn.Sequential(*(models.nn.Linear(100, 100, bias=False) for _ in range(4)))

        weights, row = 4 * 100 * 100 * 4, 100 * 4
        assert summary(make, "1000,100").peak_bytes == weights + 3 * 1000 * row
        result = summary(make, "B=1..1000,100", memory=weights + 3 * 321 * row)
        assert (only_error(result)["kind"], result.findings[0]["largest_batch"]) == (
            "out-of-memory",
            321,
        )

    def test_a_huge_model_allocates_nothing(self, models):
        result = summary(models.Transformer, "4096,100", args=[2**20, 1])
        assert result and result.parameters > 11 * 2**40

    def test_the_command(self, models, tmp_path, capsys, monkeypatch):
        monkeypatch.setattr("sys.path", list(sys.path))
        monkeypatch.setattr("sys.argv", [])
        file, report = tmp_path / "net.py", tmp_path / "report.json"
        file.write_text(Path(models.__file__).read_text() + "huge = Transformer(2**20, 1)\n")

        def status(model, *options):
            return main([f"{file}:{model}", "--input", *options])

        outputs = "--json", str(report), "--sarif", str(tmp_path / "log.sarif")
        assert status("two_faults", "B=2,1,28,28:fp32", *outputs) == 1
        assert len(json.loads((tmp_path / "log.sarif").read_text())["runs"][0]["results"]) == 2
        assert "conv2 expects 8 channels and gets 16, from conv1" in capsys.readouterr().out
        data = json.loads(report.read_text())
        assert (data["version"], len(data["findings"]), data["steps"]) == (1, 2, [])
        assert {"kind", "severity", "message", "site", "cause", "fixes"} < set(data["findings"][0])
        assert status("UNet(depth=1)", "2,3,8,8:channels_last", "--memory", "1G") == 0
        assert status("huge", "2,5:int64", "--input", "mask:2,5:bool", "--memory", "8G") == 1
        assert "over the limit of 8.0 GiB" in capsys.readouterr().out
        for model, words in ("Nett", "it has Classifier, "), ("Block", "give its arguments"):
            assert status(model, "2,3") == 2 and words in capsys.readouterr().err

    def test_a_file_that_its_package_imports(self, models, tmp_path, monkeypatch):
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setattr(sys, "argv", [])
        package = tmp_path / f"nets_of_{models.torch.__name__}"
        package.mkdir()
        (package / "__init__.py").write_text("from .net import Net\n")
        (package / "parts.py").write_text(f"from {models.torch.__name__}.nn import Linear\n")
        (package / "net.py").write_text("from .parts import Linear\nclass Net(Linear): pass\n")
        assert main([f"{package / 'net.py'}:Net(4, 2)", "--input", "B= 2, 4"]) == 0

    def test_a_script_is_not_run_past_its_model(self, models, tmp_path, capsys, monkeypatch):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setattr(sys, "argv", [])
        Path("script.py").write_text(f"import {models.torch.__name__} as torch\n{SCRIPT}")
        for target, width in ("Net", 5), ("Net(WIDTH + 1)", 6), ("model", 9):
            assert main([f"script.py:{target}", "--input", "B,4"]) == 0
            assert f"Net     (B, {width})" in capsys.readouterr().out
        assert main(["script.py:net", "--input", "B,4"]) == 2
        assert "it has Net and model" in capsys.readouterr().err
        assert not Path("log.txt").exists()

    def test_prints_are_not_repeated_and_unused_layers_are_named(self, models, capsys):
        class Net(models.nn.Module):
            def __init__(self):
                super().__init__()
                self.fc, self.aux = models.nn.Linear(4, 2), models.nn.Linear(9, 2)
                self.scales = models.nn.ParameterList([models.torch.ones(2)])

            def forward(self, x):
                print("forward")
                return self.aux(x) if self.training else self.fc(x) * self.scales[0]

        assert "unused   aux: never called" in repr(summary(Net, "B,4"))
        assert capsys.readouterr().out == "forward\n"
        assert "forward(x)" in only_error(summary(Net, input_size=(1, 4)))["because"]

    def test_an_index_that_takes_a_sample_for_the_last_step(self, models):
        class Net(models.nn.Module):
            def __init__(self, last):
                super().__init__()
                self.rnn = models.nn.LSTM(4, 8, batch_first=True)
                self.fc, self.last = models.nn.Linear(8, 2), last

            def forward(self, x):
                return self.fc(self.last(self.rnn(x)[0]))

        result = summary(Net, "B=2/3,5,4", args=[lambda x: x[-1]])
        (warning,) = result.findings
        assert result and warning["message"] == "the output has shape (5, 2), whatever B is"
        for sound in (lambda x: x[:, -1]), (lambda x: x[:, -1].mean(0)), (lambda x: x.mean(0)):
            assert not summary(Net, "B=2/3,5,4", args=[sound]).findings
