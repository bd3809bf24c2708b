"""Modules whose text goes into users' wheels. They may import only the standard library."""
