"""Commands that another builder has written, as steps of our graph. Their flags stay as given."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import files, system
from ..cache.store import Store
from ..compilers.invocation import NotACompile, Prober, read_invocation
from ..compilers.planning import without_listing
from ..launcher.settings import Settings
from ..messages import BuildError
from ..plan.steps import Compile
from ..system.programs import ask
from .run import Engine, find_ninja

_OTHER_CACHES = ("ccache", "sccache")  # torch puts these first wherever it finds them


@dataclass(frozen=True)
class GivenCompile(Compile):
    @property
    def command(self) -> list[str]:
        return [*self.compiler, *self.flags]


def as_compile(command: Sequence[str], root: Path) -> GivenCompile | None:
    """None if it is anything else, such as a link."""
    program, *words = without_listing(command[Path(command[0]).stem in _OTHER_CACHES :])
    try:
        found = read_invocation([program, *words], Prober(str(root), {}, Store(os.devnull)), False)
    except NotACompile:
        return None
    output = Path(os.path.abspath(root / found.output))
    return GivenCompile(found.language, found.source, output, (program,), tuple(words), trim=True)


def as_it_is(command: Sequence[str], output: Path) -> GivenCompile:
    """For a command that the launcher will pass on untouched. It runs in every build."""
    return GivenCompile("c++", output.stem, output, (command[0],), tuple(command[1:]), trim=False)


def write_for_ninja(path: str, text: str) -> None:
    """In place of torch's writer, which on Windows uses a code page that ninja does not read."""
    files.write_if_changed(os.path.abspath(path), os.fsencode(text))


def commands_in(
    ninja_file: Path, root: Path, environment: Mapping[str, str]
) -> list[tuple[list[str], str]]:
    """As ninja and its shell would run them in `root`, each with its output."""
    listing = [find_ninja(environment), "-f", str(ninja_file), "-t", "compdb"]
    worked, said = ask(listing, environment, str(root))
    if not worked:
        raise BuildError(said)
    edges = [edge for edge in json.loads(said[said.index("[") :]) if edge["command"]]
    return [(system.words_of(e["command"], environment, str(root)), e["output"]) for e in edges]


def settings_from(environment: Mapping[str, str]) -> Settings:
    """The launcher's, so that a bad value is reported before any compile starts."""
    try:
        return Settings.read([], environment)[0]
    except ValueError as error:
        raise BuildError(str(error)) from None


def engine_in(root: Path, folder: Path, environment: Mapping[str, str], jobs: int = 0) -> Engine:
    """The launcher takes its other settings from the environment by itself."""
    settings = settings_from(environment)
    usual = environment.get("MAX_JOBS", "")
    jobs = settings.jobs or (int(usual) if usual.isdigit() else 0) or jobs
    return Engine(root, folder, environment, jobs or system.usable_cores())
