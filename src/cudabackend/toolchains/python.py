"""The Python being built for, and the environments around it."""

from __future__ import annotations

import json
import os
import platform
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ..messages import BuildError
from ..system.programs import Environment, ask

_MACHINES = ("x86_64", "aarch64")
_PIP_ISOLATION = "pip-build-env-"
_TEMPORARY_PREFIXES = (_PIP_ISOLATION, "/build-env-", "/builds-v")  # pip, build, uv


def require_supported_platform() -> None:
    if (
        sys.platform != "linux"
        or sys.implementation.name != "cpython"
        or platform.machine() not in _MACHINES
    ):
        raise BuildError(
            f"this platform ({sys.platform}, {platform.machine()}) is not supported: "
            f"wheels can be built with CPython on Linux for {' and '.join(_MACHINES)}"
        )


def is_temporary(path: Path | str) -> bool:
    """Whether it is in an environment that a frontend made for this build alone."""
    return any(mark in str(path) for mark in _TEMPORARY_PREFIXES)


@dataclass(frozen=True)
class Python:
    version: tuple[int, int, int]
    include_dirs: tuple[Path, ...]
    extension_suffix: str
    free_threaded: bool
    site: Path  # where the wheel will be installed, as far as can be known
    target_sites: tuple[Path, ...]  # what the installed wheel will be able to import
    build_sites: tuple[Path, ...]  # what an isolated build has besides

    @property
    def sites(self) -> tuple[Path, ...]:
        return self.target_sites + self.build_sites


def describe_python(environment: Environment) -> Python:
    paths = sysconfig.get_paths()
    own = sys.path
    target = _path_outside_isolation(environment) if any(_PIP_ISOLATION in p for p in own) else own
    return Python(
        sys.version_info[:3],
        tuple(dict.fromkeys(Path(paths[name]) for name in ("include", "platinclude"))),
        sysconfig.get_config_var("EXT_SUFFIX"),
        bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        Path(paths["platlib"]),
        _folders(target),
        _folders([path for path in own if path not in target]),
    )


def _path_outside_isolation(environment: Environment) -> list[str]:
    """pip runs the target's own interpreter, and hides its packages with these two variables."""
    plain = {k: v for k, v in environment.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    worked, output = ask(
        [sys.executable, "-c", "import sys, json; print(json.dumps(sys.path))"], plain
    )
    return list(json.loads(output.splitlines()[-1])) if worked else []


def _folders(paths: list[str]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.abspath(p)) for p in paths if p and os.path.isdir(p)))


def sites_of_active_environment(environment: Environment) -> list[Path]:
    """Where the user's packages seem to be, when a frontend has hidden them from the build."""
    folders = environment.get("PATH", "").split(os.pathsep)
    prefixes = [Path(folder).parent for folder in folders if folder and not is_temporary(folder)]
    marked = [p for p in prefixes if (p / "pyvenv.cfg").exists() or (p / "conda-meta").exists()]
    return [site for prefix in marked[:1] for site in prefix.glob("lib/python3*/site-packages")]
