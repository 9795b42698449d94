"""Study data and run directories with known shares."""

import json
from itertools import product

import numpy as np
import pandas as pd

from crossemo.analysis.cells import StudyData
from crossemo.analysis.design import build_design
from crossemo.formats.tables import encode_csv

LABELS = ["anger", "neutral", "sadness"]
PATTERN = "{participant}_{visit}"


def make_design(**columns):
    """Return the design whose cells are the given rows, which must be in sorted order."""
    design, cell_index = build_design(pd.DataFrame(columns).astype("category"))
    assert (np.diff(cell_index) == 1).all()
    return design


def make_study_data(seed=0, *, participant_count=24, segment_count=40, accuracy=0.7):
    """Return two groups with 20% and 40% sadness, and each segment's true label."""
    rng = np.random.default_rng(seed)
    participants = np.repeat(np.arange(participant_count), segment_count)
    groups = np.where(participants % 2, "b", "a")
    mixes = [[0.2, 0.6, 0.2], [0.2, 0.4, 0.4]] * (participant_count // 2)
    classes = np.ravel(
        [rng.choice(3, segment_count, p=rng.dirichlet(40 * np.array(mix))) for mix in mixes]
    )
    # Every error is 'neutral', so the predicted shares are biased.
    predicted = np.where(rng.random(len(classes)) < accuracy, classes, 1)
    design, cell_index = build_design(
        pd.DataFrame({"participant": participants, "group": groups}).astype("category")
    )
    data = StudyData(
        design,
        cell_index,
        rng.uniform(1, 8, len(classes)),
        LABELS,
        np.array(LABELS)[predicted],
        np.eye(3)[predicted],
        np.zeros(len(classes), bool),
    )
    return data, np.array(LABELS)[classes]


def make_predictions(participant_count=12, segment_count=10):
    """Return interviews at two visits. Even participants on channel 2 are sadder at the second."""
    rng, rows = np.random.default_rng(0), []
    for number, visit, channel in product(range(1, participant_count + 1), (1, 2), (1, 2)):
        sad_count = 0 if channel == 1 else rng.integers(1, 4) + 5 * (visit == 2 and number % 2 == 0)
        for index in range(segment_count):
            label = "sadness" if index < sad_count else rng.choice(LABELS[:2])
            times = 3.0 * index, 3.0 * index + 2
            rows.append((f"P{number:02}_{visit}.wav", *times, f"channel {channel}", label))
    return pd.DataFrame(rows, columns=["path", "start", "end", "speaker", "prediction"])


def make_sheet(participant_count=12):
    """Return the sheet of `make_predictions`."""
    numbers = range(1, participant_count + 1)
    return pd.DataFrame(
        {
            "participant": [f"P{number:02}" for number in numbers],
            "group": ["control" if number % 2 else "care" for number in numbers],
        }
    )


def write_run(directory, predictions, *, unadapted=None, covers="one speaker", **metadata):
    """Write a run into `directory / "run"`, whose audio would be in `directory / "audio"`."""
    table = predictions.assign(confidence=0.8)
    unadapted = table["prediction"] if unadapted is None else unadapted
    keys = [table["path"], table["speaker"]]
    summary = table.groupby(keys).size().to_frame("segments").assign(covers=covers)
    for label in LABELS:
        table[f"p_{label}"] = np.where(table["prediction"] == label, 0.8, 0.1)
        summary[f"unadapted_share_{label}"] = (unadapted == label).groupby(keys).mean()
    defaults = {
        "target": {"path": str(directory / "audio")},
        "sources": [{"name": "crema-d", "layout": "crema-d"}],
        "features": {"name": "whisper-small", "extractor": "whisper"},
        "method": "mixture",
        "labels": LABELS,
        "channels": True,
        "speaker_ids": True,
    }
    files = {
        "predictions.csv": encode_csv(table),
        "unadapted.csv": encode_csv(table.iloc[:, :4].assign(prediction=unadapted)),
        "summary.csv": encode_csv(summary.reset_index()),
        "run.json": json.dumps(defaults | metadata).encode(),
    }
    (directory / "run").mkdir(exist_ok=True)
    for name, content in files.items():
        (directory / "run" / name).write_bytes(content)
    return directory / "run"
