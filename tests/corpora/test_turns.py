import unicodedata

import pytest

from crossemo import CrossemoError
from crossemo.corpora.turns import load_turns
from crossemo.data.turns import Turn
from crossemo.formats.annotations import encode_turns, infer_annotation_format


def write_turns(path, speaker, recording_id="waveform"):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = encode_turns([Turn(1, 2, speaker)], infer_annotation_format(path), recording_id)
    with path.open("ab") as file:
        file.write(content)


def load_speakers(path, *recordings):
    return [[turn.speaker for turn in turns] for turns in load_turns(path, recordings)]


@pytest.mark.parametrize("recording_id", ["waveform", "<NA>", "audio", "first"])
def test_rttm_applies_to_the_recording_it_is_named_after(tmp_path, recording_id):
    write_turns(tmp_path / "first.rttm", "A", recording_id)
    write_turns(tmp_path / "second.rttm", "B", recording_id)
    assert load_speakers(tmp_path, "first.wav", "second.wav") == [["A"], ["B"]]
    assert load_speakers(tmp_path, "second.wav") == [["B"]]


def test_rttm_ids_name_recordings(tmp_path):
    write_turns(tmp_path / "all.rttm", "A", "first talk")
    write_turns(tmp_path / "all.rttm", "B", "second")
    assert load_speakers(tmp_path / "all.rttm", "second.wav", "First Talk.wav") == [["B"], ["A"]]


def test_rttm_files_for_each_speaker_are_combined(tmp_path):
    write_turns(tmp_path / "talk_A.rttm", "A", "talk")
    write_turns(tmp_path / "talk_B.rttm", "B", "talk")
    assert load_speakers(tmp_path, "talk.wav") == [["A", "B"]]


@pytest.mark.parametrize(
    "name", ["zoë.en.srt", "ZOË.wav.vtt", unicodedata.normalize("NFD", "zoë.eaf"), "zoë.TextGrid"]
)
def test_file_name_spellings(tmp_path, name):
    write_turns(tmp_path / name, "A")
    (tmp_path / "README.txt").write_text("Not a label track.")
    assert load_speakers(tmp_path, "zoë.wav") == [["A"]]


def test_mirrored_directories_separate_equal_names(tmp_path):
    write_turns(tmp_path / "a/talk.srt", "A")
    write_turns(tmp_path / "b/talk.srt", "B")
    assert load_speakers(tmp_path, "in/b/talk.wav", "in/a/talk.wav") == [["B"], ["A"]]
    with pytest.raises(CrossemoError, match="has both"):
        load_turns(tmp_path, ["in/c/talk.wav"])


def test_one_format_is_read_where_there_are_several(tmp_path, caplog):
    write_turns(tmp_path / "talk.vtt", "A")
    (tmp_path / "talk.txt").write_text("A transcript without times.")
    assert load_speakers(tmp_path, "talk.wav") == [["A"]]
    assert "such as talk.txt" in caplog.text


def test_unmatched_and_shared_files_are_refused(tmp_path):
    write_turns(tmp_path / "talk.srt", "A")
    write_turns(tmp_path / "visit.2.srt", "A")
    with pytest.raises(CrossemoError, match="both match"):
        load_turns(tmp_path, ["a/talk.wav", "b/talk.wav"])
    with pytest.raises(CrossemoError, match=r"nothing for visit\.wav"):
        load_turns(tmp_path, ["visit.wav"])
