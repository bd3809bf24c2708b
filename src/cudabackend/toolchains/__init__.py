"""Finds and describes what is on this machine: Python, compilers, toolkits, libraries."""
