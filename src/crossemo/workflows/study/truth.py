"""The user's random sample of true labels, matched to a study's segments."""

import numpy as np
import pandas as pd
from scipy import stats

from crossemo.analysis.cells import StudyData
from crossemo.analysis.correction import MIN_TRUTH_COUNT
from crossemo.analysis.design import PARTICIPANT
from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_parameter
from crossemo.core.progress import format_count, format_counts, record_warning
from crossemo.core.types import Array
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.corpora.load import CorpusLike, load_corpus
from crossemo.data.labels import SENTIMENTS
from crossemo.workflows.study.matching import match_recordings
from crossemo.workflows.study.run_directory import RunDirectory, get_human_mask

_START_TOLERANCE_SECONDS = 0.011
# A truly random sample gets a false warning about once in a thousand studies for each check.
_RANDOMNESS_LEVEL = 0.001
_DRAW_ADVICE = "Draw the sample with `crossemo suggest --random`, with the run's options."


def match_truth(truth: CorpusLike, run: RunDirectory, segments: pd.DataFrame) -> Array:
    """Return each segment's true label in the run's classes, or "". Shape (segment_count,).

    Args:
        truth: Labelled segments, which are matched by recording, start and speaker.
        run: The run.
        segments: The rows of `run.segments` that are in the study.

    Raises:
        CrossemoError: If `truth` cannot be read, or under `MIN_TRUTH_COUNT` labels are usable.
    """
    corpus = load_corpus(truth)
    table = corpus.table[corpus.table["emotion"] != ""]
    if blank_count := len(corpus) - len(table):
        record_warning(
            f"{corpus.name}: no label in {format_count(blank_count, 'row')}. The correction "
            "assumes that they are like the rest."
        )
    sources = table[SOURCE_COLUMN].map(str)
    paths = sources.map(match_recordings(sources, run.sources, corpus.name)).astype(str)
    sample = table[["start", "speaker", "emotion"]].assign(path=paths).reset_index(names="row")
    pairs = sample.merge(
        segments[["path", "start", "speaker"]].assign(segment=np.arange(len(segments))),
        on="path",
        suffixes=("", "_run"),
    )
    offsets = pairs["start"].fillna(0) - pairs["start_run"].fillna(0)
    is_same_speaker = (pairs["speaker"] == pairs["speaker_run"]) | (pairs["speaker"] == "")
    pairs = pairs[(offsets.abs() < _START_TOLERANCE_SECONDS) & is_same_speaker]
    pairs = pairs.drop_duplicates("row", keep=False)
    if unmatched_count := len(table) - len(pairs):
        record_warning(
            f"{corpus.name}: {format_count(unmatched_count, 'label')} matched no segment of the "
            "study, and went unused."
        )
    pairs = pairs.drop_duplicates(["segment", "emotion"])
    is_conflicting = pairs.duplicated("segment", keep=False)
    is_learned = get_human_mask(segments)[pairs["segment"].to_numpy(int)]
    if unusable_count := int((is_conflicting | is_learned).sum()):
        record_warning(
            f"{corpus.name}: {format_count(unusable_count, 'label')} went unused, as the run "
            "learned from that segment or it is labelled in two ways."
        )
    pairs = pairs[~(is_conflicting | is_learned)]
    if len(pairs) < MIN_TRUTH_COUNT:
        raise CrossemoError(
            f"{format_parameter('truth')} needs at least {MIN_TRUTH_COUNT} labelled segments of "
            f"the study, and {corpus.name} has {len(pairs)}. {_DRAW_ADVICE}"
        )

    labels = pairs["emotion"].map(lambda label: _map_label(label, run))
    if len(other_counts := labels[~labels.isin(run.labels)].value_counts()):
        record_warning(
            f"{corpus.name} has labels that the model lacks, which count towards none of the "
            f"shares: {format_counts(other_counts.to_dict())}."
        )
    true_labels = pd.Series(labels.to_numpy(), pairs["segment"].to_numpy())
    return true_labels.reindex(range(len(segments)), fill_value="").to_numpy(str)


def check_sample_randomness(data: StudyData) -> None:
    """Warn if the true labels favour some participants, or segments of high or low confidence."""
    assert data.truth is not None
    is_model = ~data.is_human
    is_sampled, confidence = data.truth[is_model] != "", data.probabilities[is_model].max(axis=1)
    if is_sampled.all():
        return
    causes = []
    difference = stats.mannwhitneyu(confidence[is_sampled], confidence[~is_sampled])
    if difference.pvalue < _RANDOMNESS_LEVEL:
        causes.append("the model's confidence in them is unusual")
    participants = data.design.cells[PARTICIPANT].cat.codes.to_numpy()[data.cell_index[is_model]]
    sizes, counts = np.bincount(participants), np.bincount(participants, is_sampled)
    tail_probabilities = stats.binom.sf(counts - 1, sizes, is_sampled.mean())
    if tail_probabilities.min() * len(sizes) < _RANDOMNESS_LEVEL:
        causes.append("they favour some participants")
    if causes:
        record_warning(
            f"The true labels do not look like a random sample: {', and '.join(causes)}. The "
            f"corrected shares may be biased. {_DRAW_ADVICE}"
        )


def _map_label(label: str, run: RunDirectory) -> str:
    renames = (run.metadata.get("scheme") or {}).get("renames") or {}
    name = str(renames.get(label, label))
    return (
        name if name in run.labels or SENTIMENTS.get(name) not in run.labels else SENTIMENTS[name]
    )
