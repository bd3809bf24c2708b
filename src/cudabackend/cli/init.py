"""`cudabackend init`: writes the project in `template/` under the user's name."""

from __future__ import annotations

import keyword
import os
import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from ..config.project import underscored
from ..console import console
from ..messages import BuildError, bullets, say
from .output import print_json

_TEMPLATE = Path(__file__).parent / "template"
_OPTIONAL = (".gitignore", "README.md")  # a new repository often has these already
# Modules that the project itself imports, and namespaces of torch.ops that are taken.
_TAKEN = "torch pytest cudabackend numpy tests aten prim prims c10d profiler quantized".split()


def run(arguments: Namespace) -> int:
    folder = Path(os.path.abspath(arguments.folder))
    name = folder.name if arguments.name is None else arguments.name
    package = _package_for(name)
    contents = {
        folder / path: text
        for path, text in _filled(name, package).items()
        if not (path in _OPTIONAL and os.path.lexists(folder / path))
    }
    _require_room(folder, list(contents))
    for path, text in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    if arguments.json:
        print_json({"root": folder, "name": name, "package": package, "files": list(contents)})
        return 0
    say(f"wrote {name} in {folder}:{bullets(str(p.relative_to(folder)) for p in contents)}")
    console.write("\nTo build and test it, with torch and pytest installed:")
    if folder != Path.cwd():
        console.write(f"  cd {shlex.quote(arguments.folder)}")
    console.write("  pip install --no-build-isolation -e .\n  pytest")
    return 0


def _package_for(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z](?:[A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise BuildError(
            f"'{name}' cannot name a project; give --name with letters, digits and '-', "
            "starting with a letter"
        )
    package = underscored(name).lower()
    if keyword.iskeyword(package) or package in {*sys.stdlib_module_names, *_TAKEN}:
        raise BuildError(f"Python or torch already uses the name '{package}'; give another --name")
    return package


def _filled(name: str, package: str) -> dict[str, str]:
    contents = {}
    for template in sorted(_TEMPLATE.rglob("*.in")):
        path = str(template.relative_to(_TEMPLATE).with_suffix(""))
        path = path.replace("dot-", ".").replace("PACKAGE", package)
        text = template.read_text(encoding="utf-8")
        contents[path] = text.replace("@NAME@", name).replace("@PACKAGE@", package)
    return contents


def _require_room(folder: Path, paths: list[Path]) -> None:
    if (folder / "setup.py").exists():
        raise BuildError(f"{folder} has a setup.py; convert it with: cudabackend migrate")
    parents = {parent for path in paths for parent in path.parents}
    taken = [*filter(os.path.lexists, paths)]
    taken += [parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()]
    if taken:
        raise BuildError(
            f"nothing was written, as these are in the way:{bullets(map(str, taken))}\n"
            "Name a new folder, as in: cudabackend init myops"
        )
