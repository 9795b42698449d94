import shutil
from dataclasses import asdict, replace

import numpy as np
import onnxruntime
import pytest
from factories import SAMPLE_RATE, make_speech

from crossemo import CrossemoError
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.features.sets import resolve_feature_set
from crossemo.features.whisper import session
from crossemo.features.whisper.checkpoints import CHECKPOINTS
from crossemo.features.whisper.encoder import WhisperEncoder, convert_checkpoint
from crossemo.features.whisper.graph import quantise_matrix
from crossemo.features.whisper.mel import compute_log_mel

TINY = CHECKPOINTS["whisper-tiny"]


def compute_vectors(inference_session, waveforms):
    return np.array(
        [
            inference_session.run(None, {"mel": compute_log_mel(waveform, 80)[None]})[0]
            for waveform in waveforms
        ]
    )


@pytest.mark.parametrize("bands", [80, 128])
@pytest.mark.slow
def test_log_mel_is_that_of_transformers(bands):
    transformers = pytest.importorskip("transformers", reason="needs the 'deep' extra")
    extractor = transformers.WhisperFeatureExtractor(feature_size=bands)
    expected = extractor(make_speech(), sampling_rate=SAMPLE_RATE, padding=False).input_features[0]
    np.testing.assert_allclose(
        compute_log_mel(make_speech(), bands), np.transpose(expected), atol=2e-4
    )


@pytest.mark.parametrize("frame_count", [301, 3000])
@pytest.mark.slow
def test_float32_graph_is_the_encoder_of_transformers(frame_count):
    torch = pytest.importorskip("torch", reason="needs the 'deep' extra")
    transformers = pytest.importorskip("transformers", reason="needs the 'deep' extra")
    mel = compute_log_mel(np.resize(make_speech(), frame_count * 160), 80)
    encoder = transformers.WhisperModel.from_pretrained(TINY.repository).encoder.eval()
    # transformers insists on 30 s unless its table of positions is cut to the input.
    positions = (frame_count + 1) // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:positions]
    )
    encoder.config.max_source_positions = positions
    inputs = torch.from_numpy(np.pad(mel, [(0, frame_count % 2), (0, 0)]).T[None])
    # An odd frame count gets one more frame there, which must look like the convolution's padding.
    keep_mask = torch.arange(2 * positions) < frame_count
    encoder.conv1.register_forward_hook(lambda module, inputs, output: output * keep_mask)
    with torch.no_grad():
        states = encoder(inputs, output_hidden_states=True).hidden_states[2:4]
    expected = torch.nn.functional.layer_norm(torch.cat(states), [384]).mean(dim=(0, 1))
    graph = session.open_cpu_session(
        convert_checkpoint(replace(TINY, layers=(2, 3)), precision="float32")
    )
    np.testing.assert_allclose(graph.run(None, {"mel": mel[None]})[0], expected, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "is_narrow"),
    [("whisper-tiny", False), ("whisper-tiny", True), ("whisper-small", False)],
)
@pytest.mark.slow
def test_int8_error_is_small_beside_the_differences_between_segments(name, is_narrow, monkeypatch):
    if is_narrow:
        monkeypatch.setattr(
            "crossemo.features.whisper.encoder.detect_int8_saturation", lambda: True
        )
    waveforms = [trim_and_normalise(make_speech(seed)) for seed in range(16)]
    exact = compute_vectors(
        session.open_cpu_session(convert_checkpoint(CHECKPOINTS[name], precision="float32")),
        waveforms,
    )
    rounded = compute_vectors(WhisperEncoder(**asdict(CHECKPOINTS[name])).get_session(), waveforms)
    assert np.linalg.norm(rounded - exact) < 0.25 * np.linalg.norm(exact - exact.mean(axis=0))
    assert (np.linalg.norm(rounded - exact, axis=1) < 0.08 * np.linalg.norm(exact, axis=1)).all()


def test_narrow_weights_cannot_overflow_a_sum_of_two_products():
    matrix = np.random.default_rng(0).standard_normal((256, 64))
    matrix[:2, 0] = 9
    rounded, step = quantise_matrix(matrix, is_narrow=True)
    assert 255 * np.abs(rounded[::2].astype(int) + rounded[1::2]).max() < 2**15
    assert (np.abs(rounded * step - matrix) <= step / 2 + 1e-12).all()
    assert np.median(step / quantise_matrix(matrix, is_narrow=False)[1]) < 1.5


@pytest.mark.parametrize("frame_count", [2, 301])
def test_this_processors_kernel_gives_what_the_slow_exact_kernel_does(frame_count):
    encoder, waveforms = (
        WhisperEncoder(**asdict(TINY)),
        [trim_and_normalise(make_speech())[4000:][: frame_count * 160]],
    )
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    exact = onnxruntime.InferenceSession(encoder._graph_path, options)
    np.testing.assert_allclose(
        compute_vectors(encoder.get_session(), waveforms),
        compute_vectors(exact, waveforms),
        atol=5e-3,
    )


@pytest.mark.parametrize("thread_count", [2, 3, 16])
def test_a_vector_does_not_depend_on_the_number_of_threads(thread_count):
    encoder = WhisperEncoder(**asdict(TINY))
    for frame_count in 3, 41, 150, 1203:
        waveform = np.resize(trim_and_normalise(make_speech())[4000:], frame_count * 160)
        np.testing.assert_array_equal(
            encoder.with_threads(thread_count).extract(waveform), encoder.extract(waveform)
        )


@pytest.mark.slow
def test_an_open_encoder_outlives_its_cache(empty_cache):
    encoder = WhisperEncoder(**asdict(TINY))
    expected = encoder.extract(make_speech())
    shutil.rmtree(empty_cache)
    np.testing.assert_array_equal(encoder.extract(make_speech()), expected)
    np.testing.assert_array_equal(encoder.with_threads(2).extract(make_speech()), expected)


def test_the_end_of_an_overlong_waveform_still_counts():
    encoder = resolve_feature_set("whisper-tiny").load_extractor()
    waveform = np.resize(trim_and_normalise(make_speech()), int(30.2 * SAMPLE_RATE))
    other = np.concatenate(
        [
            waveform[: 30 * SAMPLE_RATE + 400],
            -trim_and_normalise(make_speech(1))[8000:][: SAMPLE_RATE // 5 - 400],
        ]
    )
    assert not np.array_equal(encoder.extract(waveform), encoder.extract(other))


@pytest.mark.slow
def test_weights_come_from_a_named_directory_and_are_converted_once(
    tmp_path, empty_cache, monkeypatch
):
    weights, expected = (
        TINY.fetch_weights(),
        resolve_feature_set("whisper-tiny").load_extractor().extract(make_speech()),
    )
    directory = tmp_path / "weights"
    directory.mkdir()
    monkeypatch.setenv("CROSSEMO_WEIGHTS", str(directory))
    for graph in empty_cache.glob("encoders/whisper-*"):
        graph.unlink()
    with pytest.raises(CrossemoError, match=r"huggingface\.co/openai/whisper-tiny"):
        WhisperEncoder(**asdict(TINY))
    (directory / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(CrossemoError, match="is not the file of"):
        WhisperEncoder(**asdict(TINY))
    (directory / "model.safetensors").write_bytes(weights.read_bytes())
    WhisperEncoder(**asdict(TINY))

    for suffix in "onnx", "weights":
        for part in empty_cache.glob(f"encoders/whisper-*.{suffix}"):
            part.write_bytes(part.read_bytes()[:-100] + bytes(100))
        np.testing.assert_array_equal(
            WhisperEncoder(**asdict(TINY)).extract(make_speech()), expected
        )
    (directory / "model.safetensors").unlink()
    np.testing.assert_array_equal(WhisperEncoder(**asdict(TINY)).extract(make_speech()), expected)
