"""Calibration of held-out logits."""

import numpy as np
import pytest

from crossemo.methods.cross_validation import MAX_LOGIT_SCALE, MIN_LOGIT_SCALE, fit_logit_scale

LABELS = np.arange(8) % 2
ONE_HOT = np.eye(2)[LABELS]


def test_logit_scale_matches_closed_form_without_errors():
    # The smoothed targets are 9/10 and 1/10, so a margin of 2 must give odds of 9.
    assert fit_logit_scale(2 * ONE_HOT, LABELS) == pytest.approx(np.log(9) / 2, rel=1e-8)


@pytest.mark.parametrize(
    ("margin", "expected"), [(-1, MIN_LOGIT_SCALE), (0, MAX_LOGIT_SCALE), (1e-3, MAX_LOGIT_SCALE)]
)
def test_logit_scale_stops_at_its_bounds(margin, expected):
    assert fit_logit_scale(margin * ONE_HOT, LABELS) == expected
