"""Compiles and links as one ninja graph: writing it, judging what is out of date, running it."""
