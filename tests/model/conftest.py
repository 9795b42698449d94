import pytest

# Parts of the ids of the slow tests in test_released_formats.py, which is frozen.
SLOW_ID_PARTS = "test_server_resumes_released", "test_run_learns_from_released", ".logmel]"


def pytest_itemcollected(item):
    if item.path.name == "test_released_formats.py" and any(
        part in item.name for part in SLOW_ID_PARTS
    ):
        item.add_marker(pytest.mark.slow)
