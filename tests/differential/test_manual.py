"""Each PyTorch program in the docs gets the report that is shown after it."""

import sys
from pathlib import Path

from ..project.manual import ROOT, check_output, read_blocks, run


def test_the_reports_in_the_docs_are_real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    blocks = [block for page in pages for block in read_blocks(page.name, page.read_text())]
    programs = [block for block in blocks if block.kind == "python"]
    assert programs
    for block in programs:
        Path("train.py").write_text(block.code)
        report = run(sys.executable, "-m", "stridewise", "train.py")
        check_output(block, block.output, report.lstrip("\n"))
