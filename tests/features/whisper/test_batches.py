"""`--device`. The GPU's graph, batches and masks run here on the CPU."""

import json
import zipfile

import numpy as np
import onnxruntime
import pytest
from factories import SAMPLE_RATE, make_conversation, make_fast_method, make_speech, write_audio

import crossemo
from crossemo import CrossemoError
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.features import sets
from crossemo.features.whisper import batches, encoder, session
from crossemo.features.whisper.checkpoints import CHECKPOINTS
from crossemo.features.whisper.mel import compute_log_mel_chunks

TINY = CHECKPOINTS["whisper-tiny"]
#: Odd and even numbers of frames, one that fills its batch exactly, and one past 30 s.
WAVEFORMS = [
    np.resize(trim_and_normalise(make_speech(n)), 160 * k)
    for n, k in enumerate([23, 100, 101, 150, 77, 3019])
]


@pytest.fixture(scope="module")
def unbatched_vectors():
    graph = session.open_cpu_session(encoder.convert_checkpoint(TINY, precision="float32"))
    parts = [compute_log_mel_chunks(waveform, 80) for waveform in WAVEFORMS]
    return [np.mean([graph.run(None, {"mel": p[None]})[0] for p in each], axis=0) for each in parts]


@pytest.fixture
def mock_gpu(monkeypatch):
    """Open the GPU's graph on the CPU. Returns the batch size in each call."""
    batch_sizes, run = [], batches.BatchedEncoder._run_batch
    monkeypatch.setattr(encoder, "check_gpu", lambda device: None)
    monkeypatch.setattr(
        encoder, "open_gpu_session", lambda graph, device: session.open_cpu_session(graph)
    )
    monkeypatch.setattr(
        batches.BatchedEncoder,
        "_run_batch",
        lambda s, mels, n: batch_sizes.append(len(mels)) or run(s, mels, n),
    )
    yield batch_sizes
    sets._load_extractor.cache_clear()


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 1e-2)])
@pytest.mark.slow
def test_padding_does_not_change_a_vector(unbatched_vectors, precision, tolerance, monkeypatch):
    monkeypatch.setattr(batches, "MAX_BATCH_FRAMES", 1600)
    graph = session.open_cpu_session(
        encoder.convert_checkpoint(TINY, precision=precision, is_masked=True)
    )
    result = batches.BatchedEncoder(graph, 80).extract_batch(WAVEFORMS)
    np.testing.assert_allclose(result, unbatched_vectors, atol=tolerance)


@pytest.mark.slow
def test_a_model_from_the_cpu_scores_alike_and_keeps_its_own_cache(
    mock_gpu, corpora, first_run, model_file
):
    result = crossemo.predict(corpora[1], model=model_file, device="CUDA")
    assert sum(mock_gpu) == len(result)
    assert max(mock_gpu) > 1
    differences = (
        (result.filter(like="p_") - first_run.predictions.filter(like="p_")).abs().to_numpy()
    )
    assert differences.max() < 0.15
    assert differences.mean() < 0.02
    assert not result["confidence"].equals(first_run.predictions["confidence"])
    cpu_predictions = crossemo.predict(corpora[1], model=model_file)
    assert cpu_predictions["confidence"].equals(first_run.predictions["confidence"])


@pytest.mark.slow
def test_batches_keep_segments_silence_and_failures_with_their_regions(mock_gpu, tmp_path):
    for name, waveform in enumerate(
        [make_speech(), np.zeros(SAMPLE_RATE), make_conversation([1, 9, 33], 40), make_speech(5)]
    ):
        write_audio(tmp_path / f"{name}.wav", waveform)
    (tmp_path / "2b.wav").write_bytes(b"not audio")
    cpu_features, gpu_features = (
        crossemo.extract_features(tmp_path, features="whisper-tiny", device=device)
        for device in ("cpu", "cuda")
    )
    assert gpu_features.clips.equals(cpu_features.clips)
    assert gpu_features.skipped == cpu_features.skipped
    distances = np.linalg.norm(gpu_features.X[:, None] - cpu_features.X, axis=2)
    assert distances.argmin(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_a_model_file_names_no_device(mock_gpu, corpora, tmp_path):
    source, target = corpora
    crossemo.run(target, source=source, features="whisper-tiny", device="cuda", out=tmp_path)
    assert b"cuda" not in zipfile.ZipFile(tmp_path / "model.crossemo").read("model.json")
    assert json.loads((tmp_path / "run.json").read_bytes())["device"] == "cuda"


@pytest.mark.slow
def test_an_absent_gpu_is_an_error_even_when_the_cache_has_every_clip(cli, corpora, model_file):
    target, model = corpora[1], ["--model", model_file]
    out = ["--out", model_file.parent.parent / "unwritten.npz"]
    for command in (
        ["predict", target, *model],
        ["run", "--target", target, *model, *out],
        ["features", target, *out],
        ["bench", *corpora, *out],
    ):
        status, output, messages = cli(*command, "--device", "cuda:63")
        assert (status, output) == (2, "")
        assert "GPU" in messages


def test_a_runtime_that_falls_back_to_the_cpu_is_caught(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(CrossemoError, match="cannot use the GPU cuda:63"), pytest.warns():
        session.check_gpu("cuda:63")


@pytest.mark.slow
def test_devices_that_are_unknown_idle_or_absent_for_a_network(corpora):
    options = {"source": corpora[0], "features": "cao2022"}
    with pytest.raises(CrossemoError, match=r"device.*gpu"):
        crossemo.run(corpora[1], device="gpu", **options)
    with pytest.raises(CrossemoError, match="cuda:0"):
        crossemo.run(corpora[1], device="cuda", **options)
    with pytest.raises(CrossemoError, match="PyTorch finds no GPU"):
        crossemo.run(corpora[1], device="cuda:63", method=make_fast_method("dann"), **options)
