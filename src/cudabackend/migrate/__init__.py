"""Turns a setup.py project into one of ours, from recordings of its real wheel build.

`explore` records setup.py in many scenarios. `compile_keys`, `wheel_keys` and `metadata` write the
configuration from those runs. `planner` plans it in each scenario; `compare` lists what differs.
"""
