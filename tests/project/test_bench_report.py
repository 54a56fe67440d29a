"""What `make bench` makes of the benchmarks' output. The benchmarks themselves are not run."""

import importlib

import pytest

from .manual import ROOT

COPIES = """| Copy, µs       | Stridewise | PyTorch | NumPy | x faster | x plain |
| -------------- | ---------: | ------: | ----: | -------: | ------: |
| wide           |      1,000 |   8,000 | 9,000 |     8.00 |    1.00 |
| narrow         |        100 |     200 |   400 |     2.00 |    4.00 |
| geometric mean |            |         |       |     4.00 |    2.00 |
"""
SCALING = """| Layout     | ratio |
| ---------- | ----: |
| plain copy |  10.0 |
| transpose  |  11.0 |
| six dims   |  13.0 |
"""


@pytest.fixture
def report(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("report")


def test_the_page_has_a_block_for_each_section(report):
    blocks = dict(report.BLOCK.findall(report.PAGE.read_text(encoding="utf-8")))
    assert list(blocks) == [report.MACHINE, *report.SECTIONS]


def test_the_page_gets_the_means_and_the_cases_are_kept_apart(report, tmp_path, monkeypatch):
    page, others = tmp_path / "page.md", "Words.\n<!-- files -->\nkept\n<!-- end -->\n"
    page.write_text("<!-- copies -->\nstale\n<!-- end -->\n" + others)
    monkeypatch.setattr(report, "PAGE", page)
    monkeypatch.setattr(report, "LISTINGS", tmp_path / "listings")
    monkeypatch.setattr(report, "run", lambda name: SCALING if name == "scaling.py" else COPIES)
    report.renew("copies")
    text = " ".join(page.read_text().split())
    assert "| 2 | x faster | 4.00 | 2.00 | narrow |" in text
    assert "| 2 | x plain | 2.00 | 4.00 | narrow |" in text
    assert "11.0 to 13.0 times as long, and a plain copy 10.0" in text
    assert "stale" not in text and "wide" not in text and page.read_text().endswith(others)
    assert (tmp_path / "listings/peers_copy.md").read_text(encoding="utf-8") == COPIES
    assert "wide" in (tmp_path / "page.svg").read_text()


def test_the_chart_counts_in_plain_copies(report):
    assert report.costs_in(COPIES) == {
        "wide": {"Stridewise": 1, "PyTorch": 8, "NumPy": 9},
        "narrow": {"Stridewise": 4, "PyTorch": 8, "NumPy": 16},
    }
