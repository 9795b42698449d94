import pytest

from crossemo.formats.annotations import read_annotation


@pytest.fixture
def read_content(tmp_path):
    """Write text to a file with the given suffix, and return the turns of its one recording."""

    def read(suffix, content):
        path = tmp_path / f"talk{suffix}"
        path.write_text(content, "utf-8", newline="")
        (turns,) = read_annotation(path).values()
        return turns

    return read
