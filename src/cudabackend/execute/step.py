"""The program that ninja runs for each compile.

step LANGUAGE trim|plain TOOLCHAIN WORDS-IN-COMPILER COMPILER... FLAGS... -c SOURCE -o OBJECT
"""

from __future__ import annotations

import os
import resource
import shutil
import signal
import sys
import tempfile
import time

from .. import files
from .compiling import Compilation
from .context import Context
from .job import Built, Failed, Job
from .journal import Journal
from .preprocessing import is_awkward_for_nvcc
from .records import Records, read_record
from .runner import OutOfMemory, Runner, Yielded
from .store import Store

_HEADROOM = 1.15


def job_from(arguments: list[str]) -> Job:
    language, mode, toolchain, count, *command = arguments
    compiler, flags = command[: int(count)], command[int(count) : -4]
    return Job(language, command[-3], compiler, flags, mode == "trim", toolchain)


def _build(
    job: Job, output: str, context: Context, store: Store, records: Records, journal: Journal
) -> Built:
    earlier = read_record(output)
    is_comparable = earlier.get("toolchain") == job.toolchain
    why_untrimmed = str(earlier.get("why_untrimmed", "")) if is_comparable else ""
    inside = f"{context.build_dir}/scratch"
    suits_nvcc = not is_awkward_for_nvcc(inside) and " " not in inside
    scratch = tempfile.mkdtemp(prefix="cudabackend-", dir=inside if suits_nvcc else None)
    runner = Runner(context, scratch)
    memory = int(records.cost(job)[1] * _HEADROOM)
    alone = False
    try:
        while True:
            runner.memory = memory
            runner.admission.enter(memory)
            journal.note(output, admitted=time.time())
            try:
                built = Compilation(job, runner, store).build(why_untrimmed)
            except Yielded:
                memory = max(memory * 2, int(runner.peak * 2 * _HEADROOM))
            except OutOfMemory as error:
                killed = f"cudabackend: the compiler for {job.source} was killed"
                if alone:
                    why = "even with nothing else running: most likely it ran out of memory"
                    raise Failed(f"{error}{killed}, {why}\n") from None
                print(f"{killed}; trying it again alone", flush=True)
                memory, alone = context.memory, True
            else:
                if built.how != "cached":
                    records.remember_cost(job, runner.seconds, runner.peak)
                return built
            runner.threads = 1
    finally:
        # The runner's samples miss a short peak, and the kernel's figure leaves out this process.
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        journal.note(output, memory=max(runner.peak, largest))
        shutil.rmtree(scratch, ignore_errors=True)


def main(arguments: list[str]) -> int:
    started = time.time_ns()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(130))
    context = Context.load()
    job, output = job_from(arguments), f"{context.build_dir}/{arguments[-1]}"
    store = Store(context.store_dir)
    records = Records(context, store)
    files.remove(f"{context.build_dir}/pending/{os.path.basename(output)}")
    journal = Journal(context.build_dir)
    journal.note(output, started=started / 1e9)
    try:
        files.remove(output)
        built = records.find(job)
        is_new = built is None
        if built is None:
            built = _build(job, output, context, store, records, journal)
            records = Records(context, store)
        records.deliver(job, built, output, started, is_new)
    except (Failed, OSError) as error:
        sys.stdout.buffer.write(os.fsencode(str(error)))
        journal.note(output, finished=time.time(), how="failed")
        return 1
    outcome = {"how": built.how, "why_untrimmed": built.why_untrimmed, "sizes": built.sizes}
    journal.note(output, finished=time.time(), **outcome)
    sys.stdout.buffer.write(os.fsencode(built.output))
    return 0
