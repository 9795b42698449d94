import hashlib

import numpy as np
import pytest
from factories import make_speech

from crossemo.core.errors import CrossemoError
from crossemo.features.base import Extractor
from crossemo.features.sets import resolve_feature_set
from crossemo.features.speech_classifier import (
    SPEECH_CLASSIFIER_SETTING,
    SpeechOnlyExtractor,
    load_speech_classifier,
)


class IdentityExtractor(Extractor):
    def extract(self, waveform):
        return waveform


def test_vectors_that_score_under_zero_are_rejected():
    extractor = SpeechOnlyExtractor(IdentityExtractor(), np.array([1.0, -1.0, 0.5]))
    speech, other = np.array([1.0, 1.25]), np.array([1.0, 1.75])
    assert extractor.with_threads(2).extract(other) is None
    first, second = extractor.extract_batch([speech, other])
    assert first is speech
    assert second is None


def test_only_recipe_2_has_a_classifier():
    assert SPEECH_CLASSIFIER_SETTING in resolve_feature_set("whisper-small").settings
    assert SPEECH_CLASSIFIER_SETTING not in resolve_feature_set("whisper-small", recipe=1).settings


def test_weights_that_stored_models_name_are_unchanged():
    weights = load_speech_classifier("whisper-small-1")
    assert hashlib.sha256(weights.tobytes()).hexdigest()[:16] == "468cadc6f684525a"


@pytest.mark.parametrize("name", ["whisper-small-0", "../speech_classifiers/whisper-small-1"])
def test_unknown_classifier_is_refused(name):
    with pytest.raises(CrossemoError, match="no speech classifier"):
        load_speech_classifier(name)


@pytest.mark.slow
def test_default_features_reject_noise_bursts_and_a_melody_but_not_speech():
    extractor = resolve_feature_set("whisper-small").load_extractor()
    time = np.arange(24_000) / 16_000
    bursts = np.random.default_rng(0).normal(size=len(time)) * np.exp(-12 * (time % 0.5))
    melody = np.tanh(3 * np.sin(2 * np.pi * 220 * 1.26 ** (time // 0.3) * time))
    sounds = bursts, melody, make_speech()
    vectors = [extractor.extract((0.05 * each / each.std()).astype(np.float32)) for each in sounds]
    assert [vector is None for vector in vectors] == [True, True, False]
