"""The command line. Each command is a module with `run(arguments)`, imported only when chosen."""

from __future__ import annotations

import argparse
from importlib import import_module


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cudabackend")
    commands = parser.add_subparsers(dest="command", required=True)
    migrate = commands.add_parser("migrate", help="turn a setup.py project into a cudabackend one")
    migrate.add_argument("project", nargs="?", default=".", help="the folder with setup.py")
    migrate.add_argument("--write", action="store_true", help="save pyproject.toml")
    migrate.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def main() -> int:
    from ..hooks import error_boundary

    arguments = _parser().parse_args()
    with error_boundary():
        return int(import_module(f"{__name__}.{arguments.command}").run(arguments))
