"""The limits that `docs/limits.md` states. Input past one is refused before any work is done."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from crossemo.core.errors import CrossemoError

MAX_TABLE_BYTES = 2**30
MAX_CORPUS_ROWS = 2_000_000
MAX_CLASS_COUNT = 100

_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# For each version: the limit's file, the usage's file, and the prefix of keys in `memory.stat`.
_CGROUP_V1_NAMES = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
_CGROUP_V2_NAMES = "memory.max", "memory.current", ""


def check_row_count(row_count: int, name: str) -> None:
    """Check the size of a corpus.

    Args:
        row_count: Its number of rows.
        name: Its name or path, for the message.

    Raises:
        CrossemoError: If `row_count` is over `MAX_CORPUS_ROWS`.
    """
    if row_count > MAX_CORPUS_ROWS:
        raise CrossemoError(
            f"{name} has over {MAX_CORPUS_ROWS:,} clips, which is the limit. Split it."
        )


def get_available_memory() -> int:
    """Return the bytes that can be allocated without swapping or exceeding a cgroup's limit.

    Containers, Slurm and systemd limit memory through cgroups, which `psutil` does not see.
    """
    import psutil

    return min([int(psutil.virtual_memory().available), *_iter_cgroup_headrooms()])


def _iter_cgroup_headrooms() -> Iterator[int]:
    """Yield the bytes left under each limit on this process's cgroup or an ancestor of it."""
    try:
        lines = _CGROUP_MEMBERSHIP_PATH.read_text(errors="replace").splitlines()
    except OSError:
        return
    for line in lines:
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers:
            mount_path, names = _CGROUP_ROOT, _CGROUP_V2_NAMES
        elif "memory" in controllers.split(","):
            mount_path, names = _CGROUP_ROOT / "memory", _CGROUP_V1_NAMES
        else:
            continue
        # A container may list the host's path, and have its own cgroup mounted at the root.
        group_path = PurePosixPath(group.lstrip("/"))
        for ancestor in group_path, *group_path.parents:
            if (headroom := _read_headroom(mount_path / ancestor, *names)) is not None:
                yield headroom


def _read_headroom(directory: Path, limit_name: str, usage_name: str, prefix: str) -> int | None:
    """Return a cgroup's limit less its usage, or None if it has no limit ('max' in version 2)."""
    try:
        limit = int((directory / limit_name).read_text())
    except OSError, ValueError:
        return None
    usage = 0
    try:
        usage = int((directory / usage_name).read_text())
        statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
        # The kernel reclaims the page cache before it kills a process.
        usage -= sum(
            int(statistics.get(f"{prefix}{key}_file", 0)) for key in ("active", "inactive")
        )
    except OSError, ValueError:
        pass
    return max(limit - max(usage, 0), 0)
