"""Frame-level features, from audio to the methods that take them."""

import numpy as np
import pandas as pd
import pytest
from factories import SAMPLE_RATE, make_conversation, make_fast_method, make_speech, write_audio

import crossemo
from crossemo import CrossemoError
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.features.whisper.mel import compute_log_mel


@pytest.fixture(scope="module")
def addog_run(corpora, tmp_path_factory):
    method, out = (
        make_fast_method("addog").set_settings({"epochs": 2}),
        tmp_path_factory.mktemp("addog"),
    )
    method.set_settings({"critic_steps": 1})
    return crossemo.run(corpora[1], source=corpora[0], features="logmel", method=method, out=out)


def test_each_row_gets_its_own_frames_among_silent_long_and_broken_clips(tmp_path):
    waveforms = {
        "a": make_speech(0),
        "b": np.zeros(SAMPLE_RATE),
        "c": make_conversation([2, 20], 40),
        "e": make_speech(1, 1),
    }
    for name, waveform in waveforms.items():
        write_audio(tmp_path / f"in/{name}.wav", waveform, codec="pcm_f32le")
    (tmp_path / "in/d.wav").write_bytes(b"not audio")
    for _ in "cold", "again":
        result = crossemo.extract_features(tmp_path / "in", features="logmel")
        assert result.clips["path"].tolist() == ["a.wav", "c.wav", "c.wav", "e.wav"]
        np.testing.assert_array_equal(
            result.frames[0], compute_log_mel(trim_and_normalise(waveforms["a"]), 40)
        )
        np.testing.assert_array_equal(
            result.frames[3], compute_log_mel(trim_and_normalise(waveforms["e"]), 40)
        )
        pooled_frames = [[*frames.mean(axis=0), *frames.std(axis=0)] for frames in result.frames]
        np.testing.assert_array_equal(result.X, pooled_frames)

    crossemo.extract_features(tmp_path / "in", features="logmel", out=tmp_path / "x.npz")
    with np.load(tmp_path / "x.npz") as stored:
        stored_frames = np.split(stored["frames"], np.cumsum(stored["lengths"])[:-1])
    np.testing.assert_array_equal(stored_frames[2], result.frames[2])
    with pytest.raises(CrossemoError, match=r"only a \.npz"):
        crossemo.extract_features(tmp_path / "in", features="logmel", out=tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("features", "method", "remedy"),
    [("logmel", "mixture", "method.*cnn"), ("whisper-tiny", "cnn", "features.*logmel")],
)
def test_a_mismatch_is_rejected_before_any_audio_is_read(
    corpora, empty_cache, features, method, remedy
):
    with pytest.raises(CrossemoError, match=remedy):
        crossemo.run(
            corpora[1], source=corpora[0], features=features, method=make_fast_method(method)
        )
    with pytest.raises(CrossemoError, match=remedy):
        crossemo.bench(corpora, features=features, methods=method)
    assert not empty_cache.exists()


@pytest.mark.slow
def test_bench_runs_the_cells_that_match_and_draws_their_losses(corpora, tmp_path):
    methods = [make_fast_method("cnn").set_settings({"epochs": 1}), "standardise"]
    options = {"features": ["logmel", "cao2022"], "methods": methods, "out": tmp_path}
    result = crossemo.bench(corpora, **options)
    completed_cells = result.results[result.results["status"] == "ok"]
    assert set(completed_cells["features"] + " " + completed_cells["method"]) == {
        "logmel cnn",
        "cao2022 standardise",
    }
    assert len(completed_cells) == 4
    assert "Held-out source UAR" in result.report.read_text()
    assert crossemo.bench(corpora, **options).curves == result.curves


@pytest.mark.slow
def test_the_report_draws_the_losses(addog_run):
    page = addog_run.report.read_text()
    assert "Classes</figcaption>" in page
    assert "Critic&#39;s distance" in page


@pytest.mark.slow
def test_a_saved_model_labels_clips_and_streams(addog_run, corpora):
    model = addog_run.report.with_name("model.crossemo")
    pd.testing.assert_frame_equal(crossemo.predict(corpora[1], model=model), addog_run.predictions)
    waveform = make_speech(3, 3)[: 2 * SAMPLE_RATE]
    (streamed,) = crossemo.stream(waveform, sample_rate=SAMPLE_RATE, model=model)
    predicted = crossemo.predict(waveform, sample_rate=SAMPLE_RATE, model=model).iloc[0]
    assert streamed["p_anger"] == pytest.approx(predicted["p_anger"], abs=1e-4)
