import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn
from crossemo.formats.annotations import encode_turns, read_annotation


@pytest.mark.parametrize("recording_id", ["talk", "my talk", "take 2", "2024 03 01", "7", "<NA>"])
@pytest.mark.parametrize("speaker", ["A", "0", "Speaker 1", "Mary Ann Lee"])
@pytest.mark.parametrize("tail", ["", " <NA>", " <NA> <NA>", " 0.93 <NA>"])
def test_fields_are_found_around_spaces(tmp_path, recording_id, speaker, tail):
    path = tmp_path / "talk.rttm"
    path.write_text(f"SPEAKER {recording_id} 1 9.200 3 <NA> <NA> {speaker}{tail}")
    assert read_annotation(path) == {recording_id: [Turn(9.2, 12.2, speaker)]}


def test_negative_start_becomes_zero(read_content):
    line = "SPEAKER talk 1 -0.020 2.920 <NA> <NA> A <NA> <NA>"
    assert read_content(".rttm", line) == [Turn(0, 2.9, "A")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("11", [None, None]),
        ("00", [None, None]),
        ("12", [1, 2]),
        ("AB", [1, 2]),
        ("01", [1, 2]),
        ("22", [2, 2]),
    ],
)
def test_channels_count_unless_they_are_the_placeholder(read_content, fields, expected):
    lines = [f"SPEAKER talk {c} {n} 1 <NA> <NA> A <NA> <NA>" for n, c in enumerate(fields)]
    assert [turn.channel for turn in read_content(".rttm", "\n".join(lines))] == expected


def test_lines_that_are_left_out_are_reported(read_content, caplog):
    lines = [
        "Exported turns",
        ";; comment",
        "SPKR-INFO talk 1 <NA> <NA> <NA> unknown A <NA> <NA>",
        "SPEAKER talk 1 0 1 <NA> <NA> sil <NA> <NA>",
        "SPEAKER talk 1 1 0 <NA> <NA> A <NA> <NA>",
        "speaker\ttalk\t1\t2,5\t1e0\t<NA>\t<NA>\tSP\t<NA>\t<NA>",
    ]
    assert read_content(".rttm", "\n".join(lines)) == [Turn(2.5, 3.5, "SP")]
    for message in "first line 1", "'sil' 1", "1 turn with no duration":
        assert message in caplog.text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("SPEAKER x 1 soon", "line 1 is not RTTM"),
        ("SPEAKER x 1 1.0 <NA> <NA> <NA> A <NA> <NA>", "line 1 is not RTTM"),
        ("SPEAKER x 1 2 -1 <NA> <NA> A <NA> <NA>", "duration -1 is negative"),
        ("SPEAKER x 1 1e9 1 <NA> <NA> A <NA> <NA>", "from 1e\\+09 s"),
        ("SPEAKER x 1 1 1 <NA> <NA> A <NA> <NA>" * 2, "needs a line of its own"),
        ("SPEAKR x 1 1 1 <NA> <NA> A <NA> <NA>", "got 'SPEAKR'"),
        ("start,end,speaker", "no line starts with SPEAKER"),
    ],
)
def test_malformed_line_is_named(read_content, line, message):
    with pytest.raises(CrossemoError, match=message):
        read_content(".rttm", line)


def test_turns_without_text_have_ten_fields_and_no_subtype():
    turns = [Turn(1, 2.9, "speaker_1"), Turn(3, 4, "speaker 2")]
    assert encode_turns(turns, "rttm", "in/my talk.wav").decode().splitlines() == [
        "SPEAKER my_talk 1 1.000 1.900 <NA> <NA> speaker_1 <NA> <NA>",
        "SPEAKER my_talk 1 3.000 1.000 speaker=speaker%202 <NA> speaker_2 <NA> <NA>",
    ]
