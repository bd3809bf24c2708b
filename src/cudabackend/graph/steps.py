"""A build's steps as plain data, kept in the build folder for the programs that ninja starts."""

from __future__ import annotations

import os

from .. import files
from ..cache.store import sealed, unsealed
from ..launcher.job import Workplace
from ..launcher.settings import NESTED, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    # Its objects, the linker, the flags that follow the objects, and whether it links device code.
    LinkStep = tuple[list[str], list[str], list[str], bool]

_FILE = "steps"


class Steps:
    def __init__(
        self,
        root: str,
        folder: str,
        options: list[str],
        compiles: dict[str, list[str]],
        links: dict[str, LinkStep],
    ) -> None:
        """Both kinds of step are by their output, and a link comes after those that it needs."""
        self.root = root  # where the commands run
        self.folder = folder
        self.options = options  # of the launcher
        self.compiles = compiles
        self.links = links

    def save(self) -> None:
        files.write_if_changed(os.path.join(self.folder, _FILE), sealed(_FILE, vars(self)))

    @classmethod
    def load(cls, folder: str) -> Steps:
        if not (values := unsealed(_FILE, files.read(os.path.join(folder, _FILE)))):
            raise SystemExit(f"cudabackend: error: {folder} is damaged; build the project again")
        return cls(**values)

    def workplace(self, environment: dict[str, str]) -> Workplace:
        settings, _ = Settings.read(self.options, environment)
        return Workplace(settings, self.root, {**environment, **settings.variables, NESTED: "1"})
