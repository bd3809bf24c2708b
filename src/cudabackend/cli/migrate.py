"""`cudabackend migrate`."""

from ..migrate import run

__all__ = ["run"]
