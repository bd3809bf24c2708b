"""The machine code of every kernel in an object or library, as cuobjdump prints it."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from pathlib import Path

from ..messages import BuildError
from ..system import find_program
from ..system.programs import ask

# nvcc makes the names of unnamed namespaces and static functions from the source's path.
_PER_FILE_NAME = re.compile(r"(\d+)(_GLOBAL__N_|_INTERNAL_)")
_PER_FILE_END = re.compile(r"_[0-9a-f]{8}(?:_\d+)?$")
_HEADING = re.compile(r"^arch = (sm_\w+)|^\s*Function : (\S+)", re.MULTILINE)


def cuobjdump(*arguments: str | Path) -> str:
    folders = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"]
    folders += [
        str(folder) for site in sys.path for folder in Path(site).glob("nvidia/cu[0-9]*/bin")
    ]
    environment = {**os.environ, "PATH": os.pathsep.join(folders)}
    program = find_program("cuobjdump", environment)
    if not program or not find_program("nvdisasm", environment):
        raise BuildError(
            "reading device code needs two tools; run: "
            "pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm"
        )
    worked, output = ask([program, *map(str, arguments)], environment)
    if not worked and "does not contain device code" not in output:
        raise BuildError(f"cuobjdump failed: {output[-500:]}")
    return output


def _portable(name: str) -> str:
    while found := _PER_FILE_NAME.search(name):
        # The name before may end in digits too, so take the length whose end fits the form.
        start, digits = found.start(2), found[1]
        lengths = [int(digits[-count:]) for count in (2, 3)]
        fitting = (n for n in lengths if _PER_FILE_END.search(name[start : start + n]))
        name = f"{name[: found.start()]}(unnamed){name[start + next(fitting, lengths[0]) :]}"
    return name


def kernels_in(path: Path) -> dict[tuple[str, str], list[str]]:
    """Digests by architecture and name. Files of one library may repeat a name."""
    kernels: dict[tuple[str, str], list[str]] = {}
    arch = ""
    parts = _HEADING.split(cuobjdump("-sass", path))
    for new_arch, name, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        arch = new_arch or arch
        if name:
            encoded = "".join(re.findall(r"/\* 0x(\w+) \*/", text))
            kernels.setdefault((arch, _portable(name)), []).append(
                hashlib.sha256(encoded.encode()).hexdigest()
            )
    return {key: sorted(digests) for key, digests in kernels.items()}
