"""What the child process is asked, and what it reports of one run of setup.py."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

CAPABILITY = (8, 0)  # of the GPU that setup.py is shown


class Note(NamedTuple):
    """Something that was not carried over. Line 0 is the file as a whole."""

    message: str
    line: int = 0
    file: str = "setup.py"


@dataclass(frozen=True)
class Gpu:
    """The toolkit that setup.py is shown."""

    kind: str  # "cuda" or "rocm"
    home: str
    version: str


@dataclass(frozen=True)
class Request:
    mirror: str  # stands for `/`
    root: str  # the copy of the project, in the mirror
    gpu: Gpu | None
    answer_file: str


@dataclass(frozen=True)
class RecordedExtension:
    name: str
    line: int
    framework: str
    for_gpu: bool  # made by CUDAExtension
    sources: list[str]
    include_dirs: list[str]
    library_dirs: list[str]
    runtime_library_dirs: list[str]
    libraries: list[str]
    defines: list[str]
    host_flags: list[str]
    nvcc_flags: list[str]
    link_flags: list[str]
    device_link: bool
    limited_api: str  # such as "3.10"
    bare_suffix: bool  # `name.so`, with no ABI tag
    c_as_cxx: bool


@dataclass
class Recording:
    root: str
    gpu: Gpu | None
    failure: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)  # under the names of setup()'s keywords
    extensions: list[RecordedExtension] = field(default_factory=list)
    package_folders: dict[str, str] = field(default_factory=dict)  # by dotted name
    wheel_files: dict[str, str] = field(default_factory=dict)  # where each file goes
    data_files: dict[str, str] = field(default_factory=dict)  # likewise, in the `.data` folder
    framework_folders: dict[str, str] = field(default_factory=dict)  # by framework
    read: list[str] = field(default_factory=list)
    written: dict[str, tuple[int, str]] = field(default_factory=dict)  # by which line and file
    keyword_lines: dict[str, int] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def reads_variable(name: str) -> str:
    return f"depends on the variable {name}"
