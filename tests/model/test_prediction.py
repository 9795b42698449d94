"""Merging classes into sentiments."""

from dataclasses import replace

import numpy as np
import pytest

import crossemo
from crossemo.data.labels import LabelMapping
from crossemo.model.prediction import predict_output_probabilities


@pytest.mark.parametrize(
    ("balances_sentiments", "expected"), [(True, [1 / 3] * 3), (False, [4 / 6, 1 / 6, 1 / 6])]
)
def test_equal_classes_give_equal_sentiments_except_in_format_1(
    monkeypatch, balances_sentiments, expected
):
    model = crossemo.load_model().apply_label_mapping(LabelMapping(sentiment=True))
    model = replace(model, balances_sentiments=balances_sentiments)
    monkeypatch.setattr(model.method, "predict_proba", lambda X, speakers: np.full((1, 6), 1 / 6))
    probabilities = predict_output_probabilities(model, np.zeros((1, model.feature_count)), None)
    np.testing.assert_allclose(probabilities[0], expected)
