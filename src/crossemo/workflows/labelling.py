"""The state behind the labelling page: which segment is next, and what the labels change."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossemo.audio.decode import read_blocks
from crossemo.audio.normalisation import normalise_level
from crossemo.audio.synthesis import encode_wav
from crossemo.core.errors import CrossemoError
from crossemo.core.files import PathLike
from crossemo.core.limits import MAX_CLASS_COUNT
from crossemo.core.progress import logger
from crossemo.core.types import Array
from crossemo.corpora.corpus import Corpus
from crossemo.data.labels import LabelMapping, normalise_label, suggest_label_spelling
from crossemo.data.recording import Region
from crossemo.extraction.pipeline import build_feature_table, tabulate_failures
from crossemo.methods.mixture import Mixture
from crossemo.model.adaptation import adapt_model
from crossemo.model.compatibility import find_incompatibility
from crossemo.model.fitting import join_training_data
from crossemo.model.model import Model
from crossemo.model.prediction import predict_segments
from crossemo.model.serialisation import serialise_model
from crossemo.workflows.inputs import bind_features, load_corpora, log_skipped, select_training_rows
from crossemo.workflows.labels_file import (
    UNSURE,
    Answer,
    SegmentKey,
    index_answers,
    list_segment_keys,
    read_answers,
    write_answers,
)
from crossemo.workflows.suggest import build_labelling_table, select_informative_segments

_QUEUE_LENGTH = 30
_MAX_LABEL_LENGTH = 40
_MAX_CLIENT_COUNT = 256

#: The JSON object that `LabellingController.get_state` returns.
type LabellingState = dict[str, Any]


class MisspeltLabelError(CrossemoError):
    """`label` is probably a misspelling of `suggestion`, so `run` would reject the table."""

    def __init__(self, label: str, suggestion: str) -> None:
        super().__init__(f"The label '{label}' was not saved. Did you mean '{suggestion}'?")
        self.suggestion = suggestion


class AnswerConflictError(CrossemoError):
    """The segment already has the different answer `existing`."""

    def __init__(self, existing: Answer) -> None:
        super().__init__(f"This clip already has the answer '{existing.label or UNSURE}'.")
        self.existing = existing


@dataclass(frozen=True)
class _Edit:
    """One answer, with the previous answer of each row index that it was written to."""

    answer: Answer
    previous_answers: dict[int, Answer | None]


@dataclass
class _Client:
    """A browser tab: the row index that it is offered, and its undo history."""

    offered_index: int | None = None
    history: list[_Edit] = field(default_factory=list)


class LabellingController:
    """Offers the target's segments one by one. Every answer is on disk before it is confirmed.

    Each `client_id` is offered a segment of its own and has its own undo history. A `segment_id`
    is the decimal form of `SegmentTable.segment_id`, and is stable across restarts. An `index`
    counts the target's segments with speech, and is not. Thread-safe.

    Args:
        target: The recordings. Their own labels are not read.
        model: The model to adapt.
        file: A table that `labelled=` reads. If it exists, its answers are kept and added to.

    Raises:
        CrossemoError: If `file` is not a labels table, `model` cannot be adapted, or `target` has
            no speech.
    """

    def __init__(self, target: Corpus, model: Model, file: PathLike) -> None:
        self.file = Path(file).expanduser().absolute()
        if self.file.suffix.lower() != ".csv":
            raise CrossemoError(f"The table of labels must be a .csv file, not {self.file.name}.")
        self._model_labels, self._lock = model.labels, threading.RLock()
        for label in _count_labels(read_answers(self.file)):
            if suggestion := self._suggest_spelling(label):
                logger.warning(
                    "%s has the label '%s'. Did you mean '%s'? Until it is corrected there, it is "
                    "a class of its own.",
                    self.file.name,
                    label,
                    suggestion,
                )
        self._source_model = bind_features(model, None).to_unadapted()
        if reason := find_incompatibility(model.features, Mixture()):
            raise CrossemoError(reason)
        self._features = build_feature_table(target, model.features)
        log_skipped(tabulate_failures([self._features]))
        self._speech = self._features.select_speech()
        if not len(self._speech):
            raise CrossemoError(f"{target.name} has no speech to label.")
        self._rows = build_labelling_table(self._speech.segments, self.file.parent.resolve())
        self._keys = list_segment_keys(self._rows)
        self._segment_ids = [str(each) for each in self._speech.segments.segment_id.tolist()]
        self._clients: dict[str, _Client] = {}
        self._queue: list[int] = []
        self._model, self._predicted_labels = self._fit_answers()

    def get_state(self, client_id: str = "") -> LabellingState:
        """Return the segment that a client labels next, without its prediction, and the counts.

        Args:
            client_id: Any string that identifies the client.

        Returns:
            `segment_id` and its index `clip` (both None when every segment is answered),
            `labels`, their `counts`, `unsure`, `can_undo`, the number of `clips`, and `file`.
        """
        with self._lock:
            table, client = read_answers(self.file), self._get_client(client_id)
            answers, index = index_answers(table), client.offered_index
            if index is None or self._keys[index] in answers:
                client.offered_index = None
                index = client.offered_index = self._select_next_index(answers)
            label_counts = _count_labels(table)
            return {
                "clip": index,
                "segment_id": None if index is None else self._segment_ids[index],
                "labels": list(dict.fromkeys([*self._model_labels, *label_counts])),
                "counts": label_counts,
                "unsure": int((table["note"] == UNSURE).sum()),
                "can_undo": bool(client.history),
                "clips": len(self._keys),
                "file": self.file.name,
            }

    def find_indices(self, segment_id: str) -> list[int]:
        """Return the index of each row with `segment_id`: several if the audio is duplicated.

        Raises:
            CrossemoError: If the target has no such segment.
        """
        indices = [index for index, each in enumerate(self._segment_ids) if each == segment_id]
        if not indices:
            raise CrossemoError(f"The target has no segment {segment_id}. Reload the page.")
        return indices

    def read_audio(self, index: int) -> bytes:
        """Return the segment at `index` as a WAV file at a fixed level.

        Raises:
            CrossemoError: If `index` is out of range, or the recording cannot be decoded.
        """
        self._check_index(index)
        segments = self._speech.segments
        times = segments.start[index], segments.end[index]
        start, end = map(float, times) if segments.is_partial[index] else (None, None)
        region = Region(segments.source[index], start, end, int(segments.channel[index]) or None)
        return encode_wav(normalise_level(np.concatenate(list(read_blocks(region)))))

    def record_label(
        self, indices: Sequence[int], label: str | None, client_id: str = "", *, overwrite: bool
    ) -> LabellingState:
        """Store one answer, and return the client's new state.

        Args:
            indices: The rows of one segment, as from `find_indices`.
            label: The label, or None for "can't tell".
            client_id: The client whose undo history receives the answer.
            overwrite: If False, only rows without an answer are written. Repeating the stored
                answer then changes nothing.

        Raises:
            MisspeltLabelError: If `label` looks like a misspelt emotion.
            AnswerConflictError: If `overwrite` is False and the segment has a different answer.
            CrossemoError: If an index is out of range, or `label` is invalid.
            OSError: If the table cannot be written.
        """
        for index in indices:
            self._check_index(index)
        with self._lock:
            table, client = read_answers(self.file), self._get_client(client_id)
            answer = Answer(None if label is None else self._validate_label(label, table))
            answers = index_answers(table)
            previous_answers = {
                index: answers.get(self._keys[index])
                for index in indices
                if overwrite or self._keys[index] not in answers
            }
            if previous_answers:
                rows = self._rows.iloc[list(previous_answers)]
                write_answers(self.file, rows, [answer] * len(rows))
                client.history.append(_Edit(answer, previous_answers))
            elif (existing := answers[self._keys[indices[0]]]) != answer:
                raise AnswerConflictError(existing)
            return self.get_state(client_id)

    def undo_answer(self, client_id: str = "") -> LabellingState:
        """Restore what a client's last answer replaced, unless it has since been changed.

        Args:
            client_id: The client. It is offered the segment again if that has no answer left.

        Returns:
            The client's new state, and `undone`: whether the table changed.

        Raises:
            OSError: If the table cannot be written.
        """
        with self._lock:
            client, restored_answers = self._get_client(client_id), {}
            if client.history:
                edit, answers = client.history[-1], index_answers(read_answers(self.file))
                restored_answers = {
                    index: previous
                    for index, previous in edit.previous_answers.items()
                    if answers.get(self._keys[index]) == edit.answer
                }
                if restored_answers:
                    rows = self._rows.iloc[list(restored_answers)]
                    write_answers(self.file, rows, list(restored_answers.values()))
                    client.offered_index = next(iter(restored_answers))
                client.history.pop()
            return self.get_state(client_id) | {"undone": bool(restored_answers)}

    def adapt_model(self, client_id: str = "") -> dict[str, Any]:
        """Adapt to every label so far, and select the next segments with the new model.

        Args:
            client_id: The client whose `state` is returned.

        Returns:
            How many of the `clips` have `changed` since the previous adaptation, the label counts
            `before` and `after`, the most frequent `moves` as [from, to, count], and `state`.
        """
        with self._lock:
            previous = self._predicted_labels.tolist()
            self._model, self._predicted_labels = self._fit_answers()
            self._queue, current = [], self._predicted_labels.tolist()
            self._get_client(client_id).offered_index = None
            changes = Counter(
                pair for pair in zip(previous, current, strict=True) if pair[0] != pair[1]
            )
            return {
                "changed": changes.total(),
                "clips": len(current),
                "before": Counter(previous),
                "after": Counter(current),
                "moves": [[*change, count] for change, count in changes.most_common(8)],
                "state": self.get_state(client_id),
            }

    def serialise_model(self) -> bytes:
        """Return the file of a model that is adapted to every label now in the table."""
        with self._lock:
            return serialise_model(self._fit_answers()[0])

    def _get_client(self, client_id: str) -> _Client:
        """Return a client's state. Beyond the limit, the least recently used client is evicted."""
        client = self._clients[client_id] = self._clients.pop(client_id, _Client())
        if len(self._clients) > _MAX_CLIENT_COUNT:
            del self._clients[next(iter(self._clients))]
        return client

    def _select_next_index(self, answers: dict[SegmentKey, Answer]) -> int | None:
        """Return an unanswered row, if possible one whose segment no client is offered."""
        unanswered = [index for index, key in enumerate(self._keys) if key not in answers]
        offered_ids = {
            self._segment_ids[client.offered_index]
            for client in self._clients.values()
            if client.offered_index is not None
        }
        candidates = {index for index in unanswered if self._segment_ids[index] not in offered_ids}
        if not candidates:
            # The other clients may be closed tabs, which must not withhold the last segments.
            return next(iter(unanswered), None)
        if candidates.isdisjoint(self._queue):
            self._queue = select_informative_segments(
                self._model, self._speech, np.array(sorted(candidates)), _QUEUE_LENGTH, seed=0
            ).tolist()
        return next(index for index in self._queue if index in candidates)

    def _validate_label(self, label: str, table: pd.DataFrame) -> str:
        """Return `label` normalised. Raise if `table` could not be learned from with it."""
        name = normalise_label(label)
        if not (0 < len(name) <= _MAX_LABEL_LENGTH and name.isprintable()):
            raise CrossemoError(
                f"A label must name a class in 1 to {_MAX_LABEL_LENGTH} printable characters, "
                f"got {label[: _MAX_LABEL_LENGTH + 1]!r}."
            )
        if suggestion := self._suggest_spelling(name):
            raise MisspeltLabelError(name, suggestion)
        # The limit counts the empty label of "can't tell" rows too.
        if len({*_count_labels(table), name, ""}) > MAX_CLASS_COUNT:
            raise CrossemoError(
                f"'{name}' would exceed the limit of {MAX_CLASS_COUNT - 1} different labels."
            )
        return name

    def _suggest_spelling(self, label: str) -> str | None:
        return None if label in self._model_labels else suggest_label_spelling(label)

    def _fit_answers(self) -> tuple[Model, Array]:
        labelled = None
        if label_counts := _count_labels(read_answers(self.file)):
            # Naming the classes skips the spelling check, which must not prevent a start.
            label_mapping = LabelMapping(keep=sorted(label_counts))
            corpus = select_training_rows(load_corpora([self.file])[0], label_mapping)
            table = build_feature_table(corpus, self._source_model.features)
            labelled = join_training_data([corpus], [table])
        model = adapt_model(self._source_model, Mixture(), self._features, labelled=labelled)
        predictions = predict_segments(model, self._features, None, labelled and labelled[1])
        return model, predictions.label

    def _check_index(self, index: int) -> None:
        if not 0 <= index < len(self._keys):
            raise CrossemoError(f"The target has no clip {index}.")


def _count_labels(table: pd.DataFrame) -> Counter[str]:
    return Counter(filter(None, table["emotion"].map(normalise_label)))
