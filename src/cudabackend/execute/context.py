"""What every step of one build is told, through a file in the build folder."""

from __future__ import annotations

import json
import re
from functools import cached_property

from .. import files

FILE_NAME = "context.json"


class Context:
    # Not a dataclass: importing that module would add a third to each step's start-up.
    root: str
    build_dir: str
    store_dir: str
    places: dict[str, str]  # folders that differ between machines, by a name that does not
    library_dirs: list[str]  # headers that may be trimmed
    system_dirs: list[str]  # where the compiler looks after the -I folders
    variables: dict[str, str]  # for the compilers
    has_framework: bool
    launcher: list[str]
    remote: bool  # whether the launcher compiles on other machines
    host_tuning: list[str]  # flags that make the host compiler faster and change nothing else
    jobs: int
    memory: int
    reproducible_flags: bool  # whether nvcc has --frandom-seed

    def __init__(self, **values: object) -> None:
        self._values = values
        vars(self).update(values)

    def save(self) -> None:
        files.write_if_changed(f"{self.build_dir}/{FILE_NAME}", json.dumps(self._values).encode())

    @classmethod
    def load(cls) -> Context:
        return cls(**json.loads(files.read(FILE_NAME)))

    @cached_property
    def longest_first(self) -> list[tuple[str, str]]:
        return sorted(self.places.items(), key=lambda item: -len(item[1]))

    def portable(self, text: str) -> str:
        """`text` as it would read in any other checkout and environment."""
        for name, folder in self.longest_first:
            if folder in text:
                text = re.sub(rf"{re.escape(folder)}(?![\w.-])", f"\x01{name}\x01", text)
        return text

    def local(self, text: str) -> str:
        for name, folder in self.places.items():
            text = text.replace(f"\x01{name}\x01", folder)
        return text
