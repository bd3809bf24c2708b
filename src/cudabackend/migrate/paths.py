"""Spells the paths in either build's commands so that they hold on any machine."""

from __future__ import annotations

import os
import re
import shlex
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ..compilers.comparable import Setting
from ..config import names
from .machine import Machine
from .model import GENERATED

SITE = "{site}/"  # before a path in site-packages
_FOLDERS = ("include-dirs", "library-dirs", "run-path")
# What every build searches, and each build's own folder.
_USUAL = re.compile(
    r"\{(?:torch|paddle)\.dir\}/(?:libs?|base|include(?:/torch/csrc/api/include|/TH[CH]?"
    r"|/third_party|/paddle/phi/api/include/compat.*)?)"
    r"|\{(?:cuda|rocm)\.dir\}(?:/targets/[\w-]+)?/(?:include(?:/cccl|/nvtx3)?|lib|lib64|hip/lib)"
    r"|\{python\.include\}|\{generated\}.*|build/temp\..*|/usr/(?:local/)?(?:include|lib|lib64)"
)


class Paths:
    def __init__(self, root: Path, machine: Machine, mirror: str, build_dir: Path) -> None:
        self.root, self._mirror = root, mirror
        self.sites = [site for site in machine.python.sites if site.name.endswith("-packages")]
        self._spelt = cache(self._spell_all)
        self._own_prefix = os.path.join(sys.prefix, "include")
        specs = {name: find_spec(name) for name in ("torch", "paddle")}
        folders = {
            os.path.dirname(s.origin): f"{n}.dir" for n, s in specs.items() if s and s.origin
        }
        folders |= {str(path): "python.include" for path in machine.python.include_dirs}
        folders |= {str(home): f"{gpu}.dir" for gpu, home in machine.homes.items()}
        folders |= {"/usr/local/cuda": "cuda.dir", "/opt/rocm": "rocm.dir"}
        if machine.real_cuda not in ("", "/usr", "/usr/local", sys.prefix):
            folders[machine.real_cuda] = "cuda.dir"
        folders |= {str(site): "site" for site in self.sites} | {str(build_dir): "generated"}
        # Last, as an environment inside the project is not part of it.
        self._placeholders = {**folders, str(root): "project.dir"}

    def in_text(self, text: str) -> str:
        """For a flag or a define, where a path cannot be told from other text."""
        text = names.escaped(text).replace(self._mirror, "")
        for folder, name in self._placeholders.items():
            if folder in text:
                text = re.sub(rf"{re.escape(folder)}(?![\w.-])", f"{{{name}}}", text)
        return text

    def spell(self, path: str, folder: str) -> str:
        """`folder` is where the command ran."""
        full = os.path.normpath(os.path.join(folder, path))
        real = full.removeprefix(self._mirror)
        spelt = self.in_text(real)
        if spelt.startswith(GENERATED):
            return GENERATED + os.path.basename(real)
        is_near = real != full or not os.path.isabs(path) or spelt.startswith("{project.dir}")
        return os.path.relpath(real, self.root) if is_near else spelt

    def settings(self, settings: list[Setting], folder: str) -> list[Setting]:
        return list(self._spelt(tuple(settings), folder))

    def _spell_all(self, settings: tuple[Setting, ...], folder: str) -> list[Setting]:
        spelt = []
        for kind, value in settings:
            if kind in _FOLDERS and not value.startswith("$"):
                is_usual = value == self._own_prefix
                # torch runs ninja in its build folder, where the project's relative paths miss.
                is_there = os.path.exists(os.path.join(folder, value))
                value = self.spell(value, folder if is_there else str(self.root))
                # A library from another wheel is reached from $ORIGIN in our build.
                if is_usual or _USUAL.fullmatch(value) or (kind == "run-path" and SITE in value):
                    continue
            elif kind in ("flags", "link-flags"):
                value = shlex.join(map(self.in_text, shlex.split(value)))
            else:
                value = self.in_text(value)
            spelt.append(Setting(kind, value))
        return list(dict.fromkeys(spelt))
