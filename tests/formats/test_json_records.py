import pytest

from crossemo import CrossemoError
from crossemo.formats.json_records import read_json_records


@pytest.mark.parametrize(
    "content",
    [
        '{"ID": "a", "n": 1}\r\n\r\n{"ID": "b", "n": 2}',
        '[{"ID": "a", "n": 1}, {"ID": "b", "n": 2}]',
        '{"a": {"n": 1},\n "b": {"n": 2}}\n',
    ],
)
def test_read_json_records_accepts_lines_arrays_and_objects(tmp_path, content):
    (tmp_path / "t.json").write_text(content, "utf-8-sig")
    assert read_json_records(tmp_path / "t.json") == [{"ID": "a", "n": 1}, {"ID": "b", "n": 2}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": {"n": 1}, "a": {"n": 2}}', "the key 'a' twice"),
        ('{"n": 1}\n{"n": }', "line 2, column 7 is not valid JSON"),
        ('["a.wav"]', "record 1 must be a JSON object"),
    ],
)
def test_invalid_json_raises_error_with_cause(tmp_path, content, message):
    (tmp_path / "t.json").write_text(content)
    with pytest.raises(CrossemoError, match=message):
        read_json_records(tmp_path / "t.json")
