"""Every example in the README, in docs/ and in examples/ runs, and prints what it says."""

import re

import pytest

from .manual import BUILD, FENCED, ROOT, check_output, run, run_page

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

HELLO = '```c\n#include <stdio.h>\nint main(void) { puts("hello"); }\n```\n'


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_page
def test_examples_of_page(page):
    run_page(page.name, page.read_text(encoding="utf-8"))


@each_page
def test_links_lead_to_files(page):
    prose = re.sub("`[^`]*`", "", FENCED.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", sorted(source.stem for source in ROOT.glob("examples/*.c")))
def test_example_program(name):
    wanted = (ROOT / f"examples/expected/{name}.txt").read_text(encoding="utf-8")
    check_output(name, wanted, run(BUILD / "examples" / name))


def test_a_true_page_passes():
    console = "```console\n$ echo a \\\n  b; false\na ...\n$ echo $?\n1\n```\n"
    pycon = "```pycon\n>>> x = 2\n```\n```pycon\n>>> x\n2\n```\n"
    run_page("page", HELLO + "```text\nhello\n```\n" + console + pycon + "```sh\nmake test\n```\n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HELLO, "should print"),
        (HELLO + "```text\ngoodbye\n```\n", "should print"),
        ("```c\nint main(void) { return 3; }\n```\n", "status 3"),
        ("```console\n$ echo a\nb\n```\n", "should print"),
        ("```console\n$ no-such-program\n...\n```\n", "fails"),
        ("```console\necho a\n```\n", "must start"),
        ("```pycon\n>>> 1 + 1\n3\n```\n", "Expected"),
        ("```pycon\nx = 1\n```\n", "no >>> line"),
        ("```sh\nmake magic\n```\n", "does not run"),
        ("```text\nalone\n```\n", "no test runs"),
        ("- item\n  ```\n  code\n  ```\n", "no test runs"),
        ("```c\nint x;\n", "stray fence"),
        ("Words.\n\n    code\n", "no fence"),
    ],
)
def test_a_false_page_fails(text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_page("page", text)
