import numpy as np
import pytest
from corpus_helpers import load_table
from factories import write_audio


@pytest.fixture
def clip_directory(tmp_path):
    for name in "abc":
        write_audio(tmp_path / f"{name}.wav", np.zeros(32000))
    return tmp_path


@pytest.mark.parametrize(
    ("header", "metadata_column"),
    [("start,end", "original_start"), ("StartTime,EndTime", "StartTime")],
)
def test_episode_times_select_whole_files(clip_directory, caplog, header, metadata_column):
    content = f"path,{header}\na.wav,0.4,2.4\nb.wav,1:01.2,1:03.25\nc.wav,754,757\n"
    table = load_table(clip_directory, content)
    assert table[["start", "end"]].isna().all(axis=None)
    assert table[metadata_column].tolist() == ["0.4", "1:01.2", "754"]
    assert "the whole file is used for 3 rows" in caplog.text


def test_times_within_files_are_kept(clip_directory, caplog):
    content = "path,start,end\na.wav,0.05,2.15\nb.wav,0.1,1.95\nc.wav,60,70\n"
    table = load_table(clip_directory, content)
    assert table["start"].tolist() == [0.05, 0.1, 60]
    assert not caplog.text
