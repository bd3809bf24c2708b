"""Finds the CUDA toolkit that matches the framework: system, conda, Debian or pip wheels."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import files
from ..messages import BuildError, bullets
from .programs import Environment, ask, find_program

Version = tuple[int, ...]

_USUAL_PLACES = ("/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr/lib/cuda")
# What a toolkit needs, and the pip and conda packages that hold it.
_HEADERS = {
    "cuda_runtime.h": "nvidia-cuda-runtime (conda: cuda-cudart-dev)",
    "crt/host_config.h": "nvidia-cuda-crt (conda: cuda-crt)",
    "nv/target": "nvidia-cuda-cccl (conda: cuda-cccl)",
}
_FIRST_WITH_NVCC_WHEELS = 13


class NoToolkit(BuildError):
    pass


@dataclass(frozen=True)
class Toolkit:
    nvcc: str
    origin: str
    version: Version
    root: Path
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    programs: tuple[str, ...]
    environment: Environment

    def __str__(self) -> str:
        return f"CUDA {dotted(self.version[:2])} ({self.nvcc}, from {self.origin})"

    @cached_property
    def help(self) -> str:
        return ask([self.nvcc, "--help"], self.environment)[1]

    def header(self, name: str) -> Path | None:
        folders = (
            (*self.include_dirs, Path("/usr/include")) if self.is_debians else self.include_dirs
        )
        return next((folder / name for folder in folders if (folder / name).exists()), None)

    @property
    def is_debians(self) -> bool:
        return "nvidia-cuda-toolkit" in str(self.root)

    def newest_host_compiler(self, family: str) -> int | None:
        """The limit that the toolkit's own header enforces."""
        text = files.read_text(self.header("crt/host_config.h") or "")
        if family == "gcc":
            found = re.search(r"#if __GNUC__ > (\d+)", text)
            return int(found[1]) if found else None
        found = re.search(r"__clang_major__ >= +(\d+)", text)
        return int(found[1]) - 1 if found else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def wheel_requirement(wanted: Version | None) -> str | None:
    """What pip installs to get nvcc. With no version, torch's own pin on it decides."""
    name = "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]"
    if wanted is None:
        return f"{name}>={_FIRST_WITH_NVCC_WHEELS}"
    return f"{name}=={dotted(wanted[:2])}.*" if wanted[0] >= _FIRST_WITH_NVCC_WHEELS else None


def find_toolkit(
    wanted: Version | None, sites: Sequence[Path], environment: Environment
) -> Toolkit:
    """The user's choice; else the first with the framework's version, or at least its major."""
    variable = next(
        (name for name in ("CUDA_HOME", "CUDA_PATH") if environment.get(name, "").strip()), ""
    )
    rejected = []
    near: list[Toolkit] = []
    seen = set()
    for nvcc, origin in (
        _chosen(variable, environment) if variable else _candidates(sites, environment)
    ):
        if os.path.realpath(nvcc) in seen:
            continue
        seen.add(os.path.realpath(nvcc))
        try:
            toolkit = _describe(nvcc, origin, environment)
        except NoToolkit as problem:
            rejected.append(f"{nvcc} (from {origin}): {problem}")
            continue
        if wanted is None or toolkit.version[:2] == wanted[:2]:
            return toolkit
        if toolkit.version[0] == wanted[0]:
            near.append(toolkit)
        else:
            rejected.append(f"{toolkit}: torch was built with CUDA {dotted(wanted)}")
    if near:
        return near[0]
    if variable:
        raise BuildError(
            f"{variable}={environment[variable]} names no usable CUDA toolkit:{bullets(rejected)}\n"
            f"Set {variable} to the folder that holds bin/nvcc, "
            "or unset it to let the build search."
        )
    raise NoToolkit(_advice(wanted, rejected))


def _advice(wanted: Version | None, rejected: list[str]) -> str:
    version = f" {dotted(wanted)}" if wanted else ""
    requirement = wheel_requirement(wanted)
    ways = [f"pip install '{requirement}'"] if requirement else []
    ways += [
        f"conda install -c conda-forge cuda-nvcc{version.replace(' ', '=')} cuda-cudart-dev",
        "set CUDA_HOME to a toolkit that is installed elsewhere",
        'build with -C gpu=none, if the project marks its device code with when = "gpu"',
    ]
    looked = "Looked at CUDA_HOME, PATH, pip wheels, the conda prefix and /usr/local/cuda*"
    return (
        f"no CUDA{version} toolkit was found. "
        f"{looked}.{bullets(rejected)}\nDo one of these:{bullets(ways)}"
    )


def _chosen(variable: str, environment: Environment) -> Iterator[tuple[str, str]]:
    for folder in filter(None, environment[variable].strip().split(os.pathsep)):
        folder = os.path.abspath(os.path.expanduser(folder))
        # People also name the bin folder, or conda's targets/<platform>.
        places = [os.path.normpath(f"{folder}/{n}") for n in ("bin/nvcc", "nvcc", "../../bin/nvcc")]
        usable = places if "/targets/" in folder else places[:2]
        yield next(filter(os.path.isfile, usable), places[0]), variable


def _candidates(sites: Sequence[Path], environment: Environment) -> Iterator[tuple[str, str]]:
    folders = [
        (folder, "PATH") for folder in environment.get("PATH", "").split(os.pathsep) if folder
    ]
    folders += [
        (str(f), "pip wheels") for site in sites for f in sorted(site.glob("nvidia/cu[0-9]*/bin"))
    ]
    prefixes = filter(None, (environment.get("CONDA_PREFIX"), sys.prefix))
    folders += [(f"{prefix}/bin", "the Python or conda prefix") for prefix in prefixes]
    usual = [
        folder for pattern in _USUAL_PLACES for folder in sorted(glob.glob(pattern), reverse=True)
    ]
    folders += [(f"{folder}/bin", "the usual folders") for folder in usual]
    for folder, origin in folders:
        if nvcc := find_program(os.path.join(folder, "nvcc"), environment):
            yield nvcc, origin


def _describe(nvcc: str, origin: str, environment: Environment) -> Toolkit:
    if not os.path.isfile(nvcc):
        home = os.path.dirname(os.path.dirname(nvcc))
        raise NoToolkit(
            "there is no such file" if os.path.isdir(home) else f"there is no folder {home}"
        )
    # nvcc finds its parts from the name that it was started by, so a link to it must be resolved.
    if os.path.basename(os.path.realpath(nvcc)) == "nvcc":
        nvcc = os.path.realpath(nvcc)
    # Only nvcc knows where it lives: the file may be a wrapper script.
    host = find_program("c++", environment) or find_program("clang++", environment)
    host = find_program((environment.get("CXX", "").split() or ["c++"])[-1], environment) or host
    plain = {name: value for name, value in environment.items() if not name.startswith("NVCC_")}
    _, output = ask(
        [nvcc, "--dryrun", *(["-ccbin", host] if host else []), "-E", "-x", "cu", os.devnull], plain
    )
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)$", output, re.MULTILINE))
    version = re.search(r"release [\d.]+, V(\d+)\.(\d+)\.(\d+)", ask([nvcc, "--version"], plain)[1])
    if not version or "_HERE_" not in settings:
        raise NoToolkit(f"it does not run: {output.strip()[-300:]}")
    here = Path(settings["_HERE_"]).resolve()
    root = here.parent

    def folders(names: str, flag: str) -> list[Path]:
        text = " ".join(settings.get(name, "") for name in names.split())
        found = re.findall(rf'"(?:{flag})([^"]+)"|(?:^|\s)(?:{flag})([^"\s]+)', text)
        return [Path(os.path.normpath(quoted or bare)) for quoted, bare in found]

    includes = folders("INCLUDES SYSTEM_INCLUDES", '-I|-isystem" "') or [root / "include"]
    libraries = [*folders("LIBRARIES", "-L"), root / "lib64", root / "lib"]
    search = {
        "PATH": os.pathsep.join([settings.get("CICC_PATH", ""), settings.get("PATH", str(here))])
    }
    parts = {
        name: find_program(name, search)
        for name in ("cicc", "cudafe++", "ptxas", "fatbinary", "nvlink")
    }
    toolkit = Toolkit(
        nvcc,
        origin,
        tuple(map(int, version.groups())),
        root,
        tuple(dict.fromkeys(folder for folder in includes if folder.is_dir())),
        tuple(
            dict.fromkeys(
                sorted((f for f in libraries if f.is_dir()), key=lambda f: f.name == "stubs")
            )
        ),
        (
            nvcc,
            str(here / "nvcc"),
            *filter(None, parts.values()),
            *map(str, root.glob("nvvm/libdevice/*")),
        ),
        environment,
    )
    missing = [
        f"{name}, from {package}" for name, package in _HEADERS.items() if not toolkit.header(name)
    ]
    missing += [] if parts["cicc"] else ["cicc, from nvidia-nvvm (conda: cuda-nvvm)"]
    missing += [] if parts["ptxas"] else ["ptxas, from nvidia-cuda-nvcc (conda: cuda-nvcc)"]
    if missing:
        raise NoToolkit(
            f"CUDA {dotted(toolkit.version[:2])} is incomplete; it lacks {'; '.join(missing)}"
        )
    return toolkit
