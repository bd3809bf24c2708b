"""The stages in order: configuration, facts, plan, ninja, contents, archive."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import files
from .config import names
from .config.project import Project, load_project, read_document, table_in
from .config.settings import Given
from .dist import metadata
from .dist.archive import Contents, archive_stem
from .dist.contents import WheelFiles, shipped_folders
from .dist.layout import Layout
from .facts import Facts, requirements
from .facts.framework import NoFramework
from .messages import BuildError, say, warn
from .plan.planner import make_plan, python_abi_of
from .plan.selection import Selected, select
from .plan.steps import Plan
from .shipped.editable_hook import BUILDING
from .toolchains.git import require_submodules
from .toolchains.python import require_supported_platform
from .toolchains.toolkit import NoToolkit

if TYPE_CHECKING:
    from .dist.editable import Editable, Install


class Pipeline:
    def __init__(
        self,
        root: str,
        given: Given,
        environment: Mapping[str, str],
        editable: bool = False,
        document: dict[str, Any] | None = None,
        facts_of: Callable[[Project], Facts] = Facts,
    ) -> None:
        """`migrate` plans a `document` that is not saved yet, with the facts of other machines."""
        self._started = time.monotonic()
        self._given = given
        self._editable = editable
        folder = Path(root).resolve()
        # Whatever the build runs may import the editable install, which must not start another.
        building = "\n".join(filter(None, [environment.get(BUILDING), str(folder)]))
        environment = {**environment, BUILDING: building}
        document = document or read_document(folder)
        self.facts = facts_of(_load(folder, document, given, environment, facts_of))

    def sdist_requirements(self) -> list[str]:
        return requirements.for_sdist(self.facts)

    def wheel_requirements(self) -> list[str]:
        """None, if a published wheel will be taken. It waits in the build folder until then."""
        try:
            needed = requirements.for_wheel(self.facts)
        except BuildError:
            if self.take_prebuilt(None):
                return []
            for note in self.facts.notes:
                say(note)
            raise
        return [] if needed and self.take_prebuilt(None) else needed

    def take_prebuilt(self, folder: str | None) -> str:
        """The name of the published wheel, if one fits. It is moved into the folder."""
        facts = self.facts
        if self._editable or not facts.prebuilt_url:
            return ""
        from .build import in_build_folder
        from .dist.prebuilt import fetch
        from .graph.folder import locked_build_folder

        try:
            with locked_build_folder(facts.build_dir):
                wheel, url = fetch(facts, self._expected_tag(), folder)
        except BuildError as error:
            facts.notes.append(f"compiling, as no prebuilt wheel can be used: {error}")
            return ""
        with in_build_folder(facts):
            say(f"took {wheel} from {url} in {self._elapsed()}", "green")
        return wheel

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
        if name := self.take_prebuilt(folder):
            return name
        dist_info, publication = self._dist_info(), None
        if facts.publishes_wheels and not self._editable:
            from .dist.prebuilt import Publication

            publication = Publication(facts)
        with self._built() as (plan, contents, editable):
            tag = wheel.wheel_tag([one.python_abi for one in plan.libraries], contents)
            contents = editable.wheel_contents(self._given) if editable else contents
            for_prebuilt = publication and publication.record(plan, contents, tag)
            contents |= dist_info | provenance.build_record(plan, facts, for_prebuilt)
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
        from . import build

        return build.preview(self.facts, self._plan)

    def _plan(self, selected: list[Selected], skipped: dict[str, str], used: list[str]) -> Plan:
        self._shipped = shipped = shipped_folders(self.facts, used)
        place = Layout(self.facts, shipped).place if self._editable else None
        return make_plan(self.facts, selected, skipped, shipped, place)

    @contextmanager
    def planned(self) -> Iterator[tuple[Plan, WheelFiles]]:
        """The plan and the wheel's other files. The build folder is held meanwhile."""
        from . import build

        with build.planned(self.facts, self._plan) as plan:
            yield plan, WheelFiles(self.facts, self._shipped, {s.source for s in plan.compiles})

    @contextmanager
    def _built(self) -> Iterator[tuple[Plan, Contents, Editable | None]]:
        """An editable install's files are in place by then."""
        from .build import build, without
        from .dist.editable import Editable, require_writable_tree
        from .dist.linked import dlls_beside_extensions, linked_from_project
        from .graph.folder import holding_lock
        from .symbols import check_symbols

        facts = self.facts
        if self._editable:
            require_writable_tree(facts)
        with self.planned() as (plan, others):
            contents = others.contents()
            if plan.libraries:
                plan = build(plan, facts)
                contents |= others.add_linked(linked_from_project(plan, others.shipped, facts))
                contents |= others.add_dlls(dlls_beside_extensions(plan, others.shipped, facts))
                plan = without(plan, check_symbols(plan, facts, contents))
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


def _load(
    root: Path,
    document: dict[str, Any],
    given: Given,
    environment: Mapping[str, str],
    facts_of: Callable[[Project], Facts],
) -> Project:
    table = table_in(document)
    if isinstance(script := table.get("configure"), str) and script:
        from .config.configure import FactsView, configured

        facts = facts_of(load_project(root, document, table, given, environment, provisional=True))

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
