"""The host code and data that an object can reach, read from its ELF sections.

It expects `-ffunction-sections -fdata-sections`, so that each function and variable stands alone.
"""

from __future__ import annotations

import hashlib
import re
import struct
from pathlib import Path
from typing import NamedTuple

_SYMTAB, _RELA, _NOBITS, _INIT_ARRAY, _FINI_ARRAY = 2, 4, 8, 14, 15
_MERGED, _STRINGS = 0x10, 0x20
_GLOBAL, _SECTION_SYMBOL = 1, 3
# Compilers number what has no name in order of appearance, unused declarations included.
_COUNTED = re.compile(r"\d*\._anon_\d+|\d*\$_\d+|\.\d+$|\d*__C\d+|(?<=_ZN)\d*Ut\d*_")
_DEVICE_SECTIONS = (".nv_fatbin", "__nv_relfatbin", "__nv_module_id")


class _Section(NamedTuple):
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


def reachable_code(path: Path) -> dict[str, list[str]]:
    """Digests, by section name, of all that the exported symbols and initialisers lead to."""
    image = path.read_bytes()
    (table,) = struct.unpack_from("<Q", image, 0x28)
    count, names_index = struct.unpack_from("<HH", image, 0x3C)

    def header(index: int) -> _Section:
        return _Section(*struct.unpack_from("<IIQQQQIIQQ", image, table + 64 * index))

    sections = [header(index) for index in range(count or header(0).size)]
    names = sections[names_index if names_index != 0xFFFF else sections[0].link]

    def content(section: _Section) -> bytes:
        return (
            bytes(section.size)
            if section.kind == _NOBITS
            else image[section.offset : section.offset + section.size]
        )

    def string(start: int) -> str:
        return image[start : image.index(0, start)].decode("latin-1")

    def section_name(index: int) -> str:
        return _COUNTED.sub("", string(names.offset + sections[index].name))

    symtab = next(section for section in sections if section.kind == _SYMTAB)
    symbols = list(struct.iter_unpack("<IBBHQQ", content(symtab)))
    relocations = {section.info: content(section) for section in sections if section.kind == _RELA}
    pending = [
        home
        for _, info, _, home, _, _ in symbols
        if info >> 4 == _GLOBAL and 0 < home < len(sections)
    ]
    pending += [
        index
        for index, section in enumerate(sections)
        if section.kind in (_INIT_ARRAY, _FINI_ARRAY)
    ]

    def target(symbol: int, addend: int) -> object:
        name, info, _, home, value, _ = symbols[symbol]
        if not 0 < home < len(sections):
            return string(sections[symtab.link].offset + name), addend
        section = sections[home]
        if section.flags & _MERGED:  # literals: the content counts, not the place
            start = section.offset + value + (addend if info & 15 == _SECTION_SYMBOL else 0)
            return (
                string(start)
                if section.flags & _STRINGS
                else image[start : start + section.entry_size]
            )
        pending.append(home)
        return section_name(home), value + addend

    found: dict[str, list[str]] = {}
    seen = set()
    while pending:
        index = pending.pop()
        if index not in seen and section_name(index) not in _DEVICE_SECTIONS:
            seen.add(index)
            entries = struct.iter_unpack("<QIIq", relocations.get(index, b""))
            uses = [
                (offset, kind, target(symbol, addend)) for offset, kind, symbol, addend in entries
            ]
            digest = hashlib.sha256(content(sections[index]) + repr(uses).encode()).hexdigest()
            found.setdefault(section_name(index), []).append(digest)
    return {name: sorted(digests) for name, digests in found.items()}
