"""Takes a published wheel in place of a build, if it is the wheel that the build would make."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from email.parser import HeaderParser
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.version import Version

from .. import files
from ..config import names
from ..config.conditions import Release
from ..facts import Facts
from ..frameworks import Framework
from ..messages import BuildError, say
from ..plan.steps import Plan
from ..shipped.torch_check import fits
from ..system.elf import read_library
from ..system.libraries import libraries_of_framework
from ..system.loader import Loader, needs_of
from ..toolchains import gpus
from ..toolchains.toolkit import dotted, runtime_named
from . import fingerprint
from .archive import Contents, archive_stem
from .download import download
from .metadata import core_metadata
from .wheel_reader import opened_wheel, require_intact, text_in

Record = dict[str, Any]  # a wheel's cudabackend.json


class Publication:
    """Makes the part of a wheel's record that lets others use it. Start it before the build."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._problem = fingerprint.unusual_setting(facts)
        self._files = self._digests()

    def _digests(self) -> fingerprint.Files | None:
        try:
            return None if self._problem else fingerprint.file_digests(self._facts)
        except (BuildError, OSError) as error:
            self._problem = str(error).replace(str(self._facts.root), ".")
            return None

    def record(self, plan: Plan, contents: Contents, tag: str) -> Record:
        facts = self._facts
        if self._files and (now := self._digests()):
            edited = dict(fingerprint.differing_files(now, self._files))
            if needed := edited.keys() - self._files["others"].keys():
                self._problem = f"{min(needed)} changed during the build"
            # Such as a log. No checkout that has the file will match it.
            self._files["others"] |= dict.fromkeys(edited, "")
        if plan.failed:
            self._problem = f"{min(plan.failed)} was left out"
        if self._problem:
            if not any(self._problem in note for note in facts.notes):
                say(f"installs will not take this wheel as prebuilt: {self._problem}")
            return {"unusable": self._problem}
        toolkit = facts.toolkit_so_far
        on_gpu = any(library.on_gpu for library in plan.libraries)
        built = [path for path in contents.values() if isinstance(path, Path)]
        return {
            "tag": tag,
            "configuration": fingerprint.configuration_digest(facts),
            "conditions": fingerprint.decided_conditions(facts),
            "framework-abi": list(facts.framework.abi_defines),
            "gpu": facts.gpu if facts.device_languages else "",
            "toolkit": toolkit
            and {
                "version": dotted(toolkit.version),
                "release": dotted(facts.gpu_release),
                "archs": toolkit.all_archs(),
            },
            "requested-archs": facts.archs if toolkit and (on_gpu or plan.skipped) else [],
            "needs": needs_of(built),
            "files": self._files,
        }


def fetch(facts: Facts, tag: str, destination: str | None) -> tuple[str, str]:
    """The wheel's name and its URL. Or raises with the reason, in one line.

    With no destination, the wheel stays in the build folder, and the next call takes it from there.
    """
    if reason := fingerprint.unusual_setting(facts) or _own_dependency(facts):
        raise BuildError(reason)
    facts.framework  # noqa: B018  # with none, no wheel can be known to fit
    name = f"{archive_stem(facts)}-{tag}.whl"
    own = {"wheel.name": quote(name), "wheel.release": facts.version.public}
    known = {*own, *names.placeholder_names(facts.config)}
    url = names.fill(facts.prebuilt_url, known, lambda one: own.get(one) or facts.placeholder(one))
    folder = facts.build_dir / "prebuilt"
    target, note = folder / name, folder / "url"
    try:
        if files.read_text(note) != url or not target.exists():
            files.remove_tree(folder)
            folder.mkdir()
            say(f"looking for {url}")
            download(url, target)
            files.write(note, url.encode())
        _require_fit(target, tag, facts)
    except (BuildError, OSError) as error:
        files.remove_tree(folder)
        raise BuildError(f"{url}: {error}".partition("\n")[0]) from None
    if destination:
        os.makedirs(destination, exist_ok=True)
        with files.replacing(Path(destination, name)) as temporary:
            shutil.move(target, temporary)
    return name, url


def _own_dependency(facts: Facts) -> str:
    named = (dependency.root_env for dependency in facts.config.dependencies.values())
    return next((f"{name} is set" for name in named if facts.environment.get(name)), "")


def _require_fit(path: Path, tag: str, facts: Facts) -> None:
    dist_info = f"{archive_stem(facts)}.dist-info"
    with opened_wheel(path) as wheel:
        text = text_in(wheel, f"{dist_info}/cudabackend.json")
        try:
            problem = next(_mismatches(json.loads(text), tag, facts), "")
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = "its record cannot be read"
        if problem:
            raise BuildError(problem)
        # The installer has already resolved with the metadata that we prepared.
        both = (text_in(wheel, f"{dist_info}/METADATA"), core_metadata(facts, []).decode())
        theirs, ours = (HeaderParser().parsestr(one).get_all("Requires-Dist", []) for one in both)
        if different := set(theirs) ^ set(ours):
            raise BuildError(f"its requirements differ: {', '.join(sorted(different))}")
        require_intact(wheel, dist_info)


def _mismatches(record: Record, tag: str, facts: Facts) -> Iterator[str]:
    """The cheap and the likely first."""
    if record["format"] != 1 or not (built := record.get("prebuilt")):
        yield "its record does not say what it was built from"
        return
    if "unusable" in built:
        yield f"when it was built, {built['unusable']}"
    if built["tag"] != tag:
        yield f"it is for {built['tag']}"
    if "framework" in record:
        yield from _of_framework(record, facts.framework)
    for name, value in record["options"].items():
        if facts.project.options.get(name) != value:
            yield f"it was built with options.{name} = {json.dumps(value)}"
    gpu = facts.gpu if facts.device_languages else ""
    if built["gpu"] != gpu:
        yield f"it is for gpu={built['gpu'] or 'none'}, and this build for gpu={gpu or 'none'}"
    # In the rest, the toolkit that built it stands in if this machine has none.
    here = Facts(facts.project)
    if toolkit := built["toolkit"]:
        version, release = (Release.parse(toolkit[key]).numbers for key in ("version", "release"))
        here.fall_back_on(version, release, tuple(toolkit["archs"]))
        yield from _of_gpu(built, version, here)
    if built["configuration"] != fingerprint.configuration_digest(facts):
        yield "it was built from another pyproject.toml, commit or options"
    for path, how in fingerprint.differing_files(fingerprint.file_digests(facts), built["files"]):
        yield f"it was built from other sources: {path} {how}"
    for text, holds in fingerprint.decided_conditions(here).items():
        if built["conditions"][text] != holds:
            yield f'the condition "{text}" came out otherwise where it was built'
    of_framework = filter(None, map(read_library, libraries_of_framework(here.framework.root)))
    # What the framework needs too is there somehow, though perhaps under another file name.
    loaded = tuple(name for library in of_framework for name in library.needed)
    yield from filter(None, [_loader(here).lacks(built["needs"], loaded)])


def _of_framework(record: Record, framework: Framework) -> Iterator[str]:
    theirs = record["framework"]
    if theirs["name"] != framework.name:
        yield f"it is for {theirs['name']}"
    for one in record["extensions"].values() if framework.root else ():
        needs = {"torch": theirs["version"], "torch_abi": one["torch-abi"], "gpu": ""}
        versions = {Version(theirs["version"]), Version(framework.version)}
        # Nightly builds of one minor version do not share an ABI, unless it is the stable one.
        is_unstable = len(versions) > 1 and any(version.is_prerelease for version in versions)
        if not fits(needs, framework.version, "") or (is_unstable and not one["torch-abi"]):
            yield f"it is for {framework.name} {theirs['version']}, not {framework.version}"
    if record["prebuilt"]["framework-abi"] != list(framework.abi_defines):
        yield f"it is for a {framework.name} with another C++ ABI"


def _of_gpu(built: Record, version: tuple[int, ...], here: Facts) -> Iterator[str]:
    runtime = runtime_named(here.gpu, version)
    wanted = here.framework.gpu_version or here.toolkit.version
    if version[0] != wanted[0]:
        yield f"it is for {runtime}, not {runtime_named(here.gpu, wanted)}"
    is_own_runtime = here.gpu == "cuda" and not here.framework.root
    if is_own_runtime and (gpus.newest_cuda(here.environment) or version)[0] < version[0]:
        yield f"it is for {runtime}, which this machine's driver is too old for"
    # Code for just these GPUs is enough: nobody asked for the PTX that a build would add.
    asked = here.config.rocm_archs if here.gpu == "rocm" else here.config.cuda_archs
    is_for_this_machine = {word.lower() for word in asked} <= {"native", "auto"}
    archs = (
        here.toolkit.visible_archs(with_ptx=False) if is_for_this_machine else []
    ) or here.archs
    if built["requested-archs"] and (
        lacks := here.toolkit.missing_archs(archs, built["requested-archs"])
    ):
        yield f"it has no code for {' '.join(lacks)}, only for {' '.join(built['requested-archs'])}"


def _loader(facts: Facts) -> Loader:
    """Searches wherever this machine's own build would have found a library."""
    framework, toolkit = facts.framework, facts.toolkit_so_far
    folders = [path.parent for path in libraries_of_framework(framework.root)]
    folders += [*framework.cuda_library_dirs, *(toolkit.library_dirs if toolkit else ())]
    for name, dependency in facts.config.dependencies.items():
        if dependency.header and (found := facts.search(name).found):
            folders += found.library_dirs
    return Loader(map(str, dict.fromkeys(folders)), facts.environment)
