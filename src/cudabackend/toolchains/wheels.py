"""NVIDIA's wheels. pip leaves those of one CUDA behind when a framework moves to another."""

from __future__ import annotations

import re
from pathlib import Path

from .. import files

# CUDA 12 and earlier had a folder for each of these; from 13 on they share `cu13` and so on.
_SPLIT_PARTS = re.compile(r"cublas|cuda_\w+|cufft|cufile|curand|cusolver|cusparse|nvjitlink|nvtx")
_LAST_SPLIT = 12


def is_part_of_toolkit(wheel: Path) -> bool:
    """Not so cuDNN or NCCL, which a project must ask for."""
    return bool(re.fullmatch(r"cu\d+", wheel.name) or _SPLIT_PARTS.fullmatch(wheel.name))


def is_for_cuda(wheel: Path, major: int | None) -> bool:
    """`wheel` is a folder in a site. One that shows no version of CUDA suits any."""
    if major is None or wheel.parent.name != "nvidia":
        return True
    if shared := re.fullmatch(r"cu(\d+)", wheel.name):
        return int(shared[1]) == major
    installed = wheel.parent.parent.glob(f"nvidia_{wheel.name}_cu*.dist-info")
    majors = {int(n) for one in installed for n in re.findall(r"_cu(\d+)-", one.name)}
    if majors:
        return major in majors
    return major <= _LAST_SPLIT or not _SPLIT_PARTS.fullmatch(wheel.name)


def wheels_in(site: Path, major: int | None) -> list[Path]:
    return [wheel for wheel in sorted(site.glob("nvidia/*/")) if is_for_cuda(wheel, major)]


def cuda_of_headers(folder: Path) -> tuple[int, ...]:
    """The major and minor version, if the folder holds the runtime's headers."""
    text = files.read_text(folder / "cuda_runtime_api.h")
    found = re.search(r"#define CUDART_VERSION +(\d+)", text)
    return (int(found[1]) // 1000, int(found[1]) % 1000 // 10) if found else ()


def has_another_cuda(folder: Path, major: int | None) -> bool:
    return major is not None and cuda_of_headers(folder)[:1] not in ((), (major,))
