"""One report for all the ranks that torchrun starts on a machine."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from stridewise._doctor.spool import Spool

if TYPE_CHECKING:
    from stridewise._doctor.session import Session

# After a failure torchrun kills the other ranks, so the failed one waits only this long for them.
_GRACE_SECONDS = 3
_REPORTING_SECONDS = 5
_POLL_SECONDS = 0.05
# Launchers give a process its rank, and the number of ranks, in these variables.
_VARIABLES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}


def own_name() -> str:
    """Such as "rank 1", in one of several ranks and in its workers. It is empty elsewhere."""
    for rank, size in _VARIABLES.items():
        if rank in os.environ and os.environ.get(size, "1") != "1":
            return f"rank {os.environ[rank]}"
    return ""


def join(session: "Session") -> None:
    """Names the session's process if it is a rank of torchrun's, which posts beside its logs."""
    error_file = Path(os.environ.get("TORCHELASTIC_ERROR_FILE", ""))
    if "LOCAL_WORLD_SIZE" not in os.environ or error_file.name != "error.json":
        return
    folder = error_file.parent.parent / "stridewise"
    try:
        folder = folder.absolute()
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError:  # Each rank then reports for itself.
        return
    session.spool = Spool(folder)
    session.process = session.rank = f"rank {os.environ.get('RANK', '?')}"


def is_reporter(session: "Session", failed: bool) -> bool:
    """The last rank to finish reports, or else the first to fail. It takes on all the reports."""
    folder = session.spool.open()
    (folder / f"{os.getpid()}.done").touch()

    def all_are_done() -> bool:
        return len(list(folder.glob("*.done"))) >= int(os.environ["LOCAL_WORLD_SIZE"])

    deadline = time.monotonic() + _GRACE_SECONDS
    while failed and not all_are_done() and time.monotonic() < deadline:
        if (folder / "reporting").exists():
            break
        time.sleep(_POLL_SECONDS)
    if not failed and not all_are_done():
        return False
    try:
        (folder / "reporting").touch(exist_ok=False)
    except FileExistsError:
        deadline += _REPORTING_SECONDS
        while failed and not (folder / "reported").exists() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return False
    session.adopt_posted()
    return True


def finish_reporting(session: "Session") -> None:
    """Lets a failed rank exit, which makes torchrun kill this one."""
    (session.spool.open() / "reported").touch()
