"""One report for all the ranks that torchrun starts on a machine."""

import os
import time
from pathlib import Path

from stridewise._doctor.session import Session
from stridewise._doctor.spool import Spool

# After a failure torchrun kills the other ranks, so the failed one waits only this long for them.
_GRACE_SECONDS = 3
_REPORTING_SECONDS = 5
_POLL_SECONDS = 0.05


def join(session: Session) -> None:
    """Names the session's process if it is a rank, which posts beside torchrun's logs."""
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
    session.process = f"rank {os.environ.get('RANK', '?')}"


def is_reporter(session: Session, failed: bool) -> bool:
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


def finish_reporting(session: Session) -> None:
    """Lets a failed rank exit, which makes torchrun kill this one."""
    (session.spool.open() / "reported").touch()
