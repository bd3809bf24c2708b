"""The keys that say what to compile: what setup.py's commands have and a bare extension lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import files
from ..compilers.comparable import USUAL_MACROS, Setting, flag_for
from ..config import globs
from ..config.values import CXX_STANDARDS, LANGUAGES
from .architectures import Architectures
from .compare import is_frameworks, plain
from .conditions import Conditions
from .explore import Exploration
from .model import ANY_TEXT, DEVICE, GENERATED, LINK, Keys, Run, value_of
from .paths import SITE, Paths
from .planner import Planner
from .tables import Entry, extension_tables

_FLAG_KEYS = {"c": "c-flags", "c++": "cxx-flags", "cuda": "nvcc-flags", "hip": "hipcc-flags"}
_SWITCHES = ("openmp", "rdc", "half-operators", "gpu", "optional")
_OF_ANY_SOURCE = ("language", "archs", "only-archs", "rdc", "half-operators", "use")
_OF_THE_EXTENSION = ("optional", "suffix", "python-abi", "torch-abi")  # no override can hold these
_ABI = re.compile(r"(Py_LIMITED_API|TORCH_TARGET_VERSION)=0x0?([1-9])([0-9a-fA-F]{2})")
_ABSOLUTE = re.compile(r"(?<![\w.}/$])/[\w.+-]+/[^\s'\",:]*")


class CompileKeys:
    def __init__(self, exploration: Exploration, planner: Planner, paths: Paths, framework: str):
        self._runs, self._planner, self._paths = exploration.runs, planner, paths
        self._framework, self._root = framework, paths.root
        self._archs, self._conditions = Architectures(exploration), Conditions(exploration)
        self._dependencies: Keys = {}
        text = files.read_text(self._root / ".gitmodules")
        self.submodules = re.findall(r"^\s*path\s*=\s*(.*\S)", text, re.MULTILINE)
        self._setup_text = files.read_text(self._root / "setup.py")
        self._templates = self._find_templates()

    def table(self) -> Keys:
        names = sorted({name for run in self._runs for name in run.build.libraries})
        entries = {name: list(self._entries(name)) for name in names}
        patterns = {pattern for run in self._runs for pattern in run.recording.globs}
        table = extension_tables(entries, self._root, patterns)
        used = set(re.findall(r"options\.([\w-]+)", repr(table)))
        return table | {
            "framework": self._framework if self._framework != "torch" else "",
            "cuda-archs": self._archs.default,
            "options": {
                name: one for name, one in self._conditions.options.items() if name in used
            },
            "dependencies": self._dependencies,
        }

    def _entries(self, name: str) -> Iterator[Entry]:
        """Sets of runs are numbers with a bit for each, as for `Conditions`."""
        present: dict[tuple[str, str], int] = {}  # by source and language
        having: dict[Setting, dict[tuple[str, str], int]] = {}
        for number, run in enumerate(self._runs):
            for source, settings in run.build.libraries.get(name, {}).items():
                if not source.startswith((GENERATED, "/", SITE)):
                    unit = (source, value_of(settings, "language"))
                    present[unit] = present.get(unit, 0) | 1 << number
                    for setting in self._own(name, source, run):
                        where = having.setdefault(self._generalised(setting, run), {})
                        where[unit] = where.get(unit, 0) | 1 << number
        built = present.pop((LINK, ""))

        def when(true: int, among: int) -> str | None:
            """With no condition that fits, as in the first run; the comparison shows the rest."""
            found = self._conditions.find(true, among & ~true)
            return "" if found is None and true & among & -among else found

        if present and (condition := when(built, 2 ** len(self._runs) - 1)) is not None:
            yield Entry("", (), "when", condition)
        else:
            return
        for source in dict.fromkeys(source for source, _ in present):
            true = sum(runs for (other, _), runs in present.items() if other == source)
            if (condition := when(true, built)) is not None:
                yield Entry(condition, (), "sources", source)
        for setting, where in having.items():
            for language, sources, true, among in _groups(setting, where, present, built):
                condition = when(true, among)
                if setting.kind in _OF_THE_EXTENSION:
                    condition = "" if true & built & -built else None
                if condition is not None:
                    yield Entry(condition, sources, *_key(setting, language))

    def _own(self, name: str, source: str, run: Run) -> Iterator[Setting]:
        """The settings that it takes a key to get."""
        library = run.build.libraries[name]
        settings, language = library[source], value_of(library[source], "language")
        defaults = self._planner.defaults(self._framework, run.scenario["gpu"])
        usual, has = set(map(plain, defaults.get(language, ()))), set(map(plain, settings))
        macros = {
            one for one in usual if one.kind == "defines" and USUAL_MACROS.fullmatch(one.value)
        }
        if language in DEVICE and macros and macros.isdisjoint(has):
            yield Setting("half-operators")
        else:
            yield from (Setting("undefines", one.value) for one in sorted(macros - has))
        if language in DEVICE and Setting("device-link") in library[LINK]:
            yield Setting("rdc")
        file = value_of(library[LINK], "file")
        for setting in settings:
            kind, value = setting
            if kind == "language":
                if LANGUAGES.get(Path(source).suffix) != value.replace("hip", "cuda") != "cuda":
                    yield setting
            elif kind == "archs":
                yield from self._archs.setting((name, source), value, run)
            elif kind == "file":
                yield from self._of_file(name, file)
            elif (abi := _ABI.match(value)) and (abi[1][0] == "T" or ".cpython-" not in file):
                key = "python-abi" if abi[1][0] == "P" else "torch-abi"
                yield Setting(key, f"{abi[2]}.{int(abi[3], 16)}")
            elif kind == "standard":
                yield from self._standard(setting)
            elif kind == "libraries" and value in ("cudart", "amdhip64"):
                is_implied = any(value_of(one, "language") in DEVICE for one in library.values())
                yield from [] if is_implied else [Setting("gpu")]
            elif value.startswith(SITE):
                yield from self._dependency(value) if plain(setting) not in usual else ()
            elif not (plain(setting) in usual or is_frameworks(setting, self._framework)):
                # A path of this machine is left out, and so listed, unless setup.py spells it out.
                paths = _ABSOLUTE.findall(value)
                is_portable = SITE not in value and all(p in self._setup_text for p in paths)
                if is_portable and kind not in ("compiler", "device-link"):
                    yield setting
        if source == LINK:
            used = [
                *library,
                *(s.value for one in library.values() for s in one if "dirs" in s.kind),
            ]
            for folder in self.submodules:
                if any(globs.matches(self._root, path, f"./{folder}") for path in used if path):
                    yield Setting("submodules", folder)

    def _of_file(self, name: str, file: str) -> Iterator[Setting]:
        suffix = file[len(name) :]
        if suffix == ".abi3.so":  # a macro that names the version comes later, and so counts
            yield Setting("python-abi", self._runs[0].scenario["python"])
        elif ".cpython-" not in suffix and self._framework != "paddle":
            yield Setting("suffix", suffix)

    def _standard(self, setting: Setting) -> Iterator[Setting]:
        """`cxx-standard` is a minimum, so an older or a GNU standard stays a flag."""
        year = int(found[1]) if (found := re.fullmatch(r"c\+\+(\d+)", setting.value)) else 0
        if year in CXX_STANDARDS and year > 17:
            yield Setting("cxx-standard", str(year))
        elif not year or (year != 17 and self._framework == "none"):
            yield setting

    def _dependency(self, folder: str) -> Iterator[Setting]:
        """For a folder of another wheel, such as that of `numpy.get_include()`."""
        package = Path(folder.removeprefix(SITE)).parts[:-1]
        homes = [site.joinpath(*package, "include") for site in self._paths.sites if package]
        headers = [h.relative_to(home) for home in homes for h in home.rglob("*.h*") if h.is_file()]
        if headers and Path(folder).name == "include":
            name = package[-1] if package[0] == "nvidia" else package[0]
            header = min(headers, key=lambda h: (h.stem != name, h.stem[0] == "_", len(str(h)), h))
            self._dependencies[name] = {"header": str(header), "python-package": ".".join(package)}
            yield Setting("use", name)

    def _placeholders(self, run: Run) -> Iterator[tuple[str, str]]:
        for name, option in self._conditions.options.items():
            if isinstance(option["default"], str):
                yield f"{{options.{name}}}", self._conditions.fact(f"options.{name}", run.scenario)
        for fact in ("cuda", "torch")[run.scenario["gpu"] != "cuda" :]:
            yield from [("{cuda.version}", run.scenario[fact])] * (fact == "cuda")
            parts = (f"{{{fact}.major}}", f"{{{fact}.minor}}")
            yield from zip(parts, run.scenario[fact].split("."), strict=True)

    def _spellings(self, setting: Setting, run: Run) -> Iterator[tuple[Setting, str]]:
        for placeholder, text in self._placeholders(run):
            is_option = placeholder.startswith("{options")
            start, found, end = setting.value.rpartition(text) if text else ("", "", "")
            if found and (is_option or (start.endswith(("=", '="')) and end in ("", '"'))):
                yield Setting(setting.kind, start + placeholder + end), text

    def _find_templates(self) -> dict[Setting, int]:
        """Settings with a placeholder, and how many of its values they followed from run to run."""
        values: dict[Setting, set[str]] = {}
        for run in self._runs:
            lists = (one for library in run.build.libraries.values() for one in library.values())
            for setting in {setting for one in lists for setting in one}:
                for template, text in self._spellings(setting, run):
                    values.setdefault(template, set()).add(text)
        return {
            one: len(texts) for one, texts in values.items() if len(texts) > 1 or ANY_TEXT in texts
        }

    def _generalised(self, setting: Setting, run: Run) -> Setting:
        spellings = self._spellings(setting, run) if self._templates else ()
        fitting = (one for one, _ in spellings if one in self._templates)
        return max(fitting, key=self._templates.__getitem__, default=setting)


def _groups(
    setting: Setting,
    where: dict[tuple[str, str], int],
    present: dict[tuple[str, str], int],
    built: int,
) -> Iterator[tuple[str, tuple[str, ...], int, int]]:
    """The widest sets of sources that agree on a setting in every run.

    Each has its language and its files, unless it is all of them; the runs in which they have the
    setting; and those in which they are compiled.
    """

    def united(units: list[tuple[str, str]]) -> tuple[int, int] | None:
        true = false = 0
        for unit in units:
            true |= where.get(unit, 0)
            false |= present[unit] & ~where.get(unit, 0)
        return None if true & false else (true, true | false)

    kind = setting.kind
    if (LINK, "") in where:
        yield "", (), where[LINK, ""], built
        return
    on_device = kind in ("archs", "only-archs", "rdc", "half-operators")
    units = [one for one in present if not on_device or one[1] in DEVICE]
    is_whole = kind in (*_OF_THE_EXTENSION, "cxx-standard", "use")  # for all, if for any
    has_key = kind not in ("flags", "undefines", "standard")
    if has_key and (runs := united(list(where) if is_whole else units)):
        yield "", (), *runs
        return
    for language in dict.fromkeys(language for _, language in where):
        alike = [one for one in units if one[1] == language]
        if kind not in _OF_ANY_SOURCE and (runs := united(alike)):
            yield language, (), *runs
            continue
        groups: list[list[tuple[str, str]]] = []
        for unit in (one for one in alike if one in where):
            fitting = next((group for group in groups if united([*group, unit])), None)
            groups.append([unit]) if fitting is None else fitting.append(unit)
        for group in groups:
            yield language, tuple(source for source, _ in group), *(united(group) or (0, 0))


def _key(setting: Setting, language: str) -> tuple[str, Any]:
    kind, value = setting
    if kind in ("link-flags", "run-path"):
        return "link-flags", tuple(flag_for(setting, language))
    if language and kind not in _OF_ANY_SOURCE:
        return _FLAG_KEYS[language], tuple(flag_for(setting, language))
    if kind.endswith("archs"):
        return kind, tuple(value.split())
    return kind, True if kind in _SWITCHES else int(value) if kind == "cxx-standard" else value
