from types import SimpleNamespace

import pytest

from crossemo.core import limits

HOST_BYTES = 10**6


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (
            "0::/",
            {
                "memory.max": 1000,
                "memory.current": 900,
                "memory.stat": "anon 600\nactive_file 100\ninactive_file 200",
            },
            400,
        ),
        ("0::/", {"memory.max": "max", "memory.current": 900}, HOST_BYTES),
        (
            "0::/job/step",
            {"job/step/memory.max": "max", "job/memory.max": 500, "job/memory.current": 200},
            300,
        ),
        (
            "5:cpu:/other\n4:memory:/docker/1234",
            {
                "memory/memory.limit_in_bytes": 1000,
                "memory/memory.usage_in_bytes": 900,
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200",
            },
            300,
        ),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, HOST_BYTES),
        (None, {}, HOST_BYTES),
    ],
    ids=["v2", "v2 unlimited", "v2 ancestor", "v1 host path", "v1 unlimited", "no cgroups"],
)
def test_available_memory_is_within_the_cgroup_limit(
    tmp_path, monkeypatch, membership, files, expected
):
    for name, content in (files | ({"cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=HOST_BYTES))
    assert limits.get_available_memory() == expected
