"""Spells the paths of one run of setup.py so that they hold on any machine."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..config import globs, names
from ..toolchains.python import Python
from .recording import Recording

# What every build already searches.
_USUAL = re.compile(
    r"\{(?:torch|paddle)\.dir\}/(?:libs?|base|include(?:/torch/csrc/api/include|/TH|/THC"
    r"|/third_party)?)"
    r"|\{(?:cuda|rocm)\.dir\}(?:/targets/[\w-]+)?/(?:include|lib|lib64)"
    r"|\{python\.include\}"
)
_SHARED_PREFIXES = ("/usr", "/usr/local")


class Paths:
    def __init__(self, root: Path, recording: Recording, python: Python) -> None:
        self.root = root
        self.dependencies: dict[str, dict[str, str]] = {}  # wheels whose headers are used
        self._mirror = recording.root.removesuffix(str(root))
        self._sites = [site for site in python.sites if site.name.endswith("-packages")]
        folders = {path: f"{name}.dir" for name, path in recording.framework_folders.items()}
        folders |= {str(path): "python.include" for path in python.include_dirs}
        folders |= {"/usr/local/cuda": "cuda.dir", "/opt/rocm": "rocm.dir"}
        if (gpu := recording.gpu) and gpu.home not in _SHARED_PREFIXES:
            folders[gpu.home] = f"{gpu.kind}.dir"
        # Last, as an environment inside the project is not part of it.
        self._placeholders = {**folders, str(root): "project.dir"}

    def in_text(self, text: str) -> str:
        """For a flag or a define, where a path cannot be told from other text."""
        text = names.escaped(text).replace(self._mirror, "")
        for folder, name in self._placeholders.items():
            text = re.sub(rf"{re.escape(folder)}(?![\w.-])", f"{{{name}}}", text)
        return text

    def spell(self, path: str) -> str:
        was_mirrored = path.startswith(self._mirror)
        path = os.path.normpath(path.replace(self._mirror, ""))
        spelt = self.in_text(path)
        if was_mirrored or spelt.startswith("{project.dir}"):
            return os.path.relpath(path, self.root)
        return spelt if os.path.isabs(path) else globs.from_root(self.root, path)

    def is_usual(self, folder: str) -> bool:
        return bool(_USUAL.fullmatch(self.spell(folder)))

    def wheel_with_headers(self, folder: str) -> str | None:
        """The name of a dependency for a folder such as that of `numpy.get_include()`."""
        path = Path(folder)
        site = next((site for site in self._sites if path.is_relative_to(site)), None)
        if not site or path.name != "include" or path.parent == site:
            return None
        package = path.parent.relative_to(site).parts
        name = package[-1] if package[0] == "nvidia" else package[0]
        headers = [header.relative_to(path) for header in path.rglob("*.h*") if header.is_file()]
        if not headers or self.in_text(folder).startswith(("{torch.", "{paddle.", "{cuda.")):
            return None
        header = min(
            headers, key=lambda h: (h.stem != name, h.stem.startswith("_"), len(str(h)), h)
        )
        self.dependencies[name] = {"header": str(header), "python-package": ".".join(package)}
        return name
