"""Moved to `system`. This file goes with `execute`, its last user."""

from ..system.programs import Environment, ask, find_bundled_program

__all__ = ["Environment", "ask", "find_bundled_program"]
