"""What our build would do in a scenario, with the same stand-in toolkits that setup.py saw."""

from __future__ import annotations

import dataclasses
from collections.abc import Container
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from .. import files
from ..compilers import comparable
from ..compilers.comparable import Setting
from ..compilers.planning import output_arguments
from ..config.conditions import Release
from ..config.project import table_in
from ..dist import metadata
from ..dist.contents import WheelFiles, shipped_folders
from ..facts import Facts
from ..frameworks import Framework
from ..pipeline import Pipeline
from ..plan.steps import Plan
from ..toolchains.cuda import Cuda
from ..toolchains.host import HostCompiler
from ..toolchains.rocm import Rocm
from ..toolchains.toolkit import Toolkit
from .child.machine import ROCM_VERSION
from .conditions import option_name
from .machine import Machine, requested
from .metadata import read_metadata
from .model import LINK, Build, Keys, Library, Scenario, value_of
from .paths import Paths

_ANY_ARCH = ("gfx942", *(f"{n}{variant}" for n in range(30, 200) for variant in ("", "a", "f")))


class Planner:
    def __init__(
        self, machine: Machine, paths: Paths, scratch: Path, hidden: Container[str]
    ) -> None:
        """`hidden` are the project's variables, which only a scenario may set."""
        self._machine, self._paths, self.scratch = machine, paths, scratch
        self._environment = {k: v for k, v in machine.environment.items() if f"${k}" not in hidden}
        self._found: dict[str, Any] = {}
        self.defaults = cache(self._defaults)

    def pipeline(self, document: Keys, scenario: Scenario) -> Pipeline:
        found, gpu = self._found, scenario["gpu"]
        version = Release.parse(ROCM_VERSION if gpu == "rocm" else scenario["cuda"]).numbers
        home = self._machine.homes["rocm" if gpu == "rocm" else "cuda"]

        class ScenarioFacts(Facts):
            def fact(self, name: str) -> Any:
                if name in ("platform", "machine", "python"):
                    return Release.parse(scenario[name]) if name == "python" else scenario[name]
                return super().fact(name)

            @cached_property
            def host(self) -> HostCompiler:
                host: HostCompiler = found.get("host") or found.setdefault("host", super().host)
                return host

            @cached_property
            def framework(self) -> Framework:
                name = self.config.framework
                real: Framework = found.get(name) or found.setdefault(name, super().framework)
                is_other = name == "torch" and not real.version.startswith(f"{scenario[name]}.")
                return dataclasses.replace(
                    real,
                    version=f"{scenario[name]}.0" if is_other else real.version,
                    gpu=gpu if real.root and gpu != "none" else "",
                    gpu_version=version[:2],
                    archs=("8.0",),
                )

            @cached_property
            def toolkit(self) -> Toolkit:
                kind, name = (Rocm, "hipcc") if gpu == "rocm" else (Cuda, "nvcc")
                toolkit = kind.elsewhere((*version, 0)[:3], version, _ANY_ARCH, {})
                return dataclasses.replace(toolkit, compiler=f"{home}/bin/{name}", root=home)

        table = _as_seen(table_in(document), is_windows=scenario["platform"] == "win32")
        given = {"build-dir": str(self.scratch / "build"), "gpu": "auto" if gpu == "cuda" else gpu}
        switches = {option_name(key) for key in scenario if key[0] == "-"}
        given |= {f"options.{name}": "1" for name in switches & set(table.get("options", ()))}
        return Pipeline(
            str(self._paths.root),
            given,
            self._environment | requested(scenario),
            document={**document, "tool": {"cudabackend": table}},
            facts_of=ScenarioFacts,
        )

    def build(self, document: Keys, scenario: Scenario) -> tuple[Build, Plan, set[str]]:
        """With the plan, and the files that the backend writes for the framework."""
        pipeline = self.pipeline(document, scenario)
        plan, facts = pipeline.preview(), pipeline.facts
        build = Build(self._libraries(plan, facts))
        generated = [name for name, one in facts.config.dependencies.items() if one.run]
        made = {name: facts.location(name).root for name in generated}
        build.headers = {path.name for folder in made.values() for path in folder.rglob("*")}
        shipped = shipped_folders(facts, [name for name in made if made[name].exists()])
        compiled = {step.source for step in plan.compiles}
        contents = WheelFiles(facts, shipped, compiled).contents()
        for target, content in contents.items():
            top, slash, rest = target.partition("/")
            name = f".data/{rest}" if slash and top.endswith(".data") else target
            build.files[name] = content if isinstance(content, bytes) else str(content)
        info = {n.partition("/")[2]: c for n, c in metadata.dist_info(facts).items()}
        build.project, _ = read_metadata({n: c for n, c in info.items() if isinstance(c, bytes)})
        return (
            build,
            plan,
            set(facts.framework.wheel_files(plan.libraries, facts.project, contents)),
        )

    def _libraries(self, plan: Plan, facts: Facts) -> dict[str, Library]:
        def settings(words: list[str]) -> list[Setting]:
            command = comparable.read(words)
            assert command
            objects = [Setting("link-flags", name) for name in command.inputs[1:]]
            spelt = self._paths.settings([*command.settings, *objects], str(facts.root))
            return [one for one in spelt if one.kind != "compiler"]

        steps = {step.output: step for step in plan.compiles}
        libraries = {}
        for library in plan.libraries:
            link = next(link for link in plan.links if link.output == library.file)
            of_link = settings(["c++", "a.o", *output_arguments("a"), *link.flags])
            of_link += [Setting("file", library.wheel_path)] + [
                Setting("optional")
            ] * library.optional
            of_link += [Setting("device-link")] * any(one not in steps for one in link.objects)
            libraries[library.name] = {LINK: of_link} | {
                self._paths.spell(step.source, str(facts.root)): settings(step.command)
                for step in map(steps.get, link.objects)
                if step
            }
        return libraries

    def _defaults(self, framework: str, gpu: str) -> dict[str, set[Setting]]:
        """What we give each language and the link unasked, from the plan of a bare extension."""
        names = ["a.c", "a.cpp", *(["a.cu"] if gpu != "none" else [])]
        for name in names:
            files.write(self.scratch / "bare" / name, b"")
        sources = [str(self.scratch / "bare" / name) for name in names]
        table = {"framework": framework, "extensions": {"bare": {"sources": sources}}}
        document = {"project": {"name": "bare", "version": "1"}, "tool": {"cudabackend": table}}
        pipeline = self.pipeline(document, self._machine.scenario | {"gpu": gpu})
        library = self._libraries(pipeline.preview(), pipeline.facts)["bare"]
        return {value_of(one, "language"): set(one) for one in library.values()}


def _as_seen(table: Any, is_windows: bool) -> Any:
    """With no need of submodules. On Windows, MSVC's flags take the place of the others."""
    if not isinstance(table, dict):
        return [_as_seen(one, is_windows) for one in table] if isinstance(table, list) else table
    seen = {key: _as_seen(value, is_windows) for key, value in table.items() if key != "submodules"}
    for key, others in (
        ("msvc-flags", ("c-flags", "cxx-flags")),
        ("msvc-link-flags", ("link-flags",)),
    ):
        seen |= dict.fromkeys(others, seen[key]) if is_windows and key in seen else {}
    return seen
