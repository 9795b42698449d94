import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from crossemo.evaluation import metrics


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_summary_metrics_match_scikit_learn(pairs):
    y_true, y_pred = np.array(pairs).T
    scores = metrics.compute_summary_metrics(metrics.compute_confusion_matrix(y_true, y_pred, 4))
    expected = reference.precision_recall_fscore_support(
        y_true, y_pred, labels=np.unique(y_true), average="macro", zero_division=0
    )
    actual = [scores[name] for name in ("macro_precision", "uar", "macro_f1", "accuracy")]
    np.testing.assert_allclose(actual, [*expected[:3], np.mean(y_true == y_pred)])


def test_calibration_error_averages_the_gaps_of_the_bins():
    # One bin has 95% confidence and 50% accuracy; the other has 65% and 100%.
    is_correct, confidence = np.array([True, False, True, True]), np.repeat([0.95, 0.65], 2)
    assert metrics.compute_calibration_error(is_correct, confidence) == pytest.approx(0.4)
