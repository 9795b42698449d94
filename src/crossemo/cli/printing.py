"""Results as text on standard output."""

import sys
from typing import TYPE_CHECKING, Any

from crossemo.cli import escape_control_characters
from crossemo.core.progress import format_count

if TYPE_CHECKING:
    from crossemo.papers.job import Reproduction
    from crossemo.workflows.bench.job import BenchResult
    from crossemo.workflows.check import CorpusCheck
    from crossemo.workflows.run.job import RunResult


def write_stdout(content: bytes) -> None:
    """Write UTF-8 `content` to standard output without a byte order mark, and flush."""
    sys.stdout.buffer.write(content.removeprefix(b"\xef\xbb\xbf"))
    sys.stdout.buffer.flush()


def print_run_summary(result: RunResult) -> None:
    """Print the scores beside their baselines, or else the mix of labels, and the report's path.

    Args:
        result: The result of `run`.
    """
    from crossemo.report.score_remarks import get_displayed_scores

    if result.metrics and (scores := get_displayed_scores(result.metrics)):
        _print_scores(result.metrics, scores)
    else:
        proportions = result.predictions["prediction"].value_counts(normalize=True)
        width = max([10, *(len(str(label)) for label in proportions.index)]) + 2
        for label, proportion in proportions.items():
            print_line(f"{label!s:{width}}{proportion:6.1%}")
        print_line("Accuracy was not checked on this data. The report says how to check it.")
    print_line(f"Report: {result.report}")


def print_bench_summary(result: BenchResult) -> None:
    """Print the ranked tables of `result`, its number of failed cells and the report's path."""
    from crossemo.report.exports import LEGEND, build_ranking_table

    for protocol, summary in result.summary.groupby("protocol", sort=False):
        print_line(f"{protocol}\n{build_ranking_table(summary).to_string(index=False)}\n")
    print_line(LEGEND)
    if failed_count := int((result.results["status"] != "ok").sum()):
        print_line(
            f"{format_count(failed_count, 'cell')} of {len(result.results):,} failed. "
            f"See results.csv."
        )
    print_line(f"Report: {result.report}")


def print_reproduction(result: Reproduction) -> None:
    """Print the tables and remarks of `result`, and the report's path."""
    for section in result.findings.sections:
        print_line(f"{section.title}\n{section.table.to_string(index=False)}\n")
    for remark in result.findings.remarks:
        print_line(remark)
    print_line(f"Report: {result.report}")


def print_catalogue(sections: dict[str, dict[str, str]]) -> None:
    """Print `sections`, which maps each title to the descriptions of its entries by name."""
    for title, entries in sections.items():
        print_line(f"{title.capitalize()}:")
        for name, description in entries.items():
            print_line(f"  {name:17}{description}")


def print_corpus_check(result: CorpusCheck) -> None:
    """Print the counts, duplicates and unusable files in `result`."""
    clips, seconds = result.clips, result.clips["seconds"].dropna()
    speakers = format_count(len(set(clips["speaker"]) - {""}), "speaker")
    print_line(f"{result.name} ({result.layout}): {format_count(len(clips), 'clip')}, {speakers}")
    if len(seconds):
        print_line(
            f"{seconds.sum() / 60:,.1f} minutes. Shortest {seconds.min():.1f} s, median "
            f"{seconds.median():.1f} s, longest {seconds.max():,.1f} s."
        )
    print_line(f"\n{result.speakers_by_class.to_string()}\n")
    print_line(f"Sets of duplicates: {result.duplicates['group'].nunique():,}")
    for _, duplicates in result.duplicates.groupby("group"):
        conflict_note = " (different labels)" * (duplicates["emotion"].nunique() > 1)
        print_line(f"  {' = '.join(duplicates['path'])}{conflict_note}")
    print_line(f"Silent or unreadable: {len(result.problems):,}")
    for row in result.problems.itertuples():
        print_line(f"  {row.path}: {row.problem}")


def print_line(text: str) -> None:
    """Print `text`, escaping control characters and any that the terminal cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    print(escape_control_characters(text).encode(encoding, "backslashreplace").decode(encoding))


def _print_scores(metrics: dict[str, Any], scores: dict[str, Any]) -> None:
    from crossemo.report.score_remarks import describe_majority_baseline, describe_missed_classes

    if scores is not metrics:
        print_line("On clips that the model was trained on, so far too high:")
    elif metrics["speaker_dependent"]:
        print_line("Speaker-dependent scores, in percent:")
    for key, name in ("uar", "UAR"), ("accuracy", "Accuracy"), ("macro_f1", "Macro-F1"):
        lower, upper = (100 * bound for bound in scores["intervals"][key])
        print_line(
            f"{name:9}{100 * scores[key]:5.1f}  ({lower:.1f} to {upper:.1f})  "
            f"unadapted {100 * scores['unadapted'][key]:.1f}  "
            f"always guessing {100 * scores['majority'][key]:.1f}"
        )
    print_line(describe_majority_baseline(scores))
    if missed_remark := describe_missed_classes(scores):
        print_line(missed_remark)
    if (confident := metrics.get("confident")) and confident["coverage"]:
        print_line(
            f"Accuracy on the {confident['coverage']:.0%} of clips that are not uncertain: "
            f"{100 * confident['accuracy']:.1f}"
        )
    if metrics.get("speaker_disjoint", {}).get("clips"):
        print_line(
            f"UAR on the other speakers alone: {100 * metrics['speaker_disjoint']['uar']:.1f}"
        )
