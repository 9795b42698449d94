"""How often real speech keeps its label, and its UAR, in each form that the tests save it in."""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import crossemo
from crossemo.audio.decode import read_blocks

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from audio_variants import AUDIO_VARIANTS, write_audio_variant


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--each", type=int, default=50, help="clips of each class")
    arguments, model = parser.parse_args(), crossemo.load_model()
    logging.disable()
    corpus = crossemo.load_corpus(f"{arguments.corpus}::emotion={','.join(model.labels)}")
    sample = corpus.table.groupby("emotion").sample(arguments.each, random_state=0)
    waveforms = [next(read_blocks(corpus.list_regions()[row])) for row in sample.index]
    # As a recording that is set to a sensible level would be.
    waveforms = [0.7 * waveform / np.abs(waveform).max() for waveform in waveforms]

    def predict_labels(audio: list) -> np.ndarray:
        return crossemo.predict(audio, model=model)["prediction"].to_numpy()

    y_true, clean_labels = (
        sample["emotion"].to_numpy(),
        predict_labels([crossemo.Audio(x, 16_000) for x in waveforms]),
    )
    print(f"UAR of {len(waveforms)} clean clips: {np.mean(clean_labels == y_true):.1%}")
    for variant in AUDIO_VARIANTS:
        with tempfile.TemporaryDirectory() as directory:
            variant_labels = predict_labels(
                write_audio_variant(waveforms, Path(directory), variant)
            )
        change = 100 * (np.mean(variant_labels == y_true) - np.mean(clean_labels == y_true))
        agreement = np.mean(variant_labels == clean_labels)
        print(f"{variant:20} same label {agreement:.1%}, UAR {change:+.1f}", flush=True)


if __name__ == "__main__":
    main()
