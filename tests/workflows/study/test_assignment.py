"""Joining a run to a sheet, and never counting two people as one participant."""

import pandas as pd
import pytest
from study_factories import PATTERN, make_predictions, make_sheet, write_run

from crossemo import CrossemoError
from crossemo.core.progress import collect_warnings
from crossemo.workflows.study.assignment import AssignmentOptions, assign_segments
from crossemo.workflows.study.run_directory import read_run_directory


@pytest.fixture
def run_assignment(tmp_path):
    def call(predictions=None, metadata=None, **options):
        predictions = make_predictions(4, 2) if predictions is None else predictions
        run = read_run_directory(write_run(tmp_path, predictions, **(metadata or {})))
        defaults = dict.fromkeys(["sheet", "participant", "pattern"])
        defaults |= {"by": [], "without": [], "all_voices": False}
        return assign_segments(run, AssignmentOptions(**defaults | options))

    return call


def list_cells(assignment):
    return sorted(set(assignment.table.itertuples(index=False, name=None)))


def name_speakers():
    predictions = make_predictions(4, 2)
    names = predictions["path"].str[:3].where(predictions["speaker"] == "channel 2", "Dr Lee")
    return predictions.assign(speaker=names)


def test_join_by_pattern_lists_both_sides(run_assignment):
    sheet = pd.DataFrame({"Participant ID": ["p01", "P02", "P03", "P09"]})
    sheet["Group"] = ["a", "b", "N/A", "a"]
    with collect_warnings() as notes:
        result = run_assignment(sheet=sheet, pattern=PATTERN, by=["group"], without=["Channel_1"])
    assert list_cells(result) == [("P02", "b"), ("p01", "a")]
    assert result.unmatched.to_numpy().tolist() == [
        ["run", "P03_1.wav (channel 2)", "no group"],
        ["run", "P03_2.wav (channel 2)", "no group"],
        ["run", "P04_1.wav (channel 2)", "no row in the sheet"],
        ["run", "P04_2.wav (channel 2)", "no row in the sheet"],
        ["sheet", "row 5: participant 'P09'", "no speech in the run"],
    ]
    assert len(notes) == 2


def test_join_by_recording_and_speaker_picks_each_recordings_participant(run_assignment):
    sheet = pd.DataFrame(
        {"file": ["P01_1", "p02_1.wav"], "speaker": ["channel 1", "channel 2"], "code": ["x", "y"]}
    )
    predictions = make_predictions(2, 2)
    result = run_assignment(predictions, sheet=sheet, participant="Code")
    rows = predictions.iloc[result.table.index - 2].set_axis(result.table.index).join(result.table)
    assert set(zip(rows["path"], rows["speaker"], rows["participant"], strict=True)) == {
        ("P01_1.wav", "channel 1", "x"),
        ("P02_1.wav", "channel 2", "y"),
    }
    assert len(result.unmatched) == 6


@pytest.mark.parametrize("column", ["participant", "speaker"])
def test_join_by_speaker_lists_the_interviewer(run_assignment, column):
    sheet = make_sheet(4).rename(columns={"participant": column})
    result = run_assignment(name_speakers(), sheet=sheet, by=["group"])
    assert list_cells(result) == list(sheet.itertuples(index=False, name=None))
    assert result.unmatched["name"].str.endswith("(Dr Lee)").tolist() == [True] * 8


def test_sheet_with_a_row_for_each_visit(run_assignment):
    sheet = pd.DataFrame({"participant": ["1", "1"], "visit": [1, 2], "mood": ["low", "high"]})
    result = run_assignment(
        sheet=sheet, pattern="P" + PATTERN, by=["visit", "mood"], without=["channel 1"]
    )
    assert list_cells(result) == [("1", "1", "low"), ("1", "2", "high")]


def test_conflicting_rows_are_refused(run_assignment):
    sheet = pd.DataFrame({"participant": ["P01", "P02", "p01"], "group": ["a", "a", "b"]})
    with pytest.raises(CrossemoError, match=r"rows 2 and 4 .* differ in group"):
        run_assignment(sheet=sheet, pattern=PATTERN, by=["group"])


def test_two_speakers_are_not_pooled(run_assignment):
    with pytest.raises(CrossemoError, match="'channel 1', 'channel 2', who would all count"):
        run_assignment(pattern=PATTERN)
    assert len(list_cells(run_assignment(pattern=PATTERN, by=["speaker"]))) == 8


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"participant": "speaker"},
        {"sheet": pd.DataFrame({"speaker": ["channel 2"], "participant": ["P01"]})},
        {"sheet": pd.DataFrame({"participant": ["channel 2"]})},
    ],
)
def test_channel_is_not_followed_across_recordings(run_assignment, options):
    with pytest.raises(CrossemoError, match="may be another person in each"):
        run_assignment(**options)


def test_names_in_turns_are_followed_only_on_request(run_assignment):
    with pytest.raises(CrossemoError, match="participant='speaker'"):
        run_assignment(name_speakers(), without=["dr lee"])
    assert (
        len(list_cells(run_assignment(name_speakers(), participant="speaker", without=["dr lee"])))
        == 4
    )


def test_undivided_recordings_need_all_voices(run_assignment):
    arguments = make_predictions(4, 2).assign(speaker=""), {"covers": "all voices"}
    with pytest.raises(CrossemoError, match="not told apart in 8 long recordings"):
        run_assignment(*arguments, pattern=PATTERN)
    with collect_warnings() as notes:
        assert len(list_cells(run_assignment(*arguments, pattern=PATTERN, all_voices=True))) == 4
    assert "every voice" in notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["grop"]}, "Did you mean 'group'"),
        ({"by": ["participant"]}, "is the participant"),
        ({"participant": "code"}, "Unknown column in participant 'code'"),
        ({"without": ["host"]}, "Choose from: channel 1, channel 2"),
        ({"without": ["channel 1", "channel 2"]}, "leaves no speaker"),
        ({"pattern": "P" + PATTERN}, "has participant 'P01', and the run has participant '01'"),
        ({"sheet": make_sheet(0)}, "it has no rows"),
    ],
)
def test_mistakes_are_named(run_assignment, options, message):
    with pytest.raises(CrossemoError, match=message):
        run_assignment(**{"sheet": make_sheet(4), "pattern": PATTERN} | options)
