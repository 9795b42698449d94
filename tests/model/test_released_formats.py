"""Files that commit 74f990f wrote must open for good. See `fixtures/format-1/README.md`.

These tests use the public API only, and their own synthesiser, so that no change to the package
can alter their inputs.
"""

import json
import shutil
import subprocess
import sys
import wave
import zipfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy import signal

import crossemo

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1"
MODEL_DIRECTORY = FIXTURE_DIRECTORY / "models"
MODEL_NAMES = sorted(path.stem for path in MODEL_DIRECTORY.glob("*.crossemo"))
NEURAL_METHODS = {"addog", "afsr", "cnn", "dann", "dasa"}
#: Absolute tolerances on probabilities, since processors round differently. Models named after a
#: feature set predict from audio, and `cao2022` has thresholded features.
VECTOR_TOLERANCE = 1e-4
AUDIO_TOLERANCES = {"logmel": 5e-4, "cao2022": 2e-2}
SAMPLE_RATE = 16_000
FILTER_STEP_SAMPLES = 80
VOWEL_FORMANTS_HZ = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [290, 2250, 2950], [570, 860, 2410], [320, 900, 2240]]
)
#: For each labels table: the target, and the speaker options with which the server wrote it.
LABELS_TABLES = {
    "labels-clips.csv": ("clips", {}),
    "labels-long.csv": ("interview.wav", {}),
    "labels-turns.csv": ("interview.wav", {"turns": "interview.rttm"}),
    "labels-channels.csv": ("call.wav", {"channels": True}),
}


def synthesise_speech(seed, pitch_hz, syllable_count):
    """Return formant-filtered syllables of 0.225 s each, which the VAD accepts as speech."""
    # NumPy guarantees the stream of RandomState across versions, but not that of Generator.
    rng = np.random.RandomState(seed)
    syllable_position = np.arange(syllable_count * 3600) / 3600
    phase = syllable_position % 1

    def interpolate_targets(values):
        return np.interp(syllable_position, np.arange(syllable_count) + 0.55, values)

    semitones = interpolate_targets(rng.normal(0, 1.5, syllable_count))
    cycles = np.cumsum(pitch_hz * 2 ** (semitones / 12) / SAMPLE_RATE)
    pulses = -np.diff(cycles % 1, prepend=0) + rng.normal(0, 0.004, len(cycles))
    envelope = np.sin(np.pi * np.clip((phase - 0.12) / 0.88, 0, 1)) ** 0.7
    waveform = signal.lfilter([1], [1, -0.8], pulses) * envelope
    formants = VOWEL_FORMANTS_HZ[rng.randint(5, size=syllable_count)]
    for targets, bandwidth_hz in zip(formants.T, (80, 110, 170), strict=True):
        radius = np.exp(-np.pi * bandwidth_hz / SAMPLE_RATE)
        frequencies = interpolate_targets(targets)[::FILTER_STEP_SAMPLES]
        blocks = [np.zeros(2)]
        for block, frequency in zip(
            waveform.reshape(-1, FILTER_STEP_SAMPLES), frequencies, strict=True
        ):
            a1, a2 = -2 * radius * np.cos(2 * np.pi * frequency / SAMPLE_RATE), radius**2
            state = [-a1 * blocks[-1][-1] - a2 * blocks[-1][-2], -a2 * blocks[-1][-1]]
            blocks.append(signal.lfilter([1 + a1 + a2], [1, a1, a2], block, zi=state)[0])
        waveform = np.concatenate(blocks[1:])
    waveform = np.diff(waveform, prepend=0)
    return np.pad(0.5 * waveform / np.abs(waveform).max(), SAMPLE_RATE // 8)


def write_wav(path, samples):
    """Write `samples` of shape (time,) or (time, channels) as 16-bit PCM."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.size // len(samples), 2, SAMPLE_RATE, len(samples), "NONE", ""))
        file.writeframes(np.round(samples * 32767).astype("<i2").tobytes())


def write_recordings(directory):
    """Write 12 clips, and a dialogue of 8 turns as a stereo file, a mono file and an RTTM file."""
    for index in range(12):
        waveform = synthesise_speech(index, 100 + 30 * (index % 4), 7)
        write_wav(directory / "clips" / f"{index:02}.wav", waveform)
    channels, turn_lines = np.zeros((42 * SAMPLE_RATE, 2)), []
    for index in range(8):
        start, speaker_index = 1 + 5 * index, index % 2
        waveform = synthesise_speech(100 + index, 110 + 60 * speaker_index, 13)
        channels[start * SAMPLE_RATE :][: len(waveform), speaker_index] = waveform
        turn_lines.append(
            f"SPEAKER interview 1 {start} 3.2 <NA> <NA> {'AB'[speaker_index]} <NA> <NA>\n"
        )
    write_wav(directory / "call.wav", channels)
    write_wav(directory / "interview.wav", channels.sum(axis=1))
    (directory / "interview.rttm").write_text("".join(turn_lines))


@contextmanager
def start_labelling_server(directory, table_name):
    """Yield an HTTP client of `crossemo serve`, which labels into `directory / table_name`."""
    target, speaker_options = LABELS_TABLES[table_name]
    command = [sys.executable, "-m", "crossemo", "serve", "--port", "0"]
    command += ["--model", MODEL_DIRECTORY / "mixture.cao2022.crossemo"]
    command += ["--target", target, "--out", table_name]
    for name, value in speaker_options.items():
        command += [f"--{name}"] if value is True else [f"--{name}", value]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
        try:
            messages = []
            for line in process.stderr:
                messages.append(line)
                if line.startswith("Listening on"):
                    break
            else:
                pytest.fail("".join(messages))
            with httpx.Client(base_url=line.split()[-1], timeout=120, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def read_manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def list_key_paths(value, prefix=""):
    """Return the path of every key in a JSON value, such as `/method/state/trust_`."""
    if not isinstance(value, dict | list):
        return set()
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        path
        for key, child in items
        for path in {f"{prefix}/{key}"} | list_key_paths(child, f"{prefix}/{key}")
    }


def get_model_path(name):
    """Return a fixture's path, or skip the test if its method needs PyTorch and that is absent."""
    if name.split(".")[0] in NEURAL_METHODS:
        pytest.importorskip("torch", reason="needs the 'deep' extra")
    return MODEL_DIRECTORY / f"{name}.crossemo"


def assert_released_probabilities(name, model, recording_directory):
    audio_tolerance = AUDIO_TOLERANCES.get(name.partition(".")[2])
    if audio_tolerance:
        predictions = crossemo.predict(recording_directory / "clips", model=model)
    else:
        predictions = crossemo.predict(
            FIXTURE_DIRECTORY / "inputs.csv",
            model=model,
            features=FIXTURE_DIRECTORY / "vectors.csv",
        )
    expected = pd.read_csv(FIXTURE_DIRECTORY / "probabilities" / f"{name}.csv")
    tolerance = audio_tolerance or VECTOR_TOLERANCE
    pd.testing.assert_frame_equal(
        predictions.filter(regex="^p_"), expected, check_exact=False, rtol=0, atol=tolerance
    )


@pytest.fixture(scope="module")
def recording_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    write_recordings(directory)
    return directory


def test_fixtures_cover_all_29_released_methods():
    manifests = map(read_manifest, MODEL_DIRECTORY.glob("*.crossemo"))
    assert len({manifest["method"]["name"] for manifest in manifests}) == 29


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.slow
def test_released_model_predicts_stored_probabilities(name, recording_directory):
    # Given a path, `predict` restores `none` and `mixture` into other classes than `load_model`.
    path = get_model_path(name)
    assert_released_probabilities(name, path, recording_directory)
    assert_released_probabilities(name, crossemo.load_model(path), recording_directory)


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.slow
def test_released_model_saves_with_same_keys(name, recording_directory, tmp_path):
    released_path, saved_path = get_model_path(name), tmp_path / "saved.crossemo"
    crossemo.save_model(crossemo.load_model(released_path), saved_path)
    assert list_key_paths(read_manifest(saved_path)) == list_key_paths(read_manifest(released_path))
    assert_released_probabilities(name, saved_path, recording_directory)


@pytest.mark.parametrize("table_name", LABELS_TABLES)
def test_run_learns_from_released_labels_table(table_name, recording_directory, monkeypatch):
    monkeypatch.chdir(recording_directory)
    shutil.copy(FIXTURE_DIRECTORY / table_name, table_name)
    target, speaker_options = LABELS_TABLES[table_name]
    model_path = MODEL_DIRECTORY / "mixture.cao2022.crossemo"
    result = crossemo.run(target, model=model_path, labelled=table_name, **speaker_options)
    assert result.model.labels == ["anger", "happiness", "neutral", "sadness", "stressed"]
    # The row marked "can't tell" and the row whose label was undone are not learned from.
    crossemo.save_model(result.model, "adapted.crossemo")
    array_name = read_manifest("adapted.crossemo")["labelled"]["start"]["$array"]
    with zipfile.ZipFile("adapted.crossemo") as archive, archive.open(array_name) as file:
        assert len(np.load(file)) == 4


@pytest.mark.parametrize("table_name", LABELS_TABLES)
def test_server_resumes_released_labels_table(table_name, recording_directory):
    pytest.importorskip("fastapi")
    table_path = Path(shutil.copy(FIXTURE_DIRECTORY / table_name, recording_directory))
    released_table = pd.read_csv(table_path)
    with start_labelling_server(recording_directory, table_name) as client:
        state = client.get("/labelling").json()
        assert state["counts"] == {"anger": 2, "sadness": 1, "stressed": 1}
        assert state["unsure"] == 1
        # Five segments have an answer, so the server must offer exactly the others.
        for _ in range(state["clips"] - 5):
            response = client.post(f"/labelling/clips/{state['clip']}", json={"label": "neutral"})
            state = response.raise_for_status().json()
        assert state["clip"] is None
    table = pd.read_csv(table_path)
    assert len(table) == state["clips"]
    pd.testing.assert_frame_equal(table[released_table.columns].head(5), released_table.head(5))
