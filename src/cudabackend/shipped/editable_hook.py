"""Written by cudabackend: runs before the packages of an editable install are imported.

Python finds them by itself, through the path entries. This rebuilds them if that was asked for,
and refuses libraries that another environment has put into the shared source tree.
"""

# All at the top: a finder runs under Python's import lock, where an import could deadlock.
import json
import os
import shlex
import subprocess
import sys
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import find_spec, spec_from_file_location
from typing import Any

INSTALL: dict[str, Any] = {}
PYTHON_TAG = EXTENSION_SUFFIXES[0]
RECORD_FILE = ".cudabackend-editable/record.json"
BUILDING = "CUDABACKEND_REBUILDING"  # the projects whose builds started this process, one a line


def is_for_another_python(path: str, origin: Any) -> bool:
    """Whether its name keeps this Python from importing it, so that both can share the tree."""
    tag = origin.get("python")
    return bool(tag) and tag != PYTHON_TAG and path.endswith(tag)


def checksum(path: str) -> int:
    with open(path, "rb") as file:
        return zlib.crc32(file.read())


def _has_another_framework(origin: Any) -> bool:
    """Judged by the file that states its version, as importing it would take seconds."""
    try:
        spec: Any = find_spec(origin["framework"])
        folder = os.path.realpath(os.path.dirname(spec.origin))
        if checksum(os.path.join(folder, origin["version-file"])) == origin["checksum"]:
            return False
    except (AttributeError, TypeError, ValueError, OSError):  # it is absent, or a mock
        return False
    # The stable ABI fits other versions, unless the run paths lead to another environment's copy.
    return not origin["stable"] or (folder != origin["folder"] and os.path.isdir(origin["folder"]))


def problem_in(root: str) -> str:
    """Why this Python must not load what is now in the source tree; empty if it may."""
    try:
        with open(os.path.join(root, RECORD_FILE), "rb") as file:
            recorded = json.load(file)["files"]
    except (OSError, ValueError, LookupError, TypeError):
        return "has lost its built files, or the record of them"
    for path, origins in recorded.items():
        for origin in origins.values():
            if is_for_another_python(path, origin):
                continue
            if origin.get("python", PYTHON_TAG) != PYTHON_TAG:
                return f"has {path} from a build for another version of Python"
            if "framework" in origin and _has_another_framework(origin):
                name = origin["framework"]
                return (
                    f"has {path} from a build against {name} {origin['version']} "
                    f"({origin['folder']}), but this environment has another {name}"
                )
    return ""


class Finder:
    def __init__(self) -> None:
        self._needs_rebuild = INSTALL["rebuild"]

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        # A generator may import the package while the build that started it holds the lock.
        if name in INSTALL["names"] and INSTALL["root"] not in os.getenv(BUILDING, "").split("\n"):
            if self._needs_rebuild:
                _rebuild()
                self._needs_rebuild = False
            _check(name)
        if name not in INSTALL["moved"]:
            return None
        if INSTALL["moved"][name]:
            source, *folder = INSTALL["moved"][name]
            return spec_from_file_location(name, source, submodule_search_locations=folder or None)
        namespace = ModuleSpec(name, None, is_package=True)  # above a moved package
        return PathFinder.find_spec(name, path) or namespace


def _check(name: str) -> None:
    if problem := problem_in(INSTALL["root"]):
        command = [sys.executable, "-m", "cudabackend", "build", INSTALL["root"]]
        if "only" in INSTALL["settings"] or INSTALL["variables"].get("CUDABACKEND_ONLY"):
            command += ["-C", "only=*"]  # the library may be one that the install leaves out
        joined = subprocess.list2cmdline if os.name == "nt" else shlex.join
        raise ImportError(
            f"the editable install of {name} {problem}. "
            f"With cudabackend installed, build it again:\n  {joined(command)}",
            name=name,
        )


def _rebuild() -> None:
    others = {name: value for name, value in os.environ.items() if name not in INSTALL["variables"]}
    variables = {name: value for name, value in INSTALL["variables"].items() if value}
    result = subprocess.run(
        [sys.executable, "-c", "from cudabackend.hooks import update_editable; update_editable()"],
        env={**others, **variables},
        input=json.dumps(INSTALL).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if result.returncode:
        said = result.stdout.decode(errors="backslashreplace")
        raise ImportError(f"rebuilding {INSTALL['root']} failed:\n{said}")
    for path in INSTALL["paths"]:  # Python may have listed it before a library appeared
        sys.path_importer_cache.pop(path, None)


if INSTALL:
    sys.path += [path for path in INSTALL["paths"] if path not in sys.path]
    sys.meta_path.insert(0, Finder())
