"""Brings the build folder up to date with the plan."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from .. import files
from ..console import console
from ..facts import Facts
from ..messages import say
from ..plan.steps import Compile, Link, Plan
from ..toolchains import resources
from ..toolchains.libraries import find_library, system_library_dirs
from ..toolchains.programs import ask
from . import graph
from .context import Context
from .folder import backend_digest, store_folder, write_step_script
from .hipify import translate
from .inputs import Inputs
from .job import Job
from .journal import Journal
from .ninja import run_ninja
from .records import Records
from .store import Store, key_of

# Variables that compilers read by themselves.
_COMPILER_VARIABLES = (
    "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH COMPILER_PATH GCC_EXEC_PREFIX NVCC_CCBIN "
    "CUDAFE_FLAGS PTXAS_FLAGS INCLUDES SYSTEM_INCLUDES CCC_OVERRIDE_OPTIONS SOURCE_DATE_EPOCH "
    "HIPCC_COMPILE_FLAGS_APPEND HIP_COMPILE_CXX_AS_HIP HIP_CLANG_HCC_COMPAT_MODE HIP_INCLUDE_PATH"
).split()
_FEWER_COLLECTIONS = "--param=ggc-min-heapsize=600000"  # KiB before gcc collects its garbage
_LINKER_VARIABLES = ("LIBRARY_PATH", "LD_RUN_PATH", "HIPCC_LINK_FLAGS_APPEND")


def execute(plan: Plan, facts: Facts, lock: int) -> None:
    folder = facts.build_dir
    translate(plan.translations, facts)
    started = time.time_ns()
    context, jobs = _context(plan, facts)
    store = Store(context.store_dir)
    records = Records(context, store)
    compiles = [(step, _job(step, facts, records.inputs)) for step in plan.compiles]
    expected = {}
    for step, job in compiles:
        if records.confirm(job, str(step.output)):
            continue
        if _restore(job, step, records, started):
            expected[step.output.name] = 0.0
        else:
            (folder / "pending" / step.output.name).touch()
            expected[step.output.name] = records.cost(job)[0]
    compiles.sort(key=lambda pair: -expected.get(pair[0].output.name, 0))
    links = [(link, _link_stamp(link, facts, records.inputs)) for link in plan.links]
    for link in plan.links:
        if files.read_text(f"{link.output}.made") != str(records.inputs.stat(str(link.output))):
            files.remove(link.output)
    if not facts.config.only:
        _remove_unplanned(plan, folder)
    context.save()
    write_step_script(folder)
    text = graph.ninja_file(facts.root, folder, compiles, links)
    files.write_if_changed(folder / "build.ninja", os.fsencode(text))
    files.write_if_changed(folder / "compile_commands.json", _compile_commands(plan, facts.root))
    if context.remote:
        say(f"{jobs} steps at once: {context.jobs} here, and more on other machines")
    changed = True
    try:
        changed = run_ninja(plan, facts, context, expected, jobs, lock)
    finally:
        after = Inputs(context, store)
        for link in plan.links:
            made = str(after.stat(str(link.output)))
            files.write_if_changed(f"{link.output}.made", made.encode())
        if changed:
            store.shrink_to(facts.config.cache_size)


def _restore(job: Job, step: Compile, records: Records, started: int) -> bool:
    """Takes a new object from the cache here: starting a step for it would take far longer."""
    output, asked = str(step.output), time.time()
    # For an object that it has made before, ninja would run the step all the same.
    built = None if os.path.exists(f"{output}.json") else records.find(job)
    if built:
        records.deliver(job, built, output, started, is_new=False)
        journal = Journal(step.output.parents[1])
        journal.note(output, started=asked, finished=time.time(), how=built.how)
        if built.output:
            console.write(os.fsencode(built.output).decode(errors="backslashreplace").rstrip("\n"))
    return bool(built)


def _context(plan: Plan, facts: Facts) -> tuple[Context, int]:
    """What the steps are told, and how many ninja may start."""
    toolkit = facts.toolkit if any(library.on_gpu for library in plan.libraries) else None
    framework = facts.framework.root
    headers = {"python": facts.python.include_dirs[0]}
    headers |= toolkit.header_places() if toolkit else {}
    if framework:
        headers |= {facts.framework.name: framework, "nvidia": framework.parent / "nvidia"}
    remote_cores = _remote_cores(facts)
    places = {**headers, "build": facts.build_dir, ".": facts.root}
    context = Context(
        root=str(facts.root),
        build_dir=str(facts.build_dir),
        store_dir=str(store_folder(facts)),
        places={name: str(folder) for name, folder in places.items()},
        library_dirs=list(map(str, headers.values())),
        system_dirs=[*facts.host.system_include_dirs, *(toolkit.system_dirs if toolkit else ())],
        variables=toolkit.variables if toolkit else {},
        has_framework=bool(framework),
        launcher=facts.launcher,
        host_tuning=[_FEWER_COLLECTIONS] if facts.host.family == "gcc" else [],
        remote=remote_cores > 0,
        jobs=min(facts.jobs, resources.usable_cores()) if remote_cores else facts.jobs,
        memory=facts.config.memory or resources.usable_memory(),
        reproducible_flags=bool(toolkit and toolkit.can_seed_names()),
    )
    return context, facts.config.jobs or facts.jobs + remote_cores


def _remote_cores(facts: Facts) -> int:
    if not facts.launcher or os.path.basename(facts.launcher[0]) != "sccache":
        return 0
    _, status = ask([facts.launcher[0], "--dist-status"], facts.environment)
    cores = re.search(r'"num_cpus":\s*(\d+)', status)
    return int(cores[1]) if cores else 0


def _files_named_in(flags: Sequence[str], inputs: Inputs) -> list[str]:
    """Response files, version scripts, archives, plug-ins."""
    words = {
        word.lstrip("@")
        for flag in flags
        if not flag.startswith(("-I", "-D", "-L"))
        for word in re.split("[=,]", flag)
    }
    return sorted(
        word for word in words if word and not word.startswith("-") and inputs.is_file(word)
    )


def _job(step: Compile, facts: Facts, inputs: Inputs) -> Job:
    programs = facts.host.programs + (facts.toolkit.programs if step.is_device_code else ())
    toolchain = key_of(
        backend_digest(),
        inputs.contents(programs).digest,
        inputs.contents(_files_named_in(step.flags, inputs)).digest,
        step.compiler[1:],
        step.trim,
        [facts.environment.get(name, "") for name in _COMPILER_VARIABLES],
    )
    return Job(
        step.language, step.input, list(step.compiler), list(step.flags), step.trim, toolchain
    )


def _link_stamp(link: Link, facts: Facts, inputs: Inputs) -> str:
    """Changes with any library that the link may read."""
    words = [w for f in link.flags for w in (f.split(",") if f.startswith("-Wl,") else [f])]

    def given(option: str) -> list[str]:
        pairs = pairwise([*words, ""])
        return [word[2:] or after for word, after in pairs if word.startswith(option)]

    listed = [*given("-L"), *facts.environment.get("LIBRARY_PATH", "").split(":")]
    folders = [facts.root / folder for folder in listed if folder] + system_library_dirs()
    named = filter(None, (find_library(name, folders) for name in given("-l")))
    paths = [*map(str, named), *_files_named_in(link.flags, inputs), *facts.host.programs]
    variables = [facts.environment.get(name, "") for name in _LINKER_VARIABLES]
    return key_of(list(map(inputs.stat, paths)), variables)


def _remove_unplanned(plan: Plan, folder: Path) -> None:
    planned = {step.output.name for step in plan.compiles}
    planned |= {link.output.name for link in plan.links}
    for path in (folder / "objects").iterdir():
        if path.name.rpartition(".o")[0] + ".o" not in planned or path.suffix == ".tmp":
            path.unlink()


def _compile_commands(plan: Plan, root: Path) -> bytes:
    entries = [
        {
            "directory": str(root),
            "file": str(root / step.source),
            "output": str(step.output),
            "arguments": step.command,
        }
        for step in plan.compiles
    ]
    return json.dumps(entries, indent=1).encode()
