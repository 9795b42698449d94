import pytest

from crossemo.core.executor import map_unordered
from crossemo.core.progress import collect_warnings, record_warning


def test_map_unordered_yields_each_result_with_its_index():
    assert dict(map_unordered(str, range(20), threads=3)) == {n: str(n) for n in range(20)}


def test_warnings_from_threads_reach_the_callers_list_once():
    with collect_warnings() as messages:
        list(map_unordered(record_warning, "abab" * 5, threads=3))
    assert sorted(messages) == ["a", "b"]


@pytest.mark.slow
def test_warnings_from_dask_workers_reach_the_callers_list_once():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None)
    with cluster, collect_warnings() as messages:
        list(map_unordered(record_warning, "abab", scheduler=cluster.scheduler_address))
    assert sorted(messages) == ["a", "b"]
