"""Microsoft's cl.exe and link.exe, and nvcc with them as its host."""
