"""What nvcc says of itself. Only it knows where it lives: the file may be a wrapper."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...system import find_program, in_ascii
from ...system.programs import Environment, ask

_HOST_OPTIONS = ("-ccbin", "--compiler-bindir")
_PARTS = ("cicc", "cudafe++", "ptxas", "fatbinary", "nvlink")


class Identity(NamedTuple):
    version: tuple[int, ...]
    folder: Path  # of the real nvcc
    include_dirs: list[Path]
    library_dirs: list[Path]
    parts: dict[str, str | None]  # the programs that it starts, by name


def identify(nvcc: str, host: str | None, environment: Environment) -> Identity | str:
    """Or what it printed, if it does not run. Even a dry run starts a host compiler."""
    nvcc = in_ascii(nvcc)  # it prints its own folder in a code page that may lack a letter
    plain = {name: value for name, value in environment.items() if not name.startswith("NVCC_")}
    command = [nvcc, "--dryrun", *(["-ccbin", host] if host else []), "-E", "-x", "cu", os.devnull]
    command += ["--use-local-env"] * (os.path.basename(host or "").lower() == "cl.exe")
    _, output = ask(command, plain)
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)$", output, re.MULTILINE))
    version = re.search(r"release [\d.]+, V(\d+)\.(\d+)\.(\d+)", ask([nvcc, "--version"], plain)[1])
    if not version or "_HERE_" not in settings:
        return output

    def folders(names: str, flag: str) -> list[Path]:
        text = " ".join(settings.get(name, "") for name in names.split())
        found = re.findall(rf'"(?:{flag})([^"]+)"|(?:^|\s)(?:{flag})([^"\s]+)', text)
        return [Path(os.path.normpath(quoted or bare)) for quoted, bare in found]

    here = Path(settings["_HERE_"]).resolve()
    path = os.pathsep.join(
        filter(None, [settings.get("CICC_PATH"), settings.get("PATH", str(here))])
    )
    return Identity(
        tuple(map(int, version.groups())),
        here,
        folders("INCLUDES SYSTEM_INCLUDES", '-I|-isystem" "'),
        folders("LIBRARIES", "-L|/LIBPATH:"),
        {name: find_program(name, {"PATH": path}) for name in _PARTS},
    )


def help_of(nvcc: str, environment: Environment) -> str:
    return ask([nvcc, "--help"], environment)[1]


def can_seed_names(nvcc_help: str) -> bool:
    return "--frandom-seed" in nvcc_help


def newest_host_compiler(host_config: str, family: str) -> int | None:
    """The limit that the toolkit enforces in this text, that of `crt/host_config.h`."""
    if family == "gcc":
        found = re.search(r"#if __GNUC__ > (\d+)", host_config)
        return int(found[1]) if found else None
    first_refused = r"_MSC_VER < \d+ \|\| _MSC_VER" if family == "msvc" else "__clang_major__"
    found = re.search(rf"{first_refused} >= +(\d+)", host_config)
    return int(found[1]) - 1 if found else None


def allows_any_host(flag: str) -> bool:
    return "allow-unsupported-compiler" in flag


def host_named_in(flags: Sequence[str]) -> str:
    """The host compiler, or its folder. As for nvcc, the last counts."""
    named = ""
    for flag, following in pairwise([*flags, ""]):
        option, *value = re.split("[= ]", flag, maxsplit=1)
        named = [*value, following][0] if option in _HOST_OPTIONS else named
    return named.strip()


def flags_about_host(flags: Sequence[str]) -> list[str]:
    named = host_named_in(flags)
    return [*filter(allows_any_host, flags), *([_HOST_OPTIONS[0], named] if named else [])]
