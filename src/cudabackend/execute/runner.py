"""Runs a step's programs inside its share of the machine."""

from __future__ import annotations

import fcntl
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from . import processes
from .admission import POLL_SECONDS, Admission
from .context import Context
from .job import Failed

_OUT_OF_MEMORY = re.compile(
    r"^.*(?:Killed signal terminated program|died due to signal 9|command: Killed)|^Killed$"
    r"|^(?:\S+ )*?(?:virtual memory exhausted|out of memory allocating|LLVM ERROR: out of memory)"
    r"|^Catastrophic error: out of memory",
    re.MULTILINE,
)
# nvcc has had these written into its command.
_ALREADY_APPLIED = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_TIGHT = 0.5  # of the memory budget; beyond this, a step looks more often


class Yielded(Exception):
    """The program was stopped to keep the build within its memory."""


class OutOfMemory(Exception):
    """The system killed the program."""


class Runner:
    def __init__(self, context: Context, scratch: str) -> None:
        self.context = context
        self.scratch = scratch
        self.admission = Admission(context)
        self.memory = 0  # expected, for each core
        self.peak = 0
        self._pause = 0.0
        self.threads = 1
        self.seconds = 0.0
        self.environment = {
            name: value for name, value in os.environ.items() if name not in _ALREADY_APPLIED
        } | context.variables

    def run(self, command: Sequence[str], cwd: str | None = None) -> str:
        """What the program said, if it succeeded."""
        started = time.monotonic()
        chunks = []
        with subprocess.Popen(
            command,
            cwd=cwd or self.context.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout
            pipe = process.stdout.fileno()
            try:
                while True:
                    is_tight = self.admission.pressure > _TIGHT
                    self._pause = POLL_SECONDS / 4 if is_tight else POLL_SECONDS * 2
                    if select.select([pipe], [], [], self._pause)[0]:
                        chunks.append(os.read(pipe, 2**16))
                        if not chunks[-1]:
                            break
                    elif process.poll() is not None:
                        break  # a launcher's daemon may keep the pipe open
                    else:
                        self._watch()
            except BaseException:
                processes.kill_tree(process.pid)
                raise
        self.seconds += time.monotonic() - started
        output = os.fsdecode(b"".join(chunks))
        killed = process.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
        if killed or (process.returncode and _OUT_OF_MEMORY.search(output)):
            raise OutOfMemory(output)
        if process.returncode:
            raise Failed(output)
        return output

    def compile(self, command: Sequence[str], cwd: str | None = None) -> str:
        """Runs a compiler through the launcher. Work on another machine takes no local core."""
        if self.context.remote:
            self.admission.leave()
        return self.run([*self.context.launcher, *command], cwd)

    @contextmanager
    def folder_for(self, key: str) -> Iterator[str]:
        """Where to put the text. sccache knows nvcc's input by its path, so that must repeat."""
        shared = f"{tempfile.gettempdir()}/cudabackend-{os.getuid()}"
        if self.context.launcher:
            os.makedirs(shared, 0o700, exist_ok=True)
        if not self.context.launcher or os.lstat(shared).st_uid != os.getuid():
            yield self.scratch
            return
        with open(f"{shared}/{key[:3]}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield f"{shared}/{key}"
            finally:
                shutil.rmtree(f"{shared}/{key}", ignore_errors=True)

    def spread(self, passes: int) -> int:
        """How many of nvcc's passes to start at once. Those that have no core yet are paused."""
        limit = 1 if self.context.launcher else self.admission.most_cores(self.memory)
        self.threads = max(1, min(passes, limit))
        return self.threads

    def _watch(self) -> None:
        family = processes.descendants(os.getpid())
        workers = processes.leaves(family)
        if self.threads > 1:
            cores = self.admission.resize(len(workers), max(self.memory, self.peak))
            # Every other process is woken: one may have started a child just before it was paused.
            for process in family:
                is_paused = process in workers[cores:]
                processes.send(process, signal.SIGSTOP if is_paused else signal.SIGCONT)
            self.seconds += (cores - 1) * self._pause
        own = processes.resident_bytes([os.getpid()])
        largest = max((processes.resident_bytes([worker]) for worker in workers), default=0)
        self.peak = max(self.peak, own + largest)
        if self.admission.must_yield(own + processes.resident_bytes(family), self.threads > 1):
            raise Yielded
