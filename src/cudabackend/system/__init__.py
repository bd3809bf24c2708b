"""All that depends on the operating system: processes, locks, memory and shared libraries."""

import sys

if sys.platform == "win32":
    from .windows import *  # noqa: F403
else:
    from .posix import *  # noqa: F403
