"""What a build is asked, and what it does: the same for setup.py's and for ours."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..compilers.comparable import Command, Setting

Keys = dict[str, Any]  # a table of pyproject.toml
# The machine and the user's wishes: facts under their names in conditions, variables as `$NAME`,
# and switches of the command line as `--name`.
Scenario = dict[str, str]
Library = dict[str, list[Setting]]  # by source; the link's are under LINK

LINK = ""
GENERATED = "{generated}/"  # before the name of a file that a build wrote
ANY_TEXT = "7391"  # a variable's value that can be recognised wherever it ends up
DEVICE = ("cuda", "hip")


@dataclass
class Build:
    libraries: dict[str, Library] = field(default_factory=dict)
    # The wheel's other files: the path of each in the project or, if it has none, its content.
    files: dict[str, str | bytes] = field(default_factory=dict)
    project: Keys = field(default_factory=dict)  # the metadata, as [project]
    headers: set[str] = field(default_factory=set)  # the names of those that it generates
    frameworks: list[str] = field(default_factory=list, compare=False)  # whose headers it uses
    local_version: str = field(default="", compare=False)


@dataclass
class Recording:
    """What the child process saw setup.py do."""

    failure: str = ""
    # Each with its folder, and for each input the number of the command that made it.
    commands: list[tuple[str, Command, list[int]]] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    asked: dict[str, str | None] = field(default_factory=dict)  # scenario keys, with the defaults
    compared: dict[str, list[str]] = field(default_factory=dict)  # what each was compared with
    read: list[str] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)  # each written file's likely source
    globs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # steps that our build would lack


@dataclass
class Run:
    scenario: Scenario
    recording: Recording
    build: Build


def value_of(settings: list[Setting], kind: str) -> str:
    return next((one.value for one in settings if one.kind == kind), "")


def described(scenario: Scenario, base: Scenario) -> str:
    words = [
        name if name.startswith("--") else f"{name.lstrip('$')}={value}"
        for name, value in scenario.items()
        if base.get(name) != value
    ]
    return " ".join([*words[:3], "...", words[-1]] if words[5:] else words)
