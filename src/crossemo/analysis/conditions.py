"""Recording conditions: their measurement, and whether a study's groups differ in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from crossemo.analysis.design import Design, build_terms
from crossemo.analysis.estimation import SIGNIFICANCE_LEVEL, estimate_term
from crossemo.data.recording import SAMPLE_RATE, Waveform


class Condition(NamedTuple):
    """A condition's name and unit in sentences, and the least difference that is reported."""

    description: str
    unit: str
    min_difference: float
    #: The factor from a value to `unit`.
    scale: float = 1


CONDITIONS = {
    "bandwidth_hz": Condition("bandwidth", "Hz", 750),
    "snr_db": Condition("signal-to-noise ratio", "dB", 3),
    "level_db": Condition("speech level", "dB", 3),
    "share_uncertain": Condition("share of uncertain speech", "points", 0.05, 100),
}
MEASURED_CONDITIONS = list(CONDITIONS)[:3]
_FRAME_SAMPLES = 512
_MIN_FRAME_COUNT = 8
# The band ends where the spectrum of speech stays this far under its peak.
_BAND_EDGE_DB = 50
# Less noise than this has no effect, and digital silence would give any ratio.
_MAX_SNR_DB = 50


def measure_conditions(waveform: Waveform) -> tuple[float, float, float]:
    """Return the bandwidth in Hz, the signal-to-noise ratio in dB and the level in dBFS.

    Args:
        waveform: Speech with some pauses, at 16 kHz and its recorded level, of shape (time,).

    Returns:
        The values of `MEASURED_CONDITIONS`, or NaN for silence or under a quarter of a second.
    """
    frame_count = len(waveform) // _FRAME_SAMPLES
    if frame_count < _MIN_FRAME_COUNT or not np.ptp(waveform[: frame_count * _FRAME_SAMPLES]):
        return np.nan, np.nan, np.nan
    frames = waveform[: frame_count * _FRAME_SAMPLES].reshape(frame_count, -1).astype(float)
    frames -= frames.mean(axis=1, keepdims=True)
    power = (frames**2).mean(axis=1) + 1e-20
    noise_db, level_db = 10 * np.log10(np.quantile(power, [0.05, 0.9]))
    spectra = np.abs(np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES))) ** 2
    # A high quantile follows the fricatives, and ignores a click.
    spectrum = np.quantile(spectra, 0.95, axis=0)
    last_bin = np.flatnonzero(spectrum >= spectrum.max() * 10 ** (-_BAND_EDGE_DB / 10))[-1]
    bandwidth = last_bin * SAMPLE_RATE / _FRAME_SAMPLES
    return float(bandwidth), float(min(level_db - noise_db, _MAX_SNR_DB)), float(level_db)


def compare_conditions(design: Design, conditions: pd.DataFrame) -> pd.DataFrame:
    """Test every term of a study on each recording condition.

    Args:
        design: The cells.
        conditions: A row for each cell and any columns of `CONDITIONS`, with NaN where unknown.

    Returns:
        The columns `term`, `condition`, `estimate`, `p` and `differs`. A condition differs if the
        estimate reaches its `min_difference`, and `p` is under 0.05 after Holm's correction over
        the term's conditions.
    """
    rows = []
    for name, column in conditions.items():
        is_known = column.notna().to_numpy()
        for term in build_terms(design.select(is_known)) if is_known.any() else ():
            if term.refusal:
                continue
            estimates = estimate_term(term, column.to_numpy()[is_known, None])
            (estimate,), (p,) = estimates.estimate, estimates.p
            is_large = abs(estimate) >= CONDITIONS[str(name)].min_difference
            # Two devices can give two constant values, for which there is no t statistic.
            rows.append((term.name, name, estimate, 1 - is_large if np.isnan(p) else p, is_large))
    table = pd.DataFrame(rows, columns=["term", "condition", "estimate", "p", "differs"])
    for _, group in table.groupby("term"):
        is_significant = multipletests(group["p"], SIGNIFICANCE_LEVEL, "holm")[0]
        table.loc[group.index, "differs"] = group["differs"] & is_significant
    return table.astype({"differs": bool})
