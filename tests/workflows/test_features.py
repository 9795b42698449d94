import numpy as np
import pandas as pd
import pytest

import crossemo
from crossemo import CrossemoError


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
@pytest.mark.slow
def test_written_vectors_read_back(corpora, tmp_path, suffix):
    out = tmp_path / f"v{suffix}"
    written = crossemo.extract_features(list(corpora), features="whisper-tiny", out=out)
    read = crossemo.extract_features(corpora[1], features=out)
    np.testing.assert_array_equal(read.X, written.X[-len(read.X) :])
    assert len(read.X) == 36


def test_own_vectors_are_matched_by_path_and_times(tmp_path):
    (tmp_path / "v.csv").write_text(
        "path,start,end,label,a,b\nx.wav,0,1,7,1,2\nx.wav,1,2,7,3,4\ny.wav,,,7,5,6\nz.wav,,,7,,1\n"
    )
    (tmp_path / "t.csv").write_text("path,start,end\nx.wav,1,2\ny.wav,,\nz.wav,,\nw.wav,,\n")
    result = crossemo.extract_features(tmp_path / "t.csv", features=tmp_path / "v.csv")
    assert result.X.tolist() == [[3, 4], [5, 6]]
    assert result.skipped == {
        "z.wav": "its vector in v.csv has a NaN",
        "w.wav": "has no vector in v.csv",
    }


def test_a_path_that_two_corpora_share_is_rejected(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        pd.DataFrame({"path": ["1.wav"]}).to_csv(tmp_path / name / "t.csv", index=False)
    np.savez(tmp_path / "v.npz", path=["1.wav"], X=[[1.0]])
    with pytest.raises(CrossemoError, match="more than one corpus"):
        crossemo.extract_features(sorted(tmp_path.glob("*/t.csv")), features=tmp_path / "v.npz")
