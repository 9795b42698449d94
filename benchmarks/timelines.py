"""Segmenting and labelling recordings that are joined from a corpus's clips, with pauses.

Each speaker's clips of the model's classes are shuffled into one recording at their own levels,
with 0.5 to 3 s of faint noise between them. A clip's time runs from its first sound to its last.
"""

import argparse

import numpy as np

import crossemo
from crossemo.audio.decode import read_blocks
from crossemo.data.recording import SAMPLE_RATE

_FRAME_SAMPLES = SAMPLE_RATE // 100


def trim_silence(samples: np.ndarray) -> np.ndarray:
    """Cut off the ends that are 35 dB under the peak."""
    power = (
        np.square(samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES])
        .reshape(-1, _FRAME_SAMPLES)
        .mean(axis=1)
    )
    first, last = np.flatnonzero(power > power.max() * 10**-3.5)[[0, -1]]
    return samples[first * _FRAME_SAMPLES : (last + 1) * _FRAME_SAMPLES]


def concatenate_rows(
    corpus: crossemo.Corpus, rows: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a recording, and the row that each 10 ms of it belongs to, or -1 in a pause."""
    rng, regions = np.random.default_rng(seed), corpus.list_regions()
    chunks, row_indices = [], []
    for row in rng.permutation(rows):
        pause, waveform = (
            np.zeros(rng.integers(50, 300) * _FRAME_SAMPLES),
            trim_silence(next(read_blocks(regions[row]))),
        )
        chunks += [pause, waveform]
        row_indices += [-1] * (len(pause) // _FRAME_SAMPLES) + [row] * (
            len(waveform) // _FRAME_SAMPLES
        )
    samples = np.concatenate(chunks)
    return samples + rng.normal(0, 1e-4, len(samples)), np.array(row_indices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    labels = ",".join(crossemo.load_model().labels)
    corpus = crossemo.load_corpus(f"{parser.parse_args().corpus}::emotion={labels}")
    speakers = corpus.table.groupby("speaker").indices
    recordings = [
        concatenate_rows(corpus, rows, seed) for seed, rows in enumerate(speakers.values())
    ]
    audio = [
        crossemo.Audio(samples, SAMPLE_RATE, str(n)) for n, (samples, _) in enumerate(recordings)
    ]
    frame_rows = np.concatenate([row_indices for _, row_indices in recordings])
    starts = np.cumsum([0, *(len(row_indices) for _, row_indices in recordings)])
    y_true, speech_mask = corpus.table["emotion"].to_numpy()[frame_rows], frame_rows >= 0

    for name, predict in (
        ("predict", crossemo.predict),
        ("run", lambda c: crossemo.run(c).predictions),
    ):
        y_pred = np.full(len(frame_rows), "", object)
        for row in predict(audio).query("prediction != 'no_speech'").itertuples():
            first = starts[int(row.path)]
            y_pred[first + round(100 * row.start) : first + round(100 * row.end)] = row.prediction
        detected_mask = y_pred != ""
        coverage = np.bincount(frame_rows[speech_mask], detected_mask[speech_mask]) / np.bincount(
            frame_rows[speech_mask]
        )
        isolated_labels = predict(corpus)["prediction"].to_numpy()[frame_rows]
        print(
            f"{name}: {np.mean(coverage >= 0.5):.1%} of {len(corpus):,} clips at least half found; "
            f"{detected_mask[~speech_mask].mean():.1%} of pause time labelled; "
            "time-weighted accuracy "
            f"{np.mean((y_pred == y_true)[speech_mask]):.1%} with missed time as wrong, "
            f"{np.mean((y_pred == y_true)[speech_mask & detected_mask]):.1%} without, "
            f"against {np.mean((isolated_labels == y_true)[speech_mask]):.1%} clip by clip"
        )


if __name__ == "__main__":
    main()
