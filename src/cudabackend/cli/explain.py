"""`cudabackend explain`: what a build would do, and where each choice came from."""

from __future__ import annotations

import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import system
from ..build import cache_for
from ..config.model import Settings
from ..config.project import table_in
from ..config.reading import keys_of
from ..console import console
from ..facts import Facts
from ..frameworks import Library
from ..launcher.admission import default_budget
from ..messages import BuildError, amount, did_you_mean, size
from ..plan.steps import Compile, Link, Plan
from ..plan.summary import toolchain
from ..toolchains.toolkit import dotted
from .locating import NoProject, find_root, open_project
from .output import messages_aside, print_json, print_table

_SIZES = ("memory", "cache-size")


def run(arguments: Namespace) -> int:
    folder, names = None, list(arguments.paths)
    if names and os.path.isdir(names[0]):
        folder = names.pop(0)
    try:
        root = find_root(folder)
    except NoProject:
        if folder or not names or not os.path.exists(names[0]):
            raise
        root = find_root(None, Path(names[0]).parent)
    with messages_aside(arguments.json):
        project = open_project(root, arguments)
        plan, facts = project.preview(), project.facts
    steps = [step for name in names for step in _steps_for(name, plan, facts)]
    if arguments.json:
        print_json(_described(plan, facts, steps or list(plan.compiles)))
    elif steps:
        _print_commands(steps, plan, facts)
    else:
        _print_overview(_described(plan, facts, []))
    return 0


def _steps_for(name: str, plan: Plan, facts: Facts) -> list[Compile]:
    """One source may be compiled in several ways, for several extensions."""
    wanted = {os.path.realpath(name), os.path.realpath(facts.root / name)}
    steps = [s for s in plan.compiles if os.path.realpath(facts.root / s.source) in wanted]
    if not steps:
        if any(map(os.path.exists, wanted)):
            skipped = "".join(f"; {one} is skipped: {why}" for one, why in plan.skipped.items())
            raise BuildError(f"{name} is not among the sources that this build compiles{skipped}")
        sources = {step.source for step in plan.compiles}
        raise BuildError(f"there is no file or folder {name}; {did_you_mean(name, sources)}")
    return steps


def _link_of(library: Library, plan: Plan) -> Link:
    return next(link for link in plan.links if link.output == library.file)


def _users_of(step: Compile, plan: Plan) -> list[str]:
    return [one.name for one in plan.libraries if step.output in _link_of(one, plan).objects]


def _described(plan: Plan, facts: Facts, steps: list[Compile]) -> dict[str, Any]:
    sources = {step.output: step.source for step in plan.compiles}
    extensions = []
    for library in plan.libraries:
        link = _link_of(library, plan)
        extensions.append(
            {
                "name": library.name,
                "file": library.wheel_path,
                "when": facts.config.extensions[library.name].when,
                "sources": [sources[path] for path in link.objects if path in sources],
                "link": link.command,
            }
        )
    python = f"{dotted(facts.python.version)} ({sys.executable})"
    return {
        "project": facts.project.metadata.name,
        "version": facts.version,
        "root": facts.root,
        "toolchain": {"python": python, **toolchain(plan, facts)},
        "settings": _settings(facts),
        "options": {
            name: {
                "value": value,
                "from": facts.project.origins.get(f"options.{name}", "the default"),
                "help": facts.config.options[name].help,
            }
            for name, value in facts.project.options.items()
        },
        "dependencies": {
            name: f"{found.root} (from {found.origin})" if found else "not found"
            for name, dependency in facts.config.dependencies.items()
            if dependency.header
            for found in [facts.search(name).found]
        },
        "extensions": extensions,
        "skipped": plan.skipped,
        "notes": [*(f"warning: {warning}" for warning in facts.warnings), *plan.notes],
        "compiles": [
            {
                "source": step.source,
                "language": step.language,
                "trimmed": step.trim,
                "command": step.command,
            }
            for step in steps
        ],
    }


def _settings(facts: Facts) -> dict[str, dict[str, Any]]:
    worked_out = {
        "jobs": facts.jobs,
        "memory": facts.config.memory or default_budget(),
        "build-dir": facts.build_dir,
        "cache-dir": Path(cache_for(facts).folder).parent,
    }
    table = table_in(facts.project.document)
    return {
        name: {
            "value": worked_out.get(name, getattr(facts.config, key.name)),
            "from": facts.project.origins.get(name)
            or ("pyproject.toml" if name in table else None)
            or ("the default" if getattr(facts.config, key.name) == key.default else "configure"),
        }
        for name, key in keys_of(Settings).items()
    }


def _as_text(name: str, choice: dict[str, Any]) -> str:
    value = choice["value"]
    if isinstance(value, tuple):
        value = " ".join(value)
    elif isinstance(value, bool):
        value = str(value).lower()
    elif name in _SIZES:
        value = size(value)
    text = f"{value if value != '' else 'not set'} (from {choice['from']})"
    return f"{text}: {choice['help']}" if choice.get("help") else text


def _print_overview(described: dict[str, Any]) -> None:
    console.write(f"{described['project']} {described['version']} in {described['root']}\n", "bold")
    print_table("Toolchain", described["toolchain"].items())
    for title in ("settings", "options"):
        rows = [(name, _as_text(name, choice)) for name, choice in described[title].items()]
        print_table(title.capitalize(), rows)
    print_table("Dependencies", described["dependencies"].items())
    rows = []
    for one in described["extensions"]:
        reason = f', as "{one["when"]}" holds' if one["when"] else ""
        rows += [(one["name"], f"built from {amount(len(one['sources']), 'source')}{reason}")]
        rows += [("", f"  {source}") for source in one["sources"]]
    rows += [(name, f"skipped: {reason}") for name, reason in described["skipped"].items()]
    print_table("Extensions", rows)
    for note in described["notes"]:
        console.write(note, "yellow")
    if described["extensions"]:
        console.write("For a file's exact command: cudabackend explain FILE", "dim")


def _print_commands(steps: list[Compile], plan: Plan, facts: Facts) -> None:
    """As a shell script."""
    console.write(system.quoted(["cd", str(facts.root)]))
    console.write(system.quoted([*system.MAKE_FOLDER, str(steps[0].output.parent)]))
    if any(step.is_device_code for step in steps):
        for variable, value in facts.toolkit.variables.items():
            console.write(f"export {variable}={shlex.quote(value)}")
    for step in steps:
        remark = "; a build first translates it with hipify" if step.translated else ""
        remark += "; a build trims its headers after preprocessing" if step.trim else ""
        name = step.source if step.source.isprintable() else ascii(step.source)
        console.write(f"# {name}, for {', '.join(_users_of(step, plan))}{remark}", "dim")
        console.write(system.quoted(step.command))
