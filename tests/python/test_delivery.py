"""The doctor's report arrives, and is honest, however the program ends and wherever it runs."""

import json
import os
import signal
import subprocess
import sys
import tempfile

import pytest

START = "import os, signal, sys, time, stridewise as sw\n"
WARNS = "sw.rand(6, 8, 3).view(3, 6, 8)  # cause\n"
WRITER = """
class Writer:
    def write(self, text): pass
    def flush(self): pass
"""


class Run:
    """Runs main.py under --strict, with a temporary folder that it must leave empty."""

    def __init__(self, folder, source, *, shell='exec "$@"', meanwhile=None):
        folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.mkdtemp()  # A forkserver's socket goes there, and needs a short path.
        (folder / "main.py").write_text(source)
        options = ["--strict", "--json", folder / "r.json", "--html", folder / "r.html"]
        command = [sys.executable, "-m", "stridewise", *options, folder / "main.py"]
        with subprocess.Popen(
            ["sh", "-c", shell, "sh", *command],
            cwd=folder,
            env=os.environ | {"TMPDIR": temporary},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                if meanwhile:
                    assert process.stdout.readline() == "ready\n"
                    meanwhile(process.pid)
                self.out, self.text = process.communicate(timeout=120)
            finally:
                process.kill()
        self.status, self.folder = process.returncode, folder
        self.page = (folder / "r.html").read_text()
        self.report = json.loads((folder / "r.json").read_text())
        self.causes = [each["cause"]["source"] for each in self.report["findings"]]
        assert os.listdir(temporary) == []
        os.rmdir(temporary)

    def assert_warned(self, status=3):
        assert (self.status, self.causes) == (status, [WARNS.strip()]), self.text
        assert self.text.count("[scrambled-axes]") == 1 and "[scrambled-axes]" in self.page
        assert "fault of its own" not in self.text

    def assert_incomplete(self, words):
        assert self.status == 3 and any(words in what for what in self.report["unwatched"])
        for form in self.text, self.page:
            assert words in form and "nothing wrong" not in form


@pytest.mark.parametrize(
    "change",
    [
        WRITER + "sys.stderr = sys.stdout = Writer()",
        "sys.stderr = None",
        "del sys.stderr",
        "sys.stderr.close(); sys.stdout.close()",
        "os.close(2); log = open('log', 'w')",
        "os.dup2(os.open('log', os.O_WRONLY | os.O_CREAT), 2)",
        "os.closerange(3, 999); logs = [open('log', 'w') for _ in range(120)]",
    ],
)
def test_the_report_goes_to_the_first_stderr(tmp_path, change):
    (tmp_path / "log").touch()
    run = Run(tmp_path, START + WARNS + change)
    run.assert_warned()
    assert run.out == (tmp_path / "log").read_text() == ""


def test_with_no_stderr_the_files_are_written_and_nothing_else(tmp_path):
    run = Run(tmp_path, START + "log = open('log', 'w')\n" + WARNS, shell='exec "$@" 2>&-')
    assert (run.status, run.causes) == (3, [WARNS.strip()])
    assert run.out == (tmp_path / "log").read_text() == ""


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(0)", 3),
        ("os._exit(7)", 7),
        ("sys.excepthook = lambda *_: sys.exit(9); 1 / 0", 9),
        ("sys.excepthook = None; 1 / 0", 1),
        ("signal.signal(15, lambda *_: sys.exit(5)); os.kill(os.getpid(), 15)", 5),
        ("signal.signal(15, signal.SIG_IGN); os.kill(os.getpid(), 15)", 3),
        (
            "signal.signal(15, print); signal.signal(15, signal.SIG_DFL); signal.raise_signal(15)",
            -15,
        ),
    ],
)
def test_the_program_keeps_its_own_way_of_ending(tmp_path, ending, status):
    check = "assert signal.getsignal(15) is signal.SIG_DFL\n"
    Run(tmp_path, START + check + WARNS + ending).assert_warned(status)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGALRM, signal.SIGPIPE])
def test_a_signal_kills_the_program_where_it_is_after_the_report(tmp_path, number):
    source = f"try: signal.raise_signal({number})\nfinally: print('went on', flush=True)"
    run = Run(tmp_path, f"{START}signal.signal({number}, signal.SIG_DFL)\n{WARNS}{source}")
    run.assert_warned(-number)
    assert run.out == "" and f"the program was interrupted by {number.name};" in run.text
    assert [each["reason"] for each in run.report["failures"]] == [number.name]


def test_a_signal_that_was_ignored_from_the_start_stays_so(tmp_path):
    source = START + "signal.raise_signal(signal.SIGHUP)\n" + WARNS
    Run(tmp_path, source, shell='trap "" HUP; exec "$@"').assert_warned()


def test_a_signal_is_answered_while_the_main_thread_is_in_compiled_code(tmp_path):
    stuck = "from hashlib import pbkdf2_hmac\nprint('ready', flush=True)\n"
    stuck += "pbkdf2_hmac('sha1', b'', b'', 2**31 - 1)"
    run = Run(tmp_path, START + WARNS + stuck, meanwhile=lambda pid: os.kill(pid, signal.SIGTERM))
    run.assert_warned(-signal.SIGTERM)


def test_a_signal_kills_a_program_that_never_lets_go_of_the_gil(tmp_path):
    """The signal comes from compiled code, with no Python between it and the endless sum."""
    stuck = "import ctypes, itertools\nsend = ctypes.PyDLL(None)['raise']\n"
    (tmp_path / "main.py").write_text(
        stuck + "sum(itertools.chain(map(send, [15]), range(10**15)))"
    )
    command = [sys.executable, "-m", "stridewise", "main.py"]
    assert subprocess.run(command, cwd=tmp_path, timeout=120).returncode == -signal.SIGTERM


def test_the_deadline_for_a_report_holds_though_the_program_handles_alarms(tmp_path):
    """The alarm stands for the deadline, and comes while the report is stuck."""
    source = """
from stridewise._doctor.session import Session
Session.stop = lambda *_: (signal.raise_signal(signal.SIGALRM), print("went on", flush=True))
signal.signal(signal.SIGALRM, print)
signal.raise_signal(15)
"""
    (tmp_path / "main.py").write_text(START + source)
    command = [sys.executable, "-m", "stridewise", "main.py"]
    done = subprocess.run(command, cwd=tmp_path, timeout=120, capture_output=True)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, b"")


def test_a_handler_that_raises_waits_until_the_report_is_made(tmp_path):
    """The hook sends the signal when the report is being read from the watch."""
    source = """
def send(frame, event, _):
    if frame.f_code.co_name == "_own_report":
        sys.setprofile(None)
        signal.raise_signal(15)
signal.signal(15, lambda *_: sys.exit(5))
sys.setprofile(send)
"""
    Run(tmp_path, START + WARNS + source).assert_warned(5)


def with_worker(method, main, rest=""):
    return f"""{START}import multiprocessing
def work(_=None):
    {WARNS}    {rest}
if __name__ == "__main__":
    context = multiprocessing.get_context({method!r})
    {main}
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize(
    "main", ["context.Process(target=work).start()", "with context.Pool(1) as p: p.map(work, [0])"]
)
def test_workers_report_when_left_running_and_when_their_pool_ends_them(tmp_path, method, main):
    Run(tmp_path, with_worker(method, main)).assert_warned()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_reports_for_a_thread_that_outlives_its_target(tmp_path, method):
    late = "import threading\ndef late(): threading.main_thread().join(); work()\n"
    late += "def begin(): threading.Thread(target=late).start()\n"
    Run(
        tmp_path, late + with_worker(method, "context.Process(target=begin).start()")
    ).assert_warned()


def test_workers_report_when_the_whole_job_is_signalled(tmp_path):
    wait = "print('ready', flush=True); time.sleep(99)"
    source = with_worker("fork", "context.Process(target=work).start(); time.sleep(99)", wait)
    run = Run(tmp_path, source, meanwhile=lambda pid: os.killpg(pid, signal.SIGTERM))
    run.assert_warned(-signal.SIGTERM)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_that_is_killed_outright_is_missed(tmp_path, method):
    source = with_worker(method, "context.Process(target=work).start()", "os.kill(os.getpid(), 9)")
    Run(tmp_path, source).assert_incomplete("a worker that was killed by signal 9")


def test_a_pool_that_ends_its_busy_workers_leaves_no_gap(tmp_path):
    main = "with context.Pool(2) as p: p.apply_async(time.sleep, [99]); p.map(work, [0])"
    run = Run(tmp_path, with_worker("fork", main))
    run.assert_warned()
    assert not run.report["unwatched"]


def test_a_worker_that_cannot_post_is_missed(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
    run = Run(tmp_path, with_worker("fork", "context.Process(target=work).start()", limit))
    run.assert_incomplete("workers whose reports were lost")


def with_fork(child, parent="os.wait()"):
    return f"{START}if os.fork() == 0:\n    {WARNS}    {child}\nelse:\n    {parent}\n"


@pytest.mark.parametrize(
    "ending", ["os._exit(0)", "sys.exit(4)", "pass", "os.execlp('true', 'true')"]
)
def test_a_bare_fork_reports_however_it_ends(tmp_path, ending):
    run = Run(tmp_path, with_fork(ending))
    run.assert_warned()
    assert not run.report["unwatched"] and not run.report["failures"]


FAILED_EXEC = "with contextlib.suppress(ValueError): os.execv(sys.executable, [])"


@pytest.mark.parametrize(
    "child",
    [
        FAILED_EXEC + "\n    warn()",
        "atexit.register(warn); sys.exit(1)",
        "late = lambda: (threading.main_thread().join(), warn())\n"
        "    threading.Thread(target=late).start(); sys.exit(1)",
    ],
)
def test_a_bare_fork_is_watched_to_its_very_end(tmp_path, child):
    start = f"{START}import atexit, contextlib, threading\ndef warn():\n    {WARNS}"
    Run(tmp_path, f"{start}if os.fork(): os.wait()\nelse:\n    {child}").assert_warned()


def test_a_bare_fork_that_cannot_post_is_missed(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); os._exit(0)"
    Run(tmp_path, with_fork(limit)).assert_incomplete("a forked process")


def test_a_bare_fork_may_leave_a_block_and_set_the_temporary_folder(tmp_path):
    source = """import tempfile
with sw.watch() as report:
    if os.fork() == 0: sys.exit()
    os.wait()
os.environ["TMPDIR"] = os.getcwd()
print("nothing wrong" in str(report), tempfile.gettempdir() == os.getcwd())
"""
    run = Run(tmp_path, START + source)
    assert (run.status, run.out) == (0, "True True\n")


def test_the_watch_goes_on_after_a_failed_exec(tmp_path):
    check = "import contextlib\nassert (os.execve in os.supports_fd) == (sys.platform == 'linux')\n"
    (tmp_path / "main.py").write_text(f"{START}{check}{FAILED_EXEC}\n{WARNS}")
    command = [sys.executable, "-m", "stridewise", "main.py"]
    done = subprocess.run(command, cwd=tmp_path, timeout=120, capture_output=True, text=True)
    assert done.returncode == 0 and "[scrambled-axes]" in done.stderr


def test_the_error_of_a_bare_fork_is_explained(tmp_path):
    run = Run(tmp_path, with_fork("sw.ones(2, 3).view(4)"))
    kinds = [finding["kind"] for finding in run.report["findings"]]
    assert (run.status, sorted(kinds)) == (3, ["element-count", "scrambled-axes"])


def test_a_bare_fork_that_is_killed_or_outlives_the_program_is_missed(tmp_path):
    words = "a forked process that was not seen to end"
    Run(tmp_path, with_fork("os.kill(os.getpid(), 9)")).assert_incomplete(words)
    waiting = "ends = os.pipe()\nif os.fork() == 0: os.close(ends[1]); os.read(ends[0], 1)"
    Run(tmp_path, START + waiting).assert_incomplete(words)


def test_a_subprocess_is_no_gap_however_it_is_started(tmp_path):
    source = "import subprocess\nsubprocess.run(['true'], preexec_fn=os.getpid)\n"
    run = Run(tmp_path, START + source + "os.spawnlp(os.P_NOWAIT, 'true', 'true')")
    assert run.status == 0 and "nothing wrong" in run.text


def test_the_report_comes_before_an_exec(tmp_path):
    failed = "try: os.execlp('no-such-program', 'x')\nexcept OSError: pass\n"
    run = Run(tmp_path, START + failed + WARNS + "os.execlp('echo', 'echo', 'went on')")
    run.assert_warned()
    run.assert_incomplete("what followed a call of os.exec")
    command = [sys.executable, "-m", "stridewise", "main.py"]
    done = subprocess.run(command, cwd=tmp_path, timeout=120, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "went on\n") and "[scrambled-axes]" in done.stderr


@pytest.mark.parametrize("name", ["caf\udce9", 'a "b"\n{0} %s \\ é', "my-site-packages"])
def test_any_path_will_do(tmp_path, name):
    ignored = "sw.rand(6, 8, 3).view(3, 6, 8)  # stridewise: ignore\n"
    source = with_worker("spawn", "context.Process(target=work).start(); os.chdir('/')", ignored)
    run = Run(tmp_path / name, source)
    run.assert_warned()
    assert " main.py:4" in run.text and run.report["ignored"] == 1


def test_the_working_folder_may_be_gone_from_the_start(tmp_path, monkeypatch):
    paths = map(os.path.abspath, sys.path)  # Python cannot start there with a relative one.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
    shell = 'mkdir gone; cd gone; rmdir ../gone; exec "$@"'
    Run(tmp_path, START + WARNS + "os.remove(__file__)", shell=shell).assert_warned()


def test_a_watch_that_could_not_start_says_why(tmp_path):
    """This module is nothing like PyTorch, so that the recorder cannot be imported."""
    (tmp_path / "torch.py").touch()
    Run(tmp_path, "import torch").assert_incomplete("torch, whose watch could not start (")


def test_copies_past_the_limit_are_admitted_and_hide_no_warning(tmp_path):
    source = "x = sw.ones(2)\ncode = compile('x.clone()', '', 'eval')\n"
    source += "for _ in range(50001): eval(code.replace())\n"
    run = Run(tmp_path, START + source + WARNS.replace("cause", "stridewise: ignore"))
    run.assert_incomplete("copies past the limit of 50,000 call sites")
    assert run.report["ignored"] == 1


def test_a_block_that_fails_leaves_its_error_alone_whatever_stderr_is(monkeypatch):
    import stridewise as sw

    class Writer(list):
        write = list.append

    monkeypatch.setattr(sys, "stderr", Writer())
    with pytest.raises(RuntimeError, match="cannot view"), sw.watch():
        sw.ones(2, 3).view(4)
    assert "[element-count]" in "".join(sys.stderr)


@pytest.mark.parametrize("ending", ["sys.exit(256)", "os._exit(256)"])
def test_a_status_that_the_system_takes_for_success_does_not_pass(ending, tmp_path):
    Run(tmp_path, START + WARNS + ending).assert_warned()
