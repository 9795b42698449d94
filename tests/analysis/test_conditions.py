"""Measuring and comparing recording conditions."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from study_factories import make_design

from crossemo.analysis.conditions import compare_conditions, measure_conditions


def test_known_bandwidth_noise_and_level():
    rng = np.random.default_rng(0)
    envelope = np.repeat([0.01, 0.1], 32000)
    lowpass = signal.firwin(501, 3400, fs=16000, window=("kaiser", 10))
    waveform = signal.lfilter(lowpass, 1, rng.normal(size=len(envelope)))
    bandwidth, ratio, level = measure_conditions(waveform / waveform.std() * envelope)
    assert bandwidth == pytest.approx(3400, abs=200)
    assert ratio == pytest.approx(20, abs=1.5)
    assert level == pytest.approx(-20, abs=1)


@pytest.mark.parametrize("waveform", [np.zeros(16000), np.arange(100.0)])
def test_silent_or_short_audio_has_no_conditions(waveform):
    assert np.isnan(measure_conditions(waveform)).all()


def test_only_large_and_significant_differences_count():
    design = make_design(participant=range(14), group=list("ab") * 7)
    is_second, noise = np.arange(14) % 2, np.random.default_rng(0).normal(size=14)
    conditions = pd.DataFrame(
        {
            "bandwidth_hz": np.r_[np.nan, (8000 - 4000.0 * is_second)[1:]],
            "snr_db": 30 + is_second + 0.01 * noise,
            "level_db": -20 + 4 * is_second + 20 * noise,
        }
    )
    table = compare_conditions(design, conditions).set_index("condition")
    assert table["differs"].to_dict() == {"bandwidth_hz": True, "snr_db": False, "level_db": False}
    assert table["estimate"]["bandwidth_hz"] == pytest.approx(-4000)
