import numpy as np
import pytest
from factories import make_clusters
from scipy import linalg

from crossemo import CrossemoError, Target, make_method
from crossemo.methods.gaussian import Unadapted
from crossemo.methods.moments import Coral, Standardise
from crossemo.methods.registry import configure_method

X, Y, SPEAKERS = make_clusters(0)
TARGET_X, TARGET_Y, TARGET_SPEAKERS = make_clusters(1, shift=0.8)


def compute_z_scores(rows):
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)


@pytest.mark.parametrize("method_class", [Standardise, Coral])
def test_moment_matching_removes_shift_in_any_units(method_class):
    adapted = method_class().fit(X, Y, target=Target(TARGET_X))
    assert (
        np.mean(adapted.predict(TARGET_X) == TARGET_Y)
        > np.mean(Unadapted().fit(X, Y).predict(TARGET_X) == TARGET_Y) + 0.2
    )
    rescaled = TARGET_X * np.logspace(-3, 3, 12) + 50
    probabilities = method_class().fit(X, Y, target=Target(rescaled)).predict_proba(rescaled)
    np.testing.assert_allclose(probabilities, adapted.predict_proba(TARGET_X), atol=1e-3)


def test_standardise_equals_unadapted_on_per_corpus_z_scores():
    corpora = np.where(SPEAKERS < "03", "a", "b")
    rows = np.where(corpora[:, None] == "a", X, 5 * X + 3)
    Z = np.vstack([compute_z_scores(rows[corpora == name]) for name in "ab"])
    expected = Unadapted().fit(Z, Y, corpora=corpora).predict_proba(compute_z_scores(TARGET_X))
    method = Standardise().fit(rows, Y, corpora=corpora, target=Target(TARGET_X))
    np.testing.assert_allclose(method.predict_proba(TARGET_X), expected, atol=1e-4)


def test_standardise_by_speaker_removes_each_speakers_offset():
    shifted = TARGET_X + 9 * (TARGET_SPEAKERS == "02")[:, None]
    probabilities = [
        Standardise(by="speaker")
        .fit(X, Y, speakers=SPEAKERS, target=Target(rows, TARGET_SPEAKERS))
        .predict_proba(rows, TARGET_SPEAKERS)
        for rows in (TARGET_X, shifted)
    ]
    np.testing.assert_allclose(*probabilities, atol=1e-4)


@pytest.mark.parametrize("row_count", [96, 7])
def test_coral_equals_dense_whitening_and_recolouring(row_count):
    target_rows = TARGET_X[:row_count]
    source, target = (
        np.cov(compute_z_scores(part).T, ddof=0) + 0.5 * np.eye(12) for part in (X, target_rows)
    )
    expected = compute_z_scores(X) @ linalg.inv(linalg.sqrtm(source)) @ linalg.sqrtm(target)
    method = Coral(ridge=0.5).fit(X, Y, target=Target(target_rows))
    np.testing.assert_allclose(
        method.recolour(X), expected * target_rows.std(0) + target_rows.mean(0), atol=1e-7
    )
    np.testing.assert_allclose(method.transform(method.recolour(X)), X, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("coral", {"ridge": 0}, "above 0"),
        ("standardise", {"by": "room"}, "'corpus' or 'speaker'"),
        ("coral", {"rigde": 1}, "Did you mean 'ridge'"),
    ],
)
def test_invalid_settings_raise(name, settings, message):
    with pytest.raises(CrossemoError, match=message):
        configure_method(make_method(name), settings, 0).fit(X, Y, target=Target(TARGET_X))
