"""Train the bundled model: python -m crossemo.training DATA WORK. See docs/training.md."""

import argparse
import logging
from pathlib import Path

import numpy as np

from crossemo.core.progress import logger
from crossemo.corpora.load import load_corpus
from crossemo.features.sets import DEFAULT_FEATURES, FEATURE_SETS, resolve_feature_set
from crossemo.features.speech_classifier import SPEECH_CLASSIFIER_SETTING, WEIGHTS_DIRECTORY
from crossemo.model.serialisation import BUNDLED_MODEL_PATH, serialise_model
from crossemo.training.bundled_model import build_bundled_model, fit_speech_classifier
from crossemo.training.dataset import load_dataset
from crossemo.training.preparation import prepare_sources
from crossemo.training.vectors import extract_training_vectors


def train_bundled_model(data_directory: Path, work_directory: Path, seed: int) -> None:
    """Replace the package's model, and write its speech classifier if there is none of that name.

    Args:
        data_directory: The downloaded training sets.
        work_directory: Keeps each finished step, so that an interrupted run resumes.
        seed: Seeds the choice of utterances and their channels.

    Raises:
        CrossemoError: If CREMA-D or EmoDB cannot be read.
        FileNotFoundError: If `data_directory` lacks another set.
    """
    corpora = [load_corpus(data_directory / name) for name in ("crema-d", "emodb")]
    prepare_sources(data_directory, work_directory / "audio")
    # Without the speech classifier, which is fitted to these vectors.
    extractor = FEATURE_SETS[DEFAULT_FEATURES][0].load_extractor()
    vector_directory = work_directory / f"{DEFAULT_FEATURES}-{seed}"
    dataset = load_dataset(work_directory / "audio")
    table, X = extract_training_vectors(dataset, extractor, vector_directory, seed)

    feature_set = resolve_feature_set(DEFAULT_FEATURES)
    path = Path(str(WEIGHTS_DIRECTORY), f"{feature_set.settings[SPEECH_CLASSIFIER_SETTING]}.npy")
    if not path.exists():
        np.save(path, fit_speech_classifier(table, X))
        logger.info("Wrote %s", path)
    model = build_bundled_model(table, X, feature_set, corpora)
    BUNDLED_MODEL_PATH.write_bytes(serialise_model(model))
    logger.info("Wrote %s", BUNDLED_MODEL_PATH)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    train_bundled_model(arguments.data, arguments.work, arguments.seed)
