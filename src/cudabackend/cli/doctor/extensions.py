"""Names the installed extensions that were built against another framework, without loading any.

Ours record its version. Those of other builders are known by symbols that torch lacks.
"""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ... import files
from ...config.conditions import Release
from ...dist.editable import installed, is_outdated
from ...facts import Facts
from ...frameworks import Framework
from ...messages import BuildError, amount
from ...shipped.editable_hook import problem_in
from ...shipped.rebuild_command import rebuild_command
from ...shipped.torch_check import fits
from ...system.elf import read_library
from ...system.libraries import libraries_of_framework
from ...system.loader import Loader, demangled
from ...toolchains.toolkit import LABELS, dotted, runtime_named
from .check import OK, PROBLEM, Check

_RECORD = "cudabackend.json"
_TORCH_LIBRARY = re.compile(r"lib(?:c10|torch)(?:_(?:cpu|cuda|hip|python))?\.so")
_TORCH_SYMBOL = re.compile(rb"_Z(?:T[VIS])?NK?(?:2at|3c10|5torch|6caffe2)|aoti_torch_")


def check_extensions(facts: Facts) -> Iterator[Check]:
    try:
        framework = facts.framework
    except BuildError:
        return
    seen, good = {framework.name}, 0
    for dist_info in (d for site in facts.python.sites for d in sorted(site.glob("*.dist-info"))):
        name, _, version = dist_info.stem.partition("-")
        if name.lower() in seen:  # an earlier site hides it
            continue
        seen.add(name.lower())
        mismatch = _recorded_mismatch(dist_info, framework)
        if not mismatch and framework.name == "torch":
            by_symbols = _mismatch_by_symbols(dist_info, facts)
            mismatch = mismatch if by_symbols is None else by_symbols
        if mismatch:
            detail = f"{name} {version} {mismatch}"
            yield Check("extensions", PROBLEM, detail, rebuild_command(name))
        good += mismatch == ""
    if good:
        detail = f"{amount(good, 'installed package')} built for this {framework.name}"
        yield Check("extensions", OK, detail)


def _recorded_mismatch(dist_info: Path, framework: Framework) -> str | None:
    """None if it has no record of this framework, and empty if it fits."""
    try:
        record = json.loads(files.read(dist_info / _RECORD))
        built, extensions = record["framework"], record["extensions"].values()
        if built["name"] != framework.name:
            return None
        if root := _editable_root(dist_info):  # it may have been rebuilt since it was made
            return problem_in(root)
        gpu = _gpu_in({framework.gpu: dotted(framework.gpu_version)})
        for one in extensions:
            its_gpu = _gpu_in(built) if one["gpu"] else ""
            needs = {"torch": built["version"], "torch_abi": one["torch-abi"], "gpu": its_gpu}
            if not fits(needs, framework.version, gpu):
                return (
                    f"was built against {framework.name} {built['version']}{its_gpu}, "
                    f"but this is {framework.name} {framework.version}{gpu}"
                )
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return ""


def _gpu_in(versions: dict[str, str]) -> str:
    return "".join(
        f" for {runtime_named(gpu, Release.parse(versions[gpu]).numbers)}"
        for gpu in LABELS
        if versions.get(gpu)
    )


def _mismatch_by_symbols(dist_info: Path, facts: Facts) -> str | None:
    """None if it has no library that needs torch, and empty if torch has all that they need."""
    rows = csv.reader(files.read_text(dist_info / "RECORD").splitlines())
    paths = [dist_info.parent / row[0] for row in rows if row and row[0].endswith(".so")]
    libraries = [one for one in map(read_library, paths) if one]
    users = [one for one in libraries if any(map(_TORCH_LIBRARY.fullmatch, one.needed))]
    if not users:
        return None
    torch = libraries_of_framework(facts.framework.root)
    symbols = filter(_TORCH_SYMBOL.match, {name for one in users for name in one.required()})
    lacks = sorted(Loader((), facts.environment).unresolved(symbols, [*torch, *paths]))
    if not lacks:
        return ""
    return (
        f"was built against another torch: it needs {demangled(lacks[:1], facts.environment)[0]}, "
        f"which torch {facts.framework.version} lacks"
    )


def _editable_root(dist_info: Path) -> str | None:
    """The project's folder, if this is one of our editable installs (PEP 610)."""
    try:
        url = json.loads(files.read(dist_info / "direct_url.json"))["url"]
        install = installed(Path(unquote(urlsplit(url).path)).resolve())
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return install["root"] if install and not is_outdated(install) else None
