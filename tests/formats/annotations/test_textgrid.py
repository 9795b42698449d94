import struct

import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn
from crossemo.formats.annotations import encode_turns, read_annotation

TURNS = [Turn(1, 2.9, "A"), Turn(4, 6, "B")]
HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
SHORT = HEADER + '0\n6\n<exists>\n1\n"IntervalTier"\n"speaker"\n0\n6\n3\n'
SHORT += '1\n2.9\n"A"\n2.9\n4\n""\n4\n6\n"B"'
LONG = encode_turns(TURNS, "textgrid", "talk.wav").decode()
CHRONOLOGICAL = """"Praat chronological TextGrid text file"
0 6   ! Time domain.
1   ! Number of tiers.
"IntervalTier" "speaker" 0 6
1 1 2.9 "A"
1 4 6 "B"
"""


@pytest.mark.parametrize(
    "content",
    [
        SHORT,
        CHRONOLOGICAL,
        LONG.replace("2.9 ", '2.9 ! the "first" of 2 turns'),
        LONG.replace("2.9 ", "2.900e+00"),
        LONG.replace(" = ", "="),
        LONG.replace(" [", "["),
    ],
    ids=["no final newline", "chronological", "comments", "exponents", "no spaces", "brackets"],
)
def test_every_text_form_gives_the_same_turns(read_content, content):
    assert read_content(".TextGrid", content) == TURNS


def test_binary_form(tmp_path):
    content = b"ooBinaryFile\x08TextGrid" + struct.pack(">dd?i", 0, 6, True, 1)
    content += b"\x0cIntervalTier\x00\x07speaker" + struct.pack(">ddi", 0, 6, 2)
    content += struct.pack(">ddhcddhc", 1, 2.9, 1, b"A", 4, 6, 1, b"B")
    (tmp_path / "talk.TextGrid").write_bytes(content)
    assert read_annotation(tmp_path / "talk.TextGrid") == {"": TURNS}


def test_negative_start_becomes_zero(read_content):
    content = SHORT.replace("1\n2.9", "-2\n2.9")
    assert read_content(".TextGrid", content) == [Turn(0, 2.9, "A"), TURNS[1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("nonsense", "not a TextGrid"),
        (SHORT[:-4], "got the end of the file"),
        (SHORT.replace("6\n3\n", "6\n2\n"), "no more than the declared"),
        (SHORT.replace("1\n2.9", "1\n2.9s"), "'2.9s' in line 14"),
        (SHORT.replace('"TextGrid"', '"Pitch 1"'), "holds a Praat 'Pitch 1'"),
    ],
)
def test_malformed_file_names_the_cause(read_content, content, message):
    with pytest.raises(CrossemoError, match=message):
        read_content(".TextGrid", content)
