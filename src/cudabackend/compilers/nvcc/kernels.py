"""The exact check that trimming has lost no kernel or device variable that the host uses.

nvcc compiles the host's code once, with the launch stubs that its last device pass wrote. Nothing
complains if a pass did not instantiate a kernel template: the launch just fails when it runs.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ... import files
from ..invocation import Failed
from .steps import Step

# cudafe++ gives each kernel template a wrapper with this body. A stub specialises it for each
# instance that the device pass made, so the body is compiled only for an instance that is missing.
_WRAPPER = re.compile(rb"__wrapper__device_stub_\w+\([^{;]*(;|\{[^}]*)")  # calls have <...>
_NO_LAUNCH = b"::cudaLaunchKernel(0, 0, 0, 0, 0, 0);"
_REGISTERED = re.compile(rb"__cudaRegister(?:Entry|\w*Variable|Global\w+)\(__T\w+,([^;]*);")
_KERNEL_NAME = re.compile(rb", (\w+), [^,]*$")


def _registered(stub: str) -> set[bytes]:
    """Without each kernel's launch bounds, which may differ between architectures."""
    entries = _REGISTERED.findall(files.read(stub))
    return {
        found[1] if b"__shadow_var" not in one and (found := _KERNEL_NAME.search(one)) else name
        for one in entries
        for name in [one.partition(b"(")[2].partition(b",")[0]]
    }


def require_in_every_pass(splitter: Step, stubs: Sequence[str], tripwire: str) -> None:
    """Compares the passes, and makes a missing instance name `tripwire` in the object."""
    used = os.path.join(os.path.dirname(splitter.output), splitter.after("--stub_file_name"))
    for stub in stubs:
        if missing := _registered(used) - _registered(stub):
            raise _lost(f"only some architectures have {min(missing).decode()}")
    text = files.read(splitter.output)
    wrappers = _WRAPPER.findall(text)
    is_familiar = all(_NO_LAUNCH in one or one == b";" for one in wrappers)
    if not is_familiar or (not wrappers and b"__wrapper__device_stub_" in text):
        raise _lost("this nvcc's launch code is not known")
    call = f"void {tripwire}(); {tripwire}();".encode()
    files.write(splitter.output, text.replace(_NO_LAUNCH, call))


def _lost(reason: str) -> Failed:
    return Failed(1, [(2, f"error: {reason}".encode())])
