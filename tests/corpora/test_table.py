import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from corpus_helpers import load_table
from hypothesis import given
from hypothesis import strategies as st

from crossemo import CrossemoError, load_corpus
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.formats.tables import read_rows

REFERENCE_CSV = (
    "path,emotion,speaker,start,end,Room\n"
    "a/x.wav,anger,03,0.5,62.5,Küche und Büro\n"
    "a/y.wav,,3,,,\n"
    "b/z.wav,stressed,,1.25,2,Größe\n"
)


def drop_location_columns(table):
    return table.drop(columns=["path", "_origin"])


def test_load_corpus_reads_standard_columns(tmp_path):
    table = load_table(tmp_path, REFERENCE_CSV)
    assert table["emotion"].tolist() == ["anger", "", "stressed"]
    assert table["speaker"].tolist() == ["03", "3", ""]
    assert table["Room"].tolist() == ["Küche und Büro", "", "Größe"]
    np.testing.assert_array_equal(table["end"], [62.5, np.nan, 2])
    assert table[SOURCE_COLUMN][0] == str(tmp_path / "a" / "x.wav")


@pytest.mark.parametrize(
    "content",
    [
        REFERENCE_CSV.replace(",", ";").replace(".5", ",5").replace("1.25", "1,25"),
        REFERENCE_CSV.replace(",", "\t"),
        REFERENCE_CSV.replace(",", ", "),
        REFERENCE_CSV.replace("\n", "\r\n"),
        REFERENCE_CSV.replace("\n", "\r"),
        REFERENCE_CSV.replace("\n", "\n\n,,,,,\n"),
        REFERENCE_CSV.encode("utf-8-sig"),
        REFERENCE_CSV.encode("utf-16"),
        REFERENCE_CSV.encode("cp1252"),
        "Study of calls, second wave\n\n" + REFERENCE_CSV,
        "Study of calls, second wave\n" + REFERENCE_CSV.replace(",", ";"),
        REFERENCE_CSV.replace("path,emotion,speaker,start", "File, Label ,Speaker ID,Start (s)"),
        REFERENCE_CSV.replace("/", "\\"),
        REFERENCE_CSV.replace("anger", "Angry ").replace("stressed,", "STRESSED,Unknown"),
        REFERENCE_CSV.replace("62.5", "1:02.5").replace("0.5", "0 days 00:00:00.500000"),
        REFERENCE_CSV.replace("3,,,", "3,NaT,NA,"),
    ],
)
def test_csv_variant_equals_reference_table(tmp_path, content):
    expected = drop_location_columns(load_table(tmp_path, REFERENCE_CSV))
    pd.testing.assert_frame_equal(drop_location_columns(load_table(tmp_path, content)), expected)


def test_other_table_formats_equal_reference_table(tmp_path, monkeypatch):
    expected = drop_location_columns(load_table(tmp_path, REFERENCE_CSV))
    frame = pd.read_csv(tmp_path / "t.csv", dtype={"speaker": str})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    workbook = openpyxl.Workbook()
    for row in [["A title"], [], *read_rows(tmp_path / "t.csv")]:
        workbook.active.append(row)
    workbook.active["C5"], workbook.active["E4"] = 3, datetime.time(0, 1, 2, 500_000)
    workbook.save(tmp_path / "t.xlsx")
    monkeypatch.chdir(tmp_path)
    for corpus in "t.parquet", "t.jsonl", "t.xlsx", frame:
        pd.testing.assert_frame_equal(drop_location_columns(load_corpus(corpus).table), expected)


def test_audformat_index_is_read_as_columns(tmp_path):
    times = pd.to_timedelta([0, 1.5], "s"), pd.to_timedelta([1.5, None], "s")
    index = pd.MultiIndex.from_arrays([["a.wav", "a.wav"], *times], names=["file", "start", "end"])
    frame = pd.DataFrame({"emotion": ["sad", "joy"]}, index)
    for table in load_corpus(frame).table, load_table(tmp_path, frame.to_csv()):
        assert table["emotion"].tolist() == ["sadness", "happiness"]
        np.testing.assert_array_equal(table[["start", "end"]], [[0, 1.5], [1.5, np.nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a column named 'path'"),
        ("pathh,emotion\na.wav,sad\n", "Is 'pathh' meant"),
        ("path,emotion\n", "no rows"),
        ("path,speeker\na.wav,1\n", "Did you mean 'speaker'"),
        ("path,emotion\na.wav,sad\n,sad\n", "row 3: the path is empty"),
        ("path,start\na.wav,1\n\nb.wav,soon\n", "row 4: the start 'soon' is not a number"),
        ('path,start\na.wav,"1,500"\n', "could be 1.500 or 1500"),
        ("path,start\na.wav,-1\n", "row 2: the start -1 is not a time"),
        ("path,start,end\na.wav,2,1\n", "row 2: the end"),
        ("path,emotion,Emotion\na.wav,sad,joy\n", "two columns named"),
        ("path,emotion\na.wav,sad\nb,c.wav,sad\nd.wav,sad\n", "row 3 has more cells"),
    ],
)
def test_invalid_table_raises_error_with_cause(tmp_path, content, message):
    with pytest.raises(CrossemoError, match=message):
        load_table(tmp_path, content)


@pytest.mark.slow
@given(
    rows=st.lists(
        st.tuples(
            st.text("ab ,;'\"é.", min_size=1, max_size=5),
            st.sampled_from(["03", "3", "Zoë", "O'Neil, P", ""]),
            st.integers(0, 99_999),
        ),
        min_size=1,
        max_size=6,
    ),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Calls\n", "Wave 2, March; final\n\n"]),
)
def test_values_round_trip_in_any_dialect_and_encoding(
    tmp_path_factory, rows, separator, encoding, ending, title
):
    frame = pd.DataFrame(
        [(f"x{name}.wav", speaker, n / 100) for name, speaker, n in rows],
        columns=["Path", "SPEAKER", "start"],
    )
    decimal = "," if separator == ";" else "."
    text = title + frame.to_csv(sep=separator, index=False, decimal=decimal, lineterminator=ending)
    table = load_table(tmp_path_factory.getbasetemp(), text.encode(encoding))
    assert table[["path", "speaker", "start"]].to_numpy().tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize("footer", ["Total,3,,,63.25,", "GRAND TOTAL:,n = 3", "```"])
def test_a_footer_row_is_reported_and_left_out(tmp_path, caplog, footer):
    table = load_table(tmp_path, f"```csv\n{REFERENCE_CSV}{footer}\n")
    assert table["path"].tolist() == ["a/x.wav", "a/y.wav", "b/z.wav"]
    assert f"row 6, '{footer.partition(',')[0]}'" in caplog.text


def test_a_file_that_is_named_like_a_footer_is_a_clip(tmp_path):
    (tmp_path / "total").touch()
    assert load_table(tmp_path, "path,emotion\na.wav,anger\ntotal,fear\n")["path"][1] == "total"
