import pytest

from crossemo import CrossemoError
from crossemo.formats.delimited import iter_delimited_rows

PREFIX = "path,start,note\na.wav,1,loud\n"


@pytest.mark.parametrize(
    "rows",
    [
        'a.wav,4,"he said no\na.wav,7,calm\n',
        'a.wav,4,"he said no\na.wav,7,"calm"\n',
        'a.wav,4,"\na.wav,7,"\n',
        'a.wav,"4,calm',
        'a.wav,4,"no\n' + "a.wav,7,calm\n" * 20_000,
    ],
    ids=["never closed", "later quoted cell", "ditto marks", "last line", "large file"],
)
def test_unclosed_quote_raises_error_with_row_number(tmp_path, rows):
    (tmp_path / "t.csv").write_text(PREFIX + rows)
    with pytest.raises(CrossemoError, match="row 3: an unclosed quote"):
        list(iter_delimited_rows(tmp_path / "t.csv"))


def test_quoted_cell_may_span_lines(tmp_path):
    (tmp_path / "t.csv").write_text(PREFIX + 'a.wav,4,"one,\n""two"""\nb.wav,7,5" tall')
    assert list(iter_delimited_rows(tmp_path / "t.csv"))[2:] == [
        ["a.wav", "4", 'one,\n"two"'],
        ["b.wav", "7", '5" tall'],
    ]
