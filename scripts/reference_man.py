"""docs/stridewise.1, from the program's own help."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

ENDING = """.SH ENVIRONMENT
.TP
.B STRIDEWISE_NUM_THREADS
The most threads to use. The default is the number of CPUs that affinity and cgroup limits allow.
.TP
.B STRIDEWISE_ISA
The kernels to use, such as portable, in place of the best that the CPU runs.
.TP
.B NO_COLOR
If not empty, there is no colour.
.SH SEE ALSO
.B stridewise doctor \\-\\-help
and
.B stridewise check \\-\\-help
for diagnosing a PyTorch, NumPy, Keras, TensorFlow or JAX program.
"""


def paragraphs_of_help(program: Path, *command: str) -> list[str]:
    return subprocess.check_output([program, "help", *command], text=True).strip().split("\n\n")


def roff(text: str) -> str:
    escaped = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE)


def lines_of(paragraph: str) -> Iterator[str]:
    title, *items = [roff(line.strip()) for line in paragraph.splitlines()]
    if title.startswith("usage: "):
        yield f".SS {title.removeprefix('usage: ')}"
    elif title == "options:":
        for flag, meaning in (re.split(" {2,}", item) for item in items):
            yield from [".TP", f"\\fB{flag}\\fR", meaning]
    elif title == "examples:":
        yield from [".PP", ".RS 4", ".EX", *items, ".EE", ".RE"]
    else:
        yield from [".PP", title, *items]


def page(program: Path) -> str:
    purpose, usage, *remarks, _examples, status = paragraphs_of_help(program)
    calls = re.findall(r"^  stridewise (.*)", usage, re.MULTILINE)
    lines = ['.TH STRIDEWISE 1 "" Stridewise', ".SH NAME", f"stridewise \\- {roff(purpose)}"]
    lines += [".SH SYNOPSIS", ".nf", *[f"\\fBstridewise\\fR {roff(call)}" for call in calls], ".fi"]
    lines += [".SH DESCRIPTION", *[line for remark in remarks for line in lines_of(remark)]]
    lines += [".SH COMMANDS"]
    for command in filter(str.isalpha, [call.split()[0] for call in calls]):
        paragraphs = [text for text in paragraphs_of_help(program, command) if text not in remarks]
        lines += [line for paragraph in paragraphs for line in lines_of(paragraph)]
    return "\n".join([*lines, ".SH EXIT STATUS", roff(status), ENDING])
