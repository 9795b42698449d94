"""`study`: read a run, assign its segments to participants, analyse, and write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.analysis.cells import StudyData
from crossemo.analysis.design import PARTICIPANT, build_design
from crossemo.analysis.study import AROUSAL, StudyAnalysis, analyse_study, name_share_columns
from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.files import PathLike
from crossemo.core.outputs import encode_json, lock_output_directory
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.core.progress import collect_warnings, logger, record_warning
from crossemo.corpora.load import CorpusLike
from crossemo.data.labels import normalise_label
from crossemo.formats.tables import encode_csv
from crossemo.report.study import render_study_page
from crossemo.report.study_figures import draw_study_figures
from crossemo.report.study_findings import Finding, describe_findings
from crossemo.report.study_methods import format_methods
from crossemo.workflows.inputs import ensure_list
from crossemo.workflows.run_metadata import describe_environment
from crossemo.workflows.study.assignment import AssignmentOptions, assign_segments
from crossemo.workflows.study.audio_sample import sample_conditions
from crossemo.workflows.study.run_directory import (
    RunDirectory,
    get_human_mask,
    read_arousal,
    read_run_directory,
    read_unadapted,
)
from crossemo.workflows.study.truth import check_sample_randomness, match_truth

RESULT_FILE_NAMES = (
    "participants.csv", "groups.csv", "tests.csv", "unmatched.csv", "methods.md", "report.html",
    "study.json",
)  # fmt: skip
_MIN_CELL_SEGMENT_COUNT = 10


@dataclass(frozen=True, eq=False)
class StudyResult:
    """What `study` found. Shares and their differences are fractions of speech time.

    Attributes:
        participants: The rows of `participants.csv`.
        groups: The rows of `groups.csv`.
        tests: The rows of `tests.csv`.
        unmatched: The `side`, `name` and `reason` of each recording and sheet row left out.
        findings: The significant results as sentences, each with its checks.
        methods: The text of `methods.md`.
        notes: The warnings about the data.
        report: The path of `report.html`, or None without `out`.
    """

    participants: pd.DataFrame
    groups: pd.DataFrame
    tests: pd.DataFrame
    unmatched: pd.DataFrame
    findings: list[Finding]
    methods: str
    notes: list[str]
    report: Path | None


def study(
    run_directory: PathLike,
    *,
    sheet: PathLike | pd.DataFrame | None = None,
    participant: str | None = None,
    by: str | Sequence[str] = (),
    pattern: str | None = None,
    without: str | Sequence[str] = (),
    all_voices: bool = False,
    outcomes: str | Sequence[str] = (),
    truth: CorpusLike | None = None,
    out: PathLike | None = None,
) -> StudyResult:
    """Compare groups and visits on the predictions of a run, with the participant as the unit.

    Args:
        run_directory: The `out` of a `run`.
        sheet: A table of participants. It is joined by recording, speaker or `pattern`'s fields.
        participant: The column that identifies a person. By default `participant`, or `speaker`.
        by: Columns to compare by, such as a group and a visit, from the sheet, `pattern` or run.
        pattern: Fields in the file names, as in '{participant}_{visit}'.
        without: Speakers to leave out, such as the interviewer.
        all_voices: Accept long recordings whose speakers were not told apart.
        outcomes: The labels, or 'arousal', to test. By default, all of them.
        truth: A labelled random sample of the segments, to correct for the classifier's errors.
        out: A directory for the tables, figures, methods and report.

    Returns:
        The tables, the findings and the methods paragraph.

    Raises:
        CrossemoError: If an argument is invalid, an input cannot be used, two people would count
            as one participant, or `out` is in use.
    """
    options = AssignmentOptions(
        sheet=sheet,
        participant=participant,
        by=ensure_list(by),
        pattern=pattern,
        without=ensure_list(without),
        all_voices=all_voices,
    )
    if out is not None and (Path(out).expanduser() / "run.json").exists():
        raise CrossemoError(
            f"{format_argument('out', str(out))} holds the results of a run, which the study's "
            "would replace. Choose another directory."
        )
    with lock_output_directory(out, RESULT_FILE_NAMES) as directory, collect_warnings() as notes:
        run = read_run_directory(run_directory)
        if (run.metadata.get("target_fit") or {}).get("is_unfamiliar"):
            record_warning(
                "The run found this speech unlike the model's training data, so its labels may be "
                f"poor. Check them with {format_parameter('truth')}."
            )
        assignment = assign_segments(run, options)
        segments = run.segments.loc[assignment.table.index]
        data = _build_data(run, segments, assignment.table)
        tested = _parse_outcomes(ensure_list(outcomes), data)
        if truth is not None:
            data = replace(data, truth=match_truth(truth, run, segments))
            check_sample_randomness(data)
        analysis = analyse_study(data, tested, sample_conditions(run, segments, data.cell_index))
        _warn_about_design(analysis)

        record = _describe_study(run, options, segments, data) | {"notes": notes}
        result = StudyResult(
            analysis.tabulate_participants(),
            analysis.tabulate_groups(),
            analysis.tests,
            assignment.unmatched,
            describe_findings(analysis),
            format_methods(analysis, record),
            notes,
            directory.path / "report.html" if directory else None,
        )
        if directory:
            directory.write_results(_build_result_files(analysis, result, record))
            logger.info("Wrote %s", directory.path)
    return result


def _build_data(run: RunDirectory, segments: pd.DataFrame, assignments: pd.DataFrame) -> StudyData:
    design, cell_index = build_design(assignments)
    return StudyData(
        design,
        cell_index,
        (segments["end"] - segments["start"].fillna(0)).to_numpy(float),
        run.labels,
        segments["prediction"].to_numpy(str),
        segments[[f"p_{label}" for label in run.labels]].fillna(0).to_numpy(float),
        get_human_mask(segments),
        read_unadapted(run, segments, cell_index),
        read_arousal(segments),
    )


def _parse_outcomes(names: list[str], data: StudyData) -> list[str]:
    choices = data.labels + [AROUSAL] * (data.arousal is not None)
    labels_by_column = name_share_columns(data.labels)
    outcomes = [labels_by_column.get(name) or normalise_label(name) for name in names]
    for name, outcome in zip(names, outcomes, strict=True):
        if outcome not in choices:
            raise make_choice_error(f"outcome in {format_parameter('outcomes')}", name, choices)
    return outcomes


def _warn_about_design(analysis: StudyAnalysis) -> None:
    cells = analysis.design.cells
    for factor in analysis.design.within:
        varies = cells.groupby(PARTICIPANT, observed=True)[factor].nunique() > 1
        if varies.mean() < 0.5:
            record_warning(
                f"{factor} is tested as a change within participants, but only {varies.sum():,} "
                f"of {len(varies):,} have several values, first {varies.idxmax()}. If it is a "
                "group, correct the sheet."
            )
    is_sparse = analysis.cell_values["segments"] < _MIN_CELL_SEGMENT_COUNT
    if is_sparse.any():
        record_warning(
            f"Under {_MIN_CELL_SEGMENT_COUNT} segments of speech lie behind {is_sparse.sum():,} of "
            f"the {len(cells):,} rows of participants.csv, so their shares are imprecise."
        )


def _describe_study(
    run: RunDirectory, options: AssignmentOptions, segments: pd.DataFrame, data: StudyData
) -> dict[str, Any]:
    record = describe_environment()
    record["versions"] |= {name: version(name) for name in ("matplotlib", "statsmodels")}
    counts = {
        "participants": data.design.cells[PARTICIPANT].nunique(),
        "recordings": segments["path"].nunique(),
        "segments": len(segments),
        "speech_seconds": round(float(np.nansum(data.seconds)), 3),
        "human_labels": int(data.is_human.sum()),
    }
    if data.truth is not None:
        is_sampled = data.truth != ""
        counts["true_labels"] = int(is_sampled.sum())
        counts["agreeing_labels"] = int((data.truth == data.prediction).sum())
    sheet = "in memory" if isinstance(options.sheet, pd.DataFrame) else options.sheet
    arguments = vars(options) | {"sheet": sheet and str(sheet)}
    return {"run_directory": str(run.path), **arguments, **counts, **record, "run": run.metadata}


def _build_result_files(
    analysis: StudyAnalysis, result: StudyResult, record: dict[str, Any]
) -> dict[str, bytes | None]:
    figures = draw_study_figures(analysis)
    page = render_study_page(analysis, result.findings, figures, result.unmatched, record)
    contents = (
        encode_csv(result.participants.round(6)),
        encode_csv(result.groups.round(6)),
        encode_csv(result.tests),
        encode_csv(result.unmatched) if len(result.unmatched) else None,
        result.methods.encode(errors="replace"),
        page.encode(errors="replace"),
        encode_json(record),
    )
    files = dict(zip(RESULT_FILE_NAMES, contents, strict=True))
    for figure in figures:
        files |= {
            f"figures/{figure.name}.svg": figure.svg,
            f"figures/{figure.name}.png": figure.png,
        }
    return files
