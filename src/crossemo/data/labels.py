"""The emotion vocabulary, and the mappings that rename, keep and merge labels."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from crossemo.core.errors import CrossemoError, make_choice_error
from crossemo.core.parameters import format_argument, format_parameter
from crossemo.data.missing_values import MISSING_VALUES

NO_SPEECH = "no_speech"

_ALIASES_BY_EMOTION = {
    "anger": "angry ang",
    "boredom": "bored bor",
    "calm": "calmness",
    "contempt": "contemptuous",
    "disgust": "disgusted dis",
    "fear": "fearful afraid scared fea",
    "frustration": "frustrated fru",
    "happiness": "happy hap joy joyful",
    "neutral": "neu neutrality",
    "sadness": "sad",
    "surprise": "surprised sur pleasant_surprise pleasant_surprised",
}
EMOTIONS = tuple(_ALIASES_BY_EMOTION)
SENTIMENTS = {
    **dict.fromkeys(["anger", "disgust", "fear", "sadness", "negative"], "negative"),
    "neutral": "neutral",
    **dict.fromkeys(["happiness", "positive"], "positive"),
}
_LABEL_BY_ALIAS = {
    alias: emotion for emotion, aliases in _ALIASES_BY_EMOTION.items() for alias in aliases.split()
}
# Not emotions of the vocabulary, but classes that corpora spell in more than one way.
_LABEL_BY_ALIAS |= {"exc": "excitement", "excited": "excitement", "oth": "other"}


def normalise_label(label: str) -> str:
    """Return an emotion's standard name, a custom class in lower case, or '' for no label.

    Args:
        label: A label in any letter case, spacing or Unicode normalisation form.
    """
    name = " ".join(unicodedata.normalize("NFC", label).lower().split())
    if name in MISSING_VALUES or name in ("xxx", NO_SPEECH):
        return ""
    # A multi-label column writes a single label as a list, as in ['sad'].
    key = unicodedata.normalize("NFKC", name).strip("[]'\".").replace(" ", "_")
    return key if key in _ALIASES_BY_EMOTION else _LABEL_BY_ALIAS.get(key, name)


def suggest_label_spelling(label: str) -> str | None:
    """Return the emotion that a custom class is probably a misspelling of, or None.

    Args:
        label: A result of `normalise_label`.
    """
    vocabulary = {name: name for name in (*EMOTIONS, *SENTIMENTS)} | _LABEL_BY_ALIAS
    if label in vocabulary.values() or len(label) < 4 or label.startswith(("un", "non", "not")):
        return None
    matches = get_close_matches(label, vocabulary, n=1, cutoff=0.85)
    return vocabulary[matches[0]] if matches else None


@dataclass(frozen=True)
class LabelMapping:
    """Renames a label, keeps or drops it, and merges it into a sentiment, in that order.

    Attributes:
        renames: The new name of each renamed class.
        keep: The classes to keep after renaming, or None for all.
        sentiment: If True, keep the classes of `SENTIMENTS` and output their sentiments.
    """

    renames: dict[str, str] = field(default_factory=dict)
    keep: list[str] | None = None
    sentiment: bool = False

    @classmethod
    def parse(
        cls, labels: str | Sequence[str] | None = None, mapping: Mapping[str, str] | None = None
    ) -> LabelMapping:
        """Return the mapping for a job's `labels` and `mapping` arguments.

        Args:
            labels: 'sentiment', or the classes to keep, as a sequence or separated by commas.
            mapping: The new name of each class to rename.

        Raises:
            CrossemoError: If a rename is empty or chained, or `labels` has under two classes.
        """
        renames = {}
        for old_spelling, new_spelling in (mapping or {}).items():
            old, new = normalise_label(old_spelling), normalise_label(new_spelling)
            if old == new:
                continue
            if not (old and new):
                raise CrossemoError(
                    f"{format_parameter('mapping')} needs a class on each side, as in "
                    f"calm=neutral, got '{old_spelling}={new_spelling}'."
                )
            renames[old] = new
        for old, new in renames.items():
            if new in renames:
                raise CrossemoError(
                    f"{format_parameter('mapping')} renames {old} to {new}, and {new} to "
                    f"{renames[new]}. Map each class straight to its final name."
                )
        if labels is None:
            return cls(renames)
        names = labels.split(",") if isinstance(labels, str) else labels
        keep = sorted({normalise_label(name) for name in names} - {""})
        if keep == ["sentiment"]:
            return cls(renames, sentiment=True)
        if len(keep) < 2:
            raise CrossemoError(
                f"{format_parameter('labels')} needs at least two classes, or the word "
                f"'sentiment', got {format_argument('labels', labels)}."
            )
        return cls(renames, keep)

    def map_training_label(self, label: str) -> str:
        """Return the class that a method learns for `label`, or '' if it is dropped."""
        name = self.renames.get(label, label)
        kept_classes = SENTIMENTS if self.sentiment else self.keep
        return name if kept_classes is None or name in kept_classes else ""

    def map_output_label(self, label: str) -> str:
        """Return the class that is predicted and scored for `label`, or '' if it is dropped."""
        name = self.map_training_label(label)
        return SENTIMENTS.get(name, "") if self.sentiment else name

    def check(self, training_labels: Iterable[str], other_labels: Iterable[str] = ()) -> None:
        """Check that every class that the mapping names occurs in the data.

        Args:
            training_labels: The labels that a model is fitted on.
            other_labels: Further labels that `renames` may name, such as the target's.

        Raises:
            CrossemoError: If a kept class is no training label, or a renamed one occurs nowhere.
        """
        training_labels = set(training_labels)
        trained_classes = {self.renames.get(label, label) for label in training_labels} - {""}
        for name in self.keep or ():
            if name not in trained_classes:
                kind = f"class in {format_parameter('labels')}"
                raise make_choice_error(kind, name, sorted(trained_classes))
        all_labels = {*training_labels, *other_labels} - {""}
        for old in self.renames:
            if old not in all_labels and old not in EMOTIONS:
                kind = f"class in {format_parameter('mapping')}"
                raise make_choice_error(kind, old, sorted(all_labels))
