"""Patterns, recording names and levels."""

import pandas as pd
import pytest

from crossemo import CrossemoError
from crossemo.workflows.study.matching import (
    extract_pattern_fields,
    make_categorical,
    match_recordings,
)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{participant}_{visit}", "/a/P01_2.wav", ["P01", "2"]),
        ("{participant}_{visit}.wav", "/a/P.01_2.MP3", ["P.01", "2"]),
        ("{participant}/visit {visit}", "C:\\a\\Zoë\\Visit 10.m4a", ["Zoë", "10"]),
        ("{participant}_v{visit}_*", "/a/eva_v12_part_b.wav", ["eva", "12"]),
        ("{participant}_{visit}*", "/a/P01_12.wav", ["P01", "12"]),
        ("*{participant}_{visit}", "/a/P01_12.wav", ["P01", "12"]),
        ("({participant}) {visit}", "/a/(P1) pre.wav", ["P1", "pre"]),
    ],
)
def test_pattern_fields(pattern, path, expected):
    assert extract_pattern_fields(pattern, pd.Series([path])).iloc[0].tolist() == expected


def test_name_with_an_extra_separator_does_not_match():
    paths = pd.Series(["/a/P1_1.wav", "/a/P_2_1.wav"])
    assert list(extract_pattern_fields("{participant}_{visit}", paths)["participant"]) == ["P1", ""]


@pytest.mark.parametrize("pattern", ["", "participant", "{a}{b}", "{a}_{a}", "{a}_{b", "{a}-{b}"])
def test_unusable_pattern_is_named(pattern):
    with pytest.raises(CrossemoError, match="pattern="):
        extract_pattern_fields(pattern, pd.Series(["/a/P1_1.wav"]))


def test_recordings_match_by_their_ends():
    sources = {"a/talk.wav": "/x/a/talk.wav", "b/talk.wav": "/x/b/talk.wav", "c.wav": "/x/c.wav"}
    expected = {
        "A\\Talk": "a/talk.wav",
        "/moved/b/talk.wav": "b/talk.wav",
        "C.WAV": "c.wav",
        "d/talk.wav": "",
        "": "",
    }
    assert match_recordings(expected, sources, "sheet") == expected
    with pytest.raises(CrossemoError, match=r"could be a/talk\.wav or b/talk\.wav"):
        match_recordings(["talk"], sources, "sheet")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["week 10", "week 2", "Week  2"], ["week 2", "week 10"]),
        (["post", "pre"], ["pre", "post"]),
        (
            ["care", "Control", "control.", "\N{FULLWIDTH LATIN SMALL LETTER C}ontrol"],
            ["Control", "care"],
        ),
        (["02", "2.0", "1"], ["1", "02"]),
    ],
)
def test_levels_are_merged_and_ordered(values, expected):
    assert list(make_categorical(pd.Series(values)).cat.categories) == expected
