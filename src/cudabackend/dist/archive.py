"""What wheels and sdists share: their names, their time, and how members are given."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import BinaryIO

from ..config.project import underscored
from ..facts import Facts
from ..messages import BuildError

Contents = dict[str, Path | bytes]  # by path in the archive

_EARLIEST_TIME, _LATEST_TIME = 315532800, 2**32 - 1  # zip starts in 1980, and gzip ends in 2106
_SCRIPT = re.compile(r"[^/]+\.data/scripts/")


def archive_stem(facts: Facts) -> str:
    return f"{underscored(facts.project.metadata.name).lower()}-{facts.version}"


def archive_time(facts: Facts) -> int:
    given = facts.environment.get("SOURCE_DATE_EPOCH", "").strip() or "0"
    if not re.fullmatch(r"[0-9]{1,10}", given) or int(given) > _LATEST_TIME:
        raise BuildError(f"SOURCE_DATE_EPOCH must be seconds from 1970 to 2106, not '{given}'")
    return max(int(given), _EARLIEST_TIME)


def is_script(name: str) -> bool:
    return bool(_SCRIPT.match(name))


def open_member(name: str, content: Path | bytes) -> tuple[BinaryIO, int, int]:
    """The file, its size and its mode."""
    if isinstance(content, bytes):
        return io.BytesIO(content), len(content), 0o755 if is_script(name) else 0o644
    status = content.stat()
    mode = 0o755 if status.st_mode & 0o100 or is_script(name) else 0o644
    return content.open("rb"), status.st_size, mode


def require_safe_names(contents: Contents) -> None:
    for name in contents:
        if not name.isprintable():
            raise BuildError(
                f"the name {name!r} is not plain UTF-8 text, as an archive needs; "
                "rename or exclude the file"
            )
        if "/../" in f"/{name}/".replace("\\", "/") or name.startswith("/"):
            raise BuildError(
                f"{name} is outside the project, so an archive has no place for it; move it "
                "inside, or for a wheel give it one in tool.cudabackend.wheel.map"
            )
    for folder in {name.rpartition("/")[0] for name in contents}:
        while folder and folder not in contents:
            folder = folder.rpartition("/")[0]
        if folder:
            raise BuildError(
                f"{folder} would be both a file and a folder; to put a file into a folder, "
                "end its target in tool.cudabackend.wheel.map with a slash"
            )
