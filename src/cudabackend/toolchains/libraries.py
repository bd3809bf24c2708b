"""Finds outside libraries, such as MPI or NCCL, by a header."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..compilers.gnu import mentions
from ..config.model import Dependency
from ..messages import bullets
from ..system.libraries import library_dirs_under
from ..system.programs import Environment, ask
from . import CUDA_HEADERS_VARIABLE, CUDNN_VARIABLES
from .python import Python
from .toolkit import Toolkit, first_set, folders_in
from .wheels import has_another_cuda, is_for_cuda, wheels_in


@dataclass(frozen=True)
class Location:
    root: Path
    origin: str
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    defines: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Search:
    found: Location | None
    looked: tuple[str, ...]

    def failure(self, name: str, dependency: Dependency) -> str:
        remedy = "Install it with its headers"
        if dependency.root_env:
            remedy += f", or set {dependency.root_env} to the folder that holds it"
        return (
            f"the dependency '{name}' was not found. Looked for {dependency.header} in:"
            f"{bullets(self.looked)}\n{remedy}."
        )


def under_prefix(root: Path, origin: str) -> Location:
    return Location(root, origin, (root / "include",), library_dirs_under(root))


def named_by_user(environment: Environment) -> list[Location]:
    """The folders of CUDA's libraries that torch's own builder takes from variables."""
    cudnn, headers = first_set(CUDNN_VARIABLES, environment), CUDA_HEADERS_VARIABLE
    found = [under_prefix(Path(folder), cudnn) for folder in folders_in(cudnn, environment)]
    for folder in map(Path, folders_in(headers, environment)):
        found.append(Location(folder.parent, headers, (folder,), ()))
    return found


@dataclass(frozen=True)
class Places:
    """Where this build looks for outside libraries."""

    python: Python
    system_dirs: Sequence[str]
    toolkit: Toolkit | None
    cuda: int | None  # the major version, if it is known
    environment: Environment

    def search(self, dependency: Dependency) -> Search:
        looked = []
        if dependency.root_env and not self.environment.get(dependency.root_env):
            looked.append(f"{dependency.root_env}, which is not set")
        for location in self._for(dependency):
            folders, remark = ", ".join(map(str, location.include_dirs)) or "nothing", ""
            if any((folder / dependency.header).is_file() for folder in location.include_dirs):
                if location.origin == dependency.root_env or self._suits(location):
                    return Search(location, ())
                remark = f", which has it, but not for CUDA {self.cuda}"
            looked.append(f"{folders} ({location.origin}{remark})")
        return Search(None, tuple(dict.fromkeys(looked)))

    def _suits(self, location: Location) -> bool:
        """The compiler's own folders are searched last, so another CUDA there hides nothing."""
        own = (folder for folder in location.include_dirs if str(folder) not in self.system_dirs)
        is_mixed = any(has_another_cuda(folder, self.cuda) for folder in own)
        return is_for_cuda(location.root, self.cuda) and not is_mixed

    def _for(self, dependency: Dependency) -> Iterator[Location]:
        environment = self.environment
        if chosen := folders_in(dependency.root_env, environment):
            # The user has chosen, so another copy is never taken in its place.
            yield from (under_prefix(Path(folder), dependency.root_env) for folder in chosen)
            return
        if dependency.header.startswith("cudnn"):
            yield from named_by_user(environment)
        for site in self.python.sites:
            named = dependency.python_package.replace(".", "/").replace("-", "_")
            for root in [*site.glob(named)] if named else wheels_in(site, None):
                yield under_prefix(root, "a wheel")
        for prefix in (
            str(self.python.prefix),
            sys.prefix,
            *folders_in("CONDA_PREFIX", environment),
        ):
            yield under_prefix(Path(prefix), "the Python or conda prefix")
        if dependency.pkg_config:
            yield _from_pkg_config(dependency.pkg_config, self.system_dirs, environment)
        if toolkit := self.toolkit:
            yield Location(toolkit.root, "the toolkit", toolkit.include_dirs, toolkit.library_dirs)
        yield under_prefix(Path(environment.get("CUDA_HOME") or "/usr/local/cuda"), "the toolkit")
        yield from named_by_user(environment)
        for folder in self.system_dirs:
            if "/gcc/" not in folder and "/c++/" not in folder:
                yield Location(Path(folder).parent, "the system", (Path(folder),), ())


def _from_pkg_config(name: str, system_dirs: Sequence[str], environment: Environment) -> Location:
    worked, output = ask(["pkg-config", "--cflags", "--libs", "--", name], environment)
    said = mentions.from_pkg_config(shlex.split(output) if worked else [])
    includes = tuple(map(Path, said["include_dirs"] or (system_dirs if worked else ())))
    root = includes[0].parent if includes else Path("/")
    folders = tuple(map(Path, said["library_dirs"]))
    origin = f"pkg-config {name}"
    return Location(root, origin, includes, folders, said["defines"], said["libraries"])
