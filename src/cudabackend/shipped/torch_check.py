"""Written by cudabackend: explains a torch that this package was not built for."""

import importlib

from .rebuild_command import rebuild_command

BUILT: dict[str, str] = {}


def fits(built: dict[str, str], version: str, gpu: str) -> bool:
    """Whether what was built in that way works with this torch. A `gpu` is like "CUDA 13.0"."""
    here, wanted = (
        [int(part) for part in text.split(".")[:2]]
        for text in (version, built["torch_abi"] or built["torch"])
    )
    is_same_gpu = not built["gpu"] or gpu.split(".")[0] == built["gpu"].split(".")[0]
    return is_same_gpu and (here >= wanted if built["torch_abi"] else here == wanted)


def _described(version: str, gpu: str) -> str:
    return f"torch {version}" + (f" ({gpu})" if gpu else "")


def _check() -> None:
    torch = importlib.import_module("torch")
    version, cuda, hip = str(torch.__version__), torch.version.cuda, torch.version.hip
    gpu = f"ROCm (HIP {hip})" if hip else f"CUDA {cuda}" if cuda else ""
    if not fits(BUILT, version, gpu):
        raise ImportError(
            f"{BUILT['project']} was built against {_described(BUILT['torch'], BUILT['gpu'])}, "
            f"but this is {_described(version, gpu)}. With cudabackend installed, build it again:"
            f"\n  {rebuild_command(BUILT['project'])}"
        )


if BUILT:
    _check()
