"""Reads a wheel that came from elsewhere, and checks it against its own RECORD."""

from __future__ import annotations

import base64
import csv
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..messages import BuildError, size
from .archive import require_safe_names

_MAX_UNPACKED_BYTES = 2**34
_MAX_TEXT_BYTES = 2**26
_STRONG_HASHES = ("sha256", "sha384", "sha512")


@contextmanager
def opened_wheel(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as wheel:
            yield wheel
    except (BadZipFile, zlib.error, EOFError, UnicodeError, csv.Error, RuntimeError) as error:
        raise BuildError(f"it is not a sound wheel ({error})") from None


def text_in(wheel: ZipFile, name: str) -> str:
    if name not in wheel.namelist():
        raise BuildError(f"it has no {name}")
    if wheel.getinfo(name).file_size > _MAX_TEXT_BYTES:
        raise BuildError(f"its {name} is larger than {size(_MAX_TEXT_BYTES)}")
    return wheel.read(name).decode()


def require_intact(wheel: ZipFile, dist_info: str) -> None:
    members = [member for member in wheel.infolist() if not member.is_dir()]
    if sum(member.file_size for member in members) > _MAX_UNPACKED_BYTES:
        raise BuildError(f"it unpacks to more than {size(_MAX_UNPACKED_BYTES)}")
    require_safe_names({member.filename: b"" for member in members})
    own_name = f"{dist_info}/RECORD"
    rows = csv.reader(text_in(wheel, own_name).splitlines())
    listed = {row[0]: row[1] for row in rows if len(row) == 3}
    for member in members:
        # Each name is taken once, so a second member of that name is not listed.
        if (stated := listed.pop(member.filename, None)) is None:
            raise BuildError(f"its RECORD does not list {member.filename}")
        algorithm, _, expected = stated.partition("=")
        if member.filename != own_name:
            digest = hashlib.new(algorithm if algorithm in _STRONG_HASHES else "sha256")
            with wheel.open(member) as file:
                while chunk := file.read(2**20):
                    digest.update(chunk)
            if base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode() != expected:
                raise BuildError(f"its {member.filename} does not match its RECORD")
    if listed:
        raise BuildError(f"it lacks {min(listed)}, which its RECORD lists")
