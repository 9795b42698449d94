"""Log-mel frames, for the methods that convolve over time."""

from crossemo.core.types import FloatArray
from crossemo.data.recording import Waveform
from crossemo.features.base import Extractor
from crossemo.features.whisper.mel import compute_log_mel


class LogMel(Extractor):
    """Whisper's log-mel front end.

    Args:
        bands: The number of mel bands.
    """

    def __init__(self, bands: int) -> None:
        self.bands = bands

    def extract(self, waveform: Waveform) -> FloatArray:
        """Return frames of shape (frame_count, bands), at 100 frames per second."""
        return compute_log_mel(waveform, self.bands)
