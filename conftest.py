"""What the tests share with the examples in docstrings."""

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """Keep the tests out of the user's cache. Hugging Face's own cache still holds the weights."""
    # The matrices here are small, and BLAS threads only fight over a busy machine's cores.
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("CROSSEMO_CACHE", str(folder))
        yield folder
