"""Chooses the drivers that spell this build's commands."""

from __future__ import annotations

from collections.abc import Sequence

from ..compilers.gnu.planning import Gnu
from ..compilers.hipcc.planning import Hipcc
from ..compilers.msvc.planning import Msvc
from ..compilers.nvcc.planning import Nvcc
from ..compilers.planning import Device, Driver, Host
from ..facts import Facts
from ..toolchains.host import HostCompiler
from .steps import DEVICE_LANGUAGES


def host_driver(facts: Facts, host: HostCompiler | None = None) -> Host:
    host = host or facts.host
    kind = Msvc if host.family == "msvc" else Gnu
    return kind((host.path, *host.arguments), host.c_compiler)


def device_driver(facts: Facts, own_flags: Sequence[str] = ()) -> Device:
    toolkit = facts.toolkit
    if facts.gpu == "rocm":
        is_gcc = facts.host.family == "gcc"
        return Hipcc(toolkit.command, host_driver(facts), toolkit.root, toolkit.variables, is_gcc)
    return Nvcc(toolkit.compiler, host_driver(facts, facts.nvcc_host(own_flags)), toolkit.root)


def driver_for(language: str, facts: Facts, own_flags: Sequence[str] = ()) -> Driver:
    return device_driver(facts, own_flags) if language in DEVICE_LANGUAGES else host_driver(facts)
