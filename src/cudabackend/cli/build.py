"""`cudabackend build`: a wheel, or the editable install in place."""

from __future__ import annotations

import os
import shlex
from argparse import Namespace
from pathlib import Path

from ..dist.editable import installed, is_outdated, outdated_error
from ..graph.folder import LOG_FILE
from ..messages import BuildError
from .locating import find_root, open_project
from .output import messages_aside, print_json


def run(arguments: Namespace) -> int:
    root = find_root(arguments.project)
    if arguments.editable and arguments.output:
        raise BuildError("--output is for a wheel; leave out either it or --editable")
    install = None if arguments.wheel or arguments.output else installed(root)
    if install and is_outdated(install):
        raise outdated_error(root)
    if arguments.editable and not install:
        raise BuildError(
            "this Python has no editable install of the project; make one with: "
            f"pip install --no-build-isolation -e {shlex.quote(str(root))}"
        )
    wheel = None
    with messages_aside(arguments.json):
        project = open_project(root, arguments, as_installed=bool(install))
        if install:
            project.update_editable(install)
        else:
            folder = Path(arguments.output or root / "dist").absolute()
            nearest = next(filter(Path.exists, (folder, *folder.parents)))
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise BuildError(f"{nearest} is not a folder that can be written; use --output")
            wheel = folder / project.build_wheel(str(folder))
    if arguments.json:
        log = project.facts.build_dir / LOG_FILE
        print_json({"wheel": wheel, "editable": bool(install), "log": log})
    return 0
