"""Audio, tables and vectors for the tests."""

from functools import cache

import av
import numpy as np
import pandas as pd
import pytest
from scipy import signal

from crossemo.audio.synthesis import Prosody, Voice, synthesise_speech
from crossemo.data.segments import SegmentTable
from crossemo.methods.registry import METHODS, make_method

SAMPLE_RATE = 16000
CLASSES = ("anger", "happiness", "neutral", "sadness")


@cache
def make_speech(seed=0, seconds=1.6):
    waveform = synthesise_speech(
        Voice(110 + 7 * (seed % 8)), Prosody(), np.random.default_rng(seed), seconds
    )
    waveform.flags.writeable = False
    return waveform


def make_conversation(starts, seconds, seed=0):
    """Return silence with about three seconds of speech at each of `starts`."""
    waveform = np.zeros(seconds * SAMPLE_RATE, np.float32)
    for n, start in enumerate(starts):
        waveform[start * SAMPLE_RATE :][: len(make_speech(seed + n, 3))] = make_speech(seed + n, 3)
    return waveform


def write_audio(
    path, waveform, rate=SAMPLE_RATE, codec="pcm_s16le", container=None, options=None, video=False
):
    """Write samples at 16 kHz, of shape (time,) or (2, time), at any rate and in any codec."""
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = np.atleast_2d(waveform)
    if rate != SAMPLE_RATE:
        channels = signal.resample_poly(channels, rate, SAMPLE_RATE, axis=1)
    layout = "stereo" if len(channels) == 2 else "mono"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channels, np.float32), "fltp", layout)
    frame.sample_rate, frame.pts = rate, 0
    with av.open(f"file:{path}", "w", format=container, container_options=options) as file:
        video_stream = file.add_stream("mpeg4", rate=5, width=32, height=32) if video else None
        stream = file.add_stream(codec, rate=rate, layout=layout)
        if video_stream:
            file.mux([*video_stream.encode(av.VideoFrame(32, 32)), *video_stream.encode(None)])
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def create_empty_files(root, *names):
    """Make empty files, which is all that reading a layout needs."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def make_clusters(seed, *, shift=0.0, speakers=4, each=6, classes=CLASSES, width=12, noise=0.6):
    """Return X, y and speaker ids, with `each` rows of `width` values per speaker and class.

    The class means are the same for every `seed`. `shift` and each speaker add an offset.
    """
    means = dict(zip(CLASSES, np.random.default_rng(99).normal(size=(4, width)), strict=True))
    rng = np.random.default_rng(seed)
    y = np.tile(np.repeat(classes, each), speakers)
    speaker_ids = np.repeat(np.arange(speakers), len(classes) * each)
    X = np.array([means.get(name, np.full(width, -1.5)) for name in y])
    X += (
        shift * (means["anger"] - means["sadness"])
        + 0.2 * rng.normal(size=(speakers, width))[speaker_ids]
    )
    return X + noise * rng.normal(size=X.shape), y, np.array([f"0{n + 1}" for n in speaker_ids])


def make_frames(X):
    """Return a sequence of 4 to 11 frames for each row: that row plus Gaussian noise."""
    sequences = np.empty(len(X), object)
    for n, row in enumerate(X):
        rng = np.random.default_rng(abs(hash(tuple(row))))
        sequences[n] = row + 0.1 * rng.normal(size=(rng.integers(4, 12), len(row)))
    return sequences


def make_fast_method(name):
    """Return a method, with a reduced size and training length if it is a network."""
    if not METHODS[name][0].startswith("neural."):
        return make_method(name)
    pytest.importorskip("torch", reason="needs the 'deep' extra")
    method = make_method(name)
    if method.takes_frames:
        return method.set_settings({"epochs": 4, "batch": 16, "learning_rate": 2e-3})
    rate = 0.05 if name == "afsr" else 0.01
    return method.set_settings({"steps": 120, "widths": "32,16", "learning_rate": rate})


def write_vector_corpora(directory, **corpora):
    """Write a table for each named `make_clusters` result, and one file of all their vectors."""
    paths, tables = [], []
    for name, (_, y, speaker_ids) in corpora.items():
        names = [f"{name}/{n}.wav" for n in range(len(y))]
        table = pd.DataFrame({"path": names, "emotion": y, "speaker": speaker_ids})
        table["gender"] = np.where(speaker_ids == "01", "F", "M")
        table["age"] = np.where(speaker_ids == "02", 70, 30)
        table.to_csv(directory / f"{name}.csv", index=False)
        paths += names
        tables.append(directory / f"{name}.csv")
    np.savez(directory / "own.npz", path=paths, X=np.vstack([X for X, _, _ in corpora.values()]))
    return tables, directory / "own.npz"


def copy_with_changes(table, name, transform):
    """Write `transform` of a CSV table to `name` in the same directory, and return that path."""
    frame = pd.read_csv(table, dtype=str, keep_default_na=False)
    transform(frame).to_csv(table.with_name(name), index=False)
    return table.with_name(name)


def make_segments(start, end, **fields):
    """Return a `SegmentTable` of speech in one recording. `fields` replace its default columns."""
    row_count = len(start)
    defaults = {
        "path": "talk.wav",
        "source": "talk.wav",
        "channel": 0,
        "boundary_source": "given",
        "has_speech": True,
        "recording_digest": 1,
        "waveform_digest": [hash(span) % 2**63 + 1 for span in zip(start, end, strict=True)],
        "corpus_name": "corpus",
        "corpus_row": np.arange(row_count),
        "speaker": "",
        "corpus_speaker_id": "",
        "directory_speaker_id": "",
        "adaptation_group": "",
        "is_single_speaker": False,
    }
    metadata = pd.DataFrame(fields.pop("metadata", None), pd.RangeIndex(row_count))
    dtypes = {"path": object, "source": object}
    dtypes |= {"recording_digest": np.uint64, "waveform_digest": np.uint64}
    columns = {
        name: np.broadcast_to(np.array(value, dtypes.get(name)), row_count).copy()
        for name, value in (defaults | fields).items()
    }
    return SegmentTable(
        start=np.array(start, float), end=np.array(end, float), metadata=metadata, **columns
    )
