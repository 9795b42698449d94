import pytest
from corpus_helpers import load_rows
from factories import create_empty_files

from crossemo import CrossemoError, load_corpus


def test_emotion_directories_are_found_at_any_depth(tmp_path):
    create_empty_files(tmp_path, "train/Angry/1.wav", "train/joy/deep/1.MP3", "test/Angry/1.wav")
    assert load_rows(tmp_path, "folder", "emotion", layout="emotions", classes=()) == [
        ("test", "anger"),
        ("train", "anger"),
        ("train", "happiness"),
    ]


def test_ambiguous_directory_warns_about_chosen_layout(tmp_path, caplog):
    create_empty_files(tmp_path, "stressed/1.wav", "relaxed/1.wav")
    assert load_rows(tmp_path, layout="emotions") == [("", "relaxed"), ("", "stressed")]
    assert "::layout=speakers" in caplog.text
    assert load_rows(tmp_path, layout="emotions", classes=["stressed", "relaxed"])[0] == (
        "",
        "relaxed",
    )
    assert load_rows(tmp_path, layout="unlabelled", classes=["anger"]) == [("", ""), ("", "")]
    assert "::layout=emotions" in caplog.text
    assert load_rows(f"{tmp_path}::layout=speakers", layout="speakers")[0] == ("relaxed", "")


def test_symlink_cycle_is_listed_once(tmp_path):
    create_empty_files(tmp_path, "in/a/1.wav", "outside.wav")
    (tmp_path / "in/a/back").symlink_to(tmp_path / "in")
    (tmp_path / "in/a/up").symlink_to(tmp_path)
    assert load_corpus(tmp_path / "in").table["path"].tolist() == ["a/1.wav"]


def test_invalid_directory_raises_error_with_cause(tmp_path):
    for path, message in [
        (tmp_path / "absent", "does not exist"),
        (tmp_path, "no audio"),
        (f"{tmp_path}::layout=emodbb", "Did you mean 'emodb'"),
    ]:
        with pytest.raises(CrossemoError, match=message):
            load_corpus(path)
