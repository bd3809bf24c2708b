"""What a run with ROCm adds to the extensions. It never changes what a CUDA build does."""

from __future__ import annotations

from ..compilers.own_flags import macro_name
from ..frameworks.torch import ROCM_DEFINES
from .keys import Keys

_OUR_MACROS = set(map(macro_name, ROCM_DEFINES))
_CAN_GROW = ("include-dirs", "defines", "cxx-flags", "library-dirs", "libraries", "link-flags")
_FOR_NVCC_ALONE = ("nvcc-flags", "half-operators", "archs")


def add_rocm(
    extensions: dict[str, Keys], with_cuda: dict[str, Keys], with_rocm: dict[str, Keys]
) -> bool:
    """Says whether that was all that differs."""
    is_complete = with_cuda.keys() == with_rocm.keys()
    for name in with_cuda.keys() & with_rocm.keys():
        cuda, rocm, keys = with_cuda[name], with_rocm[name], extensions[name]
        if flags := [f for f in rocm.get("nvcc-flags", ()) if _means_something_to_rocm(f)]:
            keys["hipcc-flags"] = flags
        added = {}
        for key in (cuda.keys() | rocm.keys()).difference(_FOR_NVCC_ALONE):
            if key not in _CAN_GROW:
                is_complete &= _unordered(cuda.get(key)) == _unordered(rocm.get(key))
                continue
            before, after = cuda.get(key, ()), rocm.get(key, ())
            is_complete &= all(item in after for item in before)
            if more := [i for i in after if i not in before and _means_something_to_rocm(i)]:
                added[key] = more
        if added:
            keys["overrides"] = [*keys.get("overrides", ()), {"when": "rocm", **added}]
    return is_complete


def _means_something_to_rocm(item: str | tuple[str, ...]) -> bool:
    word = item if isinstance(item, str) else item[0]
    is_ours = macro_name(word.removeprefix("-D")) in _OUR_MACROS
    return not is_ours and not word.startswith("-U__CUDA_NO_")


def _unordered(value: object) -> object:
    return sorted(map(str, value)) if isinstance(value, list) else value
