"""Runs setup.py's wheel build in one scenario, and reads what it did."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import re
import warnings
import zipfile
import zlib
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import tomlkit

from .. import files, system
from ..compilers.comparable import Setting
from ..messages import BuildError
from .child import record
from .child.commands import number_in
from .machine import Machine
from .metadata import read_metadata
from .mirror import Mirror
from .model import GENERATED, LINK, Build, Keys, Library, Recording, Run, Scenario
from .paths import Paths

_HEADER = re.compile(r".*\.(?:h|hh|hpp|hxx|cuh|inl|inc|ipp|tpp|def)")


class Recorder:
    def __init__(
        self, root: Path, machine: Machine, scratch: Path, words: list[str], seconds: float
    ) -> None:
        self.root, self.machine = root, machine
        self._words, self._seconds, self._out = words, seconds, scratch / "out"
        self._mirror = Mirror(f"{scratch}/mirror", f"{scratch}/mirror{root}")
        self.paths = Paths(root, machine, self._mirror.top, scratch / "build")
        self._pyproject: bytes | None = None  # in place of the real one
        self._checksum = cache(lambda name: zlib.crc32(files.read(root / name)))
        # Each run is a fork of this process, so that these are imported only once.
        try:
            for name in ("bdist_wheel", "build_ext", "build_py", "install", "egg_info"):
                import_module(f"setuptools.command.{name}")
        except ImportError:
            raise BuildError("migrate runs setup.py, so install setuptools 70.1 or later") from None
        text = files.read_text(root / "setup.py")
        for name in re.findall(r"(?m)^\s*(?:import|from) (torch|paddle)\b", text):
            # setup.py will meet the same error, and may expect it.
            with suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                import_module(name)

    def run(self, scenario: Scenario) -> Run:
        try:
            self._mirror.renew()
        except OSError as error:
            raise BuildError(f"the project cannot be copied: {error}") from None
        if self._pyproject is not None:
            files.write(f"{self._mirror.project}/pyproject.toml", self._pyproject)
        files.remove_tree(self._out)
        self._out.mkdir()
        words = [*self._words, *(name for name in scenario if name.startswith("--"))]
        request = (self._mirror, scenario, words, self.machine.variables(scenario), self._out)
        process = multiprocessing.get_context("fork").Process(target=record, args=request)
        process.start()
        try:
            process.join(self._seconds)
        finally:
            if is_late := process.is_alive():
                assert process.pid
                system.kill([process.pid, *system.descendants(process.pid)])
                process.join()
        late = f"setup.py takes more than {self._seconds:g} s; --timeout gives it longer"
        stopped = late if is_late else f"setup.py stops with status {process.exitcode}"
        answer = files.read(self._out / "recording")
        recording: Recording = pickle.loads(answer) if answer else Recording(stopped)
        wheel = next(self._out.glob("*.whl"), None)
        if wheel and not recording.failure:
            return Run(scenario, recording, self._read(wheel, recording))
        failure = recording.failure or "setup.py ends without making a wheel"
        recording.failure = failure.replace(self._mirror.top, "")
        return Run(scenario, recording, Build())

    def hide_migrated_metadata(self, document: Keys) -> None:
        """setuptools would prefer [project] to setup.py, unless that has always relied on it."""
        if "setuptools" not in document.get("tool", {}):
            self._pyproject = tomlkit.dumps({"tool": document.get("tool", {})}).encode()
            name = self.run(self.machine.scenario).build.project.get("name")
            hidden, self._pyproject = self._pyproject, None
            if name != "UNKNOWN" and (name or self.run(self.machine.scenario).recording.failure):
                self._pyproject = hidden

    def last_output(self) -> list[str]:
        text = files.read_text(self._out / "output").replace(self._mirror.top, "")
        return text.strip().splitlines()[-10:]

    def _read(self, wheel: Path, recording: Recording) -> Build:
        def relative(path: str) -> str:
            return self.paths.spell(path, self._mirror.project)

        recording.read = list(map(relative, dict.fromkeys(recording.read)))
        recording.globs = list(map(relative, dict.fromkeys(recording.globs)))
        changed = self._mirror.changed_files()
        made = {  # those that a fresh checkout lacks
            relative(path)
            for path in changed
            if "/bdist." not in path
            and not re.search(r"/build/lib[^/]*/", path)
            and files.read(path) != files.read(path.removeprefix(self._mirror.top))
        }
        origins = {
            found[1]: origin
            for path, origin in recording.origins.items()
            if (found := re.fullmatch(r".*/bdist\.[^/]+/wheel/(.*)", path))
        }
        build, used = (
            Build(headers={Path(n).name for n in made if _HEADER.fullmatch(n)}),
            set[int](),
        )
        with zipfile.ZipFile(wheel) as archive:
            info, written = {}, list[str]()
            for entry in archive.infolist():
                name, origin = entry.filename, relative(origins.get(entry.filename, "."))
                target = re.sub(r"^[^/]+\.data/(?:(?:pure|plat)lib/)?", _in_data, name)
                if name.partition("/")[0].endswith(".dist-info"):
                    info[name.partition("/")[2]] = archive.read(name)
                elif (self.root / origin).is_file() and (
                    self._checksum(origin) == entry.CRC or target.startswith(".data/scripts/")
                ):
                    build.files[target] = origin
                elif number := number_in(content := archive.read(name)):
                    module = re.sub(r"(?:_pd_)?\.[^/]*$", "", target).replace("/", ".")
                    library = self._library(number, recording, made, used)
                    if target.endswith("_pd_.so"):
                        module, target = _as_paddle_module(module, written)
                    # On Windows, our suffix ".so" gives ".pyd".
                    library[LINK].append(Setting("file", re.sub(r"\.pyd$", ".so", target)))
                    library[LINK] += [Setting("optional")] * (module in recording.optional)
                    build.libraries[module] = library
                else:
                    build.files[target] = self._copied_by_a_command(name, content) or content
        for number, (folder, command, parts) in enumerate(recording.commands, 1):
            if number not in used and not any(parts):
                source = self.paths.spell(command.inputs[0], folder)
                recording.skipped.append(f"compiles {source} into something that is no extension")
        folders = {s.value for _, command, _ in recording.commands for s in command.settings}
        spelt = " ".join(map(self.paths.in_text, folders))
        build.frameworks = re.findall(r"\{(torch|paddle)\.dir\}/include", spelt)[:1]
        for name in written:
            build.files.pop(name, None)
        build.project, build.local_version = read_metadata(info)
        recording.commands, recording.origins = [], {}
        return build

    def _copied_by_a_command(self, name: str, content: bytes) -> str:
        namesakes = (
            self.root.rglob(re.sub(r"([][*?])", r"[\1]", Path(name).name)) if content else ()
        )
        copies = (path for path in namesakes if files.read(path) == content)
        found = (str(path.relative_to(self.root)) for path in copies)
        return next((one for one in found if os.path.exists(f"{self._mirror.project}/{one}")), "")

    def _library(self, last: int, recording: Recording, made: set[str], used: set[int]) -> Library:
        """What the command of that number made, from the earlier ones that made its inputs."""
        folder, command, parts = recording.commands[last - 1]
        used.add(last)
        settings = self.paths.settings(command.settings, folder)
        is_compile = bool(settings) and settings[0].kind == "language"
        of_link = [s for s in settings if not is_compile or s.kind.startswith(("li", "run-"))]
        library = {LINK: of_link}
        for name, number in zip(command.inputs, parts, strict=True):
            if number:
                part = self._library(number, recording, made, used)
                library[LINK] += [s for s in part.pop(LINK) if s.kind == "device-link"]
                library |= part
            elif is_compile:
                source = self.paths.spell(name, folder)
                source = GENERATED + os.path.basename(source) if source in made else source
                library[source] = [one for one in settings if one not in of_link]
            else:
                library[LINK] += self.paths.settings([Setting("link-flags", name)], folder)
        return library


def _as_paddle_module(module: str, its_files: list[str]) -> tuple[str, str]:
    """Paddle makes a package for `import ops`, with files of its own. We make one module."""
    package, _, name = module.rpartition(".")
    module = package if package.rpartition(".")[2] == name else module
    path = module.replace(".", "/")
    its_files += [f"{path}.py", f"{path}/__init__.py", "version.txt"]
    return module, f"{path}_pd_.so"


def _in_data(found: re.Match[str]) -> str:
    return "" if found[0].endswith("lib/") else ".data/"
