"""The core: extensions and settings in, libraries out.

It needs no pyproject.toml and keeps no state of its own, so any thread may call it.
"""

from __future__ import annotations

import dataclasses
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from . import system
from .cache.store import Cache, users_cache
from .config.project import load_project
from .console import Reporter, console
from .dependencies import prepare
from .dependencies.hipify import translate
from .facts import Facts
from .frameworks import Library
from .graph.folder import LOG_FILE, events_file, locked_build_folder
from .graph.run import Engine
from .launcher.events import Events
from .messages import EXPECTED_ERRORS, BuildError, last_words, say, warn
from .plan.database import write_databases
from .plan.planner import make_plan
from .plan.selection import Selected, dependencies_for_wheel, select
from .plan.steps import Plan
from .plan.summary import summary
from .symbols import check_symbols
from .system.programs import ask
from .toolchains.python import require_supported_platform

# Makes the plan from the extensions to build, why the others are not, and the dependencies in use.
Planner = Callable[[list[Selected], dict[str, str], list[str]], Plan]


def build_extensions(
    extensions: Mapping[str, Mapping[str, Any]],
    root: Path,
    keys: Mapping[str, Any] = {},
    settings: Mapping[str, str | list[str]] = {},
    environment: Mapping[str, str] = os.environ,
    reporter: Reporter | None = None,
) -> tuple[Library, ...]:
    """Each extension has the keys of its table, and `keys` are those of [tool.cudabackend]."""
    table = {**keys, "extensions": {name: dict(one) for name, one in extensions.items()}}
    document = {"project": {"name": "extensions", "version": "0"}}
    with console.reporting_to(reporter or Reporter()):
        facts = Facts(load_project(root.resolve(), document, table, settings, dict(environment)))
        with planned(facts, lambda one, others, _: make_plan(facts, one, others, {}, None)) as plan:
            plan = build(plan, facts)
            return without(plan, check_symbols(plan, facts, {})).libraries


def _select(facts: Facts) -> tuple[list[Selected], dict[str, str], list[str]]:
    require_supported_platform()
    selected, skipped = select(facts)
    used = [*dependencies_for_wheel(facts), *(n for one in selected for n in one.dependencies)]
    return selected, skipped, list(dict.fromkeys(used))


def preview(facts: Facts, planner: Planner) -> Plan:
    """The plan, with nothing compiled. Generators do run: their output decides the sources."""
    selected, skipped, used = _select(facts)
    generators = [name for name in used if facts.config.dependencies[name].run]
    with locked_build_folder(facts.build_dir) if generators else nullcontext():
        for name in generators:
            prepare(name, facts, list)
        return planner(selected, skipped, used)


@contextmanager
def planned(facts: Facts, planner: Planner) -> Iterator[Plan]:
    """Holds the build folder, with the dependencies ready in it."""
    with in_build_folder(facts):
        selected, skipped, used = _select(facts)
        for_wheel = dependencies_for_wheel(facts)
        for name in [*used]:
            if name in for_wheel:
                _prepare(name, facts)
            elif any(name in one.dependencies for one in selected):
                try:
                    _prepare(name, facts)
                except BuildError as error:  # it takes its users with it, if they are optional
                    selected = [
                        s.given_up(error) if name in s.dependencies else s for s in selected
                    ]
                    used.remove(name)
            else:
                used.remove(name)
        plan = planner(selected, skipped, used)
        for line in summary(plan, facts):
            say(line, "yellow" if line.startswith("warning:") else "")
        yield plan


def _prepare(name: str, facts: Facts) -> None:
    started, dependency = time.time(), facts.config.dependencies[name]
    prepare(name, facts, lambda: engine_for(facts, on_gpu=False).launcher())
    if dependency.run or dependency.cmake:
        events = Events(events_file(facts.build_dir), str(facts.build_dir / name))
        events.note(dependency=name, started=started, finished=time.time())


def build(plan: Plan, facts: Facts) -> Plan:
    """Returns the plan without the optional libraries that could not be built."""
    translate(plan.translations, facts)
    engine = engine_for(facts, any(library.on_gpu for library in plan.libraries))
    engine.choices = list(summary(plan, facts))
    if not facts.config.only:
        engine.remove_other_objects(plan.compiles, plan.links)
    write_databases(plan, facts)
    optional = [library.file for library in plan.libraries if library.optional]
    failed = engine.run(plan.compiles, plan.links, optional)
    names = [library.name for library in plan.libraries if library.file in failed]
    return without(plan, dict.fromkeys(names, "a compile or its link failed"))


def without(plan: Plan, reasons: dict[str, str]) -> Plan:
    """Leaves out these optional libraries, and says so."""
    for name, reason in reasons.items():
        warn(f"the optional extension {name} is left out: {reason}")
    return dataclasses.replace(
        plan,
        libraries=tuple(library for library in plan.libraries if library.name not in reasons),
        links=tuple(link for link in plan.links if link.library not in reasons),
        skipped=plan.skipped | reasons,
    )


def cache_for(facts: Facts) -> Cache:
    named = facts.config.cache_dir
    folder = str(facts.root / os.path.expanduser(named)) if named else ""
    return users_cache(folder, dict(facts.environment))


def engine_for(facts: Facts, on_gpu: bool) -> Engine:
    config, toolkit, framework = facts.config, facts.toolkit if on_gpu else None, facts.framework
    places = {
        "python": facts.python.include_dirs[0],
        **(toolkit.header_places() if toolkit else {}),
    }
    if framework.root:
        places |= {framework.name: framework.root, "nvidia": framework.root.parent / "nvidia"}
    places |= {"build": facts.build_dir, ".": facts.root}
    remote_cores = _remote_cores(facts)
    jobs = config.jobs or facts.jobs + remote_cores
    values: dict[str, object] = {
        "cache": str(config.cache and _can_use(cache_for(facts))).lower(),
        "cache-dir": os.path.dirname(cache_for(facts).folder),
        "cache-size": config.cache_size,
        "trim-headers": str(config.trim_headers).lower(),
        "memory": config.memory or "",
        "launcher": system.quoted(facts.launcher),
        "library-dirs": framework.root or "",
    }
    if remote_cores:
        values |= {"remote": "1", "jobs": min(facts.jobs, system.usable_cores())}
        say(f"{jobs} steps at once: {values['jobs']} here, and more on other machines")
    options = [f"--{name}={value}" for name, value in values.items()]
    needed = facts.host.variables | (toolkit.variables if toolkit else {})
    options += [f"--set={name}={value}" for name, value in needed.items()]
    return Engine(
        facts.root,
        facts.build_dir,
        facts.environment,
        jobs,
        options,
        {name: str(folder) for name, folder in places.items()},
        can_seed_names=bool(toolkit and toolkit.can_seed_names()),
        title=f"{facts.project.metadata.name} {facts.version}",
    )


def _can_use(cache: Cache) -> bool:
    try:
        cache.create()
    except OSError as error:
        warn(f"building without the cache in {cache.folder}: {error}. Set cache-dir to use another")
        return False
    return True


def _remote_cores(facts: Facts) -> int:
    if not facts.launcher or os.path.basename(facts.launcher[0]) != "sccache":
        return 0
    _, status = ask([facts.launcher[0], "--dist-status"], facts.environment)
    cores = re.search(r'"num_cpus":\s*(\d+)', status)
    return int(cores[1]) if cores else 0


@contextmanager
def in_build_folder(facts: Facts) -> Iterator[None]:
    """Holds it, and writes its log."""
    path = facts.build_dir / LOG_FILE
    with locked_build_folder(facts.build_dir), console.logging_to(path):
        say(f"log: {path}")
        for note in facts.notes:
            say(note)
        try:
            yield
        except EXPECTED_ERRORS as error:
            console.log(last_words(error))
            raise
