"""Warnings about labels and speaker ids that probably do not mean what they would be read as."""

import re
import unicodedata
from collections import defaultdict

import pandas as pd

from crossemo.core.progress import format_count, record_warning
from crossemo.corpora.corpus import CHANNEL_COLUMN, ORIGIN_COLUMN, SOURCE_COLUMN, Corpus
from crossemo.data.labels import EMOTIONS, SENTIMENTS, normalise_label

_RATING = re.compile(r"[+\-\N{MINUS SIGN}]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+| ?%|/\d+)?")
_LIST_SEPARATOR = re.compile(r"[;,|+&/]| and ")
_VOCABULARY = {*EMOTIONS, *SENTIMENTS, "excitement"}


def warn_about_ambiguous_values(corpus: Corpus) -> None:
    """Warn about repeated rows, ratings, lists of labels and speaker spellings in `corpus`."""
    labels = [label for label in corpus.table["emotion"].unique() if label]
    _warn_about_repeated_regions(corpus)
    _warn_about_ratings(labels, corpus.name)
    _warn_about_label_lists(labels, corpus.name)
    for _, speakers in corpus.table.groupby(ORIGIN_COLUMN)["speaker"]:
        warn_about_speaker_spellings(speakers, corpus.name)


def warn_about_speaker_spellings(speakers: pd.Series, corpus_name: str) -> None:
    """Warn about speaker ids that differ only in letter case, spacing or Unicode normalisation.

    Args:
        speakers: Speaker ids, which may repeat.
        corpus_name: The corpus's name, for the message.
    """
    spellings = defaultdict(list)
    for speaker in speakers.unique().tolist():
        key = re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", speaker.casefold()))
        # Separators between digits are significant: 1_11 is not 11_1.
        spellings[key, *re.findall(r"\d+", speaker)].append(speaker)
    if groups := [group for group in spellings.values() if len(group) > 1]:
        differs_in_case = len({speaker.casefold() for speaker in groups[0]}) == 1
        difference = "letter case" if differs_in_case else "letter case, spacing or Unicode form"
        remainder = f" So do {format_count(len(groups) - 1, 'other group')}." * (len(groups) > 1)
        record_warning(
            f"{corpus_name}: the speakers {' and '.join(map(repr, groups[0]))} differ only in "
            f"{difference}, and count as different people.{remainder} Use one spelling for each "
            "person."
        )


def _warn_about_repeated_regions(corpus: Corpus) -> None:
    table = corpus.table
    keys = [name for name in (SOURCE_COLUMN, "start", "end", CHANNEL_COLUMN) if name in table]
    is_repeat = table.duplicated(keys)
    if not is_repeat.any():
        return
    labelled_rows = table[table["emotion"] != ""].drop_duplicates([*keys, "emotion"])
    conflicts = labelled_rows[labelled_rows.duplicated(keys)].drop_duplicates(keys)
    counts = f"{format_count(int((~is_repeat).sum()), 'clip')} count as {len(table):,}"
    if len(conflicts):
        record_warning(
            f"{corpus.name}: there are several rows with different labels for "
            f"{format_count(len(conflicts), 'clip')} (first: {conflicts['path'].iloc[0]}), as with "
            f"a row for each rater. Every row is used, so {counts}. Give each clip one row, with "
            "the majority label."
        )
    else:
        record_warning(
            f"{corpus.name}: several rows name the same audio (first: "
            f"{table['path'][is_repeat].iloc[0]}). Every row is used, so {counts}."
        )


def _warn_about_ratings(labels: list[str], corpus_name: str) -> None:
    ratings = sorted(label for label in labels if _RATING.fullmatch(label))
    if 2 * len(ratings) > len(labels):
        record_warning(
            f"{corpus_name}: the labels are numbers ({_format_examples(ratings)}), and each "
            "distinct number is read as a class. If they are ratings on a scale, group them into "
            "named classes. If they are class codes, replace them with the names."
        )


def _warn_about_label_lists(labels: list[str], corpus_name: str) -> None:
    if label_lists := [label for label in labels if _is_label_list(label, labels)]:
        record_warning(
            f"{corpus_name}: some cells hold two or more emotions "
            f"({_format_examples(label_lists)}), and each combination is read as a class of its "
            "own. Give each clip one label."
        )


def _is_label_list(label: str, all_labels: list[str]) -> bool:
    words = map(normalise_label, re.findall(r"[^\W\d_]+", label))
    if sum(word in _VOCABULARY for word in words) > 1:
        return True
    parts = [normalise_label(part.strip(" '\"[]()")) for part in _LIST_SEPARATOR.split(label)]
    if len(parts) < 2 or _RATING.fullmatch(label):
        return False
    return bool(re.search(r"[;|]", label)) or any(
        part in _VOCABULARY or part in all_labels for part in parts
    )


def _format_examples(labels: list[str]) -> str:
    return ", ".join([f"'{label:.40}'" for label in labels[:3]] + ["..."] * (len(labels) > 3))
