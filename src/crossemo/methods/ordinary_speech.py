"""What a classifier of acted emotions knows about ordinary speech, which has no labels.

To such a classifier, relaxed conversation sounds like acted sadness or disgust. Teaching it that
conversation is neutral would teach it the recordings' channel and words instead. So ordinary speech
has only two effects here, and the class means stay those of the actors:

- The directions in which it varies, and in which it differs from acted neutral speech, join the
  covariance as nuisances.
- A row that sounds like conversation gets a higher prior for neutral, by a bounded amount.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from crossemo.core.types import Array
from crossemo.methods.base import Predictor
from crossemo.methods.state import StoredKeys, check_keys

#: The class that the bulk of ordinary speech has.
BASELINE_CLASS = "neutral"
_STORED_KEYS = {
    "basis": "basis",
    "logit_scale": "logit_scale",
    "conversation_weights": "conversation_weights",
    "conversation_bias": "conversation_bias",
    "min_log_odds": "min_log_odds",
    "max_log_odds": "max_log_odds",
}


class OrdinarySpeech(NamedTuple):
    """Statistics of ordinary speech, in the units of a source's standardised rows."""

    #: Whitens rows under the covariance with the nuisances, shape (features, features).
    basis: Array
    #: The factor that calibrates logits under that covariance.
    logit_scale: float
    #: The log odds that a row is conversation and not scripted: shape (features,), and a constant.
    conversation_weights: Array
    conversation_bias: float
    #: What the logit of `BASELINE_CLASS` gains in certainly scripted, and conversational, rows.
    min_log_odds: float
    max_log_odds: float

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> OrdinarySpeech:
        """Return the statistics that `get_state` stored. A wrong key is a `StoredKeyError`."""
        check_keys("ordinary_speech_", state, _STORED_KEYS)
        return cls(**{name: state[key] for key, name in _STORED_KEYS.items()})

    def get_state(self) -> dict[str, Any]:
        """Return the fields by their stored keys."""
        return {key: getattr(self, name) for key, name in _STORED_KEYS.items()}

    def compute_log_odds(self, Z: Array) -> Array:
        """Return what the baseline class's logit gains in each of the standardised rows `Z`."""
        logits = Z @ self.conversation_weights + self.conversation_bias
        return np.asarray(
            np.interp(np.tanh(logits / 2), [-1, 1], [self.min_log_odds, self.max_log_odds])
        )


class OrdinarySpeechPredictor(Predictor):
    """A predictor whose state may include an `OrdinarySpeech`, as the bundled model's does."""

    optional_stored_keys: ClassVar[StoredKeys] = {"ordinary_speech_": "ordinary_speech_"}

    ordinary_speech_: dict[str, Any] | None = None

    def _get_ordinary_speech(self) -> OrdinarySpeech | None:
        state = self.ordinary_speech_
        return None if state is None else OrdinarySpeech.from_state(state)
