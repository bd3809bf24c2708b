"""The Python being built for, and the environments around it."""

from __future__ import annotations

import ast
import os
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from .. import system
from ..messages import BuildError
from ..system.programs import Environment, ask
from .frontend import Frontend, find_frontend, is_temporary

_MACHINES = {"linux": ("x86_64", "aarch64"), "win32": ("x86_64",)}
_QUESTION = (
    "import sys, sysconfig as c; print('answer:', ascii("
    "[c.get_config_var('EXT_SUFFIX'), sys.prefix, c.get_path('platlib'), *sys.path]))"
)


def require_supported_platform() -> None:
    machine = system.machine()
    if machine not in _MACHINES.get(sys.platform, ()) or sys.implementation.name != "cpython":
        raise BuildError(
            f"this platform ({sys.platform}, {machine}) is not supported: wheels can be built "
            "with CPython on Linux for x86_64 and aarch64, and on Windows for x86_64"
        )


@dataclass(frozen=True)
class Python:
    version: tuple[int, int, int]
    include_dirs: tuple[Path, ...]
    extension_suffix: str
    free_threaded: bool
    frontend: Frontend
    prefix: Path  # of the environment that holds `site`
    site: Path  # where the wheel will be installed, as far as can be known
    target_sites: tuple[Path, ...]  # what the installed wheel will be able to import
    build_sites: tuple[Path, ...]  # what an isolated build has besides
    library_dirs: tuple[Path, ...] = tuple(map(Path, system.PYTHON_LIBRARY_DIRS))

    @property
    def defines(self) -> tuple[str, ...]:
        """On Windows, both kinds of Python share a pyconfig.h, which so cannot tell which it is."""
        return ("Py_GIL_DISABLED=1",) if self.free_threaded and self.library_dirs else ()

    @property
    def sites(self) -> tuple[Path, ...]:
        return self.target_sites + self.build_sites


def describe_python(environment: Environment) -> Python:
    paths, frontend = sysconfig.get_paths(), find_frontend(environment)
    prefix, site, *target = _ask_target(frontend) or [sys.prefix, paths["platlib"], *sys.path]
    return Python(
        sys.version_info[:3],
        tuple(dict.fromkeys(Path(paths[name]) for name in ("include", "platinclude"))),
        sysconfig.get_config_var("EXT_SUFFIX"),
        bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        frontend,
        Path(prefix),
        Path(site),
        _folders(target),
        _folders([path for path in sys.path if path not in target]),
    )


def _ask_target(frontend: Frontend) -> list[str]:
    """The prefix, the site and the import path of the Python that the wheel is installed for."""
    if not frontend.python:
        return []
    _, output = ask([frontend.python, "-c", _QUESTION], frontend.environment, frontend.folder)
    answer = re.search(r"^answer: (.*)", output, re.MULTILINE)
    suffix, *paths = ast.literal_eval(answer[1]) if answer else [""]
    return paths if suffix == sysconfig.get_config_var("EXT_SUFFIX") else []


def _folders(paths: list[str]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.abspath(p)) for p in paths if p and os.path.isdir(p)))


def sites_of_active_environment(environment: Environment) -> list[Path]:
    """Where the user's packages seem to be, when a frontend has hidden them from the build."""
    folders = environment.get("PATH", "").split(os.pathsep)
    prefixes = [Path(folder).parent for folder in folders if folder and not is_temporary(folder)]
    marked = [p for p in prefixes if (p / "pyvenv.cfg").exists() or (p / "conda-meta").exists()]
    return [site for prefix in marked[:1] for site in prefix.glob("lib/python3*/site-packages")]
