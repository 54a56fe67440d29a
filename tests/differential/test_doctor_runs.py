"""python -m stridewise on whole PyTorch programs: workers, threads, the compiler and torchrun."""

import json
import subprocess
import sys

import pytest

LOADER = """
import sys, torch
class Clips(torch.utils.data.Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        torch.ones(4, 2).t().contiguous()
        return torch.ones(3 if index == 3 else 5)  # cause
if __name__ == "__main__":
    options = dict(num_workers=1, multiprocessing_context=sys.argv[1])
    list(torch.utils.data.DataLoader(Clips(), 2, **options))
"""

WORKERS = """
import multiprocessing, torch
def unpack(_=None):
    grey = torch.rand(3, 4, 4)[0]  # cause
    assert grey.ndim == 3
if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    process = context.Process(target=unpack)
    process.start()
    process.join()
    list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=unpack,
                                     multiprocessing_context=context))
"""

KILLED = """
import multiprocessing, os, torch
def work():
    torch.rand(6, 8, 3).view(3, 6, 8)  # cause
    os.kill(os.getpid(), 9)
multiprocessing.get_context("fork").Process(target=work).start()
"""

THREAD_AND_COMPILER = """
import threading, torch
@torch.compile(backend="eager", fullgraph=True)
def double(x):
    return x * 2
def flatten():
    x = double(torch.ones(2, 3)).t()  # cause
    x.view(-1)
print(double(torch.ones(1)))
thread = threading.Thread(target=flatten)
thread.start()
"""

RANKS = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
x = torch.ones(4, 2).t().contiguous()
dist.all_reduce(x)
if dist.get_rank() == 1:
    torch.rand(6, 8, 3).reshape(3, 6, 8)  # cause
dist.destroy_process_group()
"""


def diagnose(tmp_path, source, *arguments, launcher=(), options=()):
    (tmp_path / "main.py").write_text(source)
    command = [sys.executable, *launcher, "-m", "stridewise", *options, "--json", "r.json"]
    done = subprocess.run(
        [*command, "main.py", *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    report = json.loads((tmp_path / "r.json").read_text())
    (finding,) = report["findings"]
    assert finding["cause"]["source"].endswith("# cause")
    assert "/stridewise/" not in done.stderr and done.stderr.count("\nstridewise: ") == 1
    return done, report, finding


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_watched(tmp_path, method):
    done, report, finding = diagnose(tmp_path, LOADER, method)
    assert (done.returncode, finding["kind"]) == (1, "uneven-batch")
    assert "dataset[3]" in finding["message"] and "DataLoader(" in finding["site"]["source"]
    assert [(line["calls"], line["bytes"]) for line in report["copies"]] == [(4, 128)]


def test_an_assert_in_a_worker_is_explained_there(tmp_path):
    _, report, finding = diagnose(tmp_path, WORKERS)
    assert (finding["kind"], finding["count"]) == ("size-mismatch", 2)
    assert [each["subject"] for each in report["failures"]] == ["the program", "a worker"]


def test_a_worker_that_is_killed_has_posted_its_last_warning(tmp_path):
    _, _, finding = diagnose(tmp_path, KILLED)
    assert finding["kind"] == "scrambled-axes"


def test_threads_are_watched_and_compiled_code_is_left_alone(tmp_path):
    done, _, finding = diagnose(tmp_path, THREAD_AND_COMPILER, options=["--keep-compiled"])
    assert (done.returncode, done.stdout) == (0, "tensor([2.])\n")
    assert (finding["kind"], finding["count"]) == ("view-needs-copy", 1)
    assert done.stderr.endswith("; not watched: compiled code\n")


def test_torchrun_gives_one_report(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    done, report, finding = diagnose(tmp_path, RANKS, launcher=launcher)
    assert (done.returncode, finding["kind"]) == (0, "scrambled-axes")
    assert [use["process"] for use in report["memory"]] == ["rank 0", "rank 1"]
    assert [line["calls"] for line in report["copies"]] == [2]
