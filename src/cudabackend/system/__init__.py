"""All that depends on the operating system: processes, locks, memory and shared libraries."""

from .posix import *  # noqa: F403
