"""`cudabackend report`: one HTML page on the last build."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from ... import files
from ...graph.folder import LOG_FILE, REPORT_FILE
from ...graph.history import load_history
from ...messages import BuildError, say
from ..locating import find_root, open_project
from ..output import messages_aside, print_json
from .analysis import Analysis
from .page import SIGNATURE, page


def run(arguments: Namespace) -> int:
    with messages_aside(arguments.json):
        build_dir = open_project(find_root(arguments.project), arguments).facts.build_dir
    history = load_history(build_dir)
    if history and not history.steps:
        raise BuildError(f"the last build failed before any compile; see {build_dir / LOG_FILE}")
    if not history:
        raise BuildError(
            f"{build_dir} has no record of a build; run: cudabackend build "
            "(or name the folder that was used, with -C build-dir=...)"
        )
    path = Path(arguments.output or build_dir / REPORT_FILE).absolute()
    path = path / REPORT_FILE if path.is_dir() else path
    is_in_the_way = path.exists() and not (
        path.is_file() and (not path.stat().st_size or SIGNATURE.encode() in files.read(path))
    )
    if arguments.output and is_in_the_way:
        raise BuildError(f"{path} exists and is not a report; name another file with --output")
    analysis = Analysis(history)
    files.write(path.resolve(), page(analysis).encode(errors="backslashreplace"))
    if arguments.json:
        print_json({"report": path, **analysis.as_data()})
    else:
        say(f"wrote {path}")
    return 0
