import tracemalloc

import numpy as np
import pandas as pd
import pytest

from crossemo import CrossemoError
from crossemo.formats.vector_files import read_vectors

X = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)


def make_frame(values=X, names=None):
    frame = pd.DataFrame(values, columns=names or [f"x{n}" for n in range(values.shape[1])])
    return frame.assign(path=[f"{index}.wav" for index in frame.index])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "name", ["labels", "Emotion ID", "class_idx", "y", "EmoAct", "speaker_id", "anger", "Gefühl"]
)
def test_label_column_is_not_a_feature(tmp_path, caplog, name, suffix):
    frame, path = make_frame().assign(**{name: [0, 1] * 4}), tmp_path / f"v{suffix}"
    frame.to_csv(path) if suffix == ".csv" else frame.to_parquet(path)
    np.testing.assert_array_equal(read_vectors(path)[1], X)
    assert f"ignored the column '{name}'" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["emotion_0", "emotion_1", "emotion_2"],
        ["speaker_emb_0", "speaker_emb_1", "speaker_emb_2"],
        ["hammarberg_index", "duration", "f0_range"],
    ],
)
def test_feature_names_that_resemble_metadata_are_kept(tmp_path, caplog, names):
    make_frame(names=names).to_csv(tmp_path / "v.csv", index=False)
    np.testing.assert_array_equal(read_vectors(tmp_path / "v.csv")[1], X)
    assert not caplog.text


def test_integer_column_among_named_features_is_kept_with_warning(tmp_path, caplog):
    make_frame(names=["a", "b", "c"]).assign(pauses=[0, 1] * 4).to_csv(tmp_path / "v.csv")
    assert read_vectors(tmp_path / "v.csv")[1].shape == (8, 4)
    assert "include the column 'pauses'" in caplog.text


def test_csv_with_title_decimal_commas_and_missing_values(tmp_path):
    values = np.where(np.eye(8, 3), np.nan, X)
    text = make_frame(values).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "v.csv").write_text(f"Features\n{text}", "utf-16")
    np.testing.assert_array_equal(read_vectors(tmp_path / "v.csv")[1], values)


def test_text_column_is_ignored_with_warning(tmp_path, caplog):
    make_frame().assign(Remarks="checked").to_csv(tmp_path / "v.csv")
    np.testing.assert_array_equal(read_vectors(tmp_path / "v.csv")[1], X)
    assert "'Remarks', with text" in caplog.text


def test_invalid_cell_raises_error_with_row_and_column(tmp_path):
    (tmp_path / "v.csv").write_text("path,a,b\nx.wav,1,2\ny.wav,3,high\n")
    with pytest.raises(CrossemoError, match="row 3: the b 'high' is not a number"):
        read_vectors(tmp_path / "v.csv")


@pytest.mark.slow
def test_csv_memory_is_a_small_multiple_of_file_size(tmp_path):
    path = tmp_path / "v.csv"
    header = "path," + ",".join(f"x{n}" for n in range(500))
    path.write_text(header + "".join(f"\n{n}.wav" + ",0.123456789" * 500 for n in range(4000)))
    tracemalloc.start()
    try:
        _, vectors = read_vectors(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert vectors.shape == (4000, 500)
    assert peak_bytes < 4 * path.stat().st_size
