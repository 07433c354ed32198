"""How much memory this process may still take."""

import contextlib
from pathlib import Path

import psutil


def available_bytes() -> int:
    """Return the least of what the machine, a `ulimit -v` and a container leave."""
    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    with contextlib.suppress(AttributeError):  # not every system has such limits
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - process.memory_info().vms)
    with contextlib.suppress(OSError, ValueError):  # no container, or "max"
        limits.append(
            int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss
        )
    return max(min(limits), 0)
