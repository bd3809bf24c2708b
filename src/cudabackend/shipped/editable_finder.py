"""Written by cudabackend: serves an editable install.

Packages are imported from a folder of links to their sources, with the built files beside them.
So nothing is written into the source tree, and a package still finds its libraries next to it.
"""

import contextlib
import importlib.machinery
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

INSTALL: dict[str, Any] = {}


def link(path: str, target: str) -> None:
    """Replaces the link in one step, so that other processes never miss it."""
    if not os.path.islink(path) or os.readlink(path) != target:
        temporary = f"{path}.{os.getpid()}"
        os.symlink(target, temporary)
        os.replace(temporary, path)


def mirror_sources(folder: str, sources: dict[str, str]) -> None:
    """Links to sources that have appeared, and removes links to those that have gone."""
    for inner, source in sources.items():
        here = os.path.join(folder, inner)
        for name in set(os.listdir(source)) - set(os.listdir(here)) - {"__pycache__"}:
            if not name.endswith(".so"):  # an old in-place build must not hide the new one
                link(os.path.join(here, name), os.path.join(source, name))
        for name in os.listdir(here):
            if not os.path.exists(os.path.join(here, name)):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(here, name))


class Finder:
    def __init__(self) -> None:
        self._is_fresh = False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if (
            name not in INSTALL["names"]
            or os.environ.get("CUDABACKEND_REBUILDING") == INSTALL["root"]
        ):
            return None
        if not self._is_fresh:
            if INSTALL["rebuild"]:
                self._rebuild()
            if not os.path.isdir(INSTALL["folder"]):
                raise ImportError(
                    f"{INSTALL['folder']} has gone; run: pip install -e {INSTALL['root']}",
                    name=name,
                )
            with contextlib.suppress(OSError):
                mirror_sources(INSTALL["folder"], INSTALL["sources"])
            self._is_fresh = True
        return importlib.machinery.PathFinder.find_spec(name, [INSTALL["folder"]])

    def _rebuild(self) -> None:
        others = {
            name: value for name, value in os.environ.items() if name not in INSTALL["variables"]
        }
        variables = {name: value for name, value in INSTALL["variables"].items() if value}
        program = (
            "import sys; from cudabackend.hooks import rebuild_editable; "
            "rebuild_editable(*sys.argv[1:])"
        )
        result = subprocess.run(
            [sys.executable, "-c", program, INSTALL["root"], INSTALL["settings"]],
            env={**others, **variables, "CUDABACKEND_REBUILDING": INSTALL["root"]},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if result.returncode:
            raise ImportError(f"rebuilding {INSTALL['root']} failed:\n{os.fsdecode(result.stdout)}")


if INSTALL:
    sys.meta_path.insert(0, Finder())
