"""The stages in order: configuration, facts, plan, ninja, contents, archive."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from . import files
from .config import names
from .config.project import Project, load_project, read_document, table_in
from .config.settings import Given
from .console import console
from .dist import metadata
from .dist.contents import Contents, shipped_folders, wheel_contents
from .facts import Facts, requirements
from .facts.framework import NoFramework
from .messages import EXPECTED_ERRORS, last_words, say, warn
from .plan.planner import make_plan
from .plan.selection import Selected, select
from .plan.steps import Plan
from .plan.summary import summary
from .toolchains.python import require_supported_platform
from .toolchains.toolkit import NoToolkit


class Pipeline:
    def __init__(
        self, root: str, given: Given, environment: Mapping[str, str], editable: bool = False
    ) -> None:
        self._started = time.monotonic()
        self._given = given
        self._editable = editable
        self.facts = Facts(_load(Path(root).resolve(), given, environment))

    def sdist_requirements(self) -> list[str]:
        return requirements.for_sdist(self.facts)

    def wheel_requirements(self) -> list[str]:
        return requirements.for_wheel(self.facts)

    def write_metadata(self, folder: str) -> str:
        for path, content in self._dist_info().items():
            files.write(
                Path(folder, path), content if isinstance(content, bytes) else content.read_bytes()
            )
        return f"{metadata.archive_stem(self.facts)}.dist-info"

    def _dist_info(self) -> Contents:
        rebuilds = self._editable and self.facts.config.editable_rebuild
        return metadata.dist_info(
            self.facts, requirements.for_rebuilding(self.facts) if rebuilds else []
        )

    def build_sdist(self, folder: str) -> str:
        from .dist.sdist import write_sdist
        from .execute.dependencies import require_submodules

        require_submodules(self.facts)
        name = write_sdist(self.facts, Path(folder).resolve())
        say(f"wrote {name}")
        return name

    def build_wheel(self, folder: str) -> str:
        require_supported_platform()
        from .dist import editable, provenance, wheel

        facts = self.facts
        dist_info = self._dist_info()
        with self._built() as (plan, contents):
            has_binaries = any(".so" in Path(path).suffixes for path in contents)
            if self._editable:
                contents = editable.finder_files(contents, self._given, facts)
            contents |= dist_info | provenance.build_record(plan, facts)
            name = wheel.write_wheel(
                contents, wheel.wheel_tag(plan.libraries, has_binaries), facts, Path(folder)
            )
            say(f"wrote {name} in {self._elapsed()}", "green")
        return name

    def rebuild_editable(self) -> None:
        from .dist.editable import refresh
        from .dist.provenance import build_record

        with self._built() as (plan, contents):
            refresh(contents, build_record(plan, self.facts), self.facts)
            say(f"updated the editable install in {self._elapsed()}", "green")

    def _elapsed(self) -> str:
        return f"{time.monotonic() - self._started:.1f} s"

    def preview(self) -> Plan:
        """The plan, with nothing compiled. Generators do run: their output decides the sources."""
        require_supported_platform()
        from .execute import dependencies
        from .execute.folder import locked_build_folder

        facts = self.facts
        selected, skipped, used = self._select()
        generators = [name for name in used if facts.config.dependencies[name].run]
        with locked_build_folder(facts.build_dir) if generators else nullcontext():
            for name in generators:
                dependencies.prepare(name, facts)
            return make_plan(facts, selected, skipped, shipped_folders(facts, used), self._editable)

    def _select(self) -> tuple[list[Selected], dict[str, str], list[str]]:
        """The extensions to build, why the others are not, and the dependencies in use."""
        from .execute.dependencies import require_submodules

        require_submodules(self.facts)
        selected, skipped = select(self.facts)
        used = dict.fromkeys(name for one in selected for name in one.dependencies)
        return selected, skipped, list(used)

    @contextmanager
    def planned(self) -> Iterator[tuple[Plan, Contents, int]]:
        """The plan, the wheel's other files, and the lock that holds the build folder meanwhile."""
        require_supported_platform()
        from .execute import dependencies
        from .execute.folder import LOG_FILE, locked_build_folder
        from .execute.journal import Journal

        facts = self.facts
        with locked_build_folder(facts.build_dir) as lock, _logged(facts.build_dir / LOG_FILE):
            selected, skipped, used = self._select()
            for name in used:
                with Journal(facts.build_dir).timing(name):
                    dependencies.prepare(name, facts)
            shipped = shipped_folders(facts, used)
            plan = make_plan(facts, selected, skipped, shipped, self._editable)
            contents = wheel_contents(facts, shipped, {step.source for step in plan.compiles})
            for line in summary(plan, facts):
                say(line, "yellow" if line.startswith("warning:") else "")
            yield plan, contents, lock

    @contextmanager
    def _built(self) -> Iterator[tuple[Plan, Contents]]:
        with self.planned() as (plan, contents, lock):
            from .execute.build import execute
            from .execute.symbols import check_symbols

            if plan.libraries:
                execute(plan, self.facts, lock)
                check_symbols(plan, self.facts, contents)
            for library in plan.libraries:
                say(f"built {library.name} ({library.wheel_path})")
            contents |= {library.wheel_path: library.file for library in plan.libraries}
            if not contents:
                warn(
                    "the wheel holds nothing; see 'packages' and 'extensions' in [tool.cudabackend]"
                )
            if plan.libraries or self.facts.config.check_module:
                contents |= self.facts.framework.wheel_files(
                    plan.libraries, self.facts.project, contents
                )
            yield plan, contents


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    with console.logging_to(path):
        say(f"log: {path}")
        try:
            yield
        except EXPECTED_ERRORS as error:
            console.log(last_words(error))
            raise


def _load(root: Path, given: Given, environment: Mapping[str, str]) -> Project:
    document = read_document(root)
    table = table_in(document)
    if isinstance(script := table.get("configure"), str) and script:
        from .config.configure import FactsView, configured

        facts = Facts(load_project(root, document, table, given, environment, provisional=True))

        def fact(name: str) -> Any:
            try:
                return facts.fact(name)
            except (NoFramework, NoToolkit):  # the build itself says so, if it matters
                return None

        values: dict[str, Callable[[str], Any]] = dict.fromkeys(
            names.placeholder_names(facts.config), facts.placeholder
        )
        values |= dict.fromkeys(names.fact_names(facts.config), fact)
        table = configured(table, root / script, FactsView(values))
    return load_project(root, document, table, given, environment)
