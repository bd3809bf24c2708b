"""Arranges the extensions' keys in tables and overrides, with each shared one said once."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from .model import Keys
from .patterns import source_globs

_LISTS = ("sources", "defines", "use", "submodules", "libraries")
_NOT_SHARED = ("when", "sources", "optional", "suffix", "python-abi", "torch-abi", "gpu")
_FOR_DEVICE_CODE = ("nvcc-flags", "hipcc-flags", "half-operators", "rdc", "archs", "only-archs")
_ON_WINDOWS, _ELSEWHERE = "platform == 'win32'", "platform != 'win32'"


class Entry(NamedTuple):
    when: str
    files: tuple[str, ...]
    key: str
    value: Any  # for a list, one item


def extension_tables(entries: dict[str, list[Entry]], root: Path, globs: Collection[str]) -> Keys:
    entries = {name: own for name, own in entries.items() if own}
    shared = _shared(list(entries.values()))
    extensions = {
        name: _table([entry for entry in own if entry not in shared], root, globs)
        for name, own in entries.items()
    }
    return _table(shared, root, globs) | {"extensions": extensions}


def _shared(lists: list[list[Entry]]) -> list[Entry]:
    on_device = [own for own in lists if any(str(e.value).endswith((".cu", ".hip")) for e in own)]

    def is_shared(entry: Entry) -> bool:
        concerned = on_device if entry.key in _FOR_DEVICE_CODE else lists
        if entry.files or entry.key in _NOT_SHARED or len(concerned) < 2:
            return False
        if entry.key.endswith("-dirs"):  # the order counts, and the shared ones come first
            return len({tuple(e for e in own if e.key == entry.key) for own in concerned}) == 1
        return all(entry in own for own in concerned)

    return list(filter(is_shared, dict.fromkeys(entry for own in lists for entry in own)))


def _table(entries: list[Entry], root: Path, globs: Collection[str]) -> Keys:
    tables: dict[tuple[str, tuple[str, ...]], Keys] = {("", ()): {}}
    for when, files, key, value in entries:
        table = tables.setdefault((when, files), {})
        if key in _LISTS or key.endswith(("-flags", "-dirs")):
            table.setdefault(key, []).append(value)
        elif value:
            table[key] = list(value) if isinstance(value, tuple) else value
    _use_msvc_keys(*(tables.setdefault((when, ()), {}) for when in ("", _ON_WINDOWS, _ELSEWHERE)))
    sources = [entry.value for entry in entries if entry.key == "sources"]
    for (when, files), table in tables.items():
        if "sources" in table:
            table["sources"] = source_globs(root, table["sources"], globs)
        if table and (when or files):
            table |= {"when": when} if when else {}
            table |= {"files": _file_patterns(files, sources)} if files else {}
    own, *overrides = tables.values()
    return own | {"overrides": list(filter(None, overrides))}


def _use_msvc_keys(own: Keys, on_windows: Keys, elsewhere: Keys) -> None:
    """Says in two keys of one table what would take two overrides."""
    for msvc_key, key, rival in (
        ("msvc-flags", "cxx-flags", "c-flags"),
        ("msvc-link-flags", "link-flags", ""),
    ):
        if (key in on_windows or key in elsewhere) and rival not in own:
            own[msvc_key] = [*own.get(key, ()), *on_windows.pop(key, ())]
            own[key] = [*own.get(key, ()), *elsewhere.pop(key, ())]


def _file_patterns(files: tuple[str, ...], sources: list[str]) -> list[str]:
    """An ending such as `*_sm80.cu` stands for several files, where no other source has it."""
    others = [source for source in sources if source not in files]

    def pattern(file: str) -> str:
        name = Path(file).name
        endings = [name[n:] for n in reversed(range(len(name))) if name[n] in "._"]
        exact = (e for e in endings if "[" not in e and not any(o.endswith(e) for o in others))
        ending = next(exact, None)
        is_shared = ending and sum(one.endswith(ending) for one in files) > 1
        return f"*{ending}" if is_shared else file if "/" in file else f"./{file}"

    return list(dict.fromkeys(map(pattern, files)))
