"""A real Jupyter kernel, driven as a notebook drives it."""

import contextlib
import os
import re
import textwrap
from dataclasses import dataclass, field

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

TIMEOUT = 120


@dataclass
class Cell:
    number: int = 0
    outputs: list = field(default_factory=list)
    """Each output's kind, which is "stdout", "stderr", "error" or "result", and its text."""
    html: str = ""

    def text(self, kind):
        return "".join(text for each, text in self.outputs if each == kind)

    @property
    def told(self):
        return self.text("stderr")

    @property
    def kinds(self):
        """The kinds of the findings under the cell."""
        return re.findall(r"^(?:error|warning) \[([\w-]+)\]", self.told, re.MULTILINE)

    def line(self, number):
        return f"In [{self.number}], line {number}"

    def add(self, message):
        content = message["content"]
        match message["msg_type"]:
            case "execute_input":
                self.number = content["execution_count"]
            case "stream":
                self.outputs.append((content["name"], content["text"]))
            case "error":
                traceback = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
                self.outputs.append(("error", traceback))
            case "execute_result":
                self.outputs.append(("result", content["data"]["text/plain"]))
                self.html = content["data"].get("text/html", "")


@contextlib.contextmanager
def kernel_in(folder):
    """Gives a function that runs a cell, and types its further arguments at any prompts."""
    manager = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        connection_file=str(folder / "connection.json"),
    )
    # The kernel's files for cells then lie in its working folder, as they do for one in /tmp.
    variables = {"IPYTHONDIR": str(folder / "ipython"), "TMPDIR": str(folder)}
    manager.start_kernel(cwd=str(folder), env=os.environ | variables)
    client = manager.client()

    def run(source, *answers):
        cell, pending = Cell(), list(answers)
        client.execute_interactive(
            textwrap.dedent(source).strip("\n"),
            output_hook=cell.add,
            allow_stdin=True,
            stdin_hook=lambda _: client.input(pending.pop(0)),
            stop_on_error=False,
            timeout=TIMEOUT,
        )
        assert not pending and "fault of its own" not in cell.told, cell.outputs
        return cell

    try:
        client.start_channels()
        client.wait_for_ready(TIMEOUT)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
