"""Has setuptools read setup()'s keywords, setup.cfg and pyproject.toml, and records the outcome."""

from __future__ import annotations

import ast
import os
from importlib import import_module
from typing import Any

from ..recording import Note, Recording
from .extensions import describe_extensions
from .watching import Watcher

_METADATA = (
    "name version description long_description long_description_content_type author author_email "
    "maintainer maintainer_email url download_url project_urls license license_expression "
    "license_files keywords classifiers"
).split()
_OPTIONS = ("python_requires", "install_requires", "extras_require", "entry_points")
_CARRIED = (
    "packages package_dir py_modules package_data exclude_package_data include_package_data "
    "scripts data_files ext_modules ext_package include_dirs cmdclass options license_file"
).split()
# These mean nothing to a wheel, or only to setuptools.
_OBSOLETE = "zip_safe setup_requires tests_require test_suite platforms script_args".split()
_COMMANDS_OF_FRAMEWORKS = ("torch.", "paddle.", "setuptools.", "distutils.", "wheel.", "pybind11.")


def describe(keywords: dict[str, Any], recording: Recording, watcher: Watcher) -> None:
    call_line = watcher.line_in_setup()
    with open(os.path.join(recording.root, "setup.py"), "rb") as file:
        syntax = ast.parse(file.read())
    lines = dict.fromkeys(["setup", *keywords], call_line) | _keyword_lines(syntax, call_line)
    recording.keyword_lines = lines
    known = {*_METADATA, *_OPTIONS, *_CARRIED, *_OBSOLETE}
    recording.notes += [
        Note(f"setup()'s keyword {name} is not carried over", lines[name])
        for name, value in keywords.items()
        if name not in known and value
    ]
    # A plug-in that owns an unknown keyword might start its own build.
    accepted = {name: keywords[name] for name in keywords if name in {*known, "use_scm_version"}}
    commands = dict(accepted.pop("cmdclass", None) or {})
    distribution = import_module("setuptools").Distribution({**accepted, "script_name": "setup.py"})
    distribution.cmdclass = {}  # what installed plug-ins put there is not the project's
    distribution.parse_config_files()
    commands |= distribution.cmdclass
    distribution.cmdclass = {}
    watcher.active = False
    if discover := getattr(distribution, "set_defaults", None):
        discover()
    recording.notes += _custom_commands(commands, syntax, lines.get("cmdclass", call_line))
    recording.notes += _build_options(distribution, lines.get("options", 0))
    recording.metadata = _metadata(distribution)
    describe_extensions(distribution, commands.get("build_ext"), recording)
    _describe_files(distribution, recording)


def _keyword_lines(syntax: ast.AST, call_line: int) -> dict[str, int]:
    calls = (n for n in ast.walk(syntax) if isinstance(n, ast.Call) and n.lineno == call_line)
    outermost = next(calls, None)
    return {key.arg: key.lineno for key in outermost.keywords if key.arg} if outermost else {}


def _custom_commands(commands: dict[str, Any], syntax: ast.AST, line: int) -> list[Note]:
    classes = {n.name: n.lineno for n in ast.walk(syntax) if isinstance(n, ast.ClassDef)}
    notes = []
    for command, kind in commands.items():
        # A function that makes the command may stand in for its class.
        made_by = getattr(kind, "func", kind)
        own = [
            getattr(base, "__name__", command)
            for base in getattr(made_by, "__mro__", [made_by])
            if not f"{base.__module__}.".startswith((*_COMMANDS_OF_FRAMEWORKS, "builtins.", "abc."))
        ]
        if own:
            message = f"the custom {command} command ({own[0]}) is not carried over"
            notes.append(Note(message, classes.get(own[0], line)))
    return notes


def _build_options(distribution: Any, line: int) -> list[Note]:
    return [
        Note(
            f"build_ext's option {name} is not carried over",
            *((0, origin) if origin == "setup.cfg" else (line,)),
        )
        for name, (origin, _) in distribution.get_option_dict("build_ext").items()
        if name not in ("inplace", "parallel")
    ]


def _metadata(distribution: Any) -> dict[str, Any]:
    found = {name: getattr(distribution.metadata, name, None) for name in _METADATA}
    found |= {name: getattr(distribution, name, None) for name in _OPTIONS}
    found["python_requires"] = str(found["python_requires"] or "")
    return {name: _plain(value) for name, value in found.items() if value}


def _plain(value: Any) -> Any:
    """Without setuptools' own types, which the parent process need not have."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    return "".join(str(value))


def _describe_files(distribution: Any, recording: Recording) -> None:
    build = distribution.get_command_obj("build_py")
    build.ensure_finalized()
    for package in distribution.packages or ():
        recording.package_folders[_plain(package)] = os.path.relpath(
            build.get_package_dir(package) or "."
        )
    placed = [
        (file, os.path.join(*package.split("."), f"{module}.py"))
        for package, module, file in build.find_all_modules()
    ]
    placed += [
        (os.path.join(folder, name), os.path.relpath(os.path.join(target, name), build.build_lib))
        for _, folder, target, names in build.data_files
        for name in names
    ]
    recording.wheel_files = {
        os.path.relpath(file): os.path.normpath(target) for file, target in placed
    }
    data = [("scripts", script) for script in distribution.scripts or ()]
    for entry in distribution.data_files or ():
        folder, names = ("", [entry]) if isinstance(entry, str) else entry
        data += [(f"data/{folder}", name) for name in names]
    recording.data_files = {
        os.path.relpath(file): os.path.normpath(f"{folder}/{os.path.basename(file)}")
        for folder, file in data
    }
