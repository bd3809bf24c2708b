"""The command line. Each command is a module with `run(arguments)`, imported only when chosen."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..hooks import error_boundary

_EXAMPLES = """\
examples:
  cudabackend run pip install .            speed up a build that stays as it is
  cudabackend init myops                   start a project
  cudabackend migrate --write              or convert one that has a setup.py
  cudabackend build -C cuda-archs=8.0      build it
  cudabackend explain csrc/kernel.cu       see how one file is compiled

`cudabackend COMMAND --help` says more. Set NO_COLOR for output without colour."""


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' must be NAME=VALUE, such as jobs=4")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "cudabackend",
        description="Builds C++ and GPU extensions from [tool.cudabackend] in pyproject.toml.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("-V", "--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(
        name: str, summary: str, details: str, *, project: bool = True, settings: bool = True
    ) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {details}"
        one = commands.add_parser(name, help=summary, description=description)
        if project:
            one.add_argument(
                "project", nargs="?", help="its folder (default: here, or the nearest above)"
            )
        if settings:
            one.add_argument(
                "-C",
                "--config-setting",
                dest="settings",
                action="append",
                default=[],
                type=_setting,
                metavar="NAME=VALUE",
                help="a build setting, as for pip: jobs=4, cuda-archs=8.0, options.NAME=1",
            )
        one.add_argument("--json", action="store_true", help="print the result as JSON")
        return one

    run = commands.add_parser(
        "run",
        help="run any build or script, with its compiles trimmed, cached and held to memory",
        description="Runs the command with its compiles going through cudabackend-cc. The project "
        "needs no change, and keeps its flags. See cudabackend-cc --help for the settings.",
    )
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND...")

    init = command(
        "init",
        "start a project with a C++ and CUDA op and a test",
        "No existing file is changed.",
        project=False,
        settings=False,
    )
    init.add_argument("folder", nargs="?", default=".", help="where to write it (default: here)")
    init.add_argument("--name", help="the project's name (default: the folder's)")

    migrate = command(
        "migrate",
        "turn a setup.py project into a cudabackend one",
        "It records setup.py's wheel build, compiling nothing, and prints the new pyproject.toml. "
        "If the two builds differ, it lists how and exits with 1. Words after -- go to setup.py.",
        project=False,
        settings=False,
    )
    migrate.add_argument("project", nargs="?", default=".", help="the folder with setup.py")
    mode = migrate.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help="save pyproject.toml")
    mode.add_argument("--check", action="store_true", help="compare the saved one with setup.py")
    migrate.add_argument(
        "--timeout", type=float, default=300, metavar="SECONDS", help="for each run (default: 300)"
    )

    build = command(
        "build",
        "make a wheel, or rebuild an editable install in place",
        "If this Python has the project as an editable install, that is rebuilt with the settings "
        "that it was installed with. Otherwise a wheel is made, against this Python's packages.",
    )
    build.add_argument("-o", "--output", metavar="FOLDER", help="make a wheel there, not in dist")
    kind = build.add_mutually_exclusive_group()
    kind.add_argument("--wheel", action="store_true", help="make a wheel in any case")
    kind.add_argument(
        "-e", "--editable", action="store_true", help="rebuild the editable install, or fail"
    )

    explain = command(
        "explain",
        "show what a build would do, and why",
        "That is the toolchain, settings, options and extensions; or the exact command for each "
        "source that is named. Nothing is compiled.",
        project=False,
    )
    explain.add_argument(
        "paths", nargs="*", metavar="PATH", help="the project's folder, source files, or both"
    )

    command(
        "doctor",
        "check torch, toolkits, compiler and driver against each other",
        "It also names installed extensions that were built against another torch. It works "
        "outside a project too, and exits with 1 if it finds a problem.",
    )

    command(
        "compare",
        "check that the speed-ups change nothing in this project",
        "Each source is compiled by us and by the plain compiler. Kernels, symbols, host code and "
        "warnings are compared, and a difference gives exit status 1.",
    )

    report = command(
        "report",
        "write an HTML page on where the last build's time went",
        "It has a timeline, memory, the critical path, cache hits and what trimming saved.",
    )
    report.add_argument(
        "-o", "--output", metavar="FILE", help="default: report.html in the build folder"
    )

    clean = command(
        "clean",
        "remove the project's build folders",
        "Only what a build put there goes. Wheels, the cache and editable installs stay.",
    )
    clean.add_argument("--all", action="store_true", help="remove what editable installs need too")
    clean.add_argument("-n", "--dry-run", action="store_true", help="only say what would go")

    cache = command(
        "cache",
        "show or clear the cache of compiled objects",
        "All of this user's projects share it. Clearing it is safe while builds run.",
        project=False,
    )
    cache.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    return parser


def main(words: Sequence[str] | None = None) -> int:
    parser = _parser()
    words = list(sys.argv[1:] if words is None else words)
    end = words.index("--") if words[:1] == ["migrate"] and "--" in words else len(words)
    arguments = parser.parse_args(words[:end], argparse.Namespace(for_setup=words[end + 1 :]))
    with error_boundary():
        if not arguments.command:
            parser.print_help()
            return 0
        return int(import_module(f"{__name__}.{arguments.command}").run(arguments))
