"""What `system` promises, on Windows."""

import os
import subprocess
import sys
import time

from cudabackend import system

SLEEP = "import os, time; print(os.getpid(), flush=True); held = b'x' * 2**27; time.sleep(100)"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_killed_process_takes_its_programs_with_it():
    through = f"import subprocess, sys; subprocess.call([sys.executable, '-c', {SLEEP!r}])"
    code = (
        "import os, sys; from cudabackend import system; "
        f"system.run([sys.executable, '-c', {through!r}], os.environ, '', os.write)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=-3, stdout=-1, stderr=-2) as build:
        compiler = int(build.stdout.readline())
        assert system.resident_bytes([compiler])
        build.kill()
    wait_for(lambda: not system.resident_bytes([compiler]))


def test_the_memory_of_running_programs_is_seen():
    deadline = time.monotonic() + 60

    def stop_when_large():
        assert time.monotonic() < deadline
        family = system.descendants(os.getpid())
        if system.resident_bytes(family) > 2**27:
            system.kill(family)
        return 0.05

    assert system.run([sys.executable, "-c", SLEEP], os.environ, on_pause=stop_when_large) == 1
    assert system.free_memory() > 2**27


def test_a_lock_excludes_others_but_not_readers(tmp_path):
    (path := tmp_path / "lock").write_text("share")
    with open(path) as second:
        with open(path, "a") as first:
            assert system.lock(first.fileno())
            assert not system.lock(second.fileno(), wait=False)
            assert second.read() == "share"
        assert system.lock(second.fileno())


def test_a_change_shows_even_if_the_time_is_set_back(tmp_path):
    (path := tmp_path / "header.h").write_text("1")
    before = system.file_status(str(path))
    wait_for(lambda: system.file_clock() > before[0])
    path.write_text("2")
    os.utime(path, ns=(before[1], before[1]))
    after = system.file_status(str(path))
    assert after[1:] == before[1:] and after[0] > before[0]
