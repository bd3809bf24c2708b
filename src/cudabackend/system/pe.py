"""Which DLLs a Windows library needs."""

from __future__ import annotations

import mmap
import struct

from ..files import StrPath

_64_BIT = 0x20B


def imported_dlls(path: StrPath) -> list[str]:
    """Nothing for any other kind of file."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _imports(data) if data[:2] == b"MZ" else []
    except (OSError, ValueError, struct.error):
        return []


def _imports(data: mmap.mmap) -> list[str]:
    (header,) = struct.unpack_from("<I", data, 0x3C)
    signature, count, size, kind = struct.unpack_from("<4s2xH12xH2xH", data, header)
    if signature != b"PE\0\0" or kind != _64_BIT:
        return []
    table = header + 24 + size
    sections = [struct.unpack_from("<12xIII", data, table + 40 * n) for n in range(count)]

    def offset(address: int) -> int:
        for start, length, in_file in sections:
            if start <= address < start + length:
                return int(address - start + in_file)
        raise ValueError("an address is in no section")

    (address,) = struct.unpack_from("<I", data, header + 24 + 120)
    names = []
    while address and (name := struct.unpack_from("<12xI", data, offset(address))[0]):
        start = offset(name)
        names.append(data[start : data.find(b"\0", start)].decode("latin-1"))
        address += 20
    return names
