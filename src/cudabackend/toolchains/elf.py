"""Moved to `system`. This file goes with `execute`, its last user."""

from ..system.elf import read_library

__all__ = ["read_library"]
