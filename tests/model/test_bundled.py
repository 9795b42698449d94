from importlib import resources

import numpy as np
import pytest
from factories import SAMPLE_RATE, make_speech, write_audio

import crossemo

BUNDLED_LABELS = ["anger", "disgust", "fear", "happiness", "neutral", "sadness"]


def test_the_bundled_model_is_small_and_stores_no_time_spans():
    model = crossemo.load_model()
    assert len((resources.files("crossemo.model") / "bundled.crossemo").read_bytes()) <= 10**7
    assert model.labels == BUNDLED_LABELS
    assert [corpus["layout"] for corpus in model.source.corpora] == ["crema-d", "emodb"]
    assert not len(model.provenance.start)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (None, BUNDLED_LABELS),
        ("sad,angry", ["anger", "sadness"]),
        ("sentiment", ["negative", "neutral", "positive"]),
    ],
)
def test_predict_and_run_need_no_corpus(tmp_path, labels, expected):
    write_audio(tmp_path / "a.m4a", make_speech(), 44100, "aac")
    write_audio(tmp_path / "b.wav", 0.3 * np.sin(np.arange(2 * SAMPLE_RATE) / 9))
    for table in (
        crossemo.predict(tmp_path, labels=labels),
        crossemo.run(tmp_path, labels=labels).predictions,
    ):
        assert [name[2:] for name in table.columns if name.startswith("p_")] == expected
        assert table["prediction"][0] in expected
        assert table["prediction"][1] == "no_speech"


@pytest.mark.slow
def test_the_bundled_model_generalises_to_an_unseen_corpus(real_data):
    metrics = crossemo.run(
        f"{real_data / 'ravdess'}::speaker<=8::emotion={','.join(BUNDLED_LABELS)}"
    ).metrics
    assert metrics["uar"] > 0.75
    assert metrics["uar"] > metrics["unadapted"]["uar"] + 0.1
    assert not metrics["speaker_dependent"]


@pytest.mark.slow
def test_scores_on_a_training_corpus_are_flagged(real_data, cli, tmp_path):
    status, stdout, _ = cli(
        "run", "--target", f"{real_data / 'emodb'}::speaker=03", "--out", tmp_path
    )
    assert status == 0
    assert "trained on" in stdout
