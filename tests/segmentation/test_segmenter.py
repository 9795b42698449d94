import numpy as np
import pytest
from factories import SAMPLE_RATE, make_conversation, make_speech

from crossemo import Audio
from crossemo.audio.decode import BLOCK_SAMPLES
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.data.recording import Region
from crossemo.segmentation.segmenter import iter_segments, preprocess_speech


@pytest.mark.parametrize("recipe", [1, 2])
def test_a_long_recording_is_segmented_without_losing_speech(recipe):
    starts = [2, 14, 29, 44, 70]
    waveform = make_conversation(starts, 75)
    segments = list(iter_segments(Region(Audio(waveform, SAMPLE_RATE)), recipe=recipe))
    assert all(segment.is_detected and segment.end - segment.start <= 8 for segment in segments)
    for start in starts:
        covered = sum(max(min(p.end, start + 3.2) - max(p.start, start), 0) for p in segments)
        assert covered > 2
    assert sum(segment.end - segment.start for segment in segments) < 4 * len(starts)


@pytest.mark.parametrize("recipe", [1, 2])
def test_thirty_seconds_stay_whole_and_long_silence_is_one_row(recipe):
    (whole,) = iter_segments(
        Region(Audio(np.resize(make_speech(), BLOCK_SAMPLES), SAMPLE_RATE)), recipe=recipe
    )
    assert (whole.start, whole.end, whole.is_detected) == (0, 30, False)
    (silent,) = iter_segments(Region(Audio(np.zeros(40 * SAMPLE_RATE), SAMPLE_RATE)), recipe=recipe)
    assert (silent.end, silent.waveform) == (40, None)


def list_segments(waveform, recipe=2, normalise=True, **flags):
    region = Region(Audio(waveform, SAMPLE_RATE), **flags)
    return list(iter_segments(region, recipe=recipe, normalise=normalise))


def test_a_bare_recording_gets_a_segment_per_utterance():
    segments = list_segments(make_conversation([1, 6, 12], 17), is_bare=True)
    assert [segment.start for segment in segments] == pytest.approx([1, 6, 12], abs=0.25)
    assert all(segment.is_detected and segment.waveform is not None for segment in segments)


@pytest.mark.parametrize(("pause_seconds", "expected_count"), [(0.5, 1), (1.2, 2)])
def test_only_a_long_pause_splits_a_bare_recording(pause_seconds, expected_count):
    pause = np.zeros(int(pause_seconds * SAMPLE_RATE))
    segments = list_segments(np.r_[make_speech(0), pause, make_speech(1)], is_bare=True)
    assert len(segments) == expected_count


def test_a_bare_recording_of_one_utterance_stays_whole():
    (segment,) = list_segments(make_conversation([9], 20), is_bare=True)
    assert (segment.start, segment.end, segment.is_detected) == (0, 20, False)


def test_a_corpus_row_keeps_one_segment_without_its_pauses():
    (segment,) = list_segments(make_conversation([1, 6, 12], 17))
    assert (segment.start, segment.end) == (0, 17)
    assert 8.5 < len(segment.waveform) / SAMPLE_RATE < 10.5


def test_recipe_1_neither_splits_a_bare_recording_nor_shortens_pauses():
    waveform = make_conversation([1, 6], 10)
    (segment,) = list_segments(waveform, recipe=1, is_bare=True)
    np.testing.assert_array_equal(segment.waveform, trim_and_normalise(waveform))


@pytest.mark.parametrize("is_bare", [False, True])
def test_without_normalisation_segments_keep_their_samples(is_bare):
    waveform = make_conversation([1, 6], 10)
    assert preprocess_speech(waveform, recipe=2, normalise=False) is waveform
    for start, end, samples, _ in list_segments(waveform, normalise=False, is_bare=is_bare):
        expected = waveform[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        np.testing.assert_array_equal(samples, expected)


def test_a_beep_in_a_long_recording_gets_no_segment():
    waveform = make_conversation([2], 40)
    waveform[20 * SAMPLE_RATE : 21 * SAMPLE_RATE] = 0.3 * np.sin(0.2 * np.arange(SAMPLE_RATE))
    (segment,) = list_segments(waveform)
    assert segment.end < 6
