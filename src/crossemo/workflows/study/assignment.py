"""Assigning each segment to a participant and to the factors' levels, or listing why it is not."""

import re
from dataclasses import dataclass

import pandas as pd

from crossemo.analysis.design import PARTICIPANT
from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.files import PathLike
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import format_count, record_warning
from crossemo.formats.tables import normalise_column_name
from crossemo.workflows.study.matching import (
    extract_pattern_fields,
    make_categorical,
    normalise_value,
    normalise_values,
)
from crossemo.workflows.study.run_directory import RunDirectory
from crossemo.workflows.study.sheet import Sheet, join_sheet, read_sheet

MAX_LEVEL_COUNT = 24
#: Names that channels, diarisers and transcribers give to a different person in each recording.
_LOCAL_SPEAKER = re.compile(
    r"(channel|speaker|spk)[ _]?\d+|[a-z]|participant|interviewee|respondent|patient|client"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class AssignmentOptions:
    """The arguments of `study` that say whose speech each segment is."""

    sheet: PathLike | pd.DataFrame | None
    participant: str | None
    by: list[str]
    pattern: str | None
    without: list[str]
    all_voices: bool


@dataclass(frozen=True, eq=False)
class Assignment:
    """The segments of a study.

    Attributes:
        table: `PARTICIPANT` and each factor as categories, with the index of the run's segments.
        unmatched: The `side`, `name` and `reason` of each recording and sheet row left out.
    """

    table: pd.DataFrame
    unmatched: pd.DataFrame


def assign_segments(run: RunDirectory, options: AssignmentOptions) -> Assignment:
    """Return each segment's participant and levels, from the run, the pattern and the sheet.

    Raises:
        CrossemoError: If a column is unknown, nothing matches, or two people would be counted as
            one participant.
    """
    segments = _exclude_speakers(run.segments, options.without)
    columns = segments.select_dtypes(exclude="number").rename(columns=normalise_column_name)
    columns = columns.loc[:, ~columns.columns.duplicated()]
    factors = list(dict.fromkeys(map(normalise_column_name, options.by)))
    requested = options.participant and normalise_column_name(options.participant)
    reasons = pd.Series("", segments.index)
    fields: list[str] = []
    if options.pattern is not None:
        extracted = extract_pattern_fields(options.pattern, segments["path"].map(run.sources))
        fields = list(extracted.columns)
        columns = columns.drop(columns=fields, errors="ignore").join(extracted)
        reasons[extracted[fields[0]] == ""] = "the name does not fit the pattern"
    sheet = None
    if options.sheet is not None:
        sheet = read_sheet(options.sheet, [*factors, *filter(None, [requested])])
    participant = _choose_participant_column(requested, factors, columns, sheet)

    if participant in columns:
        columns[PARTICIPANT] = columns[participant]
    is_named_by_speaker = participant == "speaker" and participant not in fields
    unused_rows: list[str] = []
    if sheet is not None:
        if participant in sheet.table and not is_named_by_speaker:
            sheet.table[PARTICIPANT] = sheet.table[participant]
        join = join_sheet(sheet, columns, [PARTICIPANT, *factors, *fields], run.sources)
        reasons[(reasons == "") & ~join.is_matched] = "no row in the sheet"
        is_named_by_speaker |= PARTICIPANT not in columns and "path" not in join.keys
        names = [PARTICIPANT] * (participant != "speaker") + factors
        columns = columns.assign(**{name: join.rows[name] for name in names if name in join.rows})
        unused_rows = join.unused_rows

    table = columns[[PARTICIPANT, *factors]]
    for name in table.columns:
        reasons[(reasons == "") & (normalise_values(table[name]) == "")] = f"no {name}"
    unmatched = _list_unmatched(segments, reasons, unused_rows)
    if (reasons != "").all():
        raise CrossemoError(
            f"No recording is left to study. {unmatched['name'][0]}: {unmatched['reason'][0]}."
        )
    table = pd.DataFrame(
        {name: make_categorical(each[reasons == ""]) for name, each in table.items()}
    )
    _check_level_counts(table)
    voices = segments.loc[table.index, ["path", "speaker"]].join(table[PARTICIPANT])
    voices = voices.drop_duplicates()
    if is_named_by_speaker and "speaker" not in fields:
        _check_speaker_names(run, voices, is_asserted=bool(requested or sheet))
    if "speaker" not in factors:
        _check_one_speaker(voices)
    _check_undivided_recordings(run, voices, options.all_voices)
    _warn_about_unmatched(unmatched)
    return Assignment(table, unmatched)


def _exclude_speakers(segments: pd.DataFrame, without: list[str]) -> pd.DataFrame:
    # RTTM spells a space as an underscore.
    keys = normalise_values(segments["speaker"].str.replace("_", " "))
    is_excluded = pd.Series(False, segments.index)
    for name in without:
        is_speaker = (keys == normalise_value(name.replace("_", " "))) & (keys != "")
        if not is_speaker.any():
            speakers = sorted(set(segments["speaker"]) - {""})[:20]
            raise make_choice_error(f"speaker in {format_parameter('without')}", name, speakers)
        is_excluded |= is_speaker
    if is_excluded.all():
        raise CrossemoError(f"{format_parameter('without')} leaves no speaker.")
    return segments[~is_excluded]


def _choose_participant_column(
    requested: str | None, factors: list[str], columns: pd.DataFrame, sheet: Sheet | None
) -> str:
    """Check the requested columns, and return the one that identifies a participant."""
    available = list(dict.fromkeys([*(sheet.table if sheet else ()), *columns]))
    participant = requested or (PARTICIPANT if PARTICIPANT in available else "speaker")
    for parameter, name in ("participant", participant), *(("by", name) for name in factors):
        if name not in available:
            raise make_choice_error(f"column in {format_parameter(parameter)}", name, available)
    if participant == "speaker" and (columns["speaker"] == "").all():
        raise _make_identity_error("The run has no speaker ids, and no column names a participant.")
    if repeated := {PARTICIPANT, participant}.intersection(factors):
        raise CrossemoError(
            f"{format_argument('by', min(repeated))} is the participant, which is always kept "
            "apart. Name a group or a visit."
        )
    return participant


def _check_level_counts(table: pd.DataFrame) -> None:
    for name in table.columns[1:]:
        levels = table[name].cat.categories
        if len(levels) > MAX_LEVEL_COUNT:
            raise CrossemoError(
                f"{format_argument('by', name)} has {len(levels):,} values, and the limit is "
                f"{MAX_LEVEL_COUNT}. Add a column that groups them, such as an age band."
            )
        if len(levels) == 1:
            record_warning(f"Every {name} is '{levels[0]}', so there is nothing to compare in it.")


def _check_speaker_names(run: RunDirectory, voices: pd.DataFrame, *, is_asserted: bool) -> None:
    """Refuse to follow a speaker's name across recordings if it only holds within one."""
    repeated = voices["speaker"][voices.duplicated("speaker")].drop_duplicates()
    is_split = run.metadata.get("channels") or run.metadata.get("turns")
    # The diariser's names are local too, though the run was given no turns.
    pattern = _LOCAL_SPEAKER if is_split else re.compile(r"speaker \d+")
    is_local = normalise_values(repeated).str.fullmatch(pattern)
    if len(names := repeated[is_local | bool(is_split and not is_asserted)]):
        remedy = format_argument("participant", "speaker")
        raise _make_identity_error(
            f"The speaker '{names.iloc[0]}' is in several recordings, and may be another person "
            "in each." + (f" If each name is one person, give {remedy}." * (not is_local.any()))
        )


def _check_one_speaker(voices: pd.DataFrame) -> None:
    is_pooled = voices.duplicated(["path", PARTICIPANT], keep=False)
    if is_pooled.any():
        path, _, participant = voices[is_pooled].iloc[0]
        speakers = voices["speaker"][
            (voices["path"] == path) & (voices[PARTICIPANT] == participant)
        ]
        raise CrossemoError(
            f"{path} has the speakers {', '.join(map(repr, speakers))}, who would all count as "
            f"participant {participant}. Leave the interviewer out with "
            f"{format_parameter('without')}, give the sheet the columns `recording` and `speaker`, "
            f"or keep the speakers apart with {format_argument('by', 'speaker')}."
        )
    distinct = voices.drop_duplicates([PARTICIPANT, "speaker"])
    if len(renamed := distinct[PARTICIPANT][distinct.duplicated(PARTICIPANT)].unique()):
        speakers = distinct["speaker"][distinct[PARTICIPANT] == renamed[0]]
        record_warning(
            f"The speaker's name differs between the recordings of "
            f"{format_count(len(renamed), 'participant')}, first {renamed[0]}: "
            f"{', '.join(map(repr, speakers))}. Check that they are one person."
        )
    if shared_count := voices["path"][voices.duplicated("path")].nunique():
        record_warning(
            f"Several participants speak in {format_count(shared_count, 'recording')}. The tests "
            "take them to be independent. If one is the interviewer, leave them out with "
            f"{format_parameter('without')}."
        )


def _check_undivided_recordings(run: RunDirectory, voices: pd.DataFrame, is_allowed: bool) -> None:
    """Refuse long recordings whose speakers were not told apart, unless the user accepts them."""
    summary = run.summary.merge(voices[["path", "speaker"]].drop_duplicates())
    paths = summary["path"][(summary["covers"] == "all voices") & (summary["segments"] != "1")]
    if paths.empty:
        return
    cause = f"Speakers were not told apart in {format_count(len(paths), 'long recording')}"
    if not is_allowed:
        raise CrossemoError(
            f"{cause}, first {paths.iloc[0]}, so an interviewer would count as the participant. "
            f"Repeat the run with {format_parameter('channels')} or {format_parameter('turns')}. "
            f"If only the participant speaks, give {format_argument('all_voices', True)}."
        )
    record_warning(f"{cause}, so the shares cover every voice in them.")


def _list_unmatched(
    segments: pd.DataFrame, reasons: pd.Series, unused_rows: list[str]
) -> pd.DataFrame:
    left_out = segments[["path", "speaker"]].assign(reason=reasons)[reasons != ""]
    rows = [
        ("run", f"{path} ({speaker})" if speaker else path, reason)
        for path, speaker, reason in left_out.drop_duplicates().itertuples(index=False)
    ]
    rows += [("sheet", name, "no speech in the run") for name in unused_rows]
    return pd.DataFrame(rows, columns=["side", "name", "reason"])


def _warn_about_unmatched(unmatched: pd.DataFrame) -> None:
    for side, rows in unmatched.groupby("side"):
        noun = "sheet row" if side == "sheet" else "recorded speaker"
        record_warning(
            f"Left out {format_count(len(rows), noun)}, first {rows['name'].iloc[0]} "
            f"({rows['reason'].iloc[0]}). unmatched.csv lists them all."
        )


def _make_identity_error(cause: str) -> CrossemoError:
    return CrossemoError(
        f"{cause} Take the participant from the file names with "
        f"{format_argument('pattern', '{participant}_{visit}')}, or give a sheet with the columns "
        "`recording` and `participant`."
    )
