"""What a job of torchrun's says of its ranks and their workers."""

import json
import subprocess
import sys

JOB = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
torch.rand(6, 8, 3).reshape(3, 6, 8)
dist.barrier()
def collate(batch):
    return torch.ones(2, 3).t().view(6)
if dist.get_rank() == 1:
    list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=collate,
                                     multiprocessing_context="fork"))
dist.destroy_process_group()
"""


def run_job(folder, *arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = [sys.executable, *launcher, "-m", "stridewise", "--json", "r.json", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    return done, json.loads((folder / "r.json").read_text())


def test_findings_name_their_ranks_and_a_baseline_has_each_once(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    (tmp_path / "job.py").write_text(JOB)
    done, report = run_job(tmp_path, "--write-baseline", "b.json", "job.py")
    assert done.returncode == 1 and "in       ForkProcess-1 of rank 1\n" in done.stderr
    assert [(each["kind"], each["process"]) for each in report["findings"]] == [
        ("view-needs-copy", "ForkProcess-1 of rank 1")
    ]
    assert [each["subject"] for each in report["failures"]] == ["rank 1"]
    assert report["known"] == len(json.loads((tmp_path / "b.json").read_text())["findings"]) == 1
