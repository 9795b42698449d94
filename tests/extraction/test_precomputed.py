from crossemo.data.recording import Region
from crossemo.extraction.precomputed import look_up_vectors


def test_look_up_vectors_ignores_unicode_normalisation(tmp_path):
    (tmp_path / "v.csv").write_text("path,x0\nw\u00fctend.wav,1.5\n", "utf-8")
    regions = [Region(str(tmp_path / "wu\u0308tend.wav")), Region(str(tmp_path / "other.wav"))]
    result = look_up_vectors(regions, None, tmp_path / "v.csv")
    assert result.X.tolist() == [[1.5]]
    assert result.errors == {1: "has no vector in v.csv"}
