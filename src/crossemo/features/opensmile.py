"""The openSMILE functionals that the emotion literature is built on."""

import atexit
import os
import shutil
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from crossemo.core.errors import AudioInputError, CrossemoError, make_choice_error, require_extra
from crossemo.core.types import FloatArray
from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.features.base import Extractor

OPENSMILE_LICENCE = (
    "Made with openSMILE, which is free for non-commercial research only. Its licence also "
    "covers these features and any model trained on them."
)


class OpenSmile(Extractor):
    """The functionals of one of the `opensmile` package's configurations.

    Each call has its own native instance and releases the interpreter lock, so threads scale.

    Args:
        config: The name of a member of `opensmile.FeatureSet`.
        band: The lower and upper edge in Hz of a band-pass filter that is applied first.

    Raises:
        CrossemoError: If the `opensmile` extra is missing or `config` is unknown.
    """

    def __init__(self, config: str, band: list[float] | None = None) -> None:
        require_extra("opensmile", "opensmile", "An openSMILE feature set")
        import opensmile

        if config not in opensmile.FeatureSet.__members__:
            raise make_choice_error(
                "openSMILE configuration", config, opensmile.FeatureSet.__members__
            )
        self.smile = _make_smile(config)
        self.band = band

    def extract(self, waveform: Waveform) -> FloatArray:
        """Return the functionals, or raise `AudioInputError` if `waveform` is too short."""
        # The error below reports this, so the package's own warning is redundant.
        warnings.filterwarnings("ignore", "Segment too short", module="opensmile")
        if self.band:
            waveform = apply_band_pass(waveform, *self.band)
        # The package casts to 16 bits without clipping.
        samples = np.clip(waveform, -1, 32767 / 32768)
        vector: FloatArray = self.smile(samples[None], SAMPLE_RATE).reshape(-1).astype(np.float32)
        if not np.isfinite(vector).all():
            raise AudioInputError("too short for openSMILE")
        return vector


def apply_band_pass(waveform: Waveform, low: float, high: float) -> Waveform:
    """Apply a zero-phase Butterworth band-pass filter of order 4.

    Args:
        waveform: Samples at 16 kHz, of shape (sample_count,).
        low: The lower edge in Hz.
        high: The upper edge in Hz.

    Returns:
        The filtered samples, of the same shape.
    """
    from scipy import signal

    sections = signal.butter(4, [low, high], "bandpass", fs=SAMPLE_RATE, output="sos")
    filtered: Waveform = signal.sosfiltfilt(sections, waveform, padlen=min(27, len(waveform) - 1))
    return filtered.astype(np.float32)


def _make_smile(config: str) -> Any:
    import opensmile

    class RelocatedSmile(opensmile.Smile):
        # The base class looks up the version of this module, and warns if it has none.
        __module__ = "opensmile"

        @property
        def default_config_root(self) -> str:
            return _ensure_ascii_directory(super().default_config_root)

    return RelocatedSmile(opensmile.FeatureSet[config], loglevel=0)


@cache
def _ensure_ascii_directory(directory: str) -> str:
    """Return `directory` if its path is ASCII, or else a copy that lasts until the process exits.

    The `opensmile` package encodes the paths of its configuration files as ASCII.
    """
    if directory.isascii():
        return directory
    # On Windows the temporary directory contains the user's name, and the public one does not.
    for parent in tempfile.gettempdir(), os.environ.get("PUBLIC", ""):
        if parent and parent.isascii():
            temporary_directory = tempfile.mkdtemp(prefix="crossemo-opensmile-", dir=parent)
            atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
            return str(shutil.copytree(directory, Path(temporary_directory, "config")))
    raise CrossemoError(
        f"openSMILE needs an ASCII path, but it is installed in {directory} and the temporary "
        f"directory is {tempfile.gettempdir()}. Set TMPDIR to a directory with an ASCII path."
    )
