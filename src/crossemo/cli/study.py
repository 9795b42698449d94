"""The `study` command."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import crossemo
from crossemo.cli import options
from crossemo.cli.printing import print_line
from crossemo.core.progress import format_count

if TYPE_CHECKING:
    from crossemo.workflows.study.job import StudyResult


def study(
    run_directory: Annotated[str, Argument(metavar="RUN_DIR")],
    out: options.OutputDirectory,
    sheet: Annotated[
        str | None, Option(metavar="FILE", help="A table of the participants: CSV or a workbook.")
    ] = None,
    participant: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that identifies a person.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Compare by this group or visit.")
    ] = None,
    pattern: Annotated[
        str | None,
        Option(metavar="TEXT", help='Fields in the file names, as in "{participant}_{visit}".'),
    ] = None,
    without: options.Without = None,
    all_voices: Annotated[
        bool,
        Option("--all-voices", help="Accept long recordings whose speakers were not told apart."),
    ] = False,
    outcome: Annotated[
        list[str] | None, Option(metavar="NAME", help="Test only this label, or arousal.")
    ] = None,
    truth: Annotated[
        str | None,
        Option(metavar="CORPUS", help="A labelled random sample, to correct the shares with."),
    ] = None,
) -> None:
    """Compare groups and visits on the results of a run."""
    result = crossemo.study(
        run_directory,
        sheet=sheet,
        participant=participant,
        by=by or (),
        pattern=pattern,
        without=without or (),
        all_voices=all_voices,
        outcomes=outcome or (),
        truth=truth,
        out=out,
    )
    print_study_summary(result)


def print_study_summary(result: StudyResult) -> None:
    """Print the significant findings and their cautions, the refusals, and the report's path."""
    tests = result.tests
    findings = [finding for finding in result.findings if finding.is_significant]
    print_line(
        f"{format_count(result.participants['participant'].nunique(), 'participant')}, "
        f"{format_count(int(tests['p'].notna().sum()), 'test')}, {len(findings)} significant after "
        "correction."
    )
    for finding in findings:
        print_line("\n  ".join([finding.sentence, *finding.cautions]))
    for term, rows in tests.groupby("term", sort=False):
        if rows["p"].isna().all():
            print_line(f"Not tested ({term}): {rows['not_tested'].iloc[0]}.")
    print_line(f"Report: {result.report}")
