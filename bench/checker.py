"""What checking ResNet-18 at batch 4096 costs, beside PyTorch's own ways to run it with no data.

Each case runs in fresh processes, so nothing is cached, and the least time is shown. The time is
that of building the model and running it; the memory is the peak of the whole process.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from tables import figure, print_table

SOURCE = (Path(__file__).parents[1] / "examples/resnet18.py").read_text()
OURS = SOURCE.partition('if __name__ == "__main__"')[0]
THEIRS = OURS.replace("import stridewise as torch", "import torch").replace(
    "from stridewise", "from torch"
)
IMPORT = "from stridewise import summary"
CHECK = "assert repr(summary(ResNet18, (4096, 3, 224, 224))).endswith('no faults')"
RUN = "ResNet18().eval()(torch.empty(4096, 3, 224, 224))"
FAKE = "from torch._subclasses.fake_tensor import FakeTensorMode"
CASES = {
    "summary, our modules": (OURS, IMPORT, CHECK, 5),
    "the same, with importing the checker": (OURS, "", f"{IMPORT}; {CHECK}", 5),
    "summary, PyTorch's modules": (THEIRS, IMPORT, CHECK, 2),
    "PyTorch on meta tensors, no report": (THEIRS, "", f"with torch.device('meta'): {RUN}", 2),
    "PyTorch on fake tensors, no report": (THEIRS, FAKE, f"with FakeTensorMode(): {RUN}", 2),
}
TIMED = """{}
{}
import time
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
print(seconds, next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def measure(model: str, setup: str, work: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    command = [sys.executable, "-c", TIMED.format(model, setup, work)]
    seconds, kibibytes = subprocess.check_output(command, text=True).split()
    return float(seconds), int(kibibytes) * 1024 / 1e6


def main() -> None:
    rows = []
    for name, (model, setup, work, repeats) in CASES.items():
        seconds, megabytes = min(measure(model, setup, work) for _ in range(repeats))
        rows.append([name, figure(seconds * 1e3), figure(megabytes)])
    print_table(["ResNet-18 at batch 4096", "ms", "the process's peak, MB"], rows)


if __name__ == "__main__":
    main()
