"""Chooses the drivers that spell this build's commands."""

from __future__ import annotations

from ..compilers.gnu.planning import Gnu
from ..compilers.hipcc.planning import Hipcc
from ..compilers.nvcc.planning import Nvcc
from ..compilers.planning import Device, Driver, Host
from ..facts import Facts
from .steps import DEVICE_LANGUAGES


def host_driver(facts: Facts) -> Host:
    host = facts.host
    return Gnu((host.path, *host.arguments), host.c_compiler)


def device_driver(facts: Facts) -> Device:
    toolkit, host = facts.toolkit, host_driver(facts)
    if facts.gpu == "rocm":
        is_gcc = facts.host.family == "gcc"
        return Hipcc(toolkit.compiler, host, toolkit.root, toolkit.variables, is_gcc)
    return Nvcc(toolkit.compiler, host, toolkit.root)


def driver_for(language: str, facts: Facts) -> Driver:
    return device_driver(facts) if language in DEVICE_LANGUAGES else host_driver(facts)
