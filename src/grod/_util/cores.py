"""How many threads this process can keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
THREADS_VARIABLE = "OMP_NUM_THREADS"
# The files that hold a quota and its period, by the controller: none in version 2 of cgroups.
QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def usable_threads() -> int:
    """OMP_NUM_THREADS, or else the cores that this process is given, within its CPU limit."""
    asked = os.environ.get(THREADS_VARIABLE, "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return min([_cores(), *_cpu_limits()])


def keep_to_cpu_limit() -> None:
    """PyTorch and NumPy count the host's cores, when they are imported. Call this before."""
    if (threads := usable_threads()) < _cores():
        os.environ.setdefault(THREADS_VARIABLE, str(threads))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cpu_limits() -> list[int]:
    """In cores, rounded up: those of this process's control group and of the groups above it."""
    limits = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for controller in QUOTA_FILES.keys() & controllers.split(","):
            # A container may see its own group at the root, whatever path it is told.
            for folder in (group, *group.parents):
                files = (CGROUPS / controller / folder / name for name in QUOTA_FILES[controller])
                with suppress(OSError, ValueError):  # No limit is "max", or -1.
                    quota, period = map(int, " ".join(map(Path.read_text, files)).split())
                    limits.append(math.ceil(quota / period))
    return [limit for limit in limits if limit > 0]
