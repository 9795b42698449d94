import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from factories import CLASSES, SAMPLE_RATE, make_conversation, make_speech, write_audio

import crossemo
from crossemo import CrossemoError
from crossemo.audio.synthesis import encode_wav

WAVEFORM = make_conversation([0, 3, 12], 16)


def get_probabilities(segments):
    return np.array([[segment[f"p_{name}"] for name in CLASSES] for segment in segments])


def test_windows_are_labelled_as_clips_are_however_the_audio_is_chunked(model_file):
    options = {"sample_rate": SAMPLE_RATE, "model": model_file, "hop": 0.5, "smoothing": 0}
    unchunked = list(crossemo.stream(WAVEFORM, **options))
    assert list(crossemo.stream(np.array_split(WAVEFORM, 137), **options)) == unchunked
    assert [segment["start"] for segment in unchunked[:3]] == [0, 0.5, 1]
    assert not [segment for segment in unchunked if 6.5 <= segment["start"] <= 10]
    clip = crossemo.predict(
        WAVEFORM[SAMPLE_RATE : 3 * SAMPLE_RATE], sample_rate=SAMPLE_RATE, model=model_file
    )
    np.testing.assert_allclose(
        get_probabilities(unchunked[2:3]), get_probabilities(clip.to_dict("records")), atol=1e-5
    )


def test_smoothing_mixes_in_the_last_window_and_resets_at_a_pause(model_file):
    raw, smooth = (
        list(crossemo.stream(WAVEFORM, sample_rate=SAMPLE_RATE, model=model_file, smoothing=weight))
        for weight in (0, 0.7)
    )
    np.testing.assert_allclose(
        get_probabilities(smooth)[1], [0.7, 0.3] @ get_probabilities(raw)[:2], atol=1e-5
    )
    after_pause = next(n for n, segment in enumerate(raw) if segment["start"] > 8)
    assert smooth[after_pause] == raw[after_pause]


def test_files_raw_bytes_and_a_short_end(model_file, tmp_path):
    expected = list(crossemo.stream(WAVEFORM, sample_rate=SAMPLE_RATE, model=model_file))
    stereo = write_audio(tmp_path / "a.flac", np.stack([WAVEFORM, -WAVEFORM]), 48000, "flac")
    raw = encode_wav(WAVEFORM)[44:]
    for audio, rate in [
        (io.BytesIO(stereo.read_bytes()), None),
        (io.BytesIO(raw), SAMPLE_RATE),
        ((raw[offset : offset + 999] for offset in range(0, len(raw), 999)), SAMPLE_RATE),
    ]:
        actual = list(crossemo.stream(audio, sample_rate=rate, model=model_file))
        assert [s["start"] for s in actual] == [s["start"] for s in expected]
        assert np.abs(get_probabilities(actual) - get_probabilities(expected)).mean() < 0.05
    (short,) = crossemo.stream(make_speech(0, 1), sample_rate=SAMPLE_RATE, model=model_file)
    assert short["end"] < 2


@pytest.mark.slow
def test_the_command_answers_before_its_input_ends(model_file):
    command = [sys.executable, "-m", "crossemo", "stream", "--model", model_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(encode_wav(WAVEFORM)[: 44 + int(2.6 * SAMPLE_RATE) * 2])
        process.stdin.flush()
        with ThreadPoolExecutor(1) as reader:
            try:
                first = json.loads(reader.submit(process.stdout.readline).result(timeout=120))
            finally:
                process.stdin.close()
        process.stdout.read()
    assert (first["start"], first["end"], process.returncode) == (0, 2, 0)


def test_invalid_arguments_are_refused(model_file):
    for audio, options, message in [
        ([WAVEFORM], {}, "need their rate"),
        (WAVEFORM, {"sample_rate": SAMPLE_RATE, "hop": 0}, "hop"),
        (WAVEFORM, {"sample_rate": SAMPLE_RATE, "smoothing": 1}, "smoothing"),
        (io.BytesIO(b"nonsense" * 999), {}, "Cannot decode"),
    ]:
        with pytest.raises(CrossemoError, match=message):
            list(crossemo.stream(audio, model=model_file, **options))
