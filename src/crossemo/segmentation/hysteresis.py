"""Speech segments of a long recording, by hysteresis on frame probabilities."""

from collections.abc import Iterable, Iterator

import numpy as np

from crossemo.data.recording import SAMPLE_RATE, Waveform
from crossemo.segmentation.silero import VAD_FRAME_SAMPLES

#: The probability above which speech starts.
VAD_ONSET_THRESHOLD = 0.5
#: Speech that has started continues while its probability stays above this.
VAD_OFFSET_THRESHOLD = 0.35
MIN_SPEECH_FRAMES = 6
MIN_SILENCE_FRAMES = 12
MAX_SEGMENT_FRAMES = 250
# The detector reports the end of speech late, so the end needs less padding than the start.
_START_PADDING_FRAMES, _END_PADDING_FRAMES = 3, 1
MAX_SEGMENT_SAMPLES = MAX_SEGMENT_FRAMES * VAD_FRAME_SAMPLES


def iter_speech_segments(
    scored_frames: Iterable[tuple[Waveform, float]],
) -> Iterator[tuple[float, float, Waveform]]:
    """Detect speech segments of up to 8 s, in constant memory.

    A pause of 0.4 s ends a segment. Longer speech is split at a quiet frame of its second half.

    Args:
        scored_frames: Consecutive frames of shape (512,), each with its probability of speech.

    Yields:
        Each segment's start and end, in seconds from the first frame, and its samples.
    """
    buffer: list[Waveform] = []  # The open segment, or the start padding of the next one.
    buffer_start = speech_count = silence_count = 0  # All in frames.

    def pop_frames(count: int) -> tuple[float, float, Waveform]:
        nonlocal buffer_start
        samples = np.concatenate(buffer[:count])
        start = buffer_start * VAD_FRAME_SAMPLES
        buffer_start += count
        del buffer[:count]
        return start / SAMPLE_RATE, (start + len(samples)) / SAMPLE_RATE, samples

    for frame, probability in scored_frames:
        buffer.append(frame)
        if probability > (VAD_OFFSET_THRESHOLD if speech_count else VAD_ONSET_THRESHOLD):
            speech_count, silence_count = speech_count + 1, 0
        elif speech_count:
            silence_count += 1
        elif len(buffer) > _START_PADDING_FRAMES:
            pop_frames(len(buffer) - _START_PADDING_FRAMES)
        if silence_count >= MIN_SILENCE_FRAMES:
            segment = pop_frames(len(buffer) - silence_count + _END_PADDING_FRAMES)
            if speech_count >= MIN_SPEECH_FRAMES:
                yield segment
            speech_count = silence_count = 0
        elif len(buffer) >= MAX_SEGMENT_FRAMES and not silence_count:
            split_range = slice(MAX_SEGMENT_FRAMES // 2, MAX_SEGMENT_FRAMES * 7 // 8)
            yield pop_frames(split_range.start + int(np.var(buffer[split_range], axis=1).argmin()))
    if speech_count >= MIN_SPEECH_FRAMES:
        yield pop_frames(len(buffer) - max(silence_count - _END_PADDING_FRAMES, 0))
