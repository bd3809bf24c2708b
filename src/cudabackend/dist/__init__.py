"""Metadata, file selection, and the archives: wheel, editable wheel and sdist."""
