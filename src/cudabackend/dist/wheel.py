"""Writes a wheel, streaming each member. The same contents always give the same bytes."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import platform
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from .. import __version__, files
from ..facts import Facts
from ..frameworks import Library
from .contents import Contents, file_mode, open_content, require_text_names
from .deflating import Deflater
from .metadata import archive_stem, archive_time

_CHUNK = 2**20
_LEVEL = 3  # for compiled code: a twentieth larger than zlib's default, in half the time


def wheel_tag(libraries: Sequence[Library], has_other_binaries: bool) -> str:
    """The narrowest that any library needs."""
    machine = f"linux_{platform.machine()}"
    abis = {library.python_abi for library in libraries} - {"none"}
    if "" in abis:
        python = f"cp{sys.version_info.major}{sys.version_info.minor}"
        return f"{python}-{python}{sys.abiflags}-{machine}"
    if abis:
        return f"cp{max(abis, key=Version).replace('.', '')}-abi3-{machine}"
    return f"py3-none-{machine}" if libraries or has_other_binaries else "py3-none-any"


def write_wheel(contents: Contents, tag: str, facts: Facts, folder: Path) -> str:
    stem = archive_stem(facts)
    dist_info = f"{stem}.dist-info/"
    wheel_file = (
        f"Wheel-Version: 1.0\nGenerator: cudabackend {__version__}\nRoot-Is-Purelib: "
        f"{str(tag.endswith('-any')).lower()}\nTag: {tag}\n"
    )
    contents = {**contents, f"{dist_info}WHEEL": wheel_file.encode()}
    require_text_names(contents)
    moment = time.gmtime(archive_time(facts))[:6]
    name = f"{stem}-{tag}.whl"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    folder.mkdir(parents=True, exist_ok=True)
    with (
        Deflater(_LEVEL, facts.jobs) as deflater,
        files.replacing(folder / name) as temporary,
        zipfile.ZipFile(temporary, "w") as archive,
    ):
        for path in sorted(contents, key=lambda path: (path.startswith(dist_info), path)):
            info = zipfile.ZipInfo(path, moment)
            rows.writerow([path, _add(archive, info, contents[path], deflater), info.file_size])
        info = zipfile.ZipInfo(f"{dist_info}RECORD", moment)
        rows.writerow([info.filename, "", ""])
        _add(archive, info, record.getvalue().encode(), deflater)
    return name


def _add(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, content: Path | bytes, deflater: Deflater
) -> str:
    """Returns the member's digest, as RECORD spells it."""
    info.compress_type = zipfile.ZIP_DEFLATED
    info.external_attr = (0o100000 | file_mode(content)) << 16
    # zipfile turns on zip64 by this.
    info.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
    digest = hashlib.sha256()
    with open_content(content) as source, archive.open(info, "w") as member:
        member._compressor = deflater  # type: ignore[attr-defined]
        while chunk := source.read(_CHUNK):
            digest.update(chunk)
            member.write(chunk)
    return f"sha256={base64.urlsafe_b64encode(digest.digest()).rstrip(b'=').decode()}"
