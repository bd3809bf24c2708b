"""Joins the runs with and without CUDA into one table, with each shared key said once."""

from __future__ import annotations

from itertools import takewhile
from pathlib import Path
from typing import Any

from .keys import Keys, has_device_code
from .patterns import source_globs
from .recording import Note

_OF_EXTENSIONS_ONLY = ("when", "suffix", "python-abi", "torch-abi", "gpu")
_FOR_DEVICE_CODE = ("nvcc-flags", "hipcc-flags", "half-operators", "rdc", "archs")
_IN_ANY_ORDER = ("sources", "defines", "use")


def join_runs(
    with_cuda: dict[str, Keys], without: dict[str, Keys] | None, notes: list[Note]
) -> dict[str, Keys]:
    """`without` is None for a project that cannot be built without CUDA."""
    if without is None:
        return {name: dict(keys) for name, keys in with_cuda.items()}
    joined = {}
    for name in sorted({*with_cuda, *without}):
        on_gpu, on_cpu = with_cuda.get(name), without.get(name)
        if on_gpu and on_cpu:
            joined[name] = _join(on_gpu, on_cpu)
            if on_gpu.get("gpu") and not on_cpu.get("gpu"):
                message = (
                    f"{name} links the CUDA runtime only where there is one, "
                    "but gpu = true always needs it"
                )
                notes.append(Note(message))
        elif on_gpu:
            joined[name] = {"when": "gpu", **on_gpu}
        elif on_cpu:
            joined[name] = {"when": "not gpu", **on_cpu}
    return joined


def _join(on_gpu: Keys, on_cpu: Keys) -> Keys:
    if has_device_code(on_cpu["sources"]):
        return dict(on_gpu)
    # These mean nothing without device code, or cannot stand in an override.
    unconditional = (*_FOR_DEVICE_CODE, *_OF_EXTENSIONS_ONLY, "overrides")
    keys = {name: on_gpu[name] for name in unconditional if name in on_gpu}
    cases = {
        when: {name: value for name, value in case.items() if name not in unconditional}
        for when, case in (("gpu", on_gpu), ("not gpu", on_cpu))
    }
    for name in list(cases["gpu"]):
        keys |= _take_shared(name, list(cases.values()))
    overrides = [{"when": when, **case} for when, case in cases.items() if case]
    return keys | ({"overrides": [*keys.get("overrides", ()), *overrides]} if overrides else {})


def hoist(extensions: dict[str, Keys]) -> Keys:
    """Takes out of the extensions what they all have."""
    tables = list(extensions.values())
    on_device = [table for table in tables if has_device_code(sources_of(table))]
    shared: Keys = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        concerned = on_device if name in _FOR_DEVICE_CODE else tables
        if len(concerned) > 1 and name not in ("sources", "overrides", *_OF_EXTENSIONS_ONLY):
            shared |= _take_shared(name, concerned)
    return shared


def _take_shared(name: str, tables: list[Keys]) -> Keys:
    """Lists append, so where order matters only a common start can move outward."""
    values = [table.get(name) for table in tables]
    if not all(values):
        return {}
    first: Any = values[0]
    if all(value == first for value in values):
        for table in tables:
            del table[name]
        return {name: first}
    if not isinstance(first, list) or name == "archs":
        return {}
    lists: list[Any] = values
    in_any_order = name in _IN_ANY_ORDER
    common = [item for item in first if all(item in other for other in lists)]
    shared = common if in_any_order else _common_start(lists)
    for table, items in zip(tables, lists, strict=True):
        rest = [i for i in items if i not in shared] if in_any_order else items[len(shared) :]
        table[name] = rest
        if not rest:
            del table[name]
    return {name: shared} if shared else {}


def _common_start(lists: list[list[Any]]) -> list[Any]:
    columns = zip(*lists, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def sources_of(extension: Keys) -> list[str]:
    """Under any condition."""
    return [source for table in with_overrides(extension) for source in table.get("sources", ())]


def with_overrides(extension: Keys) -> list[Keys]:
    return [extension, *extension.get("overrides", ())]


def shorten_sources(root: Path, extensions: dict[str, Keys]) -> None:
    for extension in extensions.values():
        for table in with_overrides(extension):
            if "sources" in table:
                table["sources"] = source_globs(root, table["sources"])
