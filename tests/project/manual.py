"""Runs the code blocks of a Markdown page, in order, in the current folder.

c        a whole program, example.c, whose output is the text block after it
console  `$ command` lines, which share a shell, each followed by its output
diff     a fault and its cure, on the page of kinds; tests/differential runs both under a watch
pycon    a doctest; a page's blocks share one namespace
py       a file for later blocks to use, named by a comment on its first line
python   such a file that needs a framework. The commands after it are run by tests/frameworks if it
         imports Keras, TensorFlow or JAX, and otherwise by tests/differential
sh       set-up commands, which are not run here but must be among those of .ci/run
toml     a file for later blocks to use, as for py

In any output, `...` stands for what varies. A block of another kind is an error.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
PAGES = ["README.md", "CONTRIBUTING.md"]
PAGES += sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))
KINDS_PAGE = "docs/reference/kinds.md"
CC = shlex.split(os.environ.get("CC", "cc"))
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
MATCHING = doctest.ELLIPSIS | doctest.DONT_ACCEPT_TRUE_FOR_1
FENCED = re.compile(r"^ *(`{3,}|~{3,})([^\n]*)\n(.*?)^ *\1 *$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: str
    line: int
    kind: str
    code: str
    output: str = ""

    def __str__(self):
        return f"{self.page}:{self.line}"


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def read_blocks(page, text):
    prose = FENCED.sub("(code)", text)
    assert not re.search(r"^[ >]*(```|~~~)", prose, re.MULTILINE), f"{page}: a stray fence"
    assert not re.search(r"\n\n(    |\t)|<pre", prose), f"{page}: a code block with no fence"
    blocks = []
    for match in FENCED.finditer(text):
        kind, code = match[2].strip(), textwrap.dedent(match[3])
        follows_program = blocks and blocks[-1].kind == "c" and not blocks[-1].output
        if kind == "text" and follows_program:
            blocks[-1].output = code
        else:
            blocks.append(Block(page, text.count("\n", 0, match.start()) + 1, kind, code))
    return blocks


def run(*command, **options):
    """What a command writes to either stream. It must succeed."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, check=False, text=True, timeout=300, **options)
    assert done.returncode == 0, f"{command} gave status {done.returncode}:\n{done.stdout}"
    return done.stdout


def check_output(place, wanted, got):
    matches = doctest.OutputChecker().check_output(wanted, got, MATCHING)
    assert matches, f"{place} should print\n{wanted}but prints\n{got}"


def run_c(block):
    Path("example.c").write_text(block.code, encoding="utf-8")
    library = [f"-I{ROOT / 'include'}", BUILD / "libstridewise.a", "-pthread", "-lm"]
    library += ["-lz", "-ljansson"]
    run(*CC, "-std=c11", *STRICT, "example.c", *library, "-o", "example")
    check_output(block, block.output, run("./example"))


def run_console(block):
    before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.code, flags=re.MULTILINE)
    assert parts and not before, f"{block} must start with `$ command`"
    commands, outputs = parts[::2], parts[1::2]
    # After each command: its status between two NULs, and the status again for `echo $?`.
    marker = "\nlast=$?; printf '\\0%d\\0' $last; (exit $last)\n"
    path = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    script = marker.join([*commands, "true"])
    fields = run("sh", "-c", script, env=os.environ | {"PATH": path}, input="").split("\0")
    for command, wanted, got, status in zip(
        commands, outputs, fields[:-1:2], fields[1::2], strict=True
    ):
        check_output(f"{block}: `{command}`", wanted, got)
        shows_why = wanted.replace("...", "").strip()
        assert status == "0" or shows_why, f"{block}: `{command}` fails:\n{got}"


def run_pycon(block, namespace):
    test = doctest.DocTestParser().get_doctest(block.code, {}, block.page, block.page, block.line)
    assert test.examples, f"{block} has no >>> line"
    test.globs = namespace
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=MATCHING)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


def words_of(command):
    """A command's words, without its comment or the values of its variables."""
    return [word.split("=")[0] for word in command.split("#")[0].split()]


def check_run_by_ci(block):
    in_ci = [words_of(line) for line in (ROOT / ".ci/run").read_text().splitlines()]
    for words in map(words_of, block.code.splitlines()):
        assert any(line[: len(words)] == words for line in in_ci), (
            f"{block}: .ci/run does not run `{' '.join(words)}`"
        )


def write_file(block, blocks):
    name = block.code.partition("\n")[0].removeprefix("# ")
    is_used = any(name in other.code for other in blocks if other.line > block.line)
    assert is_used, f"{block}: no test runs {name}"
    Path(name).write_text(block.code, encoding="utf-8")


def suite_of(block):
    """The folder of the tests that run the commands after a block, if they need a framework."""
    if block.kind != "python":
        return None
    needs_more = re.search(r"^(import|from) (keras|tensorflow|jax)\b", block.code, re.MULTILINE)
    return "frameworks" if needs_more else "differential"


def pages_for(suite):
    return [page for page in PAGES if suite in map(suite_of, read_blocks(page, read_page(page)))]


def run_page(page, text, suite=None):
    namespace = {"__name__": "__main__"}
    blocks, can_run_commands = read_blocks(page, text), True
    for block in blocks:
        match block.kind:
            case "c":
                run_c(block)
            case "console":
                if can_run_commands:
                    run_console(block)
            case "diff" if page == KINDS_PAGE:
                pass
            case "pycon":
                run_pycon(block, namespace)
            case "py" | "toml":
                write_file(block, blocks)
            case "python":
                write_file(block, blocks)
                can_run_commands = suite_of(block) == suite
            case "sh":
                check_run_by_ci(block)
            case _:
                raise AssertionError(f"{block}: no test runs a block of kind '{block.kind}'")


def faults_and_cures():
    """The faulty program and the sound one that stand under each kind's heading."""
    programs = {}
    for section in read_page(KINDS_PAGE).split("\n### ")[1:]:
        (block,) = read_blocks(KINDS_PAGE, section)
        lines = block.code.splitlines()
        programs[section.partition("\n")[0]] = [
            "".join(f"{line[2:]}\n" for line in lines if line[0] != left_out) for left_out in "+-"
        ]
    return programs


def links_in(text):
    """The targets of a page's links, apart from those on the web."""
    prose = re.sub("`[^`\n]*`", "", FENCED.sub("", text))
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose)


def anchors_in(text):
    """The anchors that a Markdown renderer gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE)
    titles = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}


def broken_links(path):
    broken = []
    for link in links_in(path.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors_in(target.read_text("utf-8"))):
            broken.append(link)
    return broken
