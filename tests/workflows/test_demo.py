"""The demo's study."""

import pytest

import crossemo


@pytest.mark.slow
def test_demo_study_finds_the_change_that_is_built_in(tmp_path):
    result = crossemo.demo(tmp_path, features="whisper-tiny").study
    tests = result.tests.set_index(["outcome", "kind"])
    assert tests["upper"]["share_sadness", "interaction"] < 0
    assert result.participants["segments"].tolist() == [6] * 24
    assert "synthetic babble" in result.report.read_text("utf-8")
