"""What this build finds on the machine. Each thing is found when first asked for, and only then.

That is how the metadata and sdist hooks get by with no compiler, toolkit or framework.
"""

from __future__ import annotations

import json
import os
import re
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from .. import files
from ..config import globs
from ..config.project import Project
from ..frameworks import Framework
from ..frameworks.torch import find_torch
from ..messages import BuildError
from ..toolchains import archs, libraries, resources
from ..toolchains.archs import Arch
from ..toolchains.cuda import NoToolkit, Toolkit, dotted, find_toolkit
from ..toolchains.host import HostCompiler, find_host_compiler, find_older_gcc, split_variable
from ..toolchains.programs import ask, find_program
from ..toolchains.python import Python, describe_python, is_temporary, sites_of_active_environment

LOCK_FILE = "cudabackend.lock"
GIT_FACTS_FILE = "cudabackend-git.json"  # carries them into an sdist


class NoFramework(BuildError):
    pass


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
        if self.config.framework == "none":
            return Framework()
        users, isolated = find_torch(self.python.target_sites), find_torch(self.python.build_sites)
        torch = users or isolated
        if torch is None:
            raise NoFramework(
                f"torch is not installed for {sys.executable}. Install it first; or, "
                "if this project "
                'does not use torch, set framework = "none" in [tool.cudabackend]'
            )
        if users and isolated and users.version != isolated.version:
            both = (
                f"build isolation installed torch {isolated.version}, "
                f"but this environment has torch {users.version}"
            )
            asked = self.requirement_on_torch(
                self.project.document.get("build-system", {}).get("requires", [])
            )
            if not asked.specifier.contains(users.version, prereleases=True):
                raise BuildError(
                    f"{both}, which build-system.requires ({asked}) rules out. "
                    "Change one of the two"
                )
            self.warnings.append(f"{both}; building against {users.version}")
        elif is_temporary(torch.root or "") and not isolated:
            active = find_torch(sites_of_active_environment(self.environment))
            if active and active.version != torch.version:
                self.warnings.append(
                    f"build isolation installed torch {torch.version}, but {active.root} is torch "
                    f"{active.version}, where this wheel will not load; for that one, "
                    "turn isolation off"
                )
        return torch

    @staticmethod
    def requirement_on_torch(requirements: list[Any]) -> Requirement:
        for text in requirements:
            try:
                requirement = Requirement(str(text))
            except InvalidRequirement:
                continue
            if requirement.name.lower() == "torch" and (
                not requirement.marker or requirement.marker.evaluate()
            ):
                return requirement
        return Requirement("torch")

    @cached_property
    def declares_device_code(self) -> bool:
        """Whether any extension could need the toolkit, whatever its conditions."""
        for _, table in self.config.key_sets():
            if table.language == "cuda" or getattr(table, "gpu", False) is True:
                return True
            cmake = getattr(table, "cmake", "")
            for pattern in (*table.sources, *([f"{cmake}/**/*.cu*"] if cmake else ())):
                if any(path.endswith(".cu") for path in (pattern, *globs.find(self.root, pattern))):
                    return True
        return False

    @cached_property
    def gpu(self) -> bool:
        if self.config.gpu == "none":
            return False
        if self.config.framework == "none":
            return self.config.gpu == "cuda" or self.declares_device_code
        if self.framework.is_rocm:
            raise BuildError(
                f"torch {self.framework.version} is a ROCm build, which is not supported; "
                "build with -C gpu=none"
            )
        if self.config.gpu == "cuda" and not self.framework.cuda:
            raise BuildError(
                f"gpu=cuda was asked for, but torch {self.framework.version} has no CUDA; "
                "install a CUDA build of torch"
            )
        return bool(self.framework.cuda)

    @cached_property
    def toolkit(self) -> Toolkit:
        wanted = self.framework.cuda
        toolkit = find_toolkit(wanted, self.python.sites, self.environment)
        if wanted and toolkit.version[:2] != wanted[:2]:
            self.warnings.append(
                f"nvcc is {dotted(toolkit.version[:2])}, "
                f"but torch was built with CUDA {dotted(wanted)}; that usually works"
            )
        return toolkit

    def has_any_toolkit(self) -> bool:
        try:
            return bool(find_toolkit(None, self.python.sites, self.environment))
        except NoToolkit:
            return False

    @cached_property
    def host(self) -> HostCompiler:
        host = find_host_compiler(self.environment)
        flags = [flag for _, table in self.config.key_sets() for flag in table.nvcc_flags]
        flags += [
            self.environment.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
        ]
        if "toolkit" not in vars(self) or any(
            "allow-unsupported-compiler" in flag for flag in flags
        ):
            return host
        newest = self.toolkit.newest_host_compiler(host.family)
        if newest is None or host.version[0] <= newest:
            return host
        if host.origin == "PATH" and (
            older := find_older_gcc(self.toolkit.newest_host_compiler("gcc") or 0, self.environment)
        ):
            return older
        raise BuildError(
            f"{host} is too new for {self.toolkit}, which accepts {host.family} up to {newest}. "
            f"Install an older one and set CXX to it, use a newer toolkit, or at your own risk set "
            "NVCC_APPEND_FLAGS=-allow-unsupported-compiler"
        )

    @cached_property
    def launcher(self) -> list[str]:
        words = split_variable("launcher", {"launcher": self.config.launcher or self.host.launcher})
        program = find_program(words[0], self.environment) if words else None
        if words and not program:
            raise BuildError(
                f"the launcher '{words[0]}' was not found on PATH; install it or remove the setting"
            )
        return [program, *words[1:]] if program else []

    def parse_archs(self, items: tuple[str, ...], origin: str) -> list[Arch]:
        return archs.parse_archs(
            items, origin, self._supported_archs, lambda: self._default_archs[0]
        )

    @cached_property
    def _supported_archs(self) -> list[Arch]:
        return archs.supported_by(self.toolkit.help)

    @cached_property
    def _default_archs(self) -> tuple[list[Arch], str]:
        if visible := archs.visible_gpus(self._supported_archs, self.environment):
            return archs.with_ptx(visible), "the visible GPUs"
        if shared := [arch for arch in self.framework.cuda_archs if arch in self._supported_archs]:
            return archs.with_ptx(shared), f"{self.framework.name}'s own list, as no GPU is visible"
        return archs.major_archs(
            self._supported_archs
        ), "nvcc's major architectures, as no GPU is visible"

    @cached_property
    def archs_and_origin(self) -> tuple[list[Arch], str]:
        if not self.config.cuda_archs:
            return self._default_archs
        origin = self.project.origins.get("cuda-archs", "tool.cudabackend.cuda-archs")
        return self.parse_archs(self.config.cuda_archs, origin), origin

    @property
    def archs(self) -> list[Arch]:
        return self.archs_and_origin[0]

    @cached_property
    def jobs(self) -> int:
        return self.config.jobs or resources.usable_cores()

    @cached_property
    def build_dir(self) -> Path:
        if self.config.build_dir:
            chosen = Path(os.path.normpath(self.root / os.path.expanduser(self.config.build_dir)))
            # A folder that holds something else gets a subfolder, so that nothing there is at risk.
            is_taken = (
                chosen.is_dir() and any(chosen.iterdir()) and not (chosen / LOCK_FILE).exists()
            )
            return chosen / "cudabackend-build" if is_taken else chosen
        tag = f"{sys.implementation.cache_tag}{'t' if self.python.free_threaded else ''}"
        if os.access(self.root / "build" if (self.root / "build").is_dir() else self.root, os.W_OK):
            return self.root / "build" / f"cudabackend-{tag}"
        import tempfile

        self._scratch = tempfile.TemporaryDirectory(prefix="cudabackend-")
        return Path(self._scratch.name)

    @cached_property
    def git(self) -> dict[str, str]:
        if stored := re.search(r'"commit": "(\w+)"', files.read_text(self.root / GIT_FACTS_FILE)):
            commit = stored[1]
        else:
            # An untracked project may merely have been unpacked inside some other repository.
            tracked, _ = ask(
                ["git", "ls-files", "--error-unmatch", "pyproject.toml"],
                self.environment,
                str(self.root),
            )
            worked, output = ask(["git", "rev-parse", "HEAD"], self.environment, str(self.root))
            commit = output.strip() if tracked and worked else "unknown"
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
