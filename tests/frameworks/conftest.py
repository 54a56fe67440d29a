"""Marked programs, many of which run under the doctor in one process.

A file in cases/ starts with a paragraph that describes it. The lines from there to the first
heading are put before each of its programs. A heading is "== KIND: title", where KIND is that of
the only finding that the program must get, or "nothing". The finding must blame a line that ends in
"# cause". The report's text must have what follows each "# says: ", and not what follows each
"# never says: ". The program must print, warn and fail as it does in a plain run.

Lines of "# fix: CODE gives SHAPE" list all the fixes that it must get. Each is run among the
program's variables, and must give that shape, and any that the report promises.

    @pytest.mark.cases("numpy_*.txt")  # Keywords are variables for the environment.
    def test_a_program_gets_its_finding(case):
        case.check()

The selected cases of one mark share a process. `pytest -s -k TITLE` shows a case's report.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Case:
    def __init__(self, kind, title, source, environment):
        self.kind, self.title, self.source, self.environment = kind, title, source, environment
        self.group, self.outcome, self.log = None, None, ""

    @property
    def report(self):
        """The report's JSON."""
        return self.outcome["report"]

    def marked(self, mark):
        return re.findall(rf"^# {mark}: (.*)", self.source, re.M)

    def check(self):
        assert self.outcome, self.log
        print(text := self.outcome["text"])
        assert not self.outcome["faults"], self.log
        assert self.outcome["watched"] == self.outcome["plain"]
        findings = [each for each in self.report["findings"] if each["severity"] != "note"]
        assert [each["kind"] for each in findings] == [self.kind] * (self.kind != "nothing")
        assert findings or not self.outcome["plain"]["error"]
        lines = self.source.splitlines()
        for cause in (each["cause"] for each in findings):
            assert Path(cause["file"]).name == "main.py"
            assert lines[cause["line"] - 1].endswith("# cause")
        text = " ".join(text.split())
        assert [words for words in self.marked("says") if words not in text] == []
        assert [words for words in self.marked("never says") if words in text] == []
        if wanted := self.marked("fix"):
            shapes = self.outcome["shapes"]
            assert [f"{code} gives {shape}" for code, shape in shapes.items()] == wanted
            for fix in findings[0]["fixes"]:
                assert fix["effect"].partition("gives shape ")[2] in ("", shapes[fix["code"]])


def read_cases(pattern, environment):
    for file in sorted((HERE / "cases").glob(pattern)):
        start, *parts = re.split(r"(?m)^== (\S+): (.*)\n", file.read_text())
        prelude = start.partition("\n\n")[2]
        for kind, title, source in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            yield Case(kind, title, prelude + source, environment)


def pytest_configure(config):
    config.addinivalue_line("markers", "cases(pattern, **environment): the programs for `case`")


def pytest_generate_tests(metafunc):
    if mark := metafunc.definition.get_closest_marker("cases"):
        cases = list(read_cases(mark.args[0], mark.kwargs))
        assert cases, f"no case is in {mark.args[0]}"
        for each in cases:
            each.group = metafunc.definition.nodeid
        metafunc.parametrize("case", cases, ids=[each.title for each in cases], indirect=True)


def run_together(cases, folder):
    paths = [folder / str(number) / "main.py" for number in range(len(cases))]
    for each, path in zip(cases, paths, strict=True):
        path.parent.mkdir()
        path.write_text(re.sub(r"(?m) *# (cause|(never )?says: .*)$", "", each.source))
    command = [sys.executable, HERE / "run_cases.py", *paths]
    environment = os.environ | cases[0].environment
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    for each, path in zip(cases, paths, strict=True):
        each.log, result = done.stderr or "(nothing was logged)", Path(f"{path}.json")
        each.outcome = json.loads(result.read_text()) if result.exists() else None


@pytest.fixture
def case(request, tmp_path_factory):
    if not request.param.log:
        calls = (item.callspec for item in request.session.items if hasattr(item, "callspec"))
        chosen = (call.params.get("case") for call in calls)
        group = [each for each in chosen if getattr(each, "group", "") == request.param.group]
        run_together(group, tmp_path_factory.mktemp("cases"))
    return request.param
