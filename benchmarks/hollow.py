"""A launcher that compiles trimmed text less the project's own code: `hollow.py LOG COMMAND...`.

What a build saves by this is the package's floor. Each line of LOG has the CPU seconds of one
compiler, and of this program.
"""

import re
import resource
import subprocess
import sys
from pathlib import Path

log, *command = sys.argv[1:]
project = f"{Path(log).parent}/"
texts = [Path(word) for word in command if word.endswith(".ii") and Path(word).is_absolute()]
for path in texts:
    first, *parts = re.split(rb'(?m)^(# \d+ "(.*)".*)', path.read_bytes())
    kept = [first]
    for marker, file, code in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        is_library = file.startswith(b"/") and not file.startswith(project.encode())
        kept += marker, code if is_library else b"\n"
    path.write_bytes(b"".join(kept))
status = subprocess.call(command)
with open(log, "a") as file:
    usages = map(resource.getrusage, (resource.RUSAGE_CHILDREN, resource.RUSAGE_SELF))
    print(*(usage.ru_utime + usage.ru_stime for usage in usages), file=file)
sys.exit(status)
