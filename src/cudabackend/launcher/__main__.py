"""Run as a script by `start_command`, so it must find the package by itself."""

import os
import sys

sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))

from cudabackend.launcher import main

status = main()
sys.stdout.flush()
sys.stderr.flush()
os._exit(status)  # freeing a trimmer's objects one by one would take a while
