"""The stages in order: configuration, facts, plan, ninja, contents, archive."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import files
from .config import names
from .config.project import Project, load_project, read_document, table_in
from .config.settings import Given
from .console import console
from .dist import metadata
from .dist.archive import Contents, archive_stem
from .dist.contents import WheelFiles, shipped_folders
from .dist.layout import Layout
from .facts import Facts, requirements
from .facts.framework import NoFramework
from .messages import EXPECTED_ERRORS, BuildError, last_words, say, warn
from .plan.planner import make_plan, python_abi_of
from .plan.selection import Selected, select
from .plan.steps import Plan
from .plan.summary import summary
from .shipped.editable_hook import BUILDING
from .toolchains.git import require_submodules
from .toolchains.python import require_supported_platform
from .toolchains.toolkit import NoToolkit

if TYPE_CHECKING:
    from .dist.editable import Editable, Install


class Pipeline:
    def __init__(
        self, root: str, given: Given, environment: Mapping[str, str], editable: bool = False
    ) -> None:
        self._started = time.monotonic()
        self._given = given
        self._editable = editable
        folder = Path(root).resolve()
        # Whatever the build runs may import the editable install, which must not start another.
        building = "\n".join(filter(None, [environment.get(BUILDING), str(folder)]))
        self.facts = Facts(_load(folder, given, {**environment, BUILDING: building}))

    def sdist_requirements(self) -> list[str]:
        return requirements.for_sdist(self.facts)

    def wheel_requirements(self) -> list[str]:
        return requirements.for_wheel(self.facts)

    def write_metadata(self, folder: str) -> str:
        from .dist.wheel import wheel_file

        for path, content in (
            self._dist_info() | wheel_file(self._expected_tag(), self.facts)
        ).items():
            files.write(
                Path(folder, path), content if isinstance(content, bytes) else content.read_bytes()
            )
        return f"{archive_stem(self.facts)}.dist-info"

    def _expected_tag(self) -> str:
        from .dist.wheel import wheel_tag

        facts = self.facts

        def paths() -> Iterator[str]:
            with suppress(BuildError):
                yield from WheelFiles(facts, shipped_folders(facts, [])).chosen

        try:
            extensions = [one.extension for one in select(facts)[0]]
        except BuildError:  # metadata needs no toolchain; the build will say what is missing
            extensions = list(facts.config.extensions.values())
        return wheel_tag([python_abi_of(one, facts) for one in extensions], paths())

    def _dist_info(self) -> Contents:
        rebuilds = self._editable and self.facts.config.editable_rebuild
        return metadata.dist_info(
            self.facts, requirements.for_rebuilding(self.facts) if rebuilds else []
        )

    def build_sdist(self, folder: str) -> str:
        from .dist.sdist import write_sdist

        require_submodules(self.facts.root, self.facts.config.submodules)
        name = write_sdist(self.facts, Path(folder).resolve())
        say(f"wrote {name}")
        return name

    def build_wheel(self, folder: str) -> str:
        require_supported_platform()
        from .dist import provenance, wheel

        facts = self.facts
        dist_info = self._dist_info()
        with self._built() as (plan, contents, editable):
            tag = wheel.wheel_tag([one.python_abi for one in plan.libraries], contents)
            contents = editable.wheel_contents(self._given) if editable else contents
            contents |= dist_info | provenance.build_record(plan, facts)
            name = wheel.write_wheel(contents, tag, facts, Path(folder))
            say(f"wrote {name} in {self._elapsed()}", "green")
        return name

    def update_editable(self, install: Install) -> None:
        with self._built() as (_, _, editable):
            assert editable
            editable.warn_if_outgrown(install)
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
            return self._plan(selected, skipped, shipped_folders(facts, used))

    def _plan(
        self, selected: list[Selected], skipped: dict[str, str], shipped: dict[Path, str]
    ) -> Plan:
        place = Layout(self.facts, shipped).place if self._editable else None
        return make_plan(self.facts, selected, skipped, shipped, place)

    def _select(self) -> tuple[list[Selected], dict[str, str], list[str]]:
        """The extensions to build, why the others are not, and the dependencies in use."""

        require_submodules(self.facts.root, self.facts.config.submodules)
        selected, skipped = select(self.facts)
        used = dict.fromkeys(name for one in selected for name in one.dependencies)
        return selected, skipped, list(used)

    @contextmanager
    def planned(self) -> Iterator[tuple[Plan, WheelFiles, int]]:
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
            plan = self._plan(selected, skipped, shipped)
            others = WheelFiles(facts, shipped, {step.source for step in plan.compiles})
            for line in summary(plan, facts):
                say(line, "yellow" if line.startswith("warning:") else "")
            yield plan, others, lock

    @contextmanager
    def _built(self) -> Iterator[tuple[Plan, Contents, Editable | None]]:
        """An editable install's files are in place by then."""
        from .dist.editable import Editable, require_writable_tree
        from .dist.linked import linked_from_project
        from .execute.build import execute
        from .execute.folder import holding_lock
        from .execute.symbols import check_symbols

        facts = self.facts
        if self._editable:
            require_writable_tree(facts)
        with self.planned() as (plan, others, lock):
            contents = others.contents()
            if plan.libraries:
                execute(plan, facts, lock)
                contents |= others.add_linked(linked_from_project(plan, others.shipped, facts))
                check_symbols(plan, facts, contents)
            for library in plan.libraries:
                say(f"built {library.name} ({library.wheel_path})")
            contents |= {library.wheel_path: library.file for library in plan.libraries}
            if plan.libraries or facts.config.check_module:
                contents |= facts.framework.wheel_files(plan.libraries, facts.project, contents)
            if not contents:
                warn(
                    "the wheel holds nothing; see 'packages' and 'extensions' in [tool.cudabackend]"
                )
            editable = None
            if self._editable:
                editable = Editable(contents, Layout(facts, others.shipped), facts)
                # Builds for other Pythons have their own build folders, but share the sources.
                with holding_lock(facts.placed.folder, wait=True):
                    editable.place_files(plan.libraries, others.unshipped)
            else:
                others.warn_of_omitted(contents)
            yield plan, contents, editable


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
        outer = os.environ.get(BUILDING, "")
        os.environ[BUILDING] = environment[BUILDING]  # the script runs in this process
        try:
            table = configured(table, root / script, FactsView(values))
        finally:
            os.environ[BUILDING] = outer
    return load_project(root, document, table, given, environment)
