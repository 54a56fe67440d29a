"""The examples of the docs that need Keras, TensorFlow or JAX print what they say."""

import pytest

from ..project.manual import pages_for, read_page, run_page


def test_the_readme_shows_such_a_program():
    assert "README.md" in pages_for("frameworks")


@pytest.mark.parametrize("page", pages_for("frameworks"))
def test_examples_of_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, read_page(page), "frameworks")
