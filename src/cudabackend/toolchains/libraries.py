"""Finds outside libraries, such as MPI or NCCL, by a header."""

from __future__ import annotations

import shlex
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..config.model import Dependency
from ..messages import bullets
from .programs import Environment, ask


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
    names = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}")
    return Location(root, origin, (root / "include",), tuple(root / name for name in names))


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
    flags = shlex.split(output) if worked else []

    def values(flag: str) -> list[str]:
        return [item[2:] for item in flags if item.startswith(flag)]

    includes = tuple(map(Path, values("-I") or (system_dirs if worked else ())))
    root = includes[0].parent if includes else Path("/")
    return Location(
        root,
        f"pkg-config {name}",
        includes,
        tuple(map(Path, values("-L"))),
        tuple(values("-D")),
        tuple(values("-l")),
    )


def find_library(name: str, folders: Sequence[Path]) -> Path | None:
    """What `-l` would find; or else `libname.so.N`, which is all that wheels ship."""
    for folder in folders:
        exact = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
        versioned = sorted(folder.glob(f"lib{name}.so.*"), key=lambda path: len(path.name))
        for path in (folder / exact[0], *versioned, folder / exact[-1]):
            if path.is_file():
                return path
    return None
