import numpy as np
import pytest
from corpus_helpers import load_table
from factories import write_audio

from crossemo import CrossemoError

EXPECTED_TIMES = [[1.0, 2.9], [63.0, 66.0]]


def load_times(tmp_path, header, *rows):
    content = f"path,{header}\n" + "".join(f"talk.wav,{row}\n" for row in rows)
    return load_table(tmp_path, content)[["start", "end"]].to_numpy()


@pytest.mark.parametrize(
    ("header", "first_row", "second_row"),
    [
        ("offset,duration", "1,1.9", "63,3"),
        ("start,duration", "1,1.9", "63,3"),
        ("onset,offset", "1,2.9", "63,66"),
        ("onset,offset,duration", "1,2.9,1.9", "63,66,3"),
        ("Start (ms),End (ms)", "1000,2900", "63000,66000"),
        ("startMs,durationMs", "1000,1900", "63000,3000"),
        ("start_sec,stop_sec", "1,2.9", "63,66"),
        ("Begin Time - ss.msec,End Time - ss.msec", "1.000,2.900", "63.000,66.000"),
        ("Begin Time - msec,End Time - msec", "1000,2900", "63000,66000"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "0:00:01,0:00:02.9", "0:01:03,1:06"),
        ("StartTime,EndTime", '"00:00:01,000","00:00:02,900"', "00:01:03,00:01:06"),
        ("tmin,tmax", "1,2.9", "63,66"),
        ("from,to", "1,2.9", "63,66"),
        ("t_start,t_end", "1s,2900 ms", "1m 3s,PT1M6S"),
        ("segment_start [min],segment_end [min]", "0:01,0:02.9", "1.05,1.1"),
        ("start_sample,end_sample", "8000,23200", "504000,528000"),
    ],
)
def test_time_columns_are_converted_to_seconds(tmp_path, header, first_row, second_row):
    write_audio(tmp_path / "talk.wav", np.zeros(16000), rate=8000)
    np.testing.assert_array_equal(
        load_times(tmp_path, header, first_row, second_row), EXPECTED_TIMES
    )


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("start_frame,end_frame", ["25,72", "100,150"], "'start_frame' looks like a time"),
        ("Begin Time - PAL", ["00:00:01:00", "00:00:04:00"], "looks like a time"),
        ("t0,t1", ["1,2", "4,6"], "'t0' looks like a time"),
        ("wann", ["0:01", "0:04"], "'wann' looks like a time"),
        ("duration", ["1.9", "2"], "'duration' looks like a time"),
        ("start_ms,end_ms", ["1.000,2.900"], "could group thousands"),
        ("start_ms,duration", ["1000,1.9"], "'duration' has no unit"),
        ("onset,offset", ["1,2", "3,x"], "row 3: the offset 'x' is not a number"),
        ("start_sample,end_sample", ["1,2"], "cannot be opened to read its sample rate"),
    ],
)
def test_ambiguous_time_column_raises_error(tmp_path, header, rows, message):
    with pytest.raises(CrossemoError, match=message):
        load_times(tmp_path, header, *rows)


@pytest.mark.parametrize(
    ("header", "row"),
    [("StartTime,EndTime", "2024-05-01 10:00,2024-05-01 10:05"), ("from,to", "101,205")],
)
def test_non_positional_column_is_carried_with_warning(tmp_path, caplog, header, row):
    table = load_table(tmp_path, f"path,{header}\na.wav,{row}\n")
    assert table[["start", "end"]].isna().all(axis=None)
    assert table[header.split(",")].to_numpy().tolist() == [row.split(",")]
    assert "whole files are used" in caplog.text


def test_duration_alone_is_metadata(tmp_path, caplog):
    table = load_table(tmp_path, "path,duration\na.wav,2\nb.wav,3\n")
    assert table["end"].isna().all()
    assert not caplog.text


@pytest.mark.parametrize(
    ("header", "row"),
    [("start,end", "-0.02,2.9"), ("start,end", "-0:02,2.9"), ("offset,duration", "-2,4.9")],
)
def test_negative_start_is_clamped_with_warning(tmp_path, caplog, header, row):
    assert load_times(tmp_path, header, row).tolist() == [[0, 2.9]]
    assert "negative start" in caplog.text
