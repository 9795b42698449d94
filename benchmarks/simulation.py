"""Copies of acted corpora through rooms and telephones, and conversations joined from them.

Rooms come from pyroomacoustics and the telephone from a G.711 codec. Training uses neither, so a
score here does not reward a model for knowing its own augmentation.
"""

from collections.abc import Callable
from functools import cache
from itertools import batched
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pyroomacoustics
from scipy import signal

import crossemo
from crossemo.audio.decode import read_blocks
from crossemo.audio.normalisation import trim_and_normalise
from crossemo.audio.synthesis import encode_wav
from crossemo.corpora.corpus import SOURCE_COLUMN
from crossemo.data.recording import SAMPLE_RATE, Region, Waveform

SIX_EMOTIONS = "anger", "disgust", "fear", "happiness", "neutral", "sadness"
#: Writes a waveform to a path. The integer selects the room.
type Channel = Callable[[Waveform, int, Path], None]

_NOISE_DECIBELS = -20
_NEUTRAL_SHARE = 0.8


def load_six_emotions(path: Path) -> pd.DataFrame:
    """Return the absolute `path`, `emotion` and `speaker` of a corpus's clips of six emotions."""
    table = crossemo.load_corpus(f"{path}::emotion={','.join(SIX_EMOTIONS)}").table
    return table.assign(path=table[SOURCE_COLUMN])[["path", "emotion", "speaker"]]


def read_waveform(path: str | Path) -> Waveform:
    """Return a whole file as samples at 16 kHz."""
    return np.concatenate(list(read_blocks(Region(str(path)))))


def write_in_room(waveform: Waveform, room_index: int, path: Path) -> None:
    """Write the sound 1 to 3 m from a microphone in an office, with pink noise 20 dB under it."""
    reverberant = signal.fftconvolve(waveform, _simulate_room(room_index))[: len(waveform) + 4000]
    rng = np.random.default_rng(len(waveform))
    hertz = np.maximum(np.fft.rfftfreq(len(reverberant), 1 / SAMPLE_RATE), 50)
    spectrum = np.fft.rfft(rng.normal(size=len(reverberant))) / np.sqrt(hertz)
    noise = np.fft.irfft(spectrum, len(reverberant))
    noise *= reverberant.std() / noise.std() * 10 ** (_NOISE_DECIBELS / 20)
    path.write_bytes(encode_wav(_normalise_peak(reverberant + noise)))


def write_by_telephone(waveform: Waveform, room_index: int, path: Path) -> None:
    """Write a handset's band of 300 to 3,400 Hz as 8 kHz G.711 mu-law."""
    band = signal.butter(3, [300, 3400], "band", fs=SAMPLE_RATE, output="sos")
    samples = _normalise_peak(signal.resample_poly(signal.sosfilt(band, waveform), 1, 2))
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = SAMPLE_RATE // 2
    with av.open(str(path), "w", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("pcm_mulaw", rate=SAMPLE_RATE // 2, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])


def copy_through_channel(clips: pd.DataFrame, channel: Channel, directory: Path) -> pd.DataFrame:
    """Return the rows of `clips` with degraded copies, in a room of their own for each speaker."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{Path(path).stem}.wav" for path in clips["path"]]
    room_indices = pd.factorize(clips["speaker"])[0]
    for source, room_index, path in zip(clips["path"], room_indices, paths, strict=True):
        if not path.exists():
            channel(read_waveform(source), int(room_index), path)
    return clips.assign(path=[str(path) for path in paths])


def draw_mostly_neutral(clips: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return all neutral clips, and equal draws of the other emotions up to a fifth of the rows."""
    is_neutral = clips["emotion"] == "neutral"
    count = round(is_neutral.sum() * (1 / _NEUTRAL_SHARE - 1) / (len(SIX_EMOTIONS) - 1))
    emotional = clips[~is_neutral].groupby("emotion").sample(count, random_state=seed)
    return pd.concat([clips[is_neutral], emotional])


def join_conversation(clips: pd.DataFrame, seed: int, path: Path) -> pd.DataFrame:
    """Write `clips` in random order, in one room, with pauses of 0.3 to 2 s between them.

    Returns:
        The rows of `clips` in that order, with the recording's `path`, and the `start` and `end`
        of each clip's speech in seconds.
    """
    rng = np.random.default_rng(seed)
    clips = clips.sample(frac=1, random_state=seed)
    parts, times, position = [], [], 0
    for source in clips["path"]:
        pause = np.zeros(int(rng.uniform(0.3, 2) * SAMPLE_RATE), np.float32)
        speech = trim_and_normalise(read_waveform(source)) * 10 ** (rng.uniform(-3, 3) / 20)
        parts += [pause, speech]
        position += len(pause) + len(speech)
        times.append((position - len(speech), position))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_in_room(np.concatenate([*parts, np.zeros(SAMPLE_RATE)]), seed, path)
    start, end = np.transpose(times) / SAMPLE_RATE
    return clips.assign(path=str(path), start=start, end=end)


def join_dialogues(clips: pd.DataFrame, seed: int, directory: Path) -> pd.DataFrame:
    """Join a conversation for each pair of speakers, and return the turns of them all."""
    speakers = np.random.default_rng(seed).permutation(clips["speaker"].unique())
    return pd.concat(
        join_conversation(
            clips[clips["speaker"].isin(pair)], 100 * seed + index, directory / f"{index}.wav"
        )
        for index, pair in enumerate(batched(speakers, 2, strict=False))
    )


@cache
def _simulate_room(index: int) -> Waveform:
    """Return the impulse response of one of 24 rooms, with reverberation times of 0.3 to 0.6 s."""
    rng = np.random.default_rng(index % 24)
    size = rng.uniform([5, 4, 2.5], [8, 6, 3.2])
    absorption, order = pyroomacoustics.inverse_sabine(rng.uniform(0.3, 0.6), size)
    material = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, SAMPLE_RATE, materials=material, max_order=min(order, 40))
    microphone = rng.uniform([0.7, 1.2, 0.8], [1.5, 2.8, 1.1])
    room.add_source(microphone + rng.uniform([1, -0.5, 0.3], [2.9, 0.5, 0.6]))
    room.add_microphone(microphone).compute_rir()
    response = room.rir[0][0]
    return response[max(np.abs(response).argmax() - 200, 0) :]


def _normalise_peak(waveform: np.ndarray) -> Waveform:
    return (0.7 * waveform / (np.abs(waveform).max() or 1)).astype(np.float32)
