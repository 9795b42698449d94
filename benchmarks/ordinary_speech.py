"""Score the bundled model, with default settings, on ordinary speech and on unseen actors.

    python ordinary_speech.py DATA RAVDESS WORK

DATA holds emovo/, harper-valley/, ami/ and esc-50/, as docs/training.md describes. WORK keeps the
simulated audio, and the feature cache keeps the vectors, so a second run encodes nothing.
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from simulation import (
    SIX_EMOTIONS,
    copy_through_channel,
    draw_mostly_neutral,
    join_dialogues,
    load_six_emotions,
    write_by_telephone,
    write_in_room,
)
from sklearn.metrics import f1_score, recall_score

import crossemo
from crossemo.data.labels import NO_SPEECH

CHANNELS = {"room": write_in_room, "telephone": write_by_telephone}
CONVERSATION_DRAW_COUNT = 4


def label_both_ways(target: pd.DataFrame | list[Path]) -> list[pd.DataFrame]:
    """Return the predictions of `predict` and of `run`."""
    return [crossemo.predict(target), crossemo.run(target).predictions]


def print_row(measure: str, values: list[float]) -> None:
    """Print fractions in percent."""
    print(f"| {measure} | {' | '.join(f'{100 * value:.1f}' for value in values)} |", flush=True)


def compute_neutral_share(predictions: pd.DataFrame) -> float:
    """Return the share of the time of speech that is labelled neutral."""
    speech = predictions[predictions["prediction"] != NO_SPEECH]
    seconds = speech["end"] - speech["start"]
    return seconds[speech["prediction"] == "neutral"].sum() / seconds.sum()


def compute_recalls(predictions: pd.DataFrame) -> np.ndarray:
    """Return each emotion's recall. A clip that is taken for no speech counts as wrong."""
    return recall_score(
        predictions["emotion"], predictions["prediction"], labels=SIX_EMOTIONS, average=None
    )


def compute_calibration_error(predictions: pd.DataFrame) -> float:
    """Return the mean gap between confidence and accuracy, over ten bins of confidence."""
    speech = predictions.dropna(subset="confidence")
    gaps = (speech["prediction"] == speech["emotion"]) - speech["confidence"]
    return gaps.groupby(np.minimum(speech["confidence"] // 0.1, 9)).sum().abs().sum() / len(speech)


def list_test_calls(directory: Path, calls_per_speaker: int) -> pd.DataFrame:
    """Return the `path` and `speaker` of each test speaker's side of their first calls."""
    rows = [
        (str(directory / f"audio/{role}/{path.stem}.wav"), metadata[role]["speaker_id"])
        for path in sorted(directory.glob("metadata/*.json"))
        for metadata in [json.loads(path.read_bytes())]
        for role in ("agent", "caller")
    ]
    table = pd.DataFrame(rows, columns=["path", "speaker"])
    return table[table["speaker"] % 4 == 0].groupby("speaker").head(calls_per_speaker)


def score_actors(name: str, clips: pd.DataFrame, directory: Path) -> None:
    """Print the rows of one acted corpus: clean, through each channel, and as conversations."""
    for channel in "clean", *CHANNELS:
        target = clips
        if channel in CHANNELS:
            target = copy_through_channel(clips, CHANNELS[channel], directory / f"{name}-{channel}")
        results = label_both_ways(target)
        print_row(f"{name}, {channel}: UAR", [compute_recalls(each).mean() for each in results])
        print_row("calibration error", [compute_calibration_error(each) for each in results])
    draws = [
        label_both_ways(
            join_dialogues(draw_mostly_neutral(clips, seed), seed, directory / f"{name}-{seed}")
        )
        for seed in range(CONVERSATION_DRAW_COUNT)
    ]
    results = [pd.concat(each) for each in zip(*draws, strict=True)]
    scores = [
        f1_score(each["emotion"], each["prediction"], labels=SIX_EMOTIONS, average="macro")
        for each in results
    ]
    print_row(f"{name}, conversations: macro-F1", scores)
    print_row("worst recall", [compute_recalls(each).min() for each in results])
    results = label_both_ways(clips[clips["emotion"] == "anger"])
    print_row(
        f"{name}, anger alone: recall", [(each["prediction"] == "anger").mean() for each in results]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "data", "ravdess", "work":
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--calls-per-speaker", type=int, default=6)
    arguments = parser.parse_args()
    data = arguments.data
    logging.disable()
    print("| Measure, in percent | `predict` | `run` |\n|---|---|---|")
    calls = list_test_calls(data / "harper-valley", arguments.calls_per_speaker)
    meetings = [path for path in sorted(data.glob("ami/*.wav")) if path.stem != "empty"]
    for name, target in ("HarperValleyBank", calls), ("AMI", meetings):
        shares = [compute_neutral_share(each) for each in label_both_ways(target)]
        print_row(f"{name}: neutral share", shares)
    names = pd.read_csv(data / "esc-50/meta/esc50.csv").query("fold == 5")["filename"]
    sounds = crossemo.predict([data / "esc-50/audio" / name for name in names])
    has_emotion = (sounds["prediction"] != NO_SPEECH).groupby(sounds["path"]).any()
    print_row("ESC-50, fold 5: given an emotion", [has_emotion.mean()])
    for name, path in ("ravdess", arguments.ravdess), ("emovo", data / "emovo"):
        score_actors(name, load_six_emotions(path), arguments.work)


if __name__ == "__main__":
    main()
