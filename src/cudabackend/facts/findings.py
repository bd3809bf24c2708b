"""What this build finds on the machine. Each thing is found when first asked for, and only then.

That is how the metadata and sdist hooks get by with no compiler, toolkit or framework.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from .. import files, system
from ..compilers import variables
from ..compilers.nvcc.identity import allows_any_host, host_named_in
from ..config import globs
from ..config.project import Project, table_in
from ..frameworks import Framework
from ..messages import BuildError, bullets
from ..system.programs import Environment
from ..toolchains import libraries, visual_studio
from ..toolchains.cuda import Cuda, find_toolkit
from ..toolchains.frontend import is_temporary
from ..toolchains.git import commit_of
from ..toolchains.host import (
    HostCompiler,
    find_host_compiler,
    find_older_gcc,
    named_for_nvcc,
    split_variable,
)
from ..toolchains.python import Python, describe_python
from ..toolchains.rocm import Rocm, find_rocm
from ..toolchains.toolkit import (
    LABELS,
    NoToolkit,
    Toolkit,
    Version,
    dotted,
    first_set,
    runtime_named,
)
from .framework import choose_framework
from .placed import PlacedFiles

GIT_FACTS_FILE = "cudabackend-git.json"  # carries them into an sdist
_FINDERS = {"cuda": find_toolkit, "rocm": find_rocm}
_DEVICE_SUFFIXES = {".cu": "cuda", ".hip": "hip"}


def is_build_folder(folder: Path) -> bool:
    """A build makes the lock file first, and `clean` removes it last."""
    names = os.listdir(folder)
    return not folder.is_symlink() and (not names or files.LOCK_FILE in names)


def tmpdir_problem(environment: Environment) -> str:
    """gcc and Python pass over a TMPDIR that they cannot write to, but nvcc does not even start."""
    folder = environment.get("TMPDIR")
    if not folder or (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        return ""
    problem = "cannot be written to" if os.path.isdir(folder) else "is not a folder"
    return f"TMPDIR is ignored, as {folder} {problem}"


class Findings:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.config = project.config
        self.root = project.root
        self.warnings: list[str] = []
        self.notes: list[str] = []  # what happened before the build's log was opened
        self.environment = dict(project.environment)
        if problem := tmpdir_problem(self.environment):
            self.warnings.append(f"{problem}; make that folder, or unset TMPDIR")
            del self.environment["TMPDIR"]
        self._named_hosts: dict[str, HostCompiler] = {}
        self._searches: dict[str, libraries.Search] = {}

    @cached_property
    def python(self) -> Python:
        return describe_python(self.environment)

    @cached_property
    def framework(self) -> Framework:
        return choose_framework(self.project, self.python, self.warnings)

    @cached_property
    def device_languages(self) -> set[str]:
        """What any extension could need a toolkit for, whatever its conditions."""
        found = set()
        for _, table in self.config.key_sets():
            found |= {table.language, "any" if getattr(table, "gpu", False) is True else None}
            cmake = getattr(table, "cmake", "")
            in_cmake = [f"{cmake}/**/*.cu"] if cmake else []
            paths = [path for p in (*table.sources, *in_cmake) for path in globs.find(self.root, p)]
            found |= {
                _DEVICE_SUFFIXES.get(os.path.splitext(p)[1]) for p in (*table.sources, *paths)
            }
        return {"cuda", "hip", "any"}.intersection(found)

    @cached_property
    def gpu(self) -> str:
        """Which kind this build is for: "cuda", "rocm", or nothing."""
        asked = self.config.gpu
        if asked == "none":
            return ""
        framework = self.framework
        if not framework.root:
            return self._gpu_for_sources() if asked == "auto" else asked
        if asked not in ("auto", framework.gpu):
            raise BuildError(
                f"gpu={asked} was asked for, but {framework.name} {framework.version} has no "
                f"{LABELS[asked]}; install a {LABELS[asked]} build of {framework.name}"
            )
        return framework.gpu

    def _gpu_for_sources(self) -> str:
        languages = self.device_languages
        if {"cuda", "hip"} <= languages:
            return "rocm" if self.has_any("rocm") and not self.has_any("cuda") else "cuda"
        return "rocm" if "hip" in languages else "cuda" if languages else ""

    @property
    def may_need_toolkit(self) -> bool:
        return bool(self.device_languages and self.gpu)

    @cached_property
    def toolkit(self) -> Toolkit:
        framework, wanted = self.framework, self.framework.gpu_version
        try:
            toolkit = _FINDERS[self.gpu or "cuda"](
                wanted or None, self.python.sites, self.environment
            )
        except NoToolkit as error:
            if not is_temporary(framework.root or ""):
                raise
            way = f"turn build isolation off, as it chose this {framework.name} {framework.version}"
            raise NoToolkit(f"{error}{bullets([way])}") from None
        if wanted and toolkit.version[:2] != wanted[:2]:
            self.warnings.append(
                f"{toolkit.compiler_name} is {dotted(toolkit.version[:2])}, but {framework.name} "
                f"was built with {runtime_named(self.gpu, wanted)}; that usually works"
            )
        self.warnings += filter(None, [toolkit.problem()])
        return toolkit

    @property
    def gpu_release(self) -> Version:
        """The version of CUDA or ROCm, as users speak of it."""
        framework = self.framework
        try:
            toolkit = self.toolkit
        except BuildError:
            # A published wheel needs no toolkit, but its name may hold this version.
            if self.prebuilt_url and framework.gpu_version:
                return framework.gpu_release or framework.gpu_version
            raise
        is_frameworks = toolkit.version[:2] == framework.gpu_version[:2]
        return (
            toolkit.release or (framework.gpu_release if is_frameworks else ()) or toolkit.version
        )

    @property
    def prebuilt_url(self) -> str:
        """Empty if this build must compile."""
        asked = self.config.prebuilt
        return self._stated_url if asked is True else asked or ""

    @property
    def _stated_url(self) -> str:
        stated = table_in(self.project.document).get("prebuilt")
        return stated if isinstance(stated, str) else ""

    @property
    def publishes_wheels(self) -> bool:
        """Also in the build that makes them, which is told to compile."""
        return bool(self.prebuilt_url or self._stated_url)

    def fall_back_on(self, version: Version, release: Version, archs: tuple[str, ...]) -> None:
        """Takes the toolkit that built a published wheel as this build's, if it finds none."""
        try:
            self.toolkit  # noqa: B018
        except BuildError:
            kind = Rocm if self.gpu == "rocm" else Cuda
            self.toolkit = kind.elsewhere(version, release, archs, self.environment)

    @property
    def toolkit_so_far(self) -> Toolkit | None:
        """The toolkit, if something has asked for it and it was found."""
        return vars(self).get("toolkit")

    def has_any(self, gpu: str) -> bool:
        try:
            return bool(_FINDERS[gpu](None, self.python.sites, self.environment))
        except NoToolkit:
            return False

    @cached_property
    def host(self) -> HostCompiler:
        """The user's choice; else the default one, or an older gcc if nvcc needs that."""
        is_chosen = first_set(("CXX", "CC"), self.environment)
        if not is_chosen and self._host_in_variables and self._is_for_nvcc():
            return self._named_host(*self._host_in_variables)
        host = find_host_compiler(self.environment)
        try:
            if host.origin not in ("PATH", visual_studio.ORIGIN) or not self.may_need_toolkit:
                return host
            newest = self.toolkit.newest_host_compiler(host.family)
        except BuildError:  # reported if an extension turns out to need the toolkit
            return host
        if newest is None or host.release <= newest or self._allows_any_host():
            return host
        if host.family == "msvc":
            return visual_studio.find_msvc(self.environment, newest)
        newest_gcc = self.toolkit.newest_host_compiler("gcc") or 0
        return find_older_gcc(newest_gcc, self.environment) or host

    def _is_for_nvcc(self) -> bool:
        try:
            return self.may_need_toolkit and self.gpu == "cuda"
        except BuildError:
            return False

    @cached_property
    def _host_in_variables(self) -> tuple[str, str] | None:
        """What nvcc would take from the environment as its host compiler, and from where."""
        named = [(self.environment.get(variables.NVCC_HOST, "").strip(), variables.NVCC_HOST)]
        named += [
            (host_named_in(split_variable(v, self.environment)), v) for v in variables.NVCC_FLAGS
        ]
        return next((pair for pair in reversed(named) if pair[0]), None)

    def _named_host(self, name: str, origin: str) -> HostCompiler:
        if name not in self._named_hosts:
            self._named_hosts[name] = named_for_nvcc(name, origin, self.root, self.environment)
        return self._named_hosts[name]

    def nvcc_host(self, flags: Sequence[str] = ()) -> HostCompiler:
        """The host compiler that nvcc gets, given all of the user's flags for it."""
        name, chosen = host_named_in(flags), self._host_in_variables
        if name and (not chosen or name != chosen[0]):
            chosen = (name, "the flags for nvcc")
        if not chosen or chosen[0] == self.host.path:
            return self.host
        return self._named_host(*chosen)

    def _allows_any_host(self) -> bool:
        flags = [flag for _, table in self.config.key_sets() for flag in table.nvcc_flags]
        flags += [self.environment.get(name, "") for name in variables.NVCC_FLAGS]
        return any(map(allows_any_host, flags))

    @cached_property
    def launcher(self) -> list[str]:
        words = split_variable("launcher", {"launcher": self.config.launcher or self.host.launcher})
        program = system.find_program(words[0], self.environment) if words else None
        if words and not program:
            raise BuildError(
                f"the launcher '{words[0]}' was not found on PATH; install it or remove the setting"
            )
        return [program, *words[1:]] if program else []

    def parse_archs(self, items: tuple[str, ...], origin: str) -> list[str]:
        return self.toolkit.parse_archs(items, origin, lambda: self._default_archs[0])

    @cached_property
    def _default_archs(self) -> tuple[list[str], str]:
        toolkit = self.toolkit
        if visible := toolkit.visible_archs():
            return visible, "the visible GPUs"
        if shared := toolkit.usable_archs(self.framework.archs):
            return shared, f"{self.framework.name}'s own list, as no GPU is visible"
        major = f"{toolkit.compiler_name}'s major architectures, as no GPU is visible"
        return toolkit.major_archs(), major

    @cached_property
    def archs_and_origin(self) -> tuple[list[str], str]:
        items = self.config.rocm_archs if self.gpu == "rocm" else self.config.cuda_archs
        if not items:
            return self._default_archs
        setting = f"{self.toolkit.gpu}-archs"
        origin = self.project.origins.get(setting, f"tool.cudabackend.{setting}")
        if self.gpu == "cuda" and setting not in self.project.origins:
            items = self._known_to_nvcc(items) or items
        return self.parse_archs(items, origin), origin

    def _known_to_nvcc(self, items: tuple[str, ...]) -> tuple[str, ...]:
        """A project's default list serves older and newer toolkits too."""
        known, kept = self.toolkit.all_archs(), []
        for item in items:
            name = re.match(r"(\d+\.\d)[af]?", item)
            if not name or name[0] in known:
                kept.append(item)
            elif name[0].endswith("f") and name[1] in known:
                kept.append(item.replace(name[0], name[1]))
            else:
                self.warnings.append(
                    f"this nvcc cannot build for {item}, so cuda-archs goes without"
                )
        return tuple(kept)

    @property
    def archs(self) -> list[str]:
        return self.archs_and_origin[0]

    @cached_property
    def jobs(self) -> int:
        return self.config.jobs or system.usable_cores()

    @cached_property
    def build_parent(self) -> Path:
        """The folder that `build-dir` names. It is the user's, and we delete nothing in it."""
        chosen = os.path.expanduser(self.config.build_dir or "build")
        return Path(os.path.normpath(self.root / chosen))

    @cached_property
    def build_dir(self) -> Path:
        """A folder that we made and that holds only our files, so any of it may be deleted."""
        parent = self.build_parent
        if self.config.build_dir or os.access(parent if parent.is_dir() else self.root, os.W_OK):
            major, minor, _ = self.python.version
            folder = parent / f"cudabackend-cp{major}{minor}{'t' * self.python.free_threaded}"
            # A link or a used folder of that name is somebody else's, so ours goes inside it.
            while folder.is_dir() and not is_build_folder(folder):
                folder /= folder.name
            return folder
        import tempfile

        self._scratch = tempfile.TemporaryDirectory(prefix="cudabackend-")
        return Path(self._scratch.name)

    @cached_property
    def placed(self) -> PlacedFiles:
        return PlacedFiles(self.root)

    @cached_property
    def git(self) -> dict[str, str]:
        stored = re.search(r'"commit": "(\w+)"', files.read_text(self.root / GIT_FACTS_FILE))
        commit = stored[1] if stored else commit_of(self.root)
        return {"commit": commit, "sha": commit[:7]}

    def git_facts_for_sdist(self) -> dict[str, bytes]:
        return {GIT_FACTS_FILE: json.dumps(self.git).encode()}

    @cached_property
    def _places(self) -> libraries.Places:
        toolkit, cuda = None, None
        with suppress(BuildError):  # what needs the framework or the toolkit will say so
            cuda = self.framework.cuda
            toolkit = self.toolkit if self.may_need_toolkit else None
        cuda = cuda or (toolkit.version if toolkit and toolkit.gpu == "cuda" else None)
        system_dirs: tuple[str, ...] = ()
        with suppress(BuildError):
            system_dirs = find_host_compiler(self.environment).system_include_dirs
        major = cuda[0] if cuda else None
        return libraries.Places(self.python, system_dirs, toolkit, major, self.environment)

    def search(self, name: str) -> libraries.Search:
        if name not in self._searches:
            self._searches[name] = self._places.search(self.config.dependencies[name])
        return self._searches[name]

    def location(self, name: str) -> libraries.Location:
        """Where a dependency is, or will be once it has been built."""
        dependency = self.config.dependencies[name]
        if not dependency.header:
            return libraries.under_prefix(
                self.build_dir / "dependencies" / name / "output", "this build"
            )
        search = self.search(name)
        if not search.found:
            raise BuildError(search.failure(name, dependency))
        return search.found
