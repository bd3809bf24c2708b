"""Puts the steps of all selected extensions into one plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..config import globs
from ..config.conditions import Release
from ..config.model import CompileKeys, Override
from ..facts import Facts
from ..messages import BuildError, ConfigError
from .compiling import Compiler, Target, language_of
from .linking import Linker
from .selection import Selected, merge, tables_for
from .steps import Compile, Library, Link, Plan


def make_plan(
    facts: Facts,
    selected: Sequence[Selected],
    skipped: dict[str, str],
    shipped: Mapping[Path, str],
    editable: bool,
) -> Plan:
    notes: list[str] = []
    problems: list[str] = []
    sources = [_sources(one, facts, problems, notes) for one in selected]
    if problems:
        raise ConfigError(problems)
    targets = [
        _target(one, files, facts, notes) for one, files in zip(selected, sources, strict=True)
    ]
    if any(target.on_gpu for target in targets):
        facts.toolkit  # noqa: B018 - the choice of host compiler depends on it
    compiler, linker = Compiler(facts, notes), Linker(facts, shipped, editable)
    compiles: dict[Path, Compile] = {}
    links: list[Link] = []
    libraries = []
    for target, files in zip(targets, sources, strict=True):
        steps = [compiler.step(source, target, keys) for source, keys in files.items()]
        compiles |= {step.output: step for step in steps}
        libraries.append(_library(target, facts))
        keys = merge(target.selected, tables_for(target.selected, None, facts), facts)
        links += linker.steps(libraries[-1], target, keys, steps)
    return Plan(
        tuple(compiles.values()),
        tuple(links),
        tuple(libraries),
        skipped,
        tuple(dict.fromkeys(notes)),
    )


def _sources(
    selected: Selected, facts: Facts, problems: list[str], notes: list[str]
) -> dict[str, CompileKeys]:
    """Each source with the keys that apply to it."""
    merged = cache(lambda indexes: merge(selected, indexes, facts))
    keys = merged(tables_for(selected, None, facts))
    place = f'tool.cudabackend.extensions."{selected.name}"'
    found: list[str] = []
    for pattern in keys.sources:
        matched = globs.find(facts.root, pattern)
        if not matched:
            hint = (
                f"name its files, as in '{pattern.rstrip('/')}/*.cpp'"
                if (facts.root / pattern).is_dir()
                else f"paths start from {facts.root}"
            )
            problems.append(f"{place}: '{pattern}' in sources matches no file; {hint}")
        found += matched
    wanted = [
        s
        for s in dict.fromkeys(found)
        if not any(globs.matches(facts.root, s, p) for p in keys.exclude)
    ]
    if not wanted and (found or not keys.sources):
        problems.append(
            f"{place} has no sources{' left after exclude' if found else ''}; add some, "
            "or give it a 'when'"
        )
    for override in selected.extension.overrides:
        if _misses(override, found, selected, facts):
            notes.append(
                f"warning: {place}: no source matches the override for {', '.join(override.files)}"
            )
    return {source: merged(tables_for(selected, source, facts)) for source in wanted}


def _misses(override: Override, sources: list[str], selected: Selected, facts: Facts) -> bool:
    patterns = (
        [facts.fill(pattern) for pattern in override.files] if override in selected.tables else []
    )
    return bool(patterns) and not any(
        globs.matches(facts.root, s, p) for s in sources for p in patterns
    )


def _target(
    selected: Selected, sources: dict[str, CompileKeys], facts: Facts, notes: list[str]
) -> Target:
    name, extension = selected.name, selected.extension
    device_code = [
        source for source, keys in sources.items() if language_of(source, keys) == "cuda"
    ]
    on_gpu = bool(device_code) or extension.gpu
    if on_gpu and not facts.gpu:
        what = f"has device code ({device_code[0]})" if device_code else "has gpu = true"
        why, remedy = (
            ("the setting gpu is none", "remove that setting")
            if facts.config.gpu == "none"
            else (f"torch {facts.framework.version} has no CUDA", "install a CUDA build of torch")
        )
        raise BuildError(
            f"{name} {what}, but {why}. Either {remedy}; or, to leave the device code out of such "
            'builds, put when = "gpu" on the extension or on an override that holds those sources'
        )
    python_abi = extension.python_abi
    if python_abi not in ("", "none"):
        if facts.python.free_threaded:
            notes.append(
                f"{name}: a free-threaded Python has no abi3, "
                "so this wheel is for this version alone"
            )
            python_abi = ""
        elif Release(facts.python.version) < python_abi:
            raise BuildError(
                f'{name} has python-abi = "{python_abi}", '
                f"so build it with Python {python_abi} or later"
            )
    return Target(selected, on_gpu, python_abi, facts.framework.additions(name, extension, on_gpu))


def _library(target: Target, facts: Facts) -> Library:
    name, extension = target.selected.name, target.selected.extension
    usual = {"": facts.python.extension_suffix, "none": ".so"}.get(target.python_abi, ".abi3.so")
    wheel_path = name.replace(".", "/") + (extension.suffix or usual)
    file = facts.build_dir / "libraries" / wheel_path
    return Library(name, wheel_path, file, target.python_abi, extension.torch_abi, target.on_gpu)
