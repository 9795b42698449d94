"""The features of Cao et al. 2022."""

import numpy as np
import pytest
from factories import SAMPLE_RATE, make_speech
from scipy import linalg, signal, stats

from crossemo.features import cao2022 as features
from crossemo.features.sets import resolve_feature_set

WAVEFORM = make_speech().astype(np.float32)
POWER = np.abs(np.fft.rfft(features.split_frames(WAVEFORM), 1024)) ** 2


@pytest.mark.slow
def test_the_cepstra_and_their_differences_match_librosa():
    librosa = pytest.importorskip("librosa")
    # SciPy frames the signal, since librosa's own transform would first be compiled.
    padded = np.pad(WAVEFORM, 200, mode="reflect")
    power = (
        np.abs(200 * signal.stft(padded, nperseg=400, noverlap=240, boundary=None, padded=False)[2])
        ** 2
    )
    mel = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=400, n_mels=40) @ power[:, :-1]
    static = librosa.feature.mfcc(S=librosa.power_to_db(mel), n_mfcc=13)
    deltas = [librosa.feature.delta(static, order=n, mode="nearest") for n in (1, 2)]
    np.testing.assert_allclose(
        features.compute_mfcc(WAVEFORM), np.vstack([static, *deltas]).T, atol=0.01
    )


def test_the_predictor_matches_scipy_and_finds_a_known_filter():
    waveform = signal.lfilter(
        [1], [1, -1.2, 0.7], np.random.default_rng(0).normal(size=SAMPLE_RATE)
    )
    windowed = features.split_frames(waveform)
    lags = signal.correlate(windowed[3], windowed[3])[399:412]
    coefficients = features.compute_lpc(windowed)
    np.testing.assert_allclose(
        coefficients[3], linalg.solve_toeplitz(lags[:12], lags[1:]), atol=1e-6
    )
    np.testing.assert_allclose(coefficients.mean(axis=0), [1.2, -0.7, *[0] * 10], atol=0.04)


def test_the_spectral_features_match_their_definitions():
    audible_power = POWER[POWER.sum(axis=1) > 1e-6]
    np.testing.assert_allclose(
        features.compute_spectral_entropy(audible_power),
        stats.entropy(audible_power, base=513, axis=1),
        atol=1e-9,
    )
    band = np.digitize(np.fft.rfftfreq(1024, 1 / SAMPLE_RATE), np.geomspace(300, 2000, 34) - 1e-9)
    E = np.stack([audible_power[:, band == n].sum(axis=1) for n in range(1, 34)], axis=1)
    bits = E[1:, :-1] - E[1:, 1:] - (E[:-1, :-1] - E[:-1, 1:]) > 0
    np.testing.assert_array_equal(features.compute_fingerprint(audible_power), bits)
    tone = features.split_frames(np.sin(2 * np.pi * 1100 * np.arange(SAMPLE_RATE) / SAMPLE_RATE))
    levels = features.compute_log_amplitudes(np.abs(np.fft.rfft(tone, 1024)) ** 2)
    assert set(levels.argmax(axis=1)) == {1100 // 200}


def test_the_vector_has_the_width_of_its_weights_even_with_digital_silence():
    feature_set = resolve_feature_set("cao2022")
    vector = feature_set.load_extractor().extract(np.pad(WAVEFORM, 4000))
    assert np.isfinite(vector).all()
    assert len(vector) == sum(width for width, _ in feature_set.block_weights) == 248
