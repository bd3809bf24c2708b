"""What decides a wheel's program, in a form that is the same on any machine.

A project with `prebuilt` puts this into its wheels, and an install compares it with its own.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from typing import Any, TypedDict

from ..compilers import variables
from ..config import conditions, globs
from ..config.model import Settings
from ..config.values import LANGUAGES
from ..facts import Facts
from ..facts.findings import GIT_FACTS_FILE
from ..messages import BuildError
from ..plan.compiling import HEADER_SUFFIXES
from .needed import needed_files
from .sdist import source_files, uses_git_facts
from .tree import Tree

# These are no flags, and containers and CI set them for every build.
_HARMLESS_VARIABLES = ("LIBRARY_PATH", "LD_RUN_PATH", "SOURCE_DATE_EPOCH", variables.NVCC_HOST)


class Files(TypedDict):
    """Digests by path."""

    needed: dict[str, str]
    others: dict[str, str]  # a checkout and an sdist need not have the same ones


def unusual_setting(facts: Facts) -> str:
    """What makes this build another than the one that the project describes, if anything."""
    flags = (name for name in variables.ALL if name not in _HARMLESS_VARIABLES)
    named = [name for name in flags if facts.environment.get(name, "").strip()]
    for name in ("CC", "CXX"):
        named += [f"a flag in {name}"] * (" -" in facts.environment.get(name, ""))
    named += [name for name in ("debug", "only") if getattr(facts.config, name)]
    return f"{named[0]} is set" if named else ""


def configuration_digest(facts: Facts) -> str:
    """Comments, settings and the tables of other tools do not count; what `configure` did does."""
    settings = {key.name for key in dataclasses.fields(Settings)}
    table = {name: value for name, value in _stated(facts.config).items() if name not in settings}
    git = facts.git if uses_git_facts(facts) else None
    parts = [facts.project.document["project"], table, facts.project.options, git]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_stated).encode()).hexdigest()


def _stated(table: Any) -> dict[str, Any]:
    """Without the defaults, so that a new key of ours changes no digest."""
    usual = vars(type(table)())
    return {name: value for name, value in vars(table).items() if value != usual[name]}


def decided_conditions(facts: Facts) -> dict[str, bool | None]:
    """Not those about architectures: a wheel may have more of these than were asked for."""
    texts = [*facts.config.requires, *(getattr(t, "when", "") for _, t in facts.config.key_sets())]
    decided: dict[str, bool | None] = {}
    for text in filter(None, texts):
        try:
            if "archs" not in conditions.parse(text).facts():
                decided[text] = facts.holds(text)
        except BuildError:  # it may be in a table that this build never reaches
            decided[text] = None
    return decided


def file_digests(facts: Facts) -> Files:
    config, tree = facts.config, Tree(facts)
    shipped, needed = set(source_files(tree)[0]), set(needed_files(tree))
    digests = {
        path: _digest(facts, path)
        for path in sorted((shipped | needed) - {"pyproject.toml", "PKG-INFO", GIT_FACTS_FILE})
        if path not in facts.placed
    }
    # A program of the project's may read any file, and a compiler any that looks like its own.
    runs_programs = config.configure or any(d.run or d.cmake for d in config.dependencies.values())
    patterns = [pattern for _, table in config.key_sets() for pattern in table.sources]
    compiled = {path for pattern in patterns for path in globs.find(facts.root, pattern)}

    def is_needed(path: str) -> bool:
        may_be_read = (
            runs_programs or path in needed or path.endswith((*HEADER_SUFFIXES, *LANGUAGES))
        )
        return path in compiled or (path in shipped and bool(may_be_read))

    return {
        "needed": {path: digest for path, digest in digests.items() if is_needed(path)},
        "others": {path: digest for path, digest in digests.items() if not is_needed(path)},
    }


def _digest(facts: Facts, path: str) -> str:
    digest = hashlib.sha256()
    with open(facts.root / path, "rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()[:32]


def differing_files(here: Files, there: Files) -> Iterator[tuple[str, str]]:
    """Each path, with how it differs here."""
    ours, theirs = (one["needed"] | one["others"] for one in (here, there))
    for path in sorted(ours.keys() | theirs.keys()):
        if path in ours and path in theirs:
            yield from [(path, "differs")] * (ours[path] != theirs[path])
        elif path in here["needed"] or path in there["needed"]:
            yield path, "is new" if path in ours else "is missing"
