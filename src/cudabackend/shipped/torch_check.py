"""Written by cudabackend: explains a torch that this package was not built for."""

import importlib
import importlib.util
import os
import sys

BUILT: dict[str, str] = {}


def fits(built: dict[str, str], version: str, gpu: str) -> bool:
    """Whether what was built in that way works with this torch. A `gpu` is like "CUDA 13.0"."""
    here, wanted = (
        [int(part) for part in text.split(".")[:2]]
        for text in (version, built["torch_abi"] or built["torch"])
    )
    is_same_gpu = not built["gpu"] or gpu.split(".")[0] == built["gpu"].split(".")[0]
    return is_same_gpu and (here >= wanted if built["torch_abi"] else here == wanted)


def _mismatch(torch_version: str, torch_gpu: str) -> ImportError:
    def described(version: str, gpu: str) -> str:
        return f"torch {version}" + (f" ({gpu})" if gpu else "")

    return ImportError(
        f"{BUILT['project']} was built against {described(BUILT['torch'], BUILT['gpu'])}, "
        f"but this is {described(torch_version, torch_gpu)}. Build it again: "
        "pip install --force-reinstall --no-deps --no-cache-dir "
        f"--no-binary {BUILT['project']} <the project's name, folder or URL>"
    )


def _check_and_load() -> None:
    torch = importlib.import_module("torch")
    version, cuda, hip = str(torch.__version__), torch.version.cuda, torch.version.hip
    gpu = f"ROCm {hip}" if hip else f"CUDA {cuda}" if cuda else ""
    if not fits(BUILT, version, gpu):
        raise _mismatch(version, gpu)
    if not BUILT["library"]:
        return
    # This folder has the library's name, so Python came here first. The library takes its place.
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), BUILT["library"])
    spec = importlib.util.spec_from_file_location(__name__, path)
    assert spec and spec.loader
    del sys.modules[__name__]
    try:
        module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        if version != BUILT["torch"] and "undefined symbol" in str(error):
            raise _mismatch(version, gpu) from error
        raise


if BUILT:
    _check_and_load()
