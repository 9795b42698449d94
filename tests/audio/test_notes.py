import json

from crossemo.audio.notes import DecodeNote, describe_notes


def test_describe_notes_merges_duplicate_and_adjacent_spans():
    spans = (20, 20.04), (20, 20.04), (3601, 3602), (3600, 3601)
    assert describe_notes(DecodeNote("damaged", *span) for span in spans) == [
        "has damaged audio (invalid packets) at 20.0 s, from 3600.0 s (1:00:00) to "
        "3602.0 s (1:00:02). The rest is used."
    ]


def test_describe_notes_lists_at_most_five_spans():
    (sentence,) = describe_notes(DecodeNote("gap", 2 * n, 2 * n + 1) for n in range(1005))
    assert "from 8.0 s to 9.0 s, and in 1,000 more spans" in sentence


def test_a_note_survives_a_json_round_trip():
    note = DecodeNote(*json.loads(json.dumps(DecodeNote("truncated", 14.4, 24.0))))
    assert describe_notes([note]) == [
        "is cut off: its audio ends at 14.4 s, but its header states 24.0 s. "
        "The audio up to there is used."
    ]
