"""Writes a wheel, streaming each member. The same contents always give the same bytes."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from packaging.version import Version

from .. import __version__, files, system
from ..facts import Facts
from ..system.libraries import SHARED_LIBRARY
from .archive import Contents, archive_stem, archive_time, open_member, require_safe_names
from .deflating import Deflater
from .writers import ZipWriter

_CHUNK = 2**20
_LEVEL = 3  # for compiled code: a twentieth larger than zlib's default, in half the time


def wheel_tag(python_abis: Collection[str], paths: Iterable[str]) -> str:
    """The narrowest that any extension needs. With none, the wheel's paths may hold a library."""
    machine = system.wheel_platform()
    abis = set(python_abis) - {"none"}
    if "" in abis:
        python = f"cp{sys.version_info.major}{sys.version_info.minor}"
        flags = getattr(sys, "abiflags", "t" * bool(sysconfig.get_config_var("Py_GIL_DISABLED")))
        return f"{python}-{python}{flags}-{machine}"
    if abis:
        return f"cp{max(abis, key=Version).replace('.', '')}-abi3-{machine}"
    is_binary = python_abis or any(map(SHARED_LIBRARY.fullmatch, paths))
    return f"py3-none-{machine}" if is_binary else "py3-none-any"


def wheel_file(tag: str, facts: Facts) -> Contents:
    text = (
        f"Wheel-Version: 1.0\nGenerator: cudabackend {__version__}\nRoot-Is-Purelib: "
        f"{str(tag.endswith('-any')).lower()}\nTag: {tag}\n"
    )
    return {f"{archive_stem(facts)}.dist-info/WHEEL": text.encode()}


def write_wheel(contents: Contents, tag: str, facts: Facts, folder: Path) -> str:
    stem = archive_stem(facts)
    dist_info, name = f"{stem}.dist-info/", f"{stem}-{tag}.whl"
    contents = contents | wheel_file(tag, facts)
    require_safe_names(contents)
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    folder.mkdir(parents=True, exist_ok=True)
    with (
        Deflater(_LEVEL, facts.jobs) as deflater,
        files.replacing(folder / name) as temporary,
        open(temporary, "wb") as file,
    ):
        archive = ZipWriter(file, deflater, archive_time(facts))
        for path in sorted(contents, key=lambda path: (path.startswith(dist_info), path)):
            rows.writerow([path, *_add(archive, path, contents[path])])
        rows.writerow([f"{dist_info}RECORD", "", ""])
        _add(archive, f"{dist_info}RECORD", record.getvalue().encode())
        archive.finish()
    return name


def _add(archive: ZipWriter, path: str, content: Path | bytes) -> tuple[str, int]:
    """Returns the member's digest, as RECORD spells it, and its size."""
    source, size, mode = open_member(path, content)
    digest = hashlib.sha256()

    def chunks() -> Iterator[bytes]:
        while chunk := source.read(_CHUNK):
            digest.update(chunk)
            yield chunk

    with source:
        size = archive.add(path, chunks(), size, mode)
    return f"sha256={base64.urlsafe_b64encode(digest.digest()).rstrip(b'=').decode()}", size
