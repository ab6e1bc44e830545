import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from scate.adapters import process, transcript
from scate.adapters.base import Command
from scate.adapters.process import Ending, run

PATIENCE = 60

# Each child escapes in another way. The script prints their ids once all have done so.
ESCAPERS = """
import os, subprocess, sys, time
sleep = ["/bin/sleep", "600"]
pids = [
    subprocess.Popen(sleep, process_group=0).pid,
    subprocess.Popen(sleep, start_new_session=True).pid,
    subprocess.Popen(sleep, env={}).pid,
]
orphan = subprocess.run(["/bin/sh", "-c", "/bin/sleep 600 >/dev/null & echo $!"],
                        stdout=subprocess.PIPE, start_new_session=True)
pids.append(int(orphan.stdout))
if sys.argv[1] == "stay":
    pids += [subprocess.Popen(sleep, env={}, start_new_session=True).pid, os.getpid()]
print(*pids, flush=True)
time.sleep(600 if sys.argv[1] == "stay" else 0)
"""


def python(code, *args, **env):
    return Command((sys.executable, "-I", "-S", "-c", code, *args), env, Path("/"))


def shell(line, **env):
    return Command(("/bin/sh", "-c", line), {"PATH": os.defpath, **env}, Path("/"))


def alive(pids):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert pids.split()
    return [pid for pid in pids.split() if is_alive(int(pid))]


def test_input_output_and_status_pass_through():
    lines = []
    command = shell("cat; echo oops >&2; printf 'last\\377'; exit 3")
    ended = run(command, timeout=PATIENCE, stdin="é\n\nb\n", on_line=lines.append)
    assert (ended.ending, ended.status, ended.stderr) == (Ending.EXITED, 3, "oops\n")
    assert lines == ["é", "", "b", "last\ufffd"]
    assert ended.stdout == "\n".join(lines)


@pytest.mark.parametrize(("line", "echoed"), [("true", 0), ("cat", 900_000)])
def test_a_large_input_blocks_nothing_whether_or_not_it_is_read(line, echoed):
    ended = run(shell(line), timeout=PATIENCE, stdin="x" * 900_000)
    assert (ended.status, len(ended.stdout)) == (0, echoed)


def test_a_missing_program_raises():
    with pytest.raises(FileNotFoundError):
        run(Command(("/nonexistent",), {}, Path("/")), timeout=PATIENCE)


@pytest.mark.parametrize("line", ["trap '' INT; sleep 600", "exec >&- 2>&-; sleep 600", "yes"])
def test_the_deadline_ends_it(line):
    ended = run(shell(line), timeout=0.2, grace=0.1)
    assert (ended.ending, ended.status) == (Ending.TIMED_OUT, None)


def test_silence_ends_it_and_output_does_not():
    assert run(shell("sleep 600"), timeout=PATIENCE, idle_timeout=0.1).ending is Ending.STALLED
    assert run(shell("yes"), timeout=1.5, idle_timeout=1).ending is Ending.TIMED_OUT


def test_children_that_outlive_it_are_ended_and_bystanders_are_not():
    with ThreadPoolExecutor() as pool:
        cancel = threading.Event()
        bystander = pool.submit(
            run, shell("sleep 600"), timeout=PATIENCE, should_stop=cancel.is_set
        )
        ended = run(python(ESCAPERS, "leave"), timeout=PATIENCE)
        cancel.set()
    assert (ended.status, alive(ended.stdout)) == (0, [])
    assert bystander.result().ending is Ending.STOPPED


def test_one_that_stays_after_its_last_line_is_stopped_with_its_children(monkeypatch):
    monkeypatch.setattr(process, "LINGER_SECONDS", 0.1)
    ended = run(python(ESCAPERS, "stay"), timeout=PATIENCE, on_line=lambda _: True, grace=1)
    assert (ended.ending, alive(ended.stdout)) == (Ending.STOPPED, [])


def test_an_error_in_the_callback_leaves_nothing_running():
    def fail(line):
        raise LookupError(line)

    with pytest.raises(LookupError) as caught:
        run(python(ESCAPERS, "stay"), timeout=PATIENCE, on_line=fail)
    assert alive(str(caught.value)) == []


def test_ctrl_c_lets_it_say_its_last_words():
    code = """
import os, signal, sys, time
signal.signal(signal.SIGINT, lambda *_: sys.exit(print("the cost")))
print(os.getpid(), flush=True)
time.sleep(600)
"""
    lines = []

    def interrupt_once(line):
        lines.append(line)
        if len(lines) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(python(code), timeout=PATIENCE, on_line=interrupt_once, grace=PATIENCE)
    assert (lines[1:], alive(lines[0])) == (["the cost"], [])


def test_nothing_outlives_a_supervisor_that_is_killed():
    supervisor = f"""
import sys
from scate.adapters.base import Command
from scate.adapters.process import run
command = Command((sys.executable, "-c", {ESCAPERS!r}, "stay"), {{}}, "/")
run(command, timeout=600, on_line=lambda line: print(line, flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", supervisor], stdout=subprocess.PIPE) as scate:
        pids = scate.stdout.readline()
        assert len(alive(pids)) == 6
        scate.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + PATIENCE
    while alive(pids) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert alive(pids) == []


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_flood_is_kept_within_bounds(tmp_path, end):
    flood = f"import sys; sys.stdout.write(('x' * 999 + {end!r}) * 20_000 + '\\nlast\\n')"
    lengths, log = [], tmp_path / "log"
    ended = run(
        python(flood), timeout=PATIENCE, on_line=lambda x: lengths.append(len(x)), transcript=log
    )
    assert len(ended.stdout) == process.TAIL_BYTES
    assert ended.stdout.endswith("x\n" + end + "last\n")
    assert (max(lengths) < 1000, lengths[-1]) == (True, 4)
    assert log.stat().st_size < transcript.MAX_TRANSCRIPT_BYTES + 100


def test_keys_stay_out_of_the_transcript_even_when_printed_in_pieces(tmp_path):
    env = {
        "MY_API_KEY": "first-second",
        "PROXY": "http://me:my-password@localhost",
        "MAX_TOKENS": "4096",
        "SSH_AUTH_SOCK": str(tmp_path),
    }
    line = "printf first-; sleep 0.1; echo second $PROXY $MAX_TOKENS $SSH_AUTH_SOCK"
    run(shell(line, **env), timeout=PATIENCE, transcript=tmp_path / "log")
    expected = f"[MY_API_KEY] http://me:[PROXY]@localhost 4096 {tmp_path}\n"
    assert (tmp_path / "log").read_text() == expected
