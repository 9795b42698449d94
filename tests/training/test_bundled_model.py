"""The bundled model's fit, on synthetic vectors in which ordinary speech looks like sadness."""

import numpy as np
import pandas as pd

from crossemo.training import bundled_model

FEATURE_COUNT = 40
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(FEATURE_COUNT, 12)))[0].T
MEANS = dict(zip(bundled_model.EMOTIONS, 3.6 * AXES, strict=False))
TOWARDS_SADNESS = 0.8 * (MEANS["sadness"] - MEANS["neutral"])
OFFSETS = {
    source: TOWARDS_SADNESS + 6 * axis
    for source, axis in zip([*bundled_model.ORDINARY_WEIGHTS, "sounds"], AXES[6:], strict=False)
}
#: Half of the calls' offset is their channel.
TELEPHONE = 3 * AXES[6]


def draw_rows(centre, seed, row_count=150):
    return centre + np.random.default_rng(seed).normal(size=(row_count, FEATURE_COUNT))


def make_training_vectors():
    sets = [("crema-d", emotion, mean) for emotion, mean in MEANS.items()]
    sets += [("emodb", emotion, mean + 2 * AXES[11]) for emotion, mean in MEANS.items()]
    sets += [(source, "", MEANS["neutral"] + offset) for source, offset in OFFSETS.items()]
    sets += [("dialogue", "", 3 * AXES[11])]
    X = np.vstack([draw_rows(centre, seed) for seed, (*_, centre) in enumerate(sets)])
    table = pd.DataFrame(
        [row[:2] for row in sets for _ in range(150)], columns=["source", "emotion"]
    )
    table = table.assign(start=table.index, speaker=(table.index % 10).astype(str))
    table = table.assign(channel="recorded", is_speech=table["source"] != "sounds")
    copies = table[:1800:10].assign(channel="telephone")
    X = np.vstack([X, X[copies.index] + TELEPHONE])
    return pd.concat([table, copies], ignore_index=True), X.astype(np.float32)


def test_nuisances_make_calls_neutral_and_leave_their_emotions(monkeypatch):
    monkeypatch.setattr(bundled_model, "LOG_ODDS_RANGE", (0.0, 0.0))
    classifier = bundled_model.fit_source_classifier(*make_training_vectors())
    calls = {name: draw_rows(mean + OFFSETS["calls"], seed=30) for name, mean in MEANS.items()}
    assert (classifier.predict(calls["neutral"]) == "neutral").mean() > 0.6
    assert (classifier.predict(calls["anger"]) == "anger").mean() > 0.9
    assert (classifier.predict(draw_rows(MEANS["sadness"], seed=31)) == "sadness").mean() > 0.6
    classifier.ordinary_speech_ = None
    assert (classifier.predict(calls["neutral"]) == "neutral").mean() < 0.2


def test_a_telephone_is_little_evidence_of_conversation():
    classifier = bundled_model.fit_source_classifier(*make_training_vectors())
    weights = classifier.ordinary_speech_["conversation_weights"] / classifier.scale_

    assert abs(TELEPHONE @ weights) < 0.25 * (OFFSETS["calls"] @ weights)


def test_speech_classifier_separates_new_sounds_from_speech():
    weights = bundled_model.fit_speech_classifier(*make_training_vectors())
    for source, expected in ("calls", 1), ("sounds", 0):
        scores = draw_rows(MEANS["neutral"] + OFFSETS[source], seed=32) @ weights[:-1] + weights[-1]
        assert abs((scores >= 0).mean() - expected) < 0.1
