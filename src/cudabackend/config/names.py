"""The facts that conditions can test and the placeholders that text can hold."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..messages import did_you_mean
from .model import Config

FACTS = {
    "gpu": "True for a CUDA or ROCm build",
    "cuda": "The toolkit's version; absent unless this is a CUDA build",
    "rocm": "ROCm's version; absent unless this is a ROCm build",
    "torch": "torch's version; absent for another framework",
    "paddle": "Paddle's version; absent for another framework",
    "python": "Python's version",
    "archs": "The architectures, as in `'9.0a' in archs` or `'gfx90a' in archs`",
    "platform": "`'linux'` or `'win32'`, as Python's `sys.platform`",
    "machine": "`'x86_64'` or `'aarch64'`",
    "debug": "The `debug` setting",
}
_VERSION = ("version", "major", "minor", "patch")
PLACEHOLDERS = {
    "project": ("name", "version", "dir"),
    "build": ("dir", "type"),
    "git": ("sha", "commit"),
    "python": (*_VERSION, "executable", "include"),
    "torch": (*_VERSION, "dir", "include", "lib", "cmake"),
    "cuda": (*_VERSION, "dir", "nvcc", "archs"),
    "rocm": (*_VERSION, "dir", "hipcc", "archs"),
    "paddle": (*_VERSION, "dir", "include", "lib"),
}
IN_PREBUILT = ("wheel.name", "wheel.release")
RESERVED = {*PLACEHOLDERS, *FACTS, "options", "found"}

_DOTTED = r"\{([A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)+)\}"
_PLACEHOLDER = re.compile(rf"(\{{?){_DOTTED}(\}}?)")


def _declared(config: Config) -> set[str]:
    found = {f"found.{name}" for name, table in config.dependencies.items() if table.header}
    return found | {f"options.{name}" for name in config.options}


def fact_names(config: Config) -> set[str]:
    return {*FACTS, *_declared(config)}


def placeholder_names(config: Config) -> set[str]:
    names = {f"{group}.{name}" for group, members in PLACEHOLDERS.items() for name in members}
    for name, table in config.dependencies.items():
        if table.header or table.cmake or table.run:
            names |= {f"{name}.dir", f"{name}.include", f"{name}.lib"}
    return names | _declared(config)


def dependencies_in(text: str, config: Config) -> list[str]:
    """Those whose folders the text's placeholders name."""
    groups = (name.partition(".")[0] for name in re.findall(_DOTTED, text))
    return [name for name in groups if name in config.dependencies]


def escaped(text: str) -> str:
    """Text that only looks as if it held placeholders, written so that `fill` gives it back."""
    return re.sub(_DOTTED, r"{\g<0>}", text)


def fill(text: str, known: set[str], value: Callable[[str], str]) -> str:
    """Replaces placeholders. `{{a.b}}` stands for `{a.b}` where `a.b` is none of ours."""

    def replace(found: re.Match[str]) -> str:
        before, name, after = found.groups()
        if name in known:
            return f"{before}{value(name)}{after}"
        if before and after:
            return f"{{{name}}}"
        raise ValueError(
            f"has the unknown placeholder {{{name}}}; {did_you_mean(name, known)} "
            f"(for the text itself, write {{{{{name}}}}})"
        )

    return _PLACEHOLDER.sub(replace, text)
