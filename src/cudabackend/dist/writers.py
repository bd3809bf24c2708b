"""Writes the zip and gzip formats, as `zipfile` and `gzip` cannot take another compressor.

The layouts are those of PKWARE's APPNOTE.TXT, section 4, and of RFC 1952.
"""

from __future__ import annotations

import struct
import time
import zlib
from collections.abc import Iterable
from typing import BinaryIO

from .deflating import Deflater

_ZIP64_FROM = 2**31 - 2**24  # some readers take 32 bits as signed, and deflate can grow a file
_IN_ZIP64 = 0xFFFFFFFF  # stands in a field whose value is in the zip64 record
_UTF8_NAME, _DEFLATED, _UNIX, _REGULAR_FILE = 0x800, 8, 3, 0o100000


class ZipWriter:
    def __init__(self, file: BinaryIO, deflater: Deflater, moment: int) -> None:
        self._file = file
        self._deflater = deflater
        year, month, day, hour, minute, second = time.gmtime(moment)[:6]
        self._time = (hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day)
        self._directory: list[bytes] = []

    def add(self, path: str, chunks: Iterable[bytes], size: int, mode: int) -> int:
        """Returns the real size; the one given only says whether zip64 is needed."""
        file, name, start = self._file, path.encode(), self._file.tell()
        is_zip64 = max(size, start) >= _ZIP64_FROM
        version = 45 if is_zip64 else 20

        def header(checksum: int, *numbers: int) -> tuple[bytes, bytes]:
            """The fields that both headers have, and what follows them."""
            extra = struct.pack(f"<2H{len(numbers)}Q", 1, 8 * len(numbers), *numbers) * is_zip64
            sizes = (_IN_ZIP64, _IN_ZIP64) if is_zip64 else (numbers[1], numbers[0])
            fields = (version, _UTF8_NAME, _DEFLATED, *self._time, checksum, *sizes)
            return struct.pack("<5H3I2H", *fields, len(name), len(extra)), name + extra

        file.write(b"PK\3\4" + b"".join(header(0, 0, 0)))  # the numbers are not known yet
        checksum = size = packed = 0
        for chunk in chunks:
            checksum, size = zlib.crc32(chunk, checksum), size + len(chunk)
            packed += file.write(self._deflater.compress(chunk))
        packed += file.write(self._deflater.flush())
        end = file.tell()
        file.seek(start + 4)
        file.write(b"".join(header(checksum, size, packed)))
        file.seek(end)
        fields, rest = header(checksum, size, packed, start)
        place = struct.pack("<6x2I", (_REGULAR_FILE | mode) << 16, _IN_ZIP64 if is_zip64 else start)
        self._directory.append(b"PK\1\2" + bytes([version, _UNIX]) + fields + place + rest)
        return size

    def finish(self) -> None:
        file, start, count = self._file, self._file.tell(), len(self._directory)
        size = file.write(b"".join(self._directory))
        if count >= 0xFFFF or start + size >= _ZIP64_FROM:
            file.write(struct.pack("<4sQ2H8x4Q", b"PK\6\6", 44, 45, 45, count, count, size, start))
            file.write(struct.pack("<4s4xQI", b"PK\6\7", start + size, 1))
            count, size, start = 0xFFFF, _IN_ZIP64, _IN_ZIP64
        file.write(struct.pack("<4s4x2H2I2x", b"PK\5\6", count, count, size, start))


class GzipWriter:
    """As much of a file as `tarfile` needs."""

    def __init__(self, file: BinaryIO, deflater: Deflater, moment: int) -> None:
        self._file = file
        self._deflater = deflater
        self._checksum = self._size = 0
        file.write(struct.pack("<2sBxIxB", b"\x1f\x8b", _DEFLATED, moment, _UNIX))

    def write(self, data: bytes) -> None:
        self._checksum, self._size = zlib.crc32(data, self._checksum), self._size + len(data)
        self._file.write(self._deflater.compress(data))

    def tell(self) -> int:
        return self._size

    def finish(self) -> None:
        self._file.write(self._deflater.flush())
        self._file.write(struct.pack("<2I", self._checksum, self._size % 2**32))
