"""Each page of the docs that has a PyTorch program runs whole, and prints what it says."""

import pytest

from ..project.manual import PAGES, read_blocks, read_page, run_page


def has_pytorch_program(page):
    return any(block.kind == "python" for block in read_blocks(page, read_page(page)))


def test_the_readme_shows_a_pytorch_program():
    assert has_pytorch_program("README.md")


@pytest.mark.parametrize("page", [page for page in PAGES if has_pytorch_program(page)])
def test_examples_of_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, read_page(page), has_pytorch=True)
