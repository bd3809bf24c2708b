"""Puts the steps of all selected extensions into one plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..compilers.own_flags import architecture_flags
from ..config import globs
from ..config.conditions import Release
from ..config.model import CompileKeys, Extension, Override
from ..facts import Facts
from ..frameworks import Library
from ..messages import BuildError, ConfigError
from .archs import archs_from_keys, why_none_is_left
from .compiling import Compiler, Target, language_of
from .drivers import host_driver
from .linking import Linker, Place
from .mirror import Mirror
from .selection import Selected, merge, tables_for
from .steps import DEVICE_LANGUAGES, Compile, Link, Plan, Translation


def make_plan(
    facts: Facts,
    selected: Sequence[Selected],
    skipped: dict[str, str],
    shipped: Mapping[Path, str],
    editable: Place | None,
) -> Plan:
    notes: list[str] = []
    problems: list[str] = []
    sources: dict[str, dict[str, CompileKeys]] = {}
    failed = {one.name: one.problem for one in selected if one.problem}
    for one in (one for one in selected if not one.problem):
        try:
            sources[one.name] = _sources(one, facts, notes)
        except BuildError as error:
            if isinstance(error, ConfigError) and not one.extension.optional:
                problems += error.problems  # those of all extensions are reported together
            else:
                failed[one.name] = one.given_up(error).problem
    if problems:
        raise ConfigError(problems)
    compiler, linker = Compiler(facts, notes), Linker(facts, shipped, editable)
    compiles: dict[Path, Compile] = {}
    links: list[Link] = []
    libraries = []
    translations: list[Translation] = []
    for one in (one for one in selected if one.name in sources):
        if not (files := sources[one.name]):
            skipped = {**skipped, one.name: "only-archs leaves none of its sources"}
            continue
        try:
            target = _target(one, files, facts, notes)
            steps = [compiler.step(source, target, keys) for source, keys in files.items()]
            library = _library(target, facts)
            keys = merge(one, tables_for(one, None, facts), facts)
            links += linker.steps(library, target, keys, steps)
        except BuildError as error:
            failed[one.name] = one.given_up(error).problem
            continue
        compiles |= {step.output: step for step in steps}
        libraries.append(library)
        translations += target.mirror.translations if target.mirror else ()
    asked = {
        flag
        for step in compiles.values()
        if step.is_device_code
        for flag in architecture_flags(step.flags)
    }
    return Plan(
        tuple(compiles.values()),
        tuple(links),
        tuple(libraries),
        skipped | failed,
        tuple(dict.fromkeys(notes)),
        tuple(translations),
        facts.toolkit.archs_in(asked) if asked else [],
        tuple(one.name for one in selected if one.extension.optional and one.name not in skipped),
    )


def _sources(selected: Selected, facts: Facts, notes: list[str]) -> dict[str, CompileKeys]:
    """Each source with the keys that apply to it."""
    merged = cache(lambda indexes: merge(selected, indexes, facts))
    keys = merged(tables_for(selected, None, facts))
    place = f'tool.cudabackend.extensions."{selected.name}"'
    found: list[str] = []
    problems = []
    for pattern in keys.sources:
        matched = [path for path in globs.find(facts.root, pattern) if path not in facts.placed]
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
    if problems:
        raise ConfigError(problems)
    sources = {source: merged(tables_for(selected, source, facts)) for source in wanted}
    for source, its in list(sources.items()):
        is_limited = its.only_archs and language_of(source, its) in DEVICE_LANGUAGES and facts.gpu
        if is_limited and not archs_from_keys(its, facts, source):
            notes.append(f"{selected.name} leaves out some sources: {why_none_is_left(its, facts)}")
            del sources[source]
    return sources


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
    languages = {source: language_of(source, keys) for source, keys in sources.items()}
    on_gpu = _needs_gpu(selected, languages, facts)
    mirror = None
    if on_gpu and facts.gpu == "rocm" and facts.framework.translates(set(languages.values())):
        others = {source: keys for source, keys in sources.items() if languages[source] != "hip"}
        mirror = Mirror(name, others, facts)
    python_abi = python_abi_of(extension, facts)
    if python_abi != extension.python_abi:
        notes.append(
            f"{name}: a free-threaded Python has no abi3, so this wheel is for this version alone"
        )
    elif python_abi not in ("", "none") and Release(facts.python.version) < python_abi:
        raise BuildError(
            f'{name} has python-abi = "{python_abi}", so build it with Python {python_abi} or later'
        )
    gpu = facts.gpu if on_gpu else ""
    additions = facts.framework.additions(name, extension, gpu)
    if facts.host.family == "msvc":
        additions = facts.framework.for_msvc(additions, facts.toolkit.version if gpu else ())
    return Target(selected, on_gpu, python_abi, additions, mirror)


def python_abi_of(extension: Extension, facts: Facts) -> str:
    is_impossible = facts.python.free_threaded and extension.python_abi != "none"
    return "" if is_impossible else extension.python_abi


def _needs_gpu(selected: Selected, languages: dict[str, str], facts: Facts) -> bool:
    """Raises if it does, and this build has none that will do."""
    device_code = [source for source, language in languages.items() if language in DEVICE_LANGUAGES]
    if not device_code and not selected.asks_for_gpu:
        return False
    hip = [source for source in device_code if languages[source] == "hip"]
    if facts.gpu == "rocm" and facts.fact("platform") == "win32":
        raise BuildError(f"{selected.name} needs ROCm, which cudabackend supports only on Linux")
    if facts.gpu == "rocm" or (facts.gpu and not hip):
        return True
    label, condition = ("ROCm", "rocm") if hip else ("CUDA", "gpu")
    framework = facts.framework
    if facts.config.gpu == "none":
        why, remedy = "the setting gpu is none", "remove that setting"
    elif framework.root:
        why = f"{framework.name} {framework.version} has no {label}"
        remedy = f"install a {label} build of {framework.name}"
    else:
        why, remedy = "this is a CUDA build", "build with -C gpu=rocm"
    what = f"has device code ({(hip or device_code)[0]})" if device_code else "has gpu = true"
    raise BuildError(
        f"{selected.name} {what}, but {why}. Either {remedy}; or, to leave the device code out of "
        f'such builds, put when = "{condition}" on the extension or on an override that holds '
        "those sources"
    )


def _library(target: Target, facts: Facts) -> Library:
    name, extension = target.selected.name, target.selected.extension
    host = host_driver(facts)
    usual = {"": facts.python.extension_suffix, "none": host.library_suffix}
    suffix = facts.framework.suffix(usual.get(target.python_abi, host.abi3_suffix))
    wheel_path = name.replace(".", "/") + host.suffix_for(
        extension.suffix or suffix, is_module=target.python_abi != "none"
    )
    file = facts.build_dir / "libraries" / wheel_path
    abis = target.python_abi, extension.torch_abi
    return Library(name, wheel_path, file, *abis, target.on_gpu, extension.optional)
