"""Moved to `system`. This file goes with `execute`, its last user."""

from ..system.libraries import libraries_of_framework
from ..system.loader import Loader, demangled

__all__ = ["Loader", "demangled", "libraries_of_framework"]
