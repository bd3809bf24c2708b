"""Records setuptools' extension objects, with what their build command would do to them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from ..recording import Note, RecordedExtension, Recording

_HOST_COMPILERS = ("cxx", "c++", "g++", "gcc", "cc", "unix")


def describe_extensions(distribution: Any, command: Any, recording: Recording) -> None:
    builder = _builder(distribution, command)
    owners = {base.__module__.partition(".")[0] for base in type(builder).__mro__}
    framework = next((name for name in ("torch", "paddle") if name in owners), "none")
    for extension in distribution.ext_modules or ():
        name = ".".join(filter(None, (distribution.ext_package, extension.name))).replace("/", ".")
        line = getattr(extension, "migrate_line", 0)
        flags = extension.extra_compile_args or []
        if not isinstance(flags, dict):
            flags = {"cxx": flags, "nvcc": flags}
        undefined = [f"-U{macro}" for macro in extension.undef_macros or ()]
        host = next((flags[compiler] for compiler in _HOST_COMPILERS if compiler in flags), ())
        recording.notes += [
            Note(f"{name}: the flags for '{compiler}' are not carried over", line)
            for compiler in flags
            if flags[compiler] and compiler not in (*_HOST_COMPILERS, "nvcc", "nvcc_dlink", "msvc")
        ]
        if getattr(extension, "optional", False):
            message = f"{name} is optional, but a failed compile now fails the build"
            recording.notes.append(Note(message, line))
        recording.extensions.append(
            RecordedExtension(
                name=name,
                line=line,
                framework=getattr(extension, "migrate_framework", framework),
                for_gpu=getattr(extension, "migrate_for_gpu", False),
                sources=_texts(extension.sources),
                include_dirs=_texts([*extension.include_dirs, *(distribution.include_dirs or ())]),
                library_dirs=_texts(extension.library_dirs),
                runtime_library_dirs=_texts(extension.runtime_library_dirs),
                libraries=_texts(extension.libraries),
                defines=[_define(*macro) for macro in extension.define_macros or ()],
                host_flags=_texts([*undefined, *host]),
                nvcc_flags=_texts([*undefined, *flags.get("nvcc", ())]),
                link_flags=_texts([*extension.extra_objects, *extension.extra_link_args]),
                device_link="nvcc_dlink" in flags
                or getattr(extension, "migrate_device_link", False),
                limited_api=_limited_api(extension, distribution),
                bare_suffix=_has_bare_suffix(builder, name),
                # torch's ninja file has one rule for all host code.
                c_as_cxx=framework == "torch" and builder.use_ninja,
            )
        )


def _builder(distribution: Any, command: Any) -> Any:
    try:
        return command(distribution)
    except Exception:  # none, or the project's own, which the notes already name
        return None


def _has_bare_suffix(builder: Any, name: str) -> bool:
    try:
        file: str = builder.get_ext_filename(name)
    except Exception:  # likewise
        return False
    return os.path.basename(file) == f"{name.rpartition('.')[2]}.so"


def _texts(items: Iterable[Any] | None) -> list[str]:
    return [str(item) for item in items or () if item is not None]


def _define(name: str, value: Any = None) -> str:
    return name if value is None else f"{name}={value}"


def _limited_api(extension: Any, distribution: Any) -> str:
    if not getattr(extension, "py_limited_api", False):
        return ""
    _, tag = distribution.get_option_dict("bdist_wheel").get("py_limited_api", ("", ""))
    found = re.fullmatch(r"cp3(\d+)", str(tag))
    return f"3.{found[1] if found else sys.version_info.minor}"
