"""python -m stridewise and the pytest option, on programs that need no PyTorch."""

import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser

import pytest

SCRAMBLES = "import stridewise as torch\ntorch.rand(6, 8, 3).view(3, 6, 8)\n"


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("start", [["app/main.py"], ["-m", "app.main"]])
@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ("", "nothing wrong"),
        ("sys.exit(7)", "the program failed with exit status 7; no findings"),
        ("sys.exit('no')", "the program failed with exit status 1; no findings"),
        ("1 / 0", "the program failed with ZeroDivisionError, and no tensor was involved"),
        ("os.kill(os.getpid(), 2); time.sleep(9)", "the program was interrupted; no findings"),
        ("def", "the program failed with SyntaxError, and no tensor was involved"),
    ],
)
def test_a_program_runs_as_it_does_plainly(tmp_path, start, ending, verdict):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(
        "import os, signal, sys, time\nsignal.signal(2, signal.default_int_handler)\n"
        "print(__name__, __file__, __package__, sys.argv, sys.path[0], 'torch' in sys.modules)\n"
        + ending
    )
    plain = python(tmp_path, *start, "--strict", "-m", "x")
    watched = python(tmp_path, "-m", "stridewise", *start, "--strict", "-m", "x")
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)
    assert all(line in watched.stderr for line in plain.stderr.splitlines()[-1:])
    assert f"stridewise: {verdict};" in watched.stderr and "_doctor" not in watched.stderr
    assert ("kill" in ending) == (plain.returncode == -signal.SIGINT)


def test_strict_fails_on_a_warning_that_is_not_ignored(tmp_path):
    (tmp_path / "main.py").write_text(SCRAMBLES)
    options = [[], ["--strict"], ["--strict", "--ignore", "scrambled-axes"]]
    statuses = [python(tmp_path, "-m", "stridewise", *o, "main.py").returncode for o in options]
    assert statuses == [0, 3, 0]


@pytest.mark.parametrize(
    "arguments", [[], ["missing.py"], ["--json", "no/r.json", "x.py"], ["--ignore", "x", "x.py"]]
)
def test_bad_usage_is_refused_before_the_program_runs(tmp_path, arguments):
    (tmp_path / "x.py").write_text("print('ran')")
    done = python(tmp_path, "-m", "stridewise", *arguments)
    assert (done.returncode, done.stdout) == (2, "")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.values, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.values += [int(value) for name, value in attributes if name == "data-value"]

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(
    not shutil.which("chromium"), reason="needs Chromium, which make check installs"
)
def test_the_page_in_a_browser(tmp_path):
    name, markup = "<img src=x onerror=alert(1)>.py", "</pre></script><marquee>&amp;"
    copies = "torch.zeros(9, 9).T.flatten()\n[torch.zeros(2).clone() for _ in range(10)]"
    (tmp_path / name).write_text(f"{SCRAMBLES.strip()}  # {markup}\n{copies}  # {markup}\n")
    python(tmp_path, "-m", "stridewise", "--html", "r.html", name)
    with (tmp_path / "r.html").open("a") as file:
        file.write("<script>document.querySelectorAll('th')[1].click()</script>")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command = ["chromium", *options, (tmp_path / "r.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=120).stdout)
    assert not page.tags & {"img", "marquee", "link"} and {"polyline", "rect"} <= page.tags
    assert name in page.text and page.text.count(markup) == 2
    assert page.values == [80, 10, 324, 1]  # bytes and calls, now sorted by calls
