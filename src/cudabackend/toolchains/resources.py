"""How many cores and how much memory this process may use."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

from .. import files


def _cgroups(controller: str, root: Path) -> list[Path]:
    """This process's control groups and those above them, in version 1 or 2."""
    groups = []
    for line in files.read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            own = Path(path.lstrip("/"))
            groups += [mount / group for group in (own, *own.parents)]
    return groups


def _numbers(*paths: Path) -> list[int]:
    return [int(word) for path in paths for word in files.read_text(path).split() if word.isdigit()]


def usable_cores(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0))]
    for group in _cgroups("cpu", root):
        quota = _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    """What is free, counting file caches as free, less a tenth in reserve."""
    available = re.search(r"MemAvailable:\s*(\d+)", files.read_text(root / "proc/meminfo"))
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [int(available[1]) * 1024 if available else whole]
    for group in _cgroups("memory", root):
        used = re.search(
            r"^(?:anon|total_rss) (\d+)", files.read_text(group / "memory.stat"), re.MULTILINE
        )
        for limit in _numbers(group / "memory.max", group / "memory.limit_in_bytes"):
            limits.append(limit - (int(used[1]) if used else 0))
    return max(min(limits), 0) * 9 // 10
