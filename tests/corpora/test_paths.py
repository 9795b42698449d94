import unicodedata
from pathlib import Path

import pytest
from factories import create_empty_files

from crossemo import CrossemoError
from crossemo.corpora.paths import find_base_directory, resolve_paths


@pytest.mark.parametrize(("file_form", "table_form"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_resolve_paths_ignores_unicode_normalisation(tmp_path, caplog, file_form, table_form):
    name = "Gespräche/한국/wütend.flac"
    create_empty_files(tmp_path, unicodedata.normalize(file_form, name))
    (path,) = resolve_paths([unicodedata.normalize(table_form, name)], tmp_path, "t.csv")
    assert Path(path).is_file()
    assert not caplog.text


def test_resolve_paths_matches_other_letter_case_with_warning(tmp_path, caplog):
    create_empty_files(tmp_path, "Audio/A.WAV")
    assert resolve_paths(["audio/a.wav", "Audio/b.wav"], tmp_path, "t.csv") == [
        str(tmp_path / "Audio" / "A.WAV"),
        str(tmp_path / "Audio" / "b.wav"),
    ]
    assert "letter case (first: audio/a.wav)" in caplog.text


def test_find_base_directory_searches_parents_and_refuses_a_tie(tmp_path, monkeypatch):
    create_empty_files(tmp_path, "recipe/wav/a.wav", "other/wav/a.wav")
    manifest_path = tmp_path / "recipe" / "data" / "train" / "wav.scp"
    assert find_base_directory(["wav/a.wav"], manifest_path) == tmp_path / "recipe"
    monkeypatch.chdir(tmp_path / "other")
    with pytest.raises(CrossemoError, match="::data_root="):
        find_base_directory(["wav/a.wav"], manifest_path)
