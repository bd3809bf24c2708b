"""The stages in order: configuration, facts, plan, ninja, contents, archive."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import files
from .config import names
from .config.project import Project, load_project, read_document, table_in
from .config.settings import Given
from .dist import metadata
from .dist.contents import Contents, shipped_folders, wheel_contents
from .facts import Facts
from .facts.findings import NoFramework
from .messages import say, warn
from .plan.steps import Plan
from .toolchains import archs
from .toolchains.cuda import NoToolkit, wheel_requirement
from .toolchains.programs import find_bundled_program
from .toolchains.python import is_temporary, require_supported_platform


class Pipeline:
    def __init__(
        self, root: str, given: Given, environment: Mapping[str, str], editable: bool = False
    ) -> None:
        self._started = time.monotonic()
        self._given = given
        self._editable = editable
        self.facts = Facts(_load(Path(root).resolve(), given, environment))

    def sdist_requirements(self) -> list[str]:
        version = self.facts.config.version
        needs_facts = version and ("{torch." in version.local or "{cuda." in version.local)
        return self.wheel_requirements() if needs_facts else []

    def wheel_requirements(self) -> list[str]:
        """Only what cannot be found: the torch to build against is the one that is installed."""
        require_supported_platform()
        facts = self.facts
        requirements = []
        if any(d.cmake for d in facts.config.dependencies.values()) and not find_bundled_program(
            "cmake", facts.environment
        ):
            requirements.append("cmake")
        try:
            if facts.config.extensions or facts.config.pin_framework:
                wanted = facts.framework.cuda
                if facts.declares_device_code and facts.gpu:
                    facts.toolkit  # noqa: B018
        except NoFramework:
            requirements.append(
                str(facts.requirement_on_torch(facts.project.metadata.dependencies))
            )
            if (
                facts.declares_device_code
                and facts.config.gpu != "none"
                and not facts.has_any_toolkit()
            ):
                requirements += filter(None, [wheel_requirement(None)])
        except NoToolkit:
            requirements += filter(None, [wheel_requirement(wanted)])
        return requirements

    def write_metadata(self, folder: str) -> str:
        for path, content in self._dist_info().items():
            files.write(
                Path(folder, path), content if isinstance(content, bytes) else content.read_bytes()
            )
        return f"{metadata.archive_stem(self.facts)}.dist-info"

    def _dist_info(self) -> Contents:
        facts = self.facts
        needs = []
        if self._editable and facts.config.editable_rebuild:
            # What isolation lent to this build must be there for the next.
            needs.append("cudabackend")
            if facts.declares_device_code and facts.gpu and is_temporary(facts.toolkit.root):
                needs += filter(None, [wheel_requirement(facts.toolkit.version)])
        return metadata.dist_info(facts, needs)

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
        say(f"wrote {name} in {time.monotonic() - self._started:.1f} s")
        return name

    def rebuild_editable(self) -> None:
        from .dist.editable import update_links

        with self._built() as (_, contents):
            update_links(contents, self.facts)

    @contextmanager
    def planned(self) -> Iterator[tuple[Plan, Contents, int]]:
        """The plan, the wheel's other files, and the lock that holds the build folder meanwhile."""
        require_supported_platform()
        from .execute import dependencies
        from .execute.folder import locked_build_folder
        from .plan.planner import make_plan
        from .plan.selection import select

        facts = self.facts
        dependencies.require_submodules(facts)
        selected, skipped = select(facts)
        used = list(dict.fromkeys(name for one in selected for name in one.dependencies))
        with locked_build_folder(facts.build_dir) as lock:
            for name in used:
                dependencies.prepare(name, facts)
            shipped = shipped_folders(facts, used)
            plan = make_plan(facts, selected, skipped, shipped, self._editable)
            contents = wheel_contents(facts, shipped, {step.source for step in plan.compiles})
            _announce(plan, facts)
            yield plan, contents, lock

    @contextmanager
    def _built(self) -> Iterator[tuple[Plan, Contents]]:
        with self.planned() as (plan, contents, lock):
            from .dist.provenance import framework_checks
            from .execute.build import execute

            if plan.libraries:
                execute(plan, self.facts, lock)
            for library in plan.libraries:
                say(f"built {library.name} ({library.wheel_path})")
            contents |= {library.wheel_path: library.file for library in plan.libraries}
            if not contents:
                warn(
                    "the wheel holds nothing; see 'packages' and 'extensions' in [tool.cudabackend]"
                )
            yield plan, contents | framework_checks(plan.libraries, contents, self.facts)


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


def _announce(plan: Plan, facts: Facts) -> None:
    if plan.libraries:
        if facts.framework.root:
            say(
                f"framework: {facts.framework.name} {facts.framework.version} "
                f"({facts.framework.root})"
            )
        if any(library.on_gpu for library in plan.libraries):
            say(f"toolkit: {facts.toolkit}")
        say(
            f"compiler: {facts.host}"
            + (f", through {os.path.basename(facts.launcher[0])}" if facts.launcher else "")
        )
        if plan.archs:
            chosen, origin = facts.archs_and_origin
            origin = (
                origin
                if plan.archs == archs.describe(chosen).split()
                else f"the project's flags and {origin}"
            )
            say(f"architectures: {' '.join(plan.archs)} (from {origin})")
        say(f"jobs: {facts.jobs}; build folder: {facts.build_dir}")
    for warning in facts.warnings:
        warn(warning)
    for note in plan.notes:
        say(note)
    for name, reason in plan.skipped.items():
        say(f"skipped {name}: {reason}")
