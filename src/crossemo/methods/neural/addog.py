"""A classifier of frames, and its adversarial form (Gideon, McInnis & Mower Provost 2021)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.metrics import recall_score
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from crossemo.core.errors import CrossemoError
from crossemo.core.types import Array
from crossemo.methods.arrays import (
    MAX_Z_SCORE,
    compute_column_moments,
    encode_labels,
    validate_matrix,
)
from crossemo.methods.base import Target, validate_ids
from crossemo.methods.cross_validation import iter_holdout_masks
from crossemo.methods.neural import training
from crossemo.methods.neural.base import NeuralMethod
from crossemo.methods.neural.convolution import ConvolutionalNetwork, PackedFrames, build_head
from crossemo.methods.neural.training import Losses, TrainingPlan
from crossemo.methods.parameter_validation import check_integer, check_positive, check_range
from crossemo.methods.state import StoredKeys

type Segments = list[Array]
#: From a batch of source segments to their codes, and any further losses.
type BatchEncoder = Callable[[Segments], tuple[Tensor, Losses]]
_FOLD_COUNT, _PREDICTION_BATCH_SIZE = 5, 64


@dataclass(kw_only=True, eq=False, repr=False)
class Cnn(NeuralMethod):
    """A convolutional network that learns from the source alone. Method `cnn`.

    `X` holds an array of shape (frames, bands) for each segment. The bands are standardised by
    the source's moments. A fifth of the source's speakers is held out, and the epoch with the best
    UAR on them is kept.
    """

    uses_target: ClassVar[bool] = False
    takes_frames: ClassVar[bool] = True
    stored_keys: ClassVar[StoredKeys] = {
        "classes_": "classes_",
        "n_features_in_": "n_features_in_",
        "mean_": "mean_",
        "scale_": "scale_",
    }

    learning_rate: float = 1e-4
    epochs: int = 30

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        corpora: ArrayLike | None = None,
        target: Target | None = None,
    ) -> Self:
        """Fit as `Method.fit` does, with an array of shape (frames, bands) for each row of `X`."""
        segments = _validate_segments(X)
        self.classes_, labels = encode_labels(y, len(segments))
        self.n_features_in_ = band_count = segments[0].shape[1]
        self.mean_, self.scale_ = compute_column_moments(
            np.concatenate(segments), np.ones(band_count)
        )
        segments = self._standardise_segments(segments)
        target_segments = (
            self._standardise_segments(target.X) if self.uses_target and target else segments
        )
        means = np.array([segment.mean(axis=0) for segment in segments])
        holdout_masks = iter_holdout_masks(
            labels, means, validate_ids(speakers, len(segments)), _FOLD_COUNT
        )
        holdout_mask = next(holdout_masks, np.zeros(len(segments), bool))
        training_segments, holdout_segments = (
            [segments[index] for index in np.flatnonzero(mask)]
            for mask in (~holdout_mask, holdout_mask)
        )
        training_labels, holdout_labels = labels[~holdout_mask], labels[holdout_mask]

        def make_plan(network: ConvolutionalNetwork, rng: np.random.Generator) -> TrainingPlan:
            batch_indices = training.iter_batch_indices(len(training_segments), self.batch, rng)
            encode, class_loss = (
                self._make_batch_encoder(network, training_segments, target_segments, rng),
                self._make_class_loss(training_labels),
            )

            def compute_losses(progress: float) -> Losses:
                indices = next(batch_indices)
                codes, extra_losses = encode([training_segments[index] for index in indices])
                logits = network.head(codes)
                return {
                    "classes": class_loss(logits, self._to_tensor(training_labels[indices])),
                    **extra_losses,
                }

            @torch.no_grad()
            def compute_score() -> float:
                y_pred = torch.cat(
                    list(map(network, self._iter_packed_batches(holdout_segments)))
                ).argmax(dim=1)
                return recall_score(
                    holdout_labels, y_pred.cpu(), labels=np.unique(holdout_labels), average="macro"
                )

            step_count = check_integer("epochs", self.epochs) * -(
                -len(training_segments) // self.batch
            )
            scorer = compute_score if holdout_segments else None
            return TrainingPlan(
                self._make_optimiser_step(network),
                step_count,
                compute_losses,
                self._get_loss_weights(),
                scorer,
                self.epochs,
            )

        self._train(make_plan)
        return self

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> Array:
        """Return probabilities of shape (segments, classes). Speaker ids are ignored."""
        check_is_fitted(self)
        return self._predict_batches(self._iter_packed_batches(self._standardise_segments(X)))

    def estimate_memory(self, source_rows: int, target_rows: int, width: int) -> int:
        """Return roughly how many bytes fitting takes, if a segment lasts four seconds."""
        return 400 * width * (12 * source_rows + 2 * target_rows)

    def _build_network(self) -> nn.Module:
        return ConvolutionalNetwork(self.n_features_in_, len(self.classes_))

    def _make_batch_encoder(
        self,
        network: ConvolutionalNetwork,
        source: Segments,
        target: Segments,
        rng: np.random.Generator,
    ) -> BatchEncoder:
        return lambda segments: (network.encode(PackedFrames.pack(segments, self.device)), {})

    def _standardise_segments(self, X: Any) -> Segments:
        segments = _validate_segments(X)
        if (band_count := segments[0].shape[1]) != self.n_features_in_:
            raise CrossemoError(
                f"X must have the source's {self.n_features_in_} bands, got {band_count}."
            )
        scaled = ((segment - self.mean_) / self.scale_ for segment in segments)
        return [segment.clip(-MAX_Z_SCORE, MAX_Z_SCORE).astype(np.float32) for segment in scaled]

    def _iter_packed_batches(self, segments: Segments) -> Iterator[PackedFrames]:
        for start in range(0, len(segments), _PREDICTION_BATCH_SIZE):
            yield PackedFrames.pack(segments[start : start + _PREDICTION_BATCH_SIZE], self.device)


@dataclass(kw_only=True, eq=False, repr=False)
class Addog(Cnn):
    """`cnn`, with a Wasserstein critic that pulls both domains' codes together. Method `addog`.

    Before each step the critic takes `critic_steps` of its own, and its weights are clipped to
    `critic_limit` either side of zero. `alignment` is the weight of its distance.
    """

    uses_target: ClassVar[bool] = True

    alignment: float = 1.0
    critic_steps: int = 5
    critic_limit: float = 0.01

    def _get_loss_weights(self) -> dict[str, float]:
        return {"critic's distance": check_range("alignment", self.alignment, 0)}

    def _make_batch_encoder(
        self,
        network: ConvolutionalNetwork,
        source: Segments,
        target: Segments,
        rng: np.random.Generator,
    ) -> BatchEncoder:
        limit, critic_step_count = (
            check_positive("critic_limit", self.critic_limit),
            self.critic_steps,
        )
        critic = training.call_with_seed(lambda: _build_critic(limit), rng).to(self.device)
        critic_step = self._make_optimiser_step(critic)
        source_batches, target_batches = (
            self._iter_batches(segments, rng) for segments in (source, target)
        )

        def encode_both_domains(segments: Segments) -> Tensor:
            return network.encode(PackedFrames.pack(segments + next(target_batches), self.device))

        def compute_distance(codes: Tensor) -> Tensor:
            # The critic's steps are below bfloat16's resolution.
            with torch.autocast(codes.device.type, enabled=False):
                source_score, target_score = critic(codes.float()).view(2, -1).mean(dim=1)
            return target_score - source_score

        def encode(segments: Segments) -> tuple[Tensor, Losses]:
            # First, so that the bfloat16 copies of the weights are made with their gradients.
            codes = encode_both_domains(segments)
            for _ in range(check_integer("critic_steps", critic_step_count)):
                with torch.no_grad():
                    detached_codes = encode_both_domains(next(source_batches))
                critic_step(-compute_distance(detached_codes), None)
                for weight in critic.parameters():
                    weight.detach().clamp_(-limit, limit)
            return codes[: len(segments)], {"critic's distance": compute_distance(codes)}

        return encode

    def _iter_batches(self, segments: Segments, rng: np.random.Generator) -> Iterator[Segments]:
        for indices in training.iter_batch_indices(len(segments), self.batch, rng):
            yield [segments[index] for index in indices]


def _build_critic(limit: float) -> nn.Module:
    critic = build_head(1)
    for weight in critic.parameters():
        nn.init.uniform_(weight, -limit, limit)
    return critic


def _validate_segments(X: Any) -> Segments:
    if not len(X) or np.ndim(X[0]) != 2:
        received = f"shape {np.shape(X[0])}" if len(X) else "no segments"
        raise CrossemoError(
            f"X must hold an array of shape (frames, bands) for each segment, got {received}."
        )
    segments = [validate_matrix(segment) for segment in X]
    if len(band_counts := {segment.shape[1] for segment in segments}) > 1:
        raise CrossemoError(
            f"Every segment of X must have the same number of bands, got {sorted(band_counts)}."
        )
    return segments
