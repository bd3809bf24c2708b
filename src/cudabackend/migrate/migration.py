"""From a project's folder to its new pyproject.toml, and what that does differently."""

from __future__ import annotations

import re
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from .. import files
from ..config.project import read_document
from ..facts import Facts
from ..messages import BuildError, ConfigError
from ..system.programs import Environment
from ..toolchains.git import ask_git, top_of_checkout
from .architectures import Architectures
from .compare import differences
from .compile_keys import CompileKeys
from .document import new_text, stated_project
from .explore import Exploration
from .machine import Machine
from .metadata import project_keys
from .model import Keys
from .planner import Planner
from .recorder import Recorder
from .wheel_keys import file_keys, templates


@dataclass
class Migration:
    text: str = ""  # of pyproject.toml
    templates: dict[str, bytes] = field(default_factory=dict)  # the new files that it names
    notes: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)


def migrate(
    root: Path, environment: Environment, words: list[str], seconds: float, only_check: bool
) -> Migration:
    """`words` are further arguments for setup.py, and each of its runs may take `seconds`."""
    stated = stated_project(root, only_check)
    with tempfile.TemporaryDirectory(prefix="cudabackend-migrate-") as folder:
        scratch = Path(folder).resolve()
        (scratch / "CACHEDIR.TAG").touch()  # never copied, should it lie inside the project
        machine = Machine(environment, scratch)
        recorder = Recorder(root, machine, scratch, words, seconds)
        document = read_document(root) if only_check else {}
        if only_check:
            recorder.hide_migrated_metadata(document)
        exploration = Exploration(recorder)
        for run in exploration.runs if "urls" in (stated or {}) and not only_check else ():
            run.build.project.pop("urls", None)  # setuptools adds setup()'s url to those stated
        planner = Planner(machine, recorder.paths, scratch, exploration.defaults)
        result = Migration(files.read_text(root / "pyproject.toml"), notes=exploration.notes)
        if not only_check:
            document = _write(result, stated, exploration, planner, recorder)
        _note_what_runs_cannot_show(root, exploration)
        result.differences = differences(exploration, planner, document, root)
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _write(
    result: Migration,
    stated: Keys | None,
    exploration: Exploration,
    planner: Planner,
    recorder: Recorder,
) -> Keys:
    """Fills in the result, and returns the document to compare."""
    root, base, old = recorder.root, exploration.base, result.text
    frameworks = [name for run in exploration.runs for name in run.build.frameworks]
    table = CompileKeys(exploration, planner, recorder.paths, [*frameworks, "none"][0]).table()
    project, version = project_keys(root, base, stated, result.notes)
    table["version"] = version

    def document(more: Keys) -> Keys:
        return tomlkit.parse(new_text(old, project, table | more)).unwrap()

    def load(more: Keys) -> Facts:
        try:
            return planner.pipeline(document(more), base.scenario).facts
        except ConfigError as error:
            raise BuildError(
                f"what setup.py declares makes no valid pyproject.toml: {error}"
            ) from None

    shipped = exploration.fullest.build.files | base.build.files
    compiled = {s for one in exploration.fullest.build.libraries.values() for s in one}
    table |= file_keys(
        {n: one for n, one in shipped.items() if isinstance(one, str)}, compiled, load
    )
    full = f"{base.build.project['version']}+{base.build.local_version}".rstrip("+")
    values = {"project.version": full, "cuda.version": base.scenario["cuda"]}
    if top_of_checkout(root) and (
        commit := (ask_git(root, "rev-parse", "-q", "--verify", "HEAD") or "").strip()
    ):
        values |= {"git.commit": commit, "git.sha": commit[:7]}
    if table["framework"] == "":
        values = {"torch.version": load({}).framework.version} | values
    made = templates({n: one for n, one in shipped.items() if isinstance(one, bytes)}, values)
    for target, content in made.items():
        result.templates[f"templates/{target}.in"] = content
        result.notes.append(f"setup.py writes {target}; templates/{target}.in now stands for it")
        files.write(planner.scratch / "templates" / target, content)
    result.text = new_text(
        old, project, table | {"templates": {n: f"templates/{n}.in" for n in made}}
    )
    return document({"templates": {name: f"{planner.scratch}/templates/{name}" for name in made}})


def _note_what_runs_cannot_show(root: Path, exploration: Exploration) -> None:
    runs, notes = exploration.runs, exploration.notes
    if Architectures(exploration).default:
        cuda = exploration.base.scenario["cuda"]
        notes.append(f"cuda-archs holds the architectures that setup.py picks with CUDA {cuda}")
    today = time.strftime(r"%y\W?%m\W?%d")
    for found in re.findall(
        rf"value='([^']*{today}[^']*)'", repr(exploration.fullest.build.libraries)
    ):
        notes.append(f"{found} holds today's date, and will not follow it")
    sources = {s for run in runs for one in run.build.libraries.values() for s in one if s}
    inside = "\n".join(sorted(one for one in sources if not one.startswith(("../", "/", "{"))))
    if top_of_checkout(root) and (
        ignored := ask_git(root, "check-ignore", "--stdin", question=inside)
    ):
        exploration.losses.append(f"git ignores the source {ignored.split()[0]}; what writes it?")
    if cython := [name for name in exploration.base.recording.read if name.endswith(".pyx")]:
        notes.append(f"our build does not translate {cython[0]}; see the recipe for Cython")
    declared = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", files.read_text(root / ".gitmodules"))
    for folder in (one for one in declared if not any((root / one).glob("*"))):
        if any(pattern.startswith(f"{folder}/") for run in runs for pattern in run.recording.globs):
            exploration.losses.append(
                f"setup.py searches the empty submodule {folder}; check it out"
            )
