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
from ..system.libraries import find_library as find_library
from ..system.libraries import library_dirs_under
from ..system.programs import Environment, ask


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


def system_library_dirs() -> list[Path]:
    prefixes = (under_prefix(Path(prefix), "the system") for prefix in ("/usr/local", "/usr"))
    return [folder for prefix in prefixes for folder in prefix.library_dirs]


def search(
    dependency: Dependency,
    sites: Sequence[Path],
    system_dirs: Sequence[str],
    environment: Environment,
) -> Search:
    looked = []
    if dependency.root_env and not environment.get(dependency.root_env):
        looked.append(f"{dependency.root_env}, which is not set")
    for location in _places(dependency, sites, system_dirs, environment):
        if any((folder / dependency.header).is_file() for folder in location.include_dirs):
            return Search(location, ())
        folders = ", ".join(map(str, location.include_dirs)) or "nothing"
        looked.append(f"{folders} ({location.origin})")
    return Search(None, tuple(dict.fromkeys(looked)))


def _places(
    dependency: Dependency,
    sites: Sequence[Path],
    system_dirs: Sequence[str],
    environment: Environment,
) -> Iterator[Location]:
    if chosen := environment.get(dependency.root_env):
        # The user has chosen, so another copy is never taken in its place.
        for folder in filter(None, chosen.split(":")):
            yield under_prefix(Path(folder).expanduser().absolute(), dependency.root_env)
        return
    for site in sites:
        named = dependency.python_package.replace(".", "/").replace("-", "_")
        for root in [*site.glob(named)] if named else sorted(site.glob("nvidia/*")):
            yield under_prefix(root, "a wheel")
    for prefix in filter(None, (sys.prefix, environment.get("CONDA_PREFIX"))):
        yield under_prefix(Path(prefix), "the Python or conda prefix")
    if dependency.pkg_config:
        yield _from_pkg_config(dependency.pkg_config, system_dirs, environment)
    yield under_prefix(Path(environment.get("CUDA_HOME") or "/usr/local/cuda"), "the CUDA toolkit")
    for folder in system_dirs:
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
