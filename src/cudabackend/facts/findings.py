"""What this build finds on the machine. Each thing is found when first asked for, and only then.

That is how the metadata and sdist hooks get by with no compiler, toolkit or framework.
"""

from __future__ import annotations

import json
import os
import re
from functools import cached_property
from pathlib import Path

from .. import files, system
from ..compilers import variables
from ..compilers.nvcc.identity import allows_any_host
from ..config import globs
from ..config.project import Project
from ..frameworks import Framework
from ..messages import BuildError
from ..toolchains import libraries
from ..toolchains.cuda import find_toolkit
from ..toolchains.git import commit_of
from ..toolchains.host import HostCompiler, find_host_compiler, find_older_gcc, split_variable
from ..toolchains.python import Python, describe_python
from ..toolchains.rocm import find_rocm
from ..toolchains.toolkit import LABELS, NoToolkit, Toolkit, dotted
from .framework import choose_framework
from .placed import PlacedFiles

LOCK_FILE = "cudabackend.lock"
GIT_FACTS_FILE = "cudabackend-git.json"  # carries them into an sdist
_FINDERS = {"cuda": find_toolkit, "rocm": find_rocm}
_DEVICE_SUFFIXES = {".cu": "cuda", ".hip": "hip"}


def is_build_folder(folder: Path) -> bool:
    """A build makes the lock file first, and `clean` removes it last."""
    names = os.listdir(folder)
    return not folder.is_symlink() and (not names or LOCK_FILE in names)


class Findings:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.config = project.config
        self.root = project.root
        self.environment = project.environment
        self.warnings: list[str] = []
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
        toolkit = _FINDERS[self.gpu or "cuda"](wanted or None, self.python.sites, self.environment)
        if wanted and toolkit.version[:2] != wanted[:2]:
            self.warnings.append(
                f"{toolkit.compiler_name} is {dotted(toolkit.version[:2])}, but {framework.name} "
                f"was built with {LABELS[self.gpu]} {dotted(wanted)}; that usually works"
            )
        return toolkit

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
        host = find_host_compiler(self.environment)
        try:
            if host.origin != "PATH" or not self.may_need_toolkit:
                return host
            newest = self.toolkit.newest_host_compiler(host.family)
        except BuildError:  # reported if an extension turns out to need the toolkit
            return host
        if newest is None or host.version[0] <= newest or self._allows_any_host():
            return host
        newest_gcc = self.toolkit.newest_host_compiler("gcc") or 0
        return find_older_gcc(newest_gcc, self.environment) or host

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
        return self.parse_archs(items, origin), origin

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

    def search(self, name: str) -> libraries.Search:
        if name not in self._searches:
            system_dirs = find_host_compiler(self.environment).system_include_dirs
            dependency = self.config.dependencies[name]
            self._searches[name] = libraries.search(
                dependency, self.python.sites, system_dirs, self.environment
            )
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
