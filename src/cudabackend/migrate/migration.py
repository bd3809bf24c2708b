"""From a project's folder to its new pyproject.toml, and a list of what is not in it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from .. import files
from ..config.project import load_project, read_document, table_in
from ..dist.packages import find_packages
from ..facts import Facts
from ..messages import BuildError, ConfigError
from ..system.programs import Environment
from ..toolchains.python import describe_python
from .compile_table import compile_table
from .contents import file_keys
from .document import new_text
from .extensions import shorten_sources, sources_of
from .keys import Keys
from .metadata import Metadata
from .recording import Note
from .runs import run_on_each_machine


@dataclass(frozen=True)
class Migration:
    text: str
    notes: list[Note]
    check_module: str  # one to suggest, if the project uses torch


def stated_project(root: Path) -> Keys | None:
    """[project] as it stands, once it is clear that there is something to migrate."""
    if not (root / "setup.py").is_file():
        raise BuildError(f"there is no setup.py in {root}; name the folder that holds it")
    document = read_document(root) if (root / "pyproject.toml").exists() else {}
    if table_in(document):
        raise BuildError(
            f"{root / 'pyproject.toml'} already has [tool.cudabackend]; "
            "to migrate again, go back to the file as it was before"
        )
    system, project = document.get("build-system", {}), document.get("project", {})
    for key, value, kind in (
        ("build-system", system, dict),
        ("project", project, dict),
        ("build-system.requires", isinstance(system, dict) and system.get("requires", []), list),
    ):
        if not isinstance(value, kind):
            raise BuildError(
                f"in pyproject.toml, {key} must be a {'table' if kind is dict else 'list'}"
            )
    text = files.read_text(root / "pyproject.toml")
    for key in ("tool", "project"):
        if isinstance(tomlkit.parse(text).get(key), InlineTable):
            raise BuildError(
                f"in pyproject.toml, nothing can be added to {key} = {{ ... }}; "
                f"write it as a table, under [{key}]"
            )
    return document.get("project")


def migrate(root: Path, stated: Keys | None, environment: Environment) -> Migration:
    runs = run_on_each_machine(root, environment)
    recording, without = runs.with_cuda, runs.without_gpu
    notes = list(runs.notes)
    table = compile_table(root, runs, describe_python(environment), notes)
    compiled = {source for keys in table["extensions"].values() for source in sources_of(keys)}
    shorten_sources(root, table["extensions"])
    project, version_file = Metadata(root, recording, notes).project(stated)
    table |= {"version": {"file": version_file}} if version_file else {}
    needs = recording.metadata.get("install_requires")
    if without and without.metadata.get("install_requires") != needs:
        message = "the dependencies differ without CUDA; the result holds those with it"
        notes.append(Note(message, recording.keyword_lines.get("install_requires", 0)))
    old = files.read_text(root / "pyproject.toml")

    def load(more: Keys) -> Facts:
        return _load(root, new_text(old, project, table | more))

    table |= file_keys(recording, compiled, load)
    facts, check_module = load({}), ""
    if facts.config.framework == "torch" and facts.config.extensions:
        folders = [target for path, target in find_packages(facts).items() if path.is_dir()]
        check_module = f"{folders[0]}._check".replace("/", ".") if folders else "_check_torch"
    return Migration(new_text(old, project, table), notes, check_module)


def _load(root: Path, text: str) -> Facts:
    try:
        document = tomlkit.parse(text).unwrap()
        return Facts(load_project(root, document, table_in(document), {}, {}))
    except (ConfigError, TOMLKitError) as error:
        raise BuildError(f"what setup.py declares makes no valid pyproject.toml: {error}") from None
