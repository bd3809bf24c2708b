"""Runs a plan: the ninja graph, each step in it, the cache and the limits on memory."""
