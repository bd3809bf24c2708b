"""What a shared library defines and needs, looked up as the dynamic loader does.

`nm` would list all of torch's symbols, which takes longer than a build from the cache.
pyelftools takes 0.5 s for the symbols of libtorch_python, and this reader 0.01 s.
"""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from ..files import StrPath

_LITTLE_ENDIAN_64_BIT = b"\x7fELF\x02\x01"
_RELOCATIONS, _DYNAMIC, _SYMBOLS, _GNU_HASH = 4, 6, 11, 0x6FFFFFF6  # kinds of section
_VERSIONS_DEFINED, _VERSIONS_NEEDED = 0x6FFFFFFD, 0x6FFFFFFE
_NEEDED, _RUN_PATHS = (1,), (15, 29)  # tags in the dynamic section
_GLOBAL = 1  # a symbol's binding; a weak one may stay undefined
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section


class Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def sections_of(image: bytes | mmap.mmap) -> list[Section]:
    table, size, count = struct.unpack_from("<Q10xHH", image, 40)

    def section(index: int) -> Section:
        return Section(*struct.unpack_from("<IIQQQQIIQQ", image, table + size * index))

    # A count that is too large for the header is in the first section.
    return [section(index) for index in range(count or section(0).size)] if table else []


@cache
def _gnu_hash(name: bytes) -> int:
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def read_library(path: StrPath) -> SharedLibrary | None:
    """None for anything else, such as a linker script or a library with no section headers."""
    try:
        return SharedLibrary(os.fspath(path))
    except (OSError, ValueError, LookupError, struct.error):
        return None


class SharedLibrary:
    def __init__(self, path: str) -> None:
        self.path = path
        with open(path, "rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if self._data[:6] != _LITTLE_ENDIAN_64_BIT:
            raise ValueError("not a library for this machine")
        self._sections = sections_of(self._data)
        by_kind = {section.kind: section for section in self._sections}
        self._symbols, self._hashes = by_kind[_SYMBOLS], by_kind.get(_GNU_HASH)
        self._strings = self._sections[self._symbols.link].offset
        self.needed = self._dynamic_texts(_NEEDED)
        origin = os.path.dirname(path)
        self.run_paths = [
            folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
            for text in self._dynamic_texts(_RUN_PATHS)
            for folder in text.split(":")
        ]

    def _rows(self, kind: int, layout: str) -> Iterator[tuple[Any, ...]]:
        for section in self._sections:
            if section.kind == kind:
                content = self._data[section.offset : section.offset + section.size]
                yield from struct.iter_unpack(layout, content)

    def _text(self, offset: int) -> bytes:
        start = self._strings + offset
        return self._data[start : self._data.find(b"\0", start)]

    def _dynamic_texts(self, tags: tuple[int, ...]) -> list[str]:
        rows = self._rows(_DYNAMIC, "<qQ")
        return [os.fsdecode(self._text(value)) for tag, value in rows if tag in tags]

    def _chain(self, place: int, layout: str) -> Iterator[tuple[int, ...]]:
        """Records with their places. The last field of each leads to the next."""
        step = -1
        while step:
            *fields, step = struct.unpack_from(layout, self._data, place)
            yield place, *fields
            place += step

    def needed_versions(self) -> dict[str, set[str]]:
        """Such as GLIBCXX_3.4.29, by the library that must define it."""
        return {
            os.fsdecode(self._text(file)): {
                os.fsdecode(self._text(name)) for _, name in self._chain(place + first, "<8xII")
            }
            for section in self._sections
            if section.kind == _VERSIONS_NEEDED
            for place, file, first in self._chain(section.offset, "<4xIII")
        }

    def defined_versions(self) -> set[str]:
        return {
            os.fsdecode(self._text(*struct.unpack_from("<I", self._data, place + first)))
            for section in self._sections
            if section.kind == _VERSIONS_DEFINED
            for place, first in self._chain(section.offset, "<12xII")
        }

    def required(self) -> set[bytes]:
        """The symbols that the loader must find elsewhere."""
        used = {index for (index,) in self._rows(_RELOCATIONS, "<12xI8x")}
        return {
            self._text(name)
            for index, (name, info, section) in enumerate(self._rows(_SYMBOLS, _SYMBOL.format))
            if not section and info >> 4 == _GLOBAL and index in used
        }

    @cached_property
    def defined(self) -> set[bytes]:
        rows = self._rows(_SYMBOLS, _SYMBOL.format)
        return {self._text(name) for name, _, section in rows if section}

    def defines(self, name: bytes) -> bool:
        if not self._hashes:
            return name in self.defined
        data, wanted = self._data, _gnu_hash(name)
        bucket_count, first, bloom_words = struct.unpack_from("<III", data, self._hashes.offset)
        buckets = self._hashes.offset + 16 + 8 * bloom_words
        chains = buckets + 4 * (bucket_count - first)
        (index,) = struct.unpack_from("<I", data, buckets + 4 * (wanted % bucket_count))
        while index:
            (hashed,) = struct.unpack_from("<I", data, chains + 4 * index)
            if hashed | 1 == wanted | 1:
                place = self._symbols.offset + index * _SYMBOL.size
                offset, _, section = _SYMBOL.unpack_from(data, place)
                if section and self._text(offset) == name:
                    return True
            index = 0 if hashed & 1 else index + 1  # the lowest bit ends a chain
        return False
