import json

import pytest

from crossemo import CrossemoError
from crossemo.data.turns import Turn


@pytest.mark.parametrize(
    ("content", "speaker"),
    [
        ({"text": " one", "segments": [{"start": 1, "end": 2.9, "text": " one"}]}, ""),
        ([{"start": 1, "end": 2.9, "text": "one", "speaker": 0}], "0"),
        ({"transcription": [{"offsets": {"from": 1000, "to": 2900}, "text": "one"}]}, ""),
        ({"speakers": [], "chunks": [{"timestamp": [1, 2.9], "text": "one"}]}, ""),
    ],
)
def test_each_programs_layout(read_content, content, speaker):
    assert read_content(".json", json.dumps(content)) == [Turn(1, 2.9, speaker, "one")]


def test_segment_is_split_where_its_words_change_speaker(read_content):
    words = [
        {"word": "room", "start": 1, "end": 2, "speaker": "A"},
        {"word": "12"},
        {"word": "thanks", "start": 3, "end": 4, "speaker": "B"},
    ]
    segment = {"start": 1, "end": 4, "text": "room 12 thanks", "speaker": "A", "words": words}
    turns = read_content(".json", json.dumps({"segments": [segment]}))
    assert turns == [Turn(1, 2, "A", "room 12"), Turn(3, 4, "B", "thanks")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ('{"text": "one"}', "no list 'segments'"),
        ('{"chunks": [{"timestamp": [1, null]}]}', "segment 1: expected 'start' and 'end'"),
        ('[{"start": NaN, "end": 1}]', "from nan s"),
    ],
)
def test_malformed_file_names_the_cause(read_content, content, message):
    with pytest.raises(CrossemoError, match=message):
        read_content(".json", content)
