"""The time of `crossemo study` on 200 participants with 200,000 segments, in two visits."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import CROSSEMO, measure_command

from crossemo.audio.synthesis import Prosody, Voice, encode_wav, synthesise_speech
from crossemo.data.recording import SAMPLE_RATE

LABELS = np.array(["anger", "disgust", "fear", "happiness", "neutral", "sadness"])
PARTICIPANT_COUNT, SEGMENTS_PER_RECORDING, SEGMENT_SECONDS, TRUTH_COUNT = 200, 500, 3, 300


def write_inputs(directory: Path) -> None:
    """Write a run of random predictions, a sheet and true labels. One file is every recording."""
    rng = np.random.default_rng(0)
    paths = [f"P{number}_{visit}.wav" for number in range(PARTICIPANT_COUNT) for visit in (1, 2)]
    starts = np.arange(SEGMENTS_PER_RECORDING) * SEGMENT_SECONDS
    speech = synthesise_speech(Voice(110), Prosody(), rng)
    sample_count = SEGMENTS_PER_RECORDING * SEGMENT_SECONDS * SAMPLE_RATE
    (directory / paths[0]).write_bytes(encode_wav(np.resize(speech, sample_count)))
    for path in paths[1:]:
        (directory / path).hardlink_to(directory / paths[0])

    table = pd.MultiIndex.from_product([paths, starts], names=["path", "start"]).to_frame(False)
    table = table.assign(end=table["start"] + SEGMENT_SECONDS, speaker="participant")
    probabilities = rng.dirichlet(np.ones(len(LABELS)), len(table)).round(6)
    table["prediction"] = LABELS[probabilities.argmax(axis=1)]
    (directory / "run").mkdir()
    table.to_csv(directory / "run/unadapted.csv", index=False)
    truth = table.sample(TRUTH_COUNT, random_state=0).rename(columns={"prediction": "emotion"})
    truth.to_csv(directory / "truth.csv", index=False)
    table["confidence"] = probabilities.max(axis=1)
    table[[f"p_{label}" for label in LABELS]] = probabilities
    table.to_csv(directory / "run/predictions.csv", index=False)
    summary = table.groupby(["path", "speaker"]).size().to_frame("segments")
    summary.assign(covers="one speaker").to_csv(directory / "run/summary.csv")
    metadata = {"target": {"path": str(directory)}, "labels": LABELS.tolist(), "method": "mixture"}
    (directory / "run/run.json").write_text(json.dumps(metadata))
    rows = (f"P{number},{'ab'[number % 2]}" for number in range(PARTICIPANT_COUNT))
    (directory / "sheet.csv").write_text("\n".join(["participant,group", *rows]))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_inputs(directory)
        command = [*CROSSEMO, "study", directory / "run", "--out", directory / "out"]
        command += ["--sheet", directory / "sheet.csv", "--truth", directory / "truth.csv"]
        command += ["--pattern", "{participant}_{visit}", "--by", "group", "--by", "visit"]
        usage = measure_command(command)
    print(f"{usage.seconds:.1f} s, {usage.processor_seconds:.1f} CPU s, {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
